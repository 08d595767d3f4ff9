package eksboot

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// A table holds whatever the user's settings do, since Bottlerocket gains new ones with each release.
type table = map[string]any

func parseSettings(data json.RawMessage) (table, error) {
	settings := table{}
	if len(data) == 0 {
		return settings, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // or every integer would become a float
	return settings, decoder.Decode(&settings)
}

// setDefault leaves a value that is there.
func setDefault[T any](t table, value T, path ...string) {
	for _, key := range path[:len(path)-1] {
		if _, isTable := t[key].(table); !isTable {
			t[key] = table{}
		}
		t = t[key].(table)
	}
	if last := path[len(path)-1]; t[last] == nil {
		t[last] = value
	}
}

func (n Node) bottlerocket(cluster Cluster) (string, error) {
	settings, err := parseSettings(n.Settings)
	if err != nil {
		return "", err
	}
	if n.SSH { // its server is in that container
		setDefault(settings, true, "host-containers", "admin", "enabled")
	}
	if n.maxPods() != "" {
		setDefault(settings, json.Number(n.maxPods()), "kubernetes", "max-pods")
	}
	if n.Joins {
		for key, value := range map[string]string{"cluster-name": cluster.Name, "api-server": cluster.Endpoint, "cluster-certificate": cluster.CA, "cluster-dns-ip": cluster.dns()} {
			setDefault(settings, value, "kubernetes", key)
		}
		for key, value := range n.Labels {
			setDefault(settings, value, "kubernetes", "node-labels", key)
		}
		effects := map[string][]string{}
		for text := range strings.FieldsFuncSeq(n.taintList(), func(r rune) bool { return r == ',' }) {
			taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
			effects[taint.Key] = append(effects[taint.Key], taint.Value+":"+string(taint.Effect))
		}
		for key, list := range effects {
			setDefault(settings, list, "kubernetes", "node-taints", key)
		}
	}
	if len(settings) == 0 {
		return "", nil
	}
	var out strings.Builder
	encoder := toml.NewEncoder(&out)
	encoder.Indent = ""
	err = encoder.Encode(table{"settings": settings})
	return out.String(), err
}
