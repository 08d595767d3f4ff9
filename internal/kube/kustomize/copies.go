package kustomize

import (
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"
)

// A copying is a replacement or a variable that could take a value out of a Secret, into a field that plans show.
type copying struct {
	place  place
	source resid.ResId
}

var (
	// publicField matches the fields of a Secret that hold none of its values. A path that is empty stands for the name.
	publicField = regexp.MustCompile(`^$|^\.?(metadata\.(name|namespace|labels)|type|kind|apiVersion)\b`)
	valueField  = regexp.MustCompile(`^\.?(data|stringData)\b`)
)

func isSecretsValue(target *types.TargetSelector) bool {
	if target == nil || target.Select == nil || target.Select.Kind != "Secret" {
		return false
	}
	isOther := func(path string) bool { return !valueField.MatchString(path) }
	return len(target.FieldPaths) > 0 && !slices.ContainsFunc(target.FieldPaths, isOther)
}

// readReplacement takes one that is written in place, or a file with one or a list of them.
func (t *Tree) readReplacement(p place, field types.ReplacementField) {
	replacements := []types.Replacement{field.Replacement}
	if data := t.dataOf(p, field.Path); len(data) > 0 && yaml.Unmarshal(data, &replacements) != nil {
		replacements = make([]types.Replacement, 1)
		_ = yaml.Unmarshal(data, &replacements[0]) // The library reads it in the same way, and reports the mistake.
	}
	for _, r := range replacements {
		leavesSecrets := slices.ContainsFunc(r.Targets, func(target *types.TargetSelector) bool { return !isSecretsValue(target) })
		if r.Source != nil && !publicField.MatchString(r.Source.FieldPath) && leavesSecrets {
			t.copyings = append(t.copyings, copying{p, r.Source.ResId})
		}
	}
}

func (t *Tree) readVariable(p place, variable types.Var) {
	if !publicField.MatchString(variable.FieldRef.FieldPath) {
		t.copyings = append(t.copyings, copying{p, resid.ResId{Gvk: variable.ObjRef.Gvk, Name: variable.ObjRef.Name}})
	}
}

// checkCopyings runs once every Secret's name is known. A source's name may have gained a prefix or a suffix.
func (t *Tree) checkCopyings() {
	const copies = "this copies a Secret's value to where plans would show it; have the pod read the Secret, as with secretKeyRef, " +
		"or keep a value that is no secret in a ConfigMap"
	for _, c := range t.copyings {
		mayBeSource := func(name string) bool { return c.source.Name == "" || strings.Contains(c.source.Name, name) }
		switch {
		case c.source.Kind == "Secret":
			t.errorf(c.place, copies)
		case c.source.Kind == "" && slices.ContainsFunc(t.secrets.names, mayBeSource):
			t.errorf(c.place, "the source of this may be a Secret, whose value plans would then show; give the source's kind")
		}
	}
}
