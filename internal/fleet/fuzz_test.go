package fleet

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/existing"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

func offline(fsys afero.Fs) Options {
	providers := []cluster.Provider{existing.Provider{}}
	return Options{Cluster: cluster.Options{Providers: providers, FS: fsys, Environment: environment.Of(nil), Offline: true}}
}

// expectEachInOneWave checks that no cluster would be applied twice, or not at all.
func expectEachInOneWave(t *testing.T, f *Fleet) {
	waves, err := f.Waves()
	if err != nil {
		return
	}
	var applied []string
	for _, wave := range waves {
		applied = append(applied, wave.Labels()...)
	}
	slices.Sort(applied)
	testrig.Equal(t, "the clusters in the waves", applied, slices.Sorted(slices.Values(labelsOf(f.Members))))
}

// FuzzFolders checks that a folder whose spec is a cluster is never left out of a fleet without a word.
func FuzzFolders(f *testing.F) {
	const (
		head = "apiVersion: planner/v1\nkind: Cluster\n"
		spec = "spec: {provider: {existing: {context: one}}}\n"
	)
	f.Add(head+spec, head+"extends: ../a/cluster.yaml\nmetadata: {name: b, labels: {wave: 2}}", head+spec+"metadata: {name: c}")
	f.Add(head+spec+"metadata: {name: a}", head+"extends: ../a/cluster.yaml\nmetadata: {name: b}", head+"extends: ../b/cluster.yaml")
	f.Add(head+"extends: ../b/cluster.yaml", head+"extends: ../a/cluster.yaml", head+"metadata: {name: c}\nspec: {manifests: [../a]}")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		specs := map[string]string{"a": a, "b": b, "c": c}
		fsys := afero.NewMemMapFs()
		for folder, text := range specs {
			testrig.Must(t, afero.WriteFile(fsys, "/all/"+folder+"/cluster.yaml", []byte(text), 0o644))
		}
		fleet, err := Open("/all", offline(fsys))
		if err != nil {
			return
		}
		expectEachInOneWave(t, fleet)
		for folder := range specs {
			isMember := slices.ContainsFunc(fleet.Members, func(m *Member) bool { return m.Folder == folder })
			if isMember || strings.Contains(strings.Join(fleet.Warnings, "\n"), "/all/"+folder+" is left out") {
				continue
			}
			sources, err := models.ReadSources(fsys, []string{"/all/" + folder + "/cluster.yaml"}, nil)
			if err == nil {
				_, err = cluster.Open(sources, offline(fsys).Cluster)
			}
			if err == nil {
				t.Fatalf("the cluster in %s was left out", folder)
			}
		}
	})
}

// FuzzSavedFleet checks that each cluster of a saved plan is opened or has an error, and is in one wave.
func FuzzSavedFleet(f *testing.F) {
	f.Add([]byte(`{"kind": "SavedFleetPlan", "formatVersion": 1, "waves": ["canary", "prod"], "clusters": [
		{"folder": "a", "wave": "prod", "plan": {}}, {"folder": "b", "wave": "canary", "plan": null}, {"folder": "c"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		fleet, err := OpenSaved(data, offline(afero.NewMemMapFs()))
		if err != nil {
			return
		}
		expectEachInOneWave(t, fleet)
		for _, m := range fleet.Members {
			testrig.Equal(t, "whether "+m.Label+" has been opened", m.Cluster != nil, m.Err == nil)
		}
	})
}
