package models_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/eks"
	"github.com/planner/planner/models/eksctl"
	"github.com/planner/planner/models/existing"
	"github.com/planner/planner/models/local"
)

const specHeader = "apiVersion: planner/v1\nkind: Cluster\n"

// partialBase has no name, so it is no spec by itself.
const partialBase = specHeader + `spec:
  store: state
  assets: {folder: /srv/assets}
  provider:
    local: {preloadImages: [app.tar]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane}
    - &workers {name: workers, count: 2, labels: {tier: a, team: b}, taints: ["a:NoSchedule"]}
    - {<<: *workers, name: batch}
  addons:
    - name: web
      chart: ./web
      values: {replicas: 1, env: {DEBUG: "1"}, ports: [{name: a}]}
      secretValues: {token: {fromFile: token.txt}, key: {fromEnv: KEY}}
    - {name: db, chart: db, repository: "https://charts.example", version: 1.0.0}
  flux: {source: {git: {url: "https://git.example/a", branch: main}}, paths: [apps, {name: infra, path: infra/dev}]}
`

// overlay has its first field of the spec on line 6.
func overlay(fields ...string) string {
	text := specHeader + "extends: ../base/cluster.yaml\nmetadata: {name: prod}\n"
	if len(fields) > 0 {
		text += "spec:\n  " + strings.Join(fields, "\n  ") + "\n"
	}
	return text
}

func loadFiles(t *testing.T, files map[string]string, paths ...string) (*models.Cluster, error) {
	t.Helper()
	fsys := afero.NewMemMapFs()
	for name, text := range files {
		testrig.Must(t, afero.WriteFile(fsys, name, []byte(text), 0o644))
	}
	sources, err := models.ReadSources(fsys, paths, nil)
	if err != nil {
		return nil, err
	}
	return models.Loader{
		Providers:   []models.Rules{local.Rules{}, existing.Rules{}, aws.Rules{}, eks.Rules{}},
		Translators: []models.Translator{eksctl.Options{}.Translate},
		FS:          fsys,
	}.Load(sources)
}

func loadOverlay(t *testing.T, base, top string) (*models.Cluster, error) {
	t.Helper()
	return loadFiles(t, map[string]string{"/base/cluster.yaml": base, "/prod/cluster.yaml": top}, "/prod/cluster.yaml")
}

func mergedSpec(t *testing.T, base string, fields ...string) *models.Cluster {
	t.Helper()
	cluster, err := loadOverlay(t, base, overlay(fields...))
	testrig.Must(t, err)
	return cluster
}

func TestAnOverlayMergesWithItsBase(t *testing.T) {
	spec := mergedSpec(t, partialBase,
		"nodeGroups:",
		"- {name: gpu}",
		"- {name: workers, count: null, labels: {tier: c, team: null}, taints: [b:NoSchedule]}",
		"addons:",
		"- {name: web, values: {env: {DEBUG: null}, limits: null, ports: [{name: b}]}, secretValues: {token: {fromEnv: T}}}",
		"- {name: db, remove: true}",
		"flux: {source: {git: {tag: v1}}, paths: [{name: infra, path: infra/prod}, {path: apps, prune: false}, more]}",
	).Spec

	var names []string
	for _, group := range spec.NodeGroups {
		names = append(names, group.Name)
	}
	testrig.Equal(t, "the groups", names, []string{"control", "workers", "batch", "gpu"})
	workers, batch := spec.NodeGroups[1], spec.NodeGroups[2]
	testrig.Equal(t, "the count, which is the default again", *workers.Count, 1)
	testrig.Equal(t, "the labels", workers.Labels, map[string]string{"tier": "c"})
	testrig.Equal(t, "the taints", workers.Taints, []string{"b:NoSchedule"})
	testrig.Equal(t, "the labels of the group with an alias", batch.Labels, map[string]string{"tier": "a", "team": "b"})

	web := spec.Addons[0]
	testrig.Equal(t, "the add-on after web", spec.Addons[1].Name, models.FluxAddon)
	testrig.Equal(t, "the values", string(web.Values), `{"env":{},"limits":null,"ports":[{"name":"b"}],"replicas":1}`)
	testrig.Equal(t, "the secrets", web.SecretValues, map[string]models.Secret{"token": {FromEnv: "T"}, "key": {FromEnv: "KEY"}})
	testrig.Equal(t, "the source", *spec.Flux.Source.Git, models.GitSource{URL: "https://git.example/a", Tag: "v1"})
	wanted := []models.FluxPath{{Path: "apps", Prune: new(false)}, {Name: "infra", Path: "infra/prod"}, {Path: "more"}}
	testrig.Equal(t, "the paths", spec.Flux.Paths, wanted)
}

func TestAnOverlayReplacesAnItemAndSwitchesProvider(t *testing.T) {
	cluster := mergedSpec(t, partialBase,
		"provider: {existing: {kubeconfig: admin.conf}}", "store: null", "assets: null", "kubernetes: null", "nodeGroups: null",
		"addons: [{name: db, remove: true}, {name: db, chart: db}]")
	testrig.Equal(t, "the provider", cluster.ProviderName(), "existing")
	testrig.Equal(t, "the kubeconfig", cluster.Path(cluster.Spec.Provider.Existing.Kubeconfig), "/prod/admin.conf")
	testrig.Equal(t, "the chart", cluster.Path(cluster.Spec.Addons[1].Chart), "/prod/db")
	testrig.Equal(t, "its repository", cluster.Spec.Addons[1].Repository, "")
}

func TestARemovedFieldIsLocatedAtItsNull(t *testing.T) {
	cluster := mergedSpec(t, partialBase, "nodeGroups: [{name: workers, count: null}]")
	testrig.Equal(t, "the removed count", cluster.Locate("spec.nodeGroups[1].count"), "/prod/cluster.yaml:6:32")
	testrig.Equal(t, "the count that stays", cluster.Locate("spec.nodeGroups[2].count"), "/base/cluster.yaml:11:32")
}

func TestListsOfAProviderMergeByNamespaceAndName(t *testing.T) {
	const base = specHeader + `spec:
  store: s3://state
  kubernetes: {version: "1.34"}
  provider:
    eks:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b]
      addons: [aws-ebs-csi-driver, aws-efs-csi-driver]
      serviceAccounts:
        - {name: app, policies: ["arn:aws:iam::aws:policy/A"]}
        - {name: app, namespace: web, policies: ["arn:aws:iam::aws:policy/B"]}
  network: {apiAccess: [0.0.0.0/0]}
  nodeGroups: [{name: web, machineType: m7i.large, ssh: {keyName: old}}]
`
	cluster := mergedSpec(t, base,
		"provider: {eks: {addons: [{name: aws-efs-csi-driver, remove: true}],",
		"  serviceAccounts: [{name: app, namespace: default, remove: true}]}}",
		"nodeGroups: [{name: web, ssh: {publicKeyFile: ~/id.pub}}]")
	settings := cluster.Spec.Provider.EKS
	testrig.Equal(t, "the accounts", len(settings.ServiceAccounts), 1)
	testrig.Equal(t, "the account that stays", settings.ServiceAccounts[0].Namespace, "web")
	testrig.Equal(t, "the key", cluster.Spec.NodeGroups[0].SSH, models.NodeSSH{PublicKeyFile: "~/id.pub"})
	text, err := cluster.YAML()
	testrig.Must(t, err)
	testrig.Contains(t, string(text), "- aws-ebs-csi-driver\n")
	testrig.Lacks(t, string(text), "efs")
}

func TestAPathStartsAtTheFileThatSetsIt(t *testing.T) {
	cluster, err := loadFiles(t, map[string]string{
		"/base/cluster.yaml":   partialBase,
		"/cloud/cluster.yaml":  overlay("addons: [{name: web, secretValues: {key: {fromFile: key.txt}}}]"),
		"/envs/eu/cluster.yml": specHeader + "extends: ../../cloud/cluster.yaml\nspec: {addons: [{name: own, chart: ./own}]}\n",
	}, "/envs/eu/cluster.yml")
	testrig.Must(t, err)
	spec := cluster.Spec
	for want, value := range map[string]string{
		"/base/state":     spec.Store,
		"/srv/assets":     spec.Assets.Folder,
		"/base/app.tar":   spec.Provider.Local.PreloadImages[0],
		"/base/web":       spec.Addons[0].Chart,
		"/base/token.txt": spec.Addons[0].SecretValues["token"].FromFile,
		"/cloud/key.txt":  spec.Addons[0].SecretValues["key"].FromFile,
		"/envs/eu/own":    spec.Addons[2].Chart,
	} {
		testrig.Equal(t, "the path of "+value, cluster.Path(value), want)
	}
	testrig.Equal(t, "the chart in a repository", spec.Addons[1].Chart, "db")
	testrig.Equal(t, "a path in Flux's source", spec.Flux.Paths[0].Path, "apps")
}

func TestEksctlsKeyStartsAtItsOwnFolderBesideAdditions(t *testing.T) {
	cluster, err := loadFiles(t, map[string]string{
		"/eks/eksctl.yaml": "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: shop, region: eu-west-1}\n" +
			"managedNodeGroups: [{name: web, ssh: {allow: true, publicKeyPath: id.pub}}]\n",
		"/more/additions.yaml": "apiVersion: planner/v1\nkind: Additions\nspec: {store: state}\n",
	}, "/eks/eksctl.yaml", "/more/additions.yaml")
	testrig.Must(t, err)
	testrig.Equal(t, "the key", cluster.Path(cluster.Spec.NodeGroups[0].SSH.PublicKeyFile), "/eks/id.pub")
	testrig.Equal(t, "the store", cluster.Path(cluster.Spec.Store), "/more/state")
}

// A field that lacks the tag would be read from the overlay's folder, though its base has set it.
func TestEveryFieldThatNamesAFileIsTaggedAsAPath(t *testing.T) {
	namesFile := regexp.MustCompile(`(Path|File|Folder)s?$`)
	elsewhere := map[string]bool{"FluxPath.Path": true, "LocalMount.MachinePath": true}
	var check func(holder reflect.Type)
	check = func(holder reflect.Type) {
		if holder.Kind() != reflect.Struct || holder.PkgPath() != reflect.TypeFor[models.Spec]().PkgPath() {
			return
		}
		for field := range holder.Fields() {
			element := field.Type
			for element.Kind() == reflect.Pointer || element.Kind() == reflect.Slice || element.Kind() == reflect.Map {
				element = element.Elem()
			}
			check(element)
			name := holder.Name() + "." + field.Name
			isText := element.Kind() == reflect.String && field.Tag.Get("doc") != ""
			if isText && namesFile.MatchString(name) && field.Tag.Get("path") == "" && !elsewhere[name] {
				t.Errorf(`%s lacks the tag path:"true"; if it is no path on this host, list it here`, name)
			}
		}
	}
	check(reflect.TypeFor[models.Spec]())
}

func TestEachMistakeOfAnOverlayIsOneErrorWithItsFileAndLine(t *testing.T) {
	const top, below = "/prod/cluster.yaml:", "/base/cluster.yaml:"
	edit := func(from, to string) string { return strings.Replace(partialBase, from, to, 1) }
	group := func(fields string) string { return overlay("nodeGroups: [{" + fields + "}]") }
	extending := func(path string) string { return strings.Replace(overlay(), "../base/cluster.yaml", path, 1) }
	for _, c := range []struct{ base, overlay, place, want string }{
		{partialBase, group("name: workers, cuont: 1"), top + "6:32", `spec.nodeGroups[0]: unknown field "cuont"; did you mean "count"?`},
		{partialBase, group("name: workers, count: many"), top + "6:39", "spec.nodeGroups[0].count: expected a whole number"},
		{partialBase, group("name: workers, count: -1"), top + "6:32", "spec.nodeGroups[0].count: "},
		{partialBase, group("name: worker, remove: true"), top + "6:16", `no item "worker" to remove; did you mean "workers"?`},
		{partialBase, group("name: gpu, remove: true"), top + "6:16", "name one that it has: control, workers, batch"},
		{partialBase, group("remove: true"), top + "6:16", "say which item to remove, by its name"},
		{partialBase, group("name: batch, remove: true, count: 1"), top + "6:44", "the item is removed, so this would do nothing"},
		{partialBase, group("name: batch, remove: please"), top + "6:38", "expected true or false"},
		{partialBase, group("name: batch, labels: {teir: null}"), top + "6:39", `does not set this one; did you mean "tier"?`},
		{partialBase, group("name: batch}, {name: batch"), top + "6:32", `duplicate group "batch", first defined on line 6;`},
		{partialBase, group("name: more, role: control-plane"), top + "6:29", "the one on line 10 of /base/cluster.yaml"},
		{partialBase, group("count: 1"), top + "6:16", "spec.nodeGroups[0].name: a name is required"},
		{partialBase, overlay("addons:"), top + "6:3", "this has no value; fill it in, remove the line to keep what /base"},
		{partialBase, overlay("addons: []"), top + "6:3", "[] would change nothing; write null"},
		{partialBase, overlay("objects: null"), top + "6:3", "the base does not set this one"},
		{partialBase, overlay("addons: [{name: db, chart: ./db}]"), top + "6:23", "line 18 of /base/cluster.yaml gives the chart"},
		{partialBase, overlay("provider: {local: null}"), top + "6:3", "a provider is required"},
		{partialBase, specHeader + "extends: ../base/cluster.yaml\n", top + "1:1", "metadata.name: a name is required"},
		{partialBase, strings.Replace(overlay(), "metadata", "metdata", 1), top + "4:1", `did you mean "metadata"?`},
		{partialBase, strings.Replace(overlay(), "kind: Cluster\n", "", 1), top + "1:1", "kind: this is required"},
		{edit("store:", "stoer:"), overlay("store: here"), below + "4:3", `unknown field "stoer"`},
		{edit("name: db,", "name: db, wiat: true,"), overlay("addons: null"), below + "18:18", `spec.addons[1]: unknown field "wiat"`},
		{edit("name: db,", "name: db, remove: true,"), overlay(), below + "18:18", `unknown field "remove"`},
		{edit("1.34.3", "latest"), overlay(), below + "8:16", "spec.kubernetes.version: "},
		{edit("planner/v1", "planner/v2"), overlay(), below + "1:1", `did you mean "planner/v1"?`},
		{edit("  store", "\tstore"), overlay("store: null"), below + "4", "indented with a tab"},
		{partialBase, extending("../bse/cluster.yaml"), top + "3:10", "extends: /bse/cluster.yaml does not exist"},
		{partialBase, extending("../base"), top + "3:10", "/base is a folder"},
		{partialBase, extending(""), top + "3:", "expected the path of one spec's file"},
		{partialBase, extending("[a, b]"), top + "3:10", "expected"},
		{partialBase, extending("https://example.test/a.yaml"), top + "3:10", "planner downloads none"},
		{partialBase, extending("cluster.yaml"), top + "3:10", "cycle: /prod/cluster.yaml -> /prod/cluster.yaml;"},
		{extending("../prod/cluster.yaml"), overlay(), below + "3:10", "/prod/cluster.yaml -> /base/cluster.yaml -> /prod/cluster.yaml;"},
		{"# nothing\n", overlay(), top + "3:10", "/base/cluster.yaml has no Cluster"},
		{"apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n", overlay(), top + "3:10", "use Additions, or make a spec of it"},
		{partialBase + "---\n" + partialBase, overlay(), below + "21:1", "a second Cluster"},
	} {
		_, err := loadOverlay(t, c.base, c.overlay)
		got := fmt.Sprint(err)
		if !strings.HasPrefix(got, c.place) || !strings.Contains(got, c.want) || strings.Contains(got, "\n") {
			t.Errorf("%sgot %v\nwant one error at %s with: %s", c.overlay, err, c.place, c.want)
		}
	}

	_, err := loadOverlay(t, edit("name: batch", "name: workers"), group("name: workers"))
	testrig.Fails(t, err, top+"6:16: spec.nodeGroups[0]: this could mean the item at /base/cluster.yaml:11")
}

func TestABaseBringsItsObjectsOnceThoughTheInputHasItToo(t *testing.T) {
	files := map[string]string{
		"/all/a-base.yaml": partialBase + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}\n",
		"/all/prod.yaml":   specHeader + "extends: a-base.yaml\nmetadata: {name: prod}\nspec: {flux: null}\n",
	}
	for _, path := range []string{"/all/prod.yaml", "/all"} {
		cluster, err := loadFiles(t, files, path)
		testrig.Must(t, err)
		testrig.Equal(t, "the objects of "+path, len(cluster.Manifests), 1)
		testrig.Equal(t, "a path that keeps its spelling", cluster.Spec.Addons[0].Chart, "./web")
	}
	files["/all/staging.yaml"] = files["/all/prod.yaml"]
	_, err := loadFiles(t, files, "/all")
	testrig.Fails(t, err, "/all/staging.yaml:1:1: a second Cluster; the first is at /all/prod.yaml:1:1")
}

// FuzzOverlay checks that what `render Spec` prints of an overlay and its base is, saved in the overlay's folder, the same spec.
func FuzzOverlay(f *testing.F) {
	f.Add(partialBase, overlay())
	f.Add(partialBase, overlay("store: null", "nodeGroups: [{name: batch, remove: true}, {name: workers, labels: {tier: ~, zone: 007}}]"))
	f.Add(partialBase, overlay("addons: [{name: web, values: {env: null, more: [~, yes, 1.30]}, secretValues: {key: {fromFile: k}}}]"))
	f.Add(partialBase, overlay("flux: {source: {git: {tag: v1}}, paths: [{name: infra, path: infra/prod}]}"))
	f.Fuzz(func(t *testing.T, base, text string) {
		const name = "/shop/prod/cluster.yaml"
		files := map[string]string{"/shop/base/cluster.yaml": base, name: text}
		merged, err := loadFiles(t, files, name)
		if err != nil {
			testrig.Contains(t, err.Error(), "cluster.yaml")
			return
		}
		rendered, _, err := merged.InputYAML()
		testrig.Must(t, err)
		files[name] = string(rendered)
		again, err := loadFiles(t, files, name)
		testrig.Must(t, err)
		testrig.Equal(t, "the metadata", again.Metadata, merged.Metadata)
		want, err := json.Marshal(merged.Spec)
		testrig.Must(t, err)
		got, err := json.Marshal(again.Spec)
		testrig.Must(t, err)
		testrig.Equal(t, "the spec", string(got), string(want))
	})
}
