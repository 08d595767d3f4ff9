package hetznerrig

import (
	"errors"
	"net/netip"
	"reflect"
	"regexp"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

var portPattern = regexp.MustCompile(`^[1-9]\d*(-[1-9]\d*)?$`)

func toRules(requested []schema.FirewallRuleRequest) (rules []schema.FirewallRule) {
	effective := 0
	for _, rule := range requested {
		effective += len(rule.SourceIPs)
		invalidIf(effective > 500 || len(requested) > 50, "a firewall has at most 50 rules, and 500 with each source counted")
		hasPorts := rule.Protocol == "tcp" || rule.Protocol == "udp"
		invalidIf(hasPorts != (rule.Port != nil) || (hasPorts && !portPattern.MatchString(*rule.Port)),
			"a port is for tcp and udp, which need one")
		invalidIf(rule.Direction == "in" && (len(rule.SourceIPs) == 0 || len(rule.SourceIPs) > 100),
			"from 1 to 100 source_ips are required")
		for _, source := range rule.SourceIPs {
			prefix, err := netip.ParsePrefix(source)
			invalidIf(err != nil || prefix != prefix.Masked(), "invalid source %s", source)
		}
		rules = append(rules, schema.FirewallRule(rule))
	}
	return rules
}

func (p *Project) serveFirewalls() {
	p.firewalls.serve(p, "firewalls", func(f *schema.Firewall) (string, map[string]string) { return f.Name, f.Labels })
	// A firewall is still in use for a moment after its removal has ended.
	justRemoved := map[int64]bool{}
	p.firewalls.serveDelete(p, "firewalls", "resource_in_use", func(id int64) bool {
		defer delete(justRemoved, id)
		return justRemoved[id] || len(p.firewalls.get(id).AppliedTo) > 0
	})
	changed := func(id int64, command string) schema.ActionListResponse {
		return schema.ActionListResponse{Actions: []schema.Action{p.started(id, command).Action}}
	}
	find := func(f *schema.Firewall, target schema.FirewallResource) int {
		invalidIf((target.Type == "server") != (target.Server != nil), "a server is for the type server, which needs one")
		invalidIf((target.Type == "label_selector") != (target.LabelSelector != nil), "a selector is for its own type, which needs one")
		same := func(other schema.FirewallResource) bool { return reflect.DeepEqual(other, target) }
		return slices.IndexFunc(f.AppliedTo, same)
	}
	handle(p, "POST /firewalls", func(_ int64, in schema.FirewallCreateRequest) schema.FirewallCreateResponse {
		id := p.newID()
		made := p.firewalls.add(id, schema.Firewall{
			ID:        id,
			Name:      in.Name,
			Labels:    checked(in.Labels),
			Rules:     toRules(in.Rules),
			AppliedTo: in.ApplyTo,
		})
		return schema.FirewallCreateResponse{Firewall: made, Actions: changed(id, "apply_firewall").Actions}
	})
	const actions = "POST /firewalls/{id}/actions/"
	handle(p, actions+"set_rules", func(id int64, in schema.FirewallActionSetRulesRequest) schema.ActionListResponse {
		p.firewalls.get(id).Rules = toRules(in.Rules)
		return changed(id, "set_firewall_rules")
	})
	handle(p, actions+"apply_to_resources", func(id int64, in schema.FirewallActionApplyToResourcesRequest) schema.ActionListResponse {
		f := p.firewalls.get(id)
		for _, target := range in.ApplyTo {
			refuseIf(find(f, target) >= 0, "firewall_already_applied", "it is applied already")
			if target.Server != nil {
				p.servers.get(target.Server.ID)
			}
			f.AppliedTo = append(f.AppliedTo, target)
		}
		return changed(id, "apply_firewall")
	})
	type removal = schema.FirewallActionRemoveFromResourcesRequest
	handle(p, actions+"remove_from_resources", func(id int64, in removal) schema.ActionListResponse {
		f := p.firewalls.get(id)
		for _, target := range in.RemoveFrom {
			i := find(f, target)
			refuseIf(i < 0, "firewall_resource_not_found", "it is not applied there")
			f.AppliedTo = slices.Delete(f.AppliedTo, i, i+1)
			justRemoved[id] = true
		}
		return changed(id, "remove_firewall")
	})
}

// filter gives each server the rules of the firewalls that select it.
func (p *Project) filter() (err error) {
	for _, s := range p.servers.all() {
		selectsIt := func(target schema.FirewallResource) bool {
			if target.Server != nil {
				return target.Server.ID == s.ID
			}
			return selects(target.LabelSelector.Selector, s.Labels)
		}
		s.PublicNet.Firewalls, s.Rules = nil, nil
		for _, f := range p.firewalls.all() {
			if slices.ContainsFunc(f.AppliedTo, selectsIt) {
				s.PublicNet.Firewalls = append(s.PublicNet.Firewalls, schema.ServerFirewall{ID: f.ID, Status: "applied"})
				s.Rules = append(s.Rules, f.Rules...)
			}
		}
		if p.Hardware != nil && s.Status == running {
			err = errors.Join(err, p.Hardware.Filter(*s))
		}
	}
	return err
}
