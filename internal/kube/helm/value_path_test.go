package helm

import (
	"encoding/json"
	"strings"
	"testing"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestASecretGoesWhereHelmsSetPutsIt(t *testing.T) {
	const plain = `{"auth":{"user":"ann"},"env":[{"name":"A"},{"name":"B","value":"b"}]}`
	for _, paths := range [][]string{
		{"auth.password"}, {"env[0].value"}, {"env[2].name", "env[2].value"}, {"args[0]", "args[1]"}, {"args[2]"}, {"grid[1][0].x"},
		{`annotations.example\.com/token`}, {`auth.a\[0\]`},
	} {
		want, err := Values{Plain: json.RawMessage(plain)}.merged()
		testrig.Must(t, err)
		given := Values{Secret: map[string]string{}}
		for _, path := range paths {
			testrig.Must(t, strvals.ParseIntoString(path+"=s3cret", want))
			given.Secret[path] = "s3cret"
		}
		given.Plain, err = Merge(nil, json.RawMessage(plain), paths)
		testrig.Must(t, err)
		testrig.Equal(t, "the plain values", string(given.Plain), plain)
		got, err := given.merged()
		testrig.Must(t, err)
		testrig.Equal(t, "the values with "+paths[0], got, want)

		// The next plan is empty only if the revision reads back as it was given.
		read, err := separate(got, append(paths, paths...))
		testrig.Must(t, err)
		testrig.Equal(t, "the values read back", read, given)
	}
}

func TestABadSecretPathIsRefused(t *testing.T) {
	for _, path := range []string{"", "a..b", "a.", ".a", "[0]", "a[", "a[x]", "a[-1]", "a[0]b", "a]", "a[65537]"} {
		testrig.Fails(t, CheckPath(path), "is not a path")
	}
	for _, paths := range [][]string{{"list.key"}, {"list[0]"}, {"map[0]"}, {"a", "a.b"}, {"a[0]", "a.b"}} {
		_, err := Merge(nil, json.RawMessage(`{"list": [1], "map": {"k": 1}}`), paths)
		testrig.Fails(t, err, "is in the way")
	}
}

func TestASecretPathOfTheFirstFormatKeepsItsMeaning(t *testing.T) {
	revision := &release.Release{Chart: &chart.Chart{Metadata: &chart.Metadata{Annotations: map[string]string{
		originAnnotation: `{"formatVersion": 1, "secretPaths": ["a\\.b", "c\\d", "e,f=g"]}`,
	}}}}
	origin, err := originOf(revision)
	testrig.Must(t, err)
	values, err := separate(mapping{`a\`: mapping{"b": "one"}, `c\d`: "two", "e,f=g": "three"}, origin.SecretPaths)
	testrig.Must(t, err)
	testrig.Equal(t, "what a plan may show", string(values.Plain), "")

	for path, format := range map[string]string{"a.b": `"formatVersion":1`, "a[0]": `"formatVersion":2`, `a\.b`: `"formatVersion":2`} {
		testrig.Must(t, setOrigin(revision, Origin{SecretPaths: []string{path}}))
		testrig.Contains(t, revision.Chart.Metadata.Annotations[originAnnotation], format)
		origin, err := originOf(revision)
		testrig.Must(t, err)
		testrig.Equal(t, "the paths", origin.SecretPaths, []string{path})
	}
}

// FuzzSecretPaths checks that secrets which are accepted read back from a revision as they were given, and never as plain values.
func FuzzSecretPaths(f *testing.F) {
	const plain = `{"auth":{"user":"ann","old":null},"env":[{"name":"A"},{}],"args":[],"none":{}}`
	f.Add(plain, "auth.password", "env[1].value")
	f.Add(plain, `annotations.example\.com/token`, "args[2][1]")
	f.Add("{}", "a[1]", "a[0].b")
	f.Fuzz(func(t *testing.T, values, first, second string) {
		// Each index may stand for 65,536 items.
		if first == second || strings.Count(first+second, "[") > 4 || strings.Contains(values+first+second, "s3cret") {
			return
		}
		paths := []string{first, second}
		given := Values{Secret: map[string]string{first: "s3cret-1", second: "s3cret-2"}}
		var err error
		if given.Plain, err = Merge(nil, json.RawMessage(values), paths); err != nil {
			return
		}
		whole, err := given.merged()
		testrig.Must(t, err)
		read, err := separate(whole, paths)
		testrig.Must(t, err)
		testrig.Lacks(t, string(read.Plain), "s3cret")
		testrig.Equal(t, "the plain values read back", string(read.Plain), string(given.Plain))
		testrig.Equal(t, "the secrets read back", read.Secret, given.Secret)
	})
}
