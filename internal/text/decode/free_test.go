package decode_test

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/planner/planner/internal/text/decode"
)

func TestAnObjectIsWhatKubernetesMakesOfTheJSON(t *testing.T) {
	const text = `
name: 007
count: "3"
ready: yes
labels: {a: 1.10, b: no, c: null}
parts: [{path: "<&>"}]
unguided: [1, 1.0, -0, 2.5, 0x1f, 1e30, 18446744073709551615, on, "on", "y", true, ~, 2001-01-01, text, "", {}, []]
`
	parse := func() *decode.Document {
		documents, _ := decode.Split("in.yaml", []byte(text))
		return documents[0]
	}
	for _, guide := range []reflect.Type{nil, reflect.TypeFor[sample]()} {
		viaJSON, direct := parse(), parse()
		var want map[string]any
		if err := utiljson.Unmarshal(viaJSON.JSON(guide), &want); err != nil {
			t.Fatal(err, viaJSON.Problems())
		}
		if diff := cmp.Diff(want, direct.Object(guide)); diff != "" {
			t.Errorf("with the guide %v (-want +got):\n%s", guide, diff)
		}
		for _, path := range []string{"labels.b", "parts[0].path", "unguided[3]", "labels.absent"} {
			if got, want := direct.Position(path), viaJSON.Position(path); got != want {
				t.Errorf("%s is at %s, want %s", path, got, want)
			}
		}
	}
}
