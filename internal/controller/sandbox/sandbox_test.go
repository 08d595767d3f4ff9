package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/aws"
	"github.com/planner/planner/internal/providers/eks"
	"github.com/planner/planner/internal/providers/existing"
	"github.com/planner/planner/internal/providers/hetzner"
	"github.com/planner/planner/internal/providers/local"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

const (
	header     = "apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: shop}\nspec:\n"
	onExisting = header + "  provider: {existing: {}}\n"
	onEKS      = header + `  provider: {eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b]}}
  kubernetes: {version: "1.34"}
  network: {apiAccess: [0.0.0.0/0]}
  nodeGroups: [{name: general, machineType: m7i.large}]
`
	onHetzner = header + `  provider: {hetzner: {location: fsn1}}
  kubernetes: {version: 1.34.3}
  network: {apiAccess: [10.0.0.0/8], sshAccess: [10.0.0.0/8]}
  nodeGroups: [{name: control, role: control-plane, machineType: cx23}, {name: web, machineType: cx23}]
`
	inBucket  = "  store: s3://shop\n"
	roleARN   = "arn:aws:iam::210987654321:role/shop"
	chartYAML = "{apiVersion: v2, name: web, version: 1.0.0}"
)

// texts are files by path, or a Secret's values by key.
type texts map[string]string

func (x texts) bytes() map[string][]byte {
	converted := map[string][]byte{}
	for name, text := range x {
		converted[name] = []byte(text)
	}
	return converted
}

// A tenant is a resource whose spec is prod/cluster.yaml.
type tenant struct {
	spec           string
	files, secrets texts
	hasRole        bool
	// network is loopback alone, unless it is set.
	network *environment.Network
}

var loopback = environment.NewNetwork(func(address netip.Addr) error {
	if !address.IsLoopback() {
		return errors.New("a test stays on loopback")
	}
	return nil
})

func (n tenant) open(t *testing.T, offline bool) (*cluster.Cluster, error) {
	source := n.files.bytes()
	source["prod/cluster.yaml"] = []byte(n.spec)
	files, err := FromMap(source)
	testrig.Must(t, err)
	given := Credentials{Secrets: n.secrets.bytes()}
	if n.hasRole {
		given.Role = credentials.NewStaticCredentialsProvider("ROLE", "secret", "session")
		given.RoleARN = roleARN
	}
	options := cluster.Options{
		Providers: []cluster.Provider{local.Provider{}, existing.Provider{}, aws.Provider{}, eks.Provider{}, hetzner.Provider{}},
		FS:        afero.NewOsFs(),
		Offline:   offline,
	}
	return open(files, "prod", given, options, cmp.Or(n.network, loopback))
}

// plan returns the error of opening or of planning, or why the plan is incomplete.
func (n tenant) plan(t *testing.T, offline bool) error {
	c, err := n.open(t, offline)
	if err != nil {
		return err
	}
	plan, err := c.Plan(t.Context())
	if err != nil {
		return err
	}
	if plan.Plan.Incomplete() {
		return fmt.Errorf("%v", plan.Plan.Unreachable)
	}
	return nil
}

// A witness is a server that refuses every request, and keeps whom each claimed to be from.
type witness struct {
	url    string
	mutex  sync.Mutex
	logins []string
}

func newWitness(t *testing.T) *witness {
	w := &witness{}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.logins = append(w.logins, "from "+request.Header.Get("Authorization"))
		response.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *witness) seen() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return strings.Join(w.logins, "\n")
}

func kubeconfigOf(server, inCluster, inUser string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: shop, contexts: [{name: shop, context: {cluster: a, user: b}}],
  clusters: [{name: a, cluster: {server: %q, %s}}], users: [{name: b, user: {%s}}]}`, server, inCluster, inUser)
}

// A host is the controller's own side: a home folder, and variables that give it an identity everywhere.
type host struct {
	home string
	// services stands for every API that this identity is for.
	services *witness
}

func newHost(t *testing.T) host {
	h := host{home: t.TempDir(), services: newWitness(t)}
	runsProgram := "credential_process = " + h.path("program") + "\n"
	testrig.WriteFiles(t, h.home, texts{
		"base.yaml":              onExisting,
		"values.yaml":            "key: of-the-controller",
		"app/object.yaml":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: of-the-controller, namespace: default}}",
		"app/kustomization.yaml": "resources: [object.yaml]",
		"chart/Chart.yaml":       chartYAML,
		"program":                "#!/bin/sh\ntouch " + h.path("ran"),
		".kube/config":           kubeconfigOf(h.services.url, "", "token: of-the-controller"),
		".aws/config":            "[default]\n" + runsProgram + "[profile own]\n" + runsProgram,
	})
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range (texts{
		"HOME":                      h.home,
		"KUBECONFIG":                h.path(".kube/config"),
		"PLANNER_STORE":             "s3://of-the-controller",
		"HCLOUD_TOKEN":              "of-the-controller",
		"HCLOUD_ENDPOINT":           h.services.url,
		"AWS_CONFIG_FILE":           h.path(".aws/config"),
		"AWS_ACCESS_KEY_ID":         "of-the-controller",
		"AWS_SECRET_ACCESS_KEY":     "secret",
		"AWS_ENDPOINT_URL":          h.services.url,
		"AWS_EC2_METADATA_DISABLED": "true",
	}) {
		t.Setenv(name, value)
	}
	t.Cleanup(func() {
		testrig.Lacks(t, h.services.seen(), "of-the-controller")
		if _, err := os.Stat(h.path("ran")); err == nil {
			t.Error("a program of the controller's was run")
		}
	})
	return h
}

func (h host) path(name string) string { return filepath.Join(h.home, name) }

func keysFor(endpoint string) texts {
	return texts{"AWS_ACCESS_KEY_ID": "TENANT\n", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_ENDPOINT_URL": endpoint}
}

func TestASpecReadsAllOfItsOwnSource(t *testing.T) {
	newHost(t)
	c, err := tenant{
		spec: "extends: ../base/cluster.yaml\n" + header + "  manifests: [../app]\n",
		files: texts{
			"base/cluster.yaml":      onExisting + "  addons: [{name: web, chart: ../chart, valuesFiles: [values.yaml]}]\n",
			"base/values.yaml":       "replicas: 7",
			"chart/Chart.yaml":       chartYAML,
			"app/kustomization.yaml": "{resources: [object.yaml], namePrefix: built-}",
			"app/object.yaml":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}}",
			"token":                  "of-the-source\n",
		},
		secrets: texts{"TOKEN": "of-the-secret\n"},
	}.open(t, true)
	testrig.Must(t, err)
	plan, err := c.Plan(t.Context())
	testrig.Must(t, err)
	changes, err := json.Marshal(plan.Plan.Changes)
	testrig.Must(t, err)
	testrig.Contains(t, string(changes), "built-settings", "Addon/", "replicas")

	value, err := c.Spec.ReadSecret(nil, "spec", models.Secret{FromEnv: "TOKEN"})
	testrig.Must(t, err)
	testrig.Equal(t, "fromEnv", value, "of-the-secret")
	_, err = c.Spec.ReadSecret(nil, "spec", models.Secret{FromEnv: "HCLOUD_TOKEN"})
	testrig.Fails(t, err, "HCLOUD_TOKEN is empty or not set")
}

func TestAFolderIsReadAsInAFleet(t *testing.T) {
	files := texts{
		"prod/manifests/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}",
		"prod/beside.yaml":      "{apiVersion: v1, kind: ConfigMap, metadata: {name: beside}}",
	}
	_, err := tenant{spec: onExisting, files: files}.open(t, true)
	testrig.Fails(t, err, "add `manifests: [manifests]` to the spec")

	c, err := tenant{spec: onExisting + "  manifests: [manifests]", files: files}.open(t, true)
	testrig.Must(t, err)
	testrig.Equal(t, "how many objects", len(c.Spec.Manifests), 1)
	testrig.Equal(t, "the warnings", c.Spec.Warnings, []string{"beside.yaml is no part of the input; name it in spec.manifests"})
}

func TestNoPathLeadsOutOfTheSource(t *testing.T) {
	h := newHost(t)
	for _, home := range []string{h.home, "../.." + h.home, "/source/.." + h.home} {
		for name, n := range map[string]tenant{
			"extends":     {spec: "extends: " + home + "/base.yaml\n" + onExisting},
			"a manifest":  {spec: onExisting + "  manifests: [" + home + "/app/object.yaml]"},
			"a folder":    {spec: onExisting + "  manifests: [" + home + "/app]"},
			"a chart":     {spec: onExisting + "  addons: [{name: web, chart: " + home + "/chart}]"},
			"valuesFiles": {spec: onExisting + "  addons: [{name: web, chart: ., valuesFiles: [" + home + "/values.yaml]}]"},
			"a base": {
				spec:  onExisting + "  manifests: [app]",
				files: texts{"prod/app/kustomization.yaml": "resources: [" + strings.Replace(home, "..", "../..", 1) + "/app]"},
			},
			"a generator": {
				spec:  onExisting + "  manifests: [app]",
				files: texts{"prod/app/kustomization.yaml": "configMapGenerator: [{name: a, files: [" + h.path("values.yaml") + "]}]"},
			},
		} {
			t.Run(name, func(t *testing.T) { testrig.Fails(t, n.plan(t, true), "prod/", ".yaml:", errOutside.Error()) })
		}
		n := tenant{spec: onHetzner + inBucket + "  credentials: {hetznerToken: {fromFile: " + home + "/values.yaml}}"}
		testrig.Fails(t, n.plan(t, false), "prod/cluster.yaml:10:", errOutside.Error())
	}
	files, err := FromMap(nil)
	testrig.Must(t, err)
	for _, path := range []string{h.path("base.yaml"), "../" + h.path("base.yaml")} {
		_, err := Open(files, path, Credentials{}, cluster.Options{FS: afero.NewOsFs()})
		testrig.Fails(t, err, "does not stay inside the source")
	}
}

func TestNothingIsFetchedOrRunForTheInput(t *testing.T) {
	h := newHost(t)
	plugin := fmt.Sprintf(`{apiVersion: example.com/v1, kind: A,
  metadata: {name: a, annotations: {config.kubernetes.io/function: "exec: {path: %s}"}}}`, h.path("program"))
	for kustomization, want := range map[string]string{
		"resources: [" + h.services.url + "/a.yaml]": "fetched from elsewhere",
		"resources: [file://" + h.path("app") + "]":  "fetched from elsewhere",
		"patches: [{path: " + h.services.url + "}]":  "fetched from elsewhere",
		"helmCharts: [{name: web}]":                  "runs the helm command",
		"generators: [plugin.yaml]":                  "planner runs none",
	} {
		files := texts{"prod/app/kustomization.yaml": kustomization, "prod/app/plugin.yaml": plugin}
		testrig.Fails(t, tenant{spec: onExisting + "  manifests: [app]", files: files}.plan(t, true), want)
	}
	for field, spec := range map[string]string{
		"chart":      onExisting + "  addons: [{name: web, version: 1.0.0, chart: file://" + h.path("chart") + "}]",
		"repository": onExisting + "  addons: [{name: web, version: 1.0.0, chart: web, repository: file://" + h.home + "}]",
		"mirrors":    onHetzner + "  assets: {mirrors: [file://" + h.home + "]}",
		"store":      onHetzner + "  store: file://" + h.home,
	} {
		testrig.Fails(t, tenant{spec: spec}.plan(t, true), "prod/cluster.yaml:", field)
	}
	testrig.Equal(t, "the requests", h.services.seen(), "")
}

func TestLocalIsRefused(t *testing.T) {
	_, err := tenant{spec: header + "  provider: {local: {}}\n"}.open(t, true)
	testrig.Fails(t, err, "prod/cluster.yaml:5:", "refuses the local provider")
}

func TestAKubeconfigLeadsToNoFileOrProgram(t *testing.T) {
	h := newHost(t)
	server := strings.Replace(h.services.url, "http:", "https:", 1)
	file := h.path("values.yaml")
	program := "exec: {apiVersion: client.authentication.k8s.io/v1, command: " + h.path("program") + "}"
	for field, kubeconfig := range map[string]string{
		"exec":                  kubeconfigOf(server, "", program),
		"auth-provider":         kubeconfigOf(server, "", "auth-provider: {name: oidc}"),
		"tokenFile":             kubeconfigOf(server, "", "tokenFile: "+file),
		"client-certificate":    kubeconfigOf(server, "", "client-certificate: "+file),
		"client-key":            kubeconfigOf(server, "", "client-key: "+file),
		"certificate-authority": kubeconfigOf(server, "certificate-authority: "+file, ""),
	} {
		testrig.Fails(t, tenant{spec: onExisting, secrets: texts{"kubeconfig": kubeconfig}}.plan(t, false), "has "+field+", which")
	}
	err := tenant{spec: onExisting, secrets: texts{"kubeconfig": "users: planted-token"}}.plan(t, false)
	testrig.Fails(t, err, "cannot be parsed")
	testrig.Lacks(t, err.Error(), "planted")
	testrig.Fails(t, tenant{spec: onExisting, secrets: texts{"kubeconfig": kubeconfigOf("", "", "")}}.plan(t, false), "has no server")
}

func TestTheControllersIdentityIsNoFallback(t *testing.T) {
	h := newHost(t)
	withPath := header + "  provider: {existing: {kubeconfig: " + h.path(".kube/config") + "}}"
	withFolder := texts{"HCLOUD_TOKEN": "own", "PLANNER_STORE": h.home}
	for name, c := range map[string]struct {
		tenant
		want string
	}{
		"no kubeconfig":        {tenant{spec: onExisting}, "no Secret of the resource has the key kubeconfig"},
		"a kubeconfig's path":  {tenant{spec: withPath}, "no Secret"},
		"no AWS keys":          {tenant{spec: onEKS + inBucket}, "none of its Secrets has the key AWS_ACCESS_KEY_ID"},
		"a profile":            {tenant{spec: onEKS + inBucket + "  credentials: {awsProfile: own}"}, "none of its Secrets"},
		"a role":               {tenant{spec: onEKS + inBucket + "  credentials: {awsRole: \"" + roleARN + "\"}"}, "none of its Secrets"},
		"no token":             {tenant{spec: onHetzner + inBucket}, "set HCLOUD_TOKEN"},
		"no keys for a store":  {tenant{spec: onHetzner + inBucket, secrets: texts{"HCLOUD_TOKEN": "own"}}, "none of its Secrets"},
		"no store":             {tenant{spec: onEKS, hasRole: true}, "give an s3:// URL"},
		"a folder as a store":  {tenant{spec: onEKS + "  store: " + h.home, hasRole: true}, "yaml:9:3: spec.store: the controller"},
		"a folder in a Secret": {tenant{spec: onHetzner, secrets: withFolder}, "give an s3:// URL"},
	} {
		t.Run(name, func(t *testing.T) { testrig.Fails(t, c.plan(t, false), c.want) })
	}
	for _, key := range append(pathKeys, "AWS_ROLE_ARN", "AWS_ENDPOINT_URL_S3") {
		testrig.Fails(t, tenant{spec: onEKS, secrets: texts{key: h.home}}.plan(t, true), "a Secret has the key "+key)
	}
	testrig.Equal(t, "the requests", h.services.seen(), "")
}

func TestASecretsKeysGoToItsOwnEndpoint(t *testing.T) {
	h := newHost(t)
	own := newWitness(t)
	testrig.Fails(t, tenant{spec: onEKS + inBucket, secrets: keysFor(own.url)}.plan(t, false), "403")
	testrig.Contains(t, own.seen(), "Credential=TENANT/", "/sts/", "/s3/")
	testrig.Equal(t, "the requests to the controller's endpoint", h.services.seen(), "")
}

func TestARoleGoesOnlyWhereTheOperatorSays(t *testing.T) {
	h := newHost(t)
	elsewhere := newWitness(t)
	withEndpoint := "  store: s3://shop?endpoint=" + elsewhere.url
	token := texts{"HCLOUD_TOKEN": "own", "HCLOUD_ENDPOINT": elsewhere.url}
	for name, c := range map[string]struct {
		tenant
		want string
	}{
		"an endpoint in a Secret":  {tenant{spec: onEKS + inBucket, secrets: texts{"AWS_ENDPOINT_URL": elsewhere.url}}, "go only to AWS"},
		"an endpoint in the store": {tenant{spec: onHetzner + withEndpoint, secrets: token}, "go only to AWS"},
		"a host in the region":     {tenant{spec: onHetzner + "  store: s3://shop?region=a.b", secrets: token}, `"a.b" is not a region`},
		"keys as well":             {tenant{spec: onEKS + inBucket, secrets: texts{"AWS_ACCESS_KEY_ID": "a"}}, "remove either"},
		"a further role": {
			tenant{spec: onEKS + inBucket + "  credentials: {awsRole: \"" + roleARN + "-admin\"}"},
			"prod/cluster.yaml:10:17: spec.credentials.awsRole: the resource's credentials.role is another",
		},
	} {
		c.hasRole = true
		t.Run(name, func(t *testing.T) { testrig.Fails(t, c.plan(t, false), c.want) })
	}
	testrig.Equal(t, "the requests", elsewhere.seen()+h.services.seen(), "")

	same := tenant{spec: onEKS + inBucket + "  credentials: {awsProfile: own, awsRole: \"" + roleARN + "\"}", hasRole: true}
	testrig.Fails(t, same.plan(t, false), "GetCallerIdentity", "403")
	testrig.Contains(t, h.services.seen(), "Credential=ROLE/", "/sts/", "/s3/")
}

func TestEveryClientKeepsToTheNetwork(t *testing.T) {
	newHost(t)
	server := newWitness(t)
	closed := environment.NewNetwork(func(netip.Addr) error { return errors.New("not in this network") })
	for name, n := range map[string]tenant{
		"an API server":        {spec: onExisting, secrets: texts{"kubeconfig": kubeconfigOf(server.url, "", "")}},
		"a kubeconfig's proxy": {spec: onExisting, secrets: texts{"kubeconfig": kubeconfigOf(server.url, "proxy-url: "+server.url, "")}},
		"AWS and the store":    {spec: onEKS + inBucket, secrets: keysFor(server.url)},
	} {
		n.network = closed
		t.Run(name, func(t *testing.T) { testrig.Fails(t, n.plan(t, false), "not in this network") })
	}
	testrig.Equal(t, "the requests", server.seen(), "")
}

func TestOnlyAssetsAndBuildsAreReadFromTheHost(t *testing.T) {
	dir := testrig.WriteFiles(t, t.TempDir(), texts{
		"assets/a": "", "assets2/a": "", "bin/planner-linux-arm64": "", "bin/nodeup": "", "key": "",
	})
	given := assetsFS(cluster.Options{Assets: dir + "/assets", Nodeup: dir + "/bin/nodeup"})
	for name, isRead := range map[string]bool{
		"assets/a": true, "bin/nodeup": true, "bin/planner-linux-arm64": true, "assets2/a": false, "assets/../key": false, "key": false,
	} {
		if _, err := afero.ReadFile(given, dir+"/"+name); (err == nil) != isRead {
			t.Errorf("%s: got %v", name, err)
		}
	}
	t.Chdir(dir)
	_, err := afero.ReadFile(assetsFS(cluster.Options{}), "key")
	testrig.Fails(t, err, errOutside.Error())
}
