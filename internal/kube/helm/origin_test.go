package helm

import (
	"testing"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestAStoredOriginOpensOrIsRefused(t *testing.T) {
	read := func(annotation string) (Origin, error) {
		return originOf(&release.Release{Name: "vault", Version: 3, Chart: &chart.Chart{
			Metadata: &chart.Metadata{Name: "own", Version: "0.1.0", Annotations: map[string]string{"planner/origin": annotation}},
		}})
	}
	const formatOne = `{"formatVersion": 1, "chart": "oci://charts.test/vault", "version": "1.2.3", "digest": "sha256:ab", ` +
		`"secretPaths": ["password"]}`
	for annotation, want := range map[string]Origin{
		"": {Chart: "own", Version: "0.1.0"},
		formatOne: {
			Chart: "oci://charts.test/vault", Version: "1.2.3", Digest: "sha256:ab", SecretPaths: []string{"password"},
		},
	} {
		origin, err := read(annotation)
		testrig.Must(t, err)
		testrig.Equal(t, "the origin", origin, want)
	}
	for _, annotation := range []string{`{"formatVersion": 3}`, `{"formatVersion": 1, "chart`} {
		_, err := read(annotation)
		testrig.Fails(t, err, "revision 3 of the release vault", "newer planner")
	}
}
