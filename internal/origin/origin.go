// Package origin finds the place in the input that a task's field comes from.
package origin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/models"
)

// In returns a function that says where a field of a change, or with an empty path the whole task, comes from.
func In(cluster *models.Cluster) func(change engine.Change, field string) string {
	return func(change engine.Change, field string) string {
		rule, name := ruleOf(change)
		if change.Kind == "Object" || change.Kind == "Kustomization" {
			if place := manifestOf(cluster, change); place != "" {
				return place
			}
		}
		paths := cmp.Or(rule.home, "spec")
		rest := ""
		for end := len(field); end > 0; end = strings.LastIndexAny(field[:end], ".[") {
			if listed := rule.fields[field[:end]]; listed != "" {
				paths, rest = listed, field[end:]
				break
			}
		}
		if strings.Contains(paths, " ") {
			return paths
		}
		var choices []string
		for path := range strings.SplitSeq(paths, "|") {
			choices = append(choices, expand(cluster, name, strings.Replace(path, "*", rest, 1)))
		}
		place := strings.TrimSuffix(cluster.Blame(choices[max(0, slices.IndexFunc(choices, cluster.Sets))], errors.New("")).Error(), ": ")
		if document, isBare := strings.CutSuffix(place, ": "); isBare {
			return document + ": a default, which no field here sets"
		}
		return place
	}
}

// ruleOf also returns the part of the task's name that may name a group or an add-on.
func ruleOf(change engine.Change) (rule, string) {
	for _, special := range byName {
		if match := special.address.FindStringSubmatch(string(change.Address)); match != nil {
			return rule{special.home, rules[change.Kind].fields}, match[len(match)-1]
		}
	}
	return rules[change.Kind], change.Name
}

func manifestOf(cluster *models.Cluster, change engine.Change) string {
	for _, m := range cluster.Manifests {
		if key := objects.KeyOf(m.Object); key.String() == change.Name || (key.Path() == change.Name && key.Kind == change.Kind) {
			return m.Position + ": the " + key.Kind + " " + key.Name
		}
	}
	return ""
}

// expand fills in a path's variable. Where the task's name fits no item of a list, the list stands for it.
func expand(cluster *models.Cluster, name, path string) string {
	spec := cluster.Spec
	variable, rest, _ := strings.Cut(path, ".")
	if rest != "" {
		rest = "." + rest
	}
	item := func(list string, i int) string {
		if i < 0 {
			return list
		}
		return fmt.Sprintf("%s[%d]%s", list, i, rest)
	}
	switch variable {
	case "$group":
		i := slices.IndexFunc(spec.NodeGroups, func(g models.NodeGroup) bool { return g.Name == name })
		if i < 0 { // a member, such as control-2
			i = slices.IndexFunc(spec.NodeGroups, func(g models.NodeGroup) bool { return g.Name == name[:max(0, strings.LastIndex(name, "-"))] })
		}
		if i >= 0 && strings.HasPrefix(rest, ".machineType") && len(spec.NodeGroups[i].MachineTypes) > 0 {
			rest = ".machineTypes"
		}
		return item("spec.nodeGroups", i)
	case "$addon":
		for _, addon := range spec.Addons {
			if addon.Namespace+"/"+addon.Name == name && strings.HasPrefix(addon.Path, "spec.addons") {
				return addon.Path + rest
			} else if addon.Namespace+"/"+addon.Name == name {
				return addon.Path // a preset's setting
			}
		}
		return "spec.addons"
	case "$site":
		return spec.Provider.Path() + rest
	}
	return path
}
