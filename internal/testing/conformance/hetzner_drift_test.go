package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/testing/conformance"
	"github.com/planner/planner/internal/testing/testrig"
)

type hetznerDrift = conformance.Drift[*hetznerWorld]

// hetznerDrifts returns the drifts of a kind of tasks/hetzner.
func hetznerDrifts(kind string) conformance.Drifts[*hetznerWorld] {
	return map[string]conformance.Drifts[*hetznerWorld]{
		"hetzner.Network":        {List: hetznerNetworkDrifts()},
		"hetzner.Firewall":       {List: hetznerFirewallDrifts()},
		"hetzner.LoadBalancer":   {List: hetznerBalancerDrifts()},
		"hetzner.PrimaryIP":      {List: hetznerAddressDrifts()},
		"hetzner.NodeGroup":      {List: hetznerServerDrifts()},
		"hetzner.SSHKey":         {None: "the API changes only a key's name and labels"},
		"hetzner.PlacementGroup": {None: "the API changes only a placement group's name and labels"},
	}[kind]
}

// request calls the API as another operator, and returns the answer once its action has ended.
func (w *hetznerWorld) request(method, path, body string) []byte {
	w.t.Helper()
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+hetznerrig.OtherToken)
	response, err := w.project.RoundTrip(request)
	testrig.Must(w.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	testrig.Must(w.t, err)
	if response.StatusCode != http.StatusOK {
		w.t.Fatalf("%s %s: %s", method, path, answer)
	}
	w.project.Settle()
	return answer
}

func (w *hetznerWorld) act(plural, id, action, body string) {
	w.t.Helper()
	w.request(http.MethodPost, "/"+plural+"/"+id+"/actions/"+action, body)
}

// shows reports whether the API's list of one sort of object has some text in it.
func (w *hetznerWorld) shows(plural, text string) bool {
	return bytes.Contains(w.request(http.MethodGet, "/"+plural, ""), []byte(text))
}

// makeOther makes an object that is not the cluster's, and returns its ID.
func (w *hetznerWorld) makeOther(singular, body string) string {
	var answer map[string]json.RawMessage
	testrig.Must(w.t, json.Unmarshal(w.request(http.MethodPost, "/"+singular+"s", body), &answer))
	var made struct{ ID json.Number }
	testrig.Must(w.t, json.Unmarshal(answer[singular], &made))
	return made.ID.String()
}

// hetznerAction is a drift that one action makes. sign is in the API's list for as long as it lasts.
func hetznerAction(name, path, plural, action, body, sign string) hetznerDrift {
	return hetznerDrift{
		Name:    name,
		Path:    path,
		Change:  func(w *hetznerWorld, id string) { w.act(plural, id, action, body) },
		Remains: func(w *hetznerWorld, _ string) bool { return w.shows(plural, sign) },
	}
}

// hetznerUpdate is a drift that turns one of an object's own flags on.
func hetznerUpdate(path, plural, flag string) hetznerDrift {
	sign := `"` + flag + `":true`
	return hetznerDrift{
		Name:    flag,
		Path:    path,
		Change:  func(w *hetznerWorld, id string) { w.request(http.MethodPut, "/"+plural+"/"+id, "{"+sign+"}") },
		Remains: func(w *hetznerWorld, _ string) bool { return w.shows(plural, sign) },
	}
}

func hetznerProtection(plural string) hetznerDrift {
	return hetznerAction("protection", "protected", plural, "change_protection", `{"delete":true}`, `"delete":true`)
}

// withOtherServer gives a drift a server that is not the cluster's. body has %s for that server's ID.
func withOtherServer(drift hetznerDrift, plural, action, body string) hetznerDrift {
	var server, key string
	drift.Change = func(w *hetznerWorld, id string) {
		const public = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
		key = w.makeOther("ssh_key", `{"name":"other","public_key":"`+public+`"}`)
		const other = `{"name":"other","server_type":"cx23","image":1,"location":"fsn1","start_after_create":false,"ssh_keys":[%s]}`
		server = w.makeOther("server", fmt.Sprintf(other, key))
		w.act(plural, id, action, fmt.Sprintf(body, server))
	}
	drift.Remains = func(w *hetznerWorld, _ string) bool { return w.shows(plural, `"server":{"id":`+server) }
	drift.Undo = func(w *hetznerWorld, _ string) {
		w.request(http.MethodDelete, "/servers/"+server, "")
		w.request(http.MethodDelete, "/ssh_keys/"+key, "")
	}
	return drift
}

func hetznerNetworkDrifts() []hetznerDrift {
	route := func(name, destination string) hetznerDrift {
		body := `{"destination":"` + destination + `","gateway":"10.30.1.1"}`
		return hetznerAction(name, "routes", "networks", "add_route", body, destination)
	}
	toPods := route("the cloud controller's route to a node's pods", "10.128.1.0/24")
	toPods.Outcome = conformance.LeftAlone
	swapSubnet := func(from, to string) func(*hetznerWorld, string) {
		return func(w *hetznerWorld, id string) {
			w.act("networks", id, "delete_subnet", `{"ip_range":"`+from+`"}`)
			w.act("networks", id, "add_subnet", `{"type":"cloud","network_zone":"eu-central","ip_range":"`+to+`"}`)
		}
	}
	const whole, part = "10.30.0.0/16", "10.30.9.0/24"
	return []hetznerDrift{
		toPods,
		route("a default route", "0.0.0.0/0"),
		hetznerUpdate("exposeRoutes", "networks", "expose_routes_to_vswitch"),
		hetznerProtection("networks"),
		{Name: "a subnet", Path: "subnets", Outcome: conformance.Refused, Change: swapSubnet(whole, part), Undo: swapSubnet(part, whole)},
	}
}

func hetznerFirewallDrifts() []hetznerDrift {
	rules := func(name, rules, sign string) hetznerDrift {
		return hetznerAction(name, "rules", "firewalls", "set_rules", `{"rules":[`+rules+`]}`, sign)
	}
	const (
		ssh      = `{"description":"ssh","direction":"in","protocol":"tcp","port":"22","source_ips":["203.0.113.0/24","2001:db8::/32"]}`
		outbound = `{"direction":"out","protocol":"icmp","destination_ips":["192.0.2.0/24"]}`
		selector = `[{"type":"label_selector","label_selector":{"selector":"%s"}}]`
	)
	return []hetznerDrift{
		rules("a wider rule", strings.Replace(ssh, "203.0.113.0/24", "0.0.0.0/0", 1), "0.0.0.0/0"),
		rules("a second rule of the same name", ssh+","+strings.Replace(ssh, `"22"`, `"2379"`, 1), `"2379"`),
		rules("an outbound rule, which blocks all other traffic", ssh+","+outbound, `"out"`),
		hetznerAction("another selector", "servers", "firewalls", "apply_to_resources",
			`{"apply_to":`+fmt.Sprintf(selector, "b=1")+"}", "b=1"),
		{Name: "no selector", Path: "servers", Change: func(w *hetznerWorld, id string) {
			w.act("firewalls", id, "remove_from_resources", `{"remove_from":`+fmt.Sprintf(selector, "a=1")+"}")
		}},
		withOtherServer(hetznerDrift{Name: "another's server", Path: "servers"},
			"firewalls", "apply_to_resources", `{"apply_to":[{"type":"server","server":{"id":%s}}]}`),
	}
}

func hetznerBalancerDrifts() []hetznerDrift {
	const plural = "load_balancers"
	service := func(field, setting string) hetznerDrift {
		sign := strings.Trim(strings.TrimPrefix(setting, `"health_check":`), "{}")
		return hetznerAction(field, "services.6443."+field, plural, "update_service", `{"listen_port":6443,`+setting+"}", sign)
	}
	own := `{"type":"label_selector","label_selector":{"selector":"` + hetznerapi.Targets("kinds") + `"}}`
	return []hetznerDrift{
		service("protocol", `"protocol":"http"`),
		service("destinationPort", `"destination_port":22`),
		service("proxyProtocol", `"proxyprotocol":true`),
		service("healthCheck.protocol", `"health_check":{"protocol":"http"}`),
		service("healthCheck.port", `"health_check":{"port":22}`),
		service("healthCheck.intervalSeconds", `"health_check":{"interval":60}`),
		service("healthCheck.timeoutSeconds", `"health_check":{"timeout":1}`),
		service("healthCheck.retries", `"health_check":{"retries":5}`),
		hetznerAction("a way to etcd", "services.80", plural, "add_service",
			`{"protocol":"tcp","listen_port":80,"destination_port":2379}`, `"destination_port":2379`),
		hetznerAction("no service", "services.6443", plural, "delete_service", `{"listen_port":6443}`, `"services":[]`),
		hetznerAction("no target", "targets", plural, "remove_target", own, `"targets":[]`),
		hetznerAction("another selector", "targets", plural, "add_target",
			`{"type":"label_selector","label_selector":{"selector":"b=1"}}`, "b=1"),
		hetznerAction("an address as a target", "targets", plural, "add_target", `{"type":"ip","ip":{"ip":"192.0.2.7"}}`, "192.0.2.7"),
		withOtherServer(hetznerDrift{Name: "a server as a target", Path: "targets"},
			plural, "add_target", `{"type":"server","server":{"id":%s}}`),
		{Name: "the control planes by their public addresses", Path: "targets", Change: func(w *hetznerWorld, id string) {
			w.act(plural, id, "remove_target", own)
			w.act(plural, id, "add_target", own)
		}},
		hetznerAction("the algorithm", "algorithm", plural, "change_algorithm", `{"type":"least_connections"}`, "least_connections"),
		hetznerAction("the type", "type", plural, "change_type", `{"load_balancer_type":"lb21"}`, "lb21"),
		hetznerAction("a public address", "public", plural, "enable_public_interface", "", `"enabled":true`),
		hetznerProtection(plural),
	}
}

func hetznerAddressDrifts() []hetznerDrift {
	return []hetznerDrift{hetznerUpdate("autoDelete", "primary_ips", "auto_delete"), hetznerProtection("primary_ips")}
}

func (w *hetznerWorld) subjectServer() hetznerrig.Server {
	return w.project.Servers()["kinds-subject-1"]
}

// onSubjectServer is a drift of the group's one server. change is given that server's ID.
func onSubjectServer(field, sign string, change func(w *hetznerWorld, server string)) hetznerDrift {
	return hetznerDrift{
		Name:    field + " " + sign,
		Path:    "drift.kinds-subject-1." + field,
		Change:  func(w *hetznerWorld, _ string) { change(w, fmt.Sprint(w.subjectServer().ID)) },
		Remains: func(w *hetznerWorld, _ string) bool { return w.shows("servers", sign) },
	}
}

func hetznerServerDrifts() []hetznerDrift {
	action := func(field, action, body, sign string) hetznerDrift {
		return onSubjectServer(field, sign, func(w *hetznerWorld, server string) { w.act("servers", server, action, body) })
	}
	label := func(key, value string) hetznerDrift {
		return onSubjectServer("labels", fmt.Sprintf("%q:%q", key, value), func(w *hetznerWorld, server string) {
			labels := maps.Clone(w.subjectServer().Labels)
			labels[key] = value
			body, err := json.Marshal(map[string]map[string]string{"labels": labels})
			testrig.Must(w.t, err)
			w.request(http.MethodPut, "/servers/"+server, string(body))
		})
	}
	return []hetznerDrift{
		onSubjectServer("rescue", `"rescue_enabled":true`, func(w *hetznerWorld, server string) {
			var keys schema.SSHKeyListResponse
			testrig.Must(w.t, json.Unmarshal(w.request(http.MethodGet, "/ssh_keys", ""), &keys))
			w.act("servers", server, "enable_rescue", fmt.Sprintf(`{"ssh_keys":[%d]}`, keys.SSHKeys[0].ID))
		}),
		action("iso", "attach_iso", `{"iso":"installer"}`, "installer"),
		action("protected", "change_protection", `{"delete":true,"rebuild":true}`, `"rebuild":true`),
		onSubjectServer("aliasIPs", "10.30.9.9", func(w *hetznerWorld, server string) {
			network := w.subjectServer().PrivateNet[0].Network
			w.act("servers", server, "change_alias_ips", fmt.Sprintf(`{"network":%d,"alias_ips":["10.30.9.9"]}`, network))
		}),
		label("team", "shop"),
		label("planner/role", "worker"),
		hetznerOtherNetwork(),
		hetznerOtherFirewall(),
		{Name: "power", Path: "machines", Change: func(w *hetznerWorld, _ string) {
			w.act("servers", fmt.Sprint(w.subjectServer().ID), "poweroff", "")
		}},
	}
}

func hetznerOtherNetwork() hetznerDrift {
	var network string
	drift := onSubjectServer("networks", "10.9.0.5", func(w *hetznerWorld, server string) {
		const subnet = `{"type":"cloud","network_zone":"eu-central","ip_range":"10.9.0.0/24"}`
		network = w.makeOther("network", `{"name":"other","ip_range":"10.9.0.0/24","subnets":[`+subnet+`]}`)
		w.act("servers", server, "attach_to_network", `{"network":`+network+`,"ip":"10.9.0.5"}`)
		// The API promises no order of a server's networks.
		w.project.Edit("kinds-subject-1", func(s *hetznerrig.Server) { slices.Reverse(s.PrivateNet) })
	})
	drift.Undo = func(w *hetznerWorld, _ string) { w.request(http.MethodDelete, "/networks/"+network, "") }
	return drift
}

func hetznerOtherFirewall() hetznerDrift {
	var firewall, target string
	drift := onSubjectServer("firewalls", `"status":"applied"`, func(w *hetznerWorld, server string) {
		const open = `{"direction":"in","protocol":"tcp","port":"2379","source_ips":["0.0.0.0/0"]}`
		target = `[{"type":"server","server":{"id":` + server + `}}]`
		firewall = w.makeOther("firewall", `{"name":"other","rules":[`+open+`],"apply_to":`+target+"}")
	})
	drift.Outcome = conformance.Refused
	drift.Undo = func(w *hetznerWorld, _ string) {
		w.act("firewalls", firewall, "remove_from_resources", `{"remove_from":`+target+"}")
		project := w.project.Open("kinds", new(testrig.Fuse), time.Millisecond)
		id, err := strconv.ParseInt(firewall, 10, 64)
		testrig.Must(w.t, err)
		// A firewall is in use for a moment after its removal.
		testrig.Must(w.t, engine.Wait(w.t.Context(), "the firewall to go", time.Minute, func(ctx context.Context) error {
			_, err := project.Firewall.Delete(ctx, &hcloud.Firewall{ID: id})
			return engine.Transient(err)
		}))
	}
	return drift
}
