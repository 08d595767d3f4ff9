package models

import (
	"encoding/base64"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/planner/planner/internal/text/decode"
)

// A plan hides the data of a Secret and shows all else. So what is nearly a Secret, or is misplaced in one, is refused.

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// isMistypedSecret reports whether an object was probably meant as a Secret.
// It is not asked about a kind that a CustomResourceDefinition in the input defines.
func (m manifest) isMistypedSecret() bool {
	kind := m.GroupVersionKind()
	hasSecretShape := m.from.HasField("data") || m.from.HasField("stringData") || !m.from.HasField("spec")
	switch {
	case kind == secretKind || !m.from.Concealed():
		return false
	case isCustom(kind.Group): // Some operators have a kind Secret, which keeps its fields in a spec.
		return decode.ResemblesSecret(kind.Kind) && hasSecretShape
	case scheme.Scheme.Recognizes(kind) && !strings.HasSuffix(kind.Kind, "List"):
		takesData := kind.Kind == "ConfigMap" || kind.Kind == "ControllerRevision"
		return m.from.HasField("stringData") || (m.from.HasField("data") && !takesData)
	}
	return hasSecretShape || decode.ResemblesSecret(kind.Kind)
}

func (m manifest) refuseMistypedSecret() {
	const asSecret = "this looks like a Secret, whose apiVersion is v1 and whose kind is Secret; " +
		"correct that, or a plan would show its values"
	switch {
	case m.from.HasField("items"):
		m.errorf("kind", "this has items, and one looks like a Secret; the kind that holds other objects is List")
	case m.GetKind() == secretKind.Kind:
		m.errorf("apiVersion", asSecret)
	default:
		m.errorf("kind", asSecret)
	}
}

// checkSecretFields refuses a field that a Secret does not have, or whose value may be a misplaced secret.
func (m manifest) checkSecretFields() {
	known := []string{"apiVersion", "data", "immutable", "kind", "metadata", "stringData", "type"}
	for name := range m.Object.Object {
		if !slices.Contains(known, name) && name != "sops" {
			m.errorf(name, "a Secret has no such field; %s", decode.Suggest(name, known...))
		}
	}
	// YAML joins a line that is indented too far to the one above, with a space.
	secretType, _, err := unstructured.NestedString(m.Object.Object, "type")
	if (err != nil && m.Object.Object["type"] != nil) || strings.ContainsAny(secretType, " \n") {
		m.errorf("type", "expected one word, such as Opaque; check the indent of the lines below")
	}
	_, _, err = unstructured.NestedBool(m.Object.Object, "immutable")
	if err != nil && m.Object.Object["immutable"] != nil {
		m.errorf("immutable", "expected true or false")
	}
}

// foldStringData moves stringData into data as the server would, since that keeps no stringData to compare with.
func (m manifest) foldStringData() {
	data, sizes := map[string]string{}, map[string]int{}
	for _, field := range []string{"data", "stringData"} {
		values, _, err := unstructured.NestedStringMap(m.Object.Object, field)
		if err != nil && m.Object.Object[field] != nil {
			m.errorf(field, "expected a mapping whose values are all text; quote any number, boolean or empty value")
		}
		for key, value := range values {
			plain := []byte(value)
			if field == "data" {
				plain, err = base64.StdEncoding.DecodeString(value)
				if err != nil {
					m.errorf("data."+key, "this is not base64; encode it, or move it to stringData")
				}
			}
			m.checkDataKey(field, key)
			data[key] = base64.StdEncoding.EncodeToString(plain)
			sizes[key] = len(plain)
		}
		unstructured.RemoveNestedField(m.Object.Object, field)
	}
	m.checkDataSize(sizes)
	if len(data) > 0 {
		_ = unstructured.SetNestedStringMap(m.Object.Object, data, "data") // It cannot fail, since the root is a mapping.
	}
}
