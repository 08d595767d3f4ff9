//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/existing"
)

// A limitsJudge asks both planner, offline, and a real API server about an object.
type limitsJudge struct {
	t      *testing.T
	client rest.Interface
	// paths are those of the kinds' collections, by apiVersion and kind.
	paths map[metav1.TypeMeta]string
}

func newLimitsJudge(t *testing.T) limitsJudge {
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	config := rest.CopyConfig(testrig.StartAPIServer(t, key, "--disable-admission-plugins=ServiceAccount").Config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	testrig.Must(t, err)
	groups, err := client.ServerPreferredResources()
	testrig.Must(t, err)
	j := limitsJudge{t, client.RESTClient(), map[metav1.TypeMeta]string{}}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			path := "/apis/" + group.GroupVersion
			if group.GroupVersion == "v1" {
				path = "/api/v1"
			}
			if resource.Namespaced {
				path += "/namespaces/default"
			}
			if slices.Contains(resource.Verbs, "patch") {
				j.paths[metav1.TypeMeta{APIVersion: group.GroupVersion, Kind: resource.Kind}] = path + "/" + resource.Name
			}
		}
	}
	return j
}

func (j limitsJudge) ask(object string) (planners, servers error) {
	const spec = "{apiVersion: planner/v1, kind: Cluster, metadata: {name: demo}, spec: {provider: {existing: {}}}}\n---\n"
	loader := models.Loader{Providers: []models.Rules{existing.Rules{}}}
	_, planners = loader.Load([]models.Source{{Name: "input.yaml", Data: []byte(spec + object)}})
	body, err := yaml.YAMLToJSON([]byte(object))
	testrig.Must(j.t, err)
	var kind metav1.TypeMeta
	testrig.Must(j.t, json.Unmarshal(body, &kind))
	request := j.client.Post().AbsPath(j.paths[kind]).Param("dryRun", "All").Param("fieldValidation", "Strict")
	request.SetHeader("Content-Type", "application/json")
	return planners, request.Body(body).Do(j.t.Context()).Error()
}

func mentionsTheName(err error) bool {
	var status *apierrors.StatusError
	return errors.As(err, &status) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.name" })
}

func TestOfflineLimitsAreARealServers(t *testing.T) {
	t.Parallel()
	j := newLimitsJudge(t)
	long := func(length int) string { return strings.Repeat("a", length) }

	t.Run("no kind's name is refused unless the server refuses it", func(t *testing.T) {
		refused := 0
		names := []string{"a", "1a", "a.b", "A", "a_b", "a:b", "a b", "-a", "a-", long(52), long(63), long(64), long(253), long(254)}
		for kind := range j.paths {
			for _, name := range names {
				// A Job's own selector lifts the limit that is tested below.
				spec := map[string]string{"Job": ", spec: {manualSelector: true}"}[kind.Kind]
				object := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q}%s}", kind.APIVersion, kind.Kind, name, spec)
				planners, servers := j.ask(object)
				if planners == nil {
					continue
				}
				refused++
				if !mentionsTheName(servers) {
					t.Errorf("planner refuses the %s %q (%v), and the server says %v", kind.Kind, name, planners, servers)
				}
			}
		}
		if refused < 200 {
			t.Errorf("only %d names were refused", refused)
		}
	})

	const (
		configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, "
		secret    = "{apiVersion: v1, kind: Secret, metadata: {name: a}, "
		account   = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, "
		service   = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None, "
		pod       = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {"
		container = pod + "containers: [{name: a, image: a, "
		job       = "{template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}"
		workload  = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}}, template: {"
		podSpec   = "spec: {containers: [{name: a, image: a}]}}}}"
	)
	for _, c := range []struct{ object, last, firstTooFar string }{
		{account + "labels: {a: %s}}}", long(63), long(64)},
		{account + "labels: {a: %q}}}", "", "a b"},
		{account + "labels: {%s: a}}}", "a.b/C_d", "a/b/c"},
		{account + "annotations: {%s: a}}}", "Example.COM/a", "a b"},
		{account + "annotations: {a: %s}}}", long(256<<10 - 1), long(256 << 10)},
		{account + "%s: {a: b}}}", "labels", "remarks"},
		{account + "finalizers: [%s]}}", "a.b/c", "a.b/c d"},
		{configMap + "data: {%s: a}}", ".a_B-c", "a/b"},
		{configMap + "data: {%s: a}}", long(253), long(254)},
		{configMap + "data: {a: a}, binaryData: {%s: YQ==}}", "b", "a"},
		{configMap + "data: {a: %s}, binaryData: {b: YQ==}}", long(1<<20 - 1), long(1 << 20)},
		{secret + "stringData: {%s: a}}", "a.b", "..a"},
		{secret + "data: {a: YQ==, b: YQ==}, stringData: {a: %s}}", long(1<<20 - 1), long(1 << 20)},
		{service + "ports: [{port: %s}]}}", "65535", "65536"},
		{service + "ports: [{port: 80, targetPort: %s}]}}", "65535", "65536"},
		{service + "ports: [{port: 80, name: %s}]}}", long(63), long(64)},
		{service + "ports: [{port: 80, targetPort: %s}]}}", long(15), long(16)},
		{service + "selector: {a: %s}}}", long(63), long(64)},
		{pod + "containers: [{name: %s, image: a}]}}", "a-b", "a.b"},
		{pod + "containers: [{name: a, image: a}], initContainers: [{name: %s, image: a}]}}", "b", "B"},
		{pod + "containers: [{name: a, image: a}], volumes: [{name: %s}]}}", "a-b", "a_b"},
		{pod + "containers: [{name: a, image: a}], nodeSelector: {a: %s}}}", "b", "b c"},
		{container + "ports: [{containerPort: 80, name: %s}]}]}}", long(15), long(16)},
		{container + "ports: [{containerPort: %s}]}]}}", "1", "-1"},
		{container + "env: [{name: %q}]}]}}", "1 a.b", "a=b"},
		{container + "args: [%s]}]}}", long(1 << 20), long(3 << 20)},
		{workload + "metadata: {labels: {a: b, c: %s}}, " + podSpec, long(63), long(64)},
		{workload + "metadata: {labels: {a: b}, annotations: {%s: a}}, " + podSpec, "a", "a b"},
		{"{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: " + job + "}", long(63), long(64)},
		{"{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s}, spec: {schedule: '@daily', jobTemplate: {spec: " + job + "}}}",
			long(52), long(53)},
		{strings.Replace(widgetDefinition, "widgets.shop.test", "%s", 1), "widgets.shop.test", "widget.shop.test"},
	} {
		if planners, servers := j.ask(fmt.Sprintf(c.object, c.last)); planners != nil || servers != nil {
			t.Errorf("%s with %.70q: planner says %.300v, and the server %.300v", c.object, c.last, planners, servers)
		}
		planners, servers := j.ask(fmt.Sprintf(c.object, c.firstTooFar))
		if planners == nil || servers == nil || !strings.HasPrefix(planners.Error(), "input.yaml:3:") {
			t.Errorf("%s with %.70q: planner says %.300v, and the server %.300v", c.object, c.firstTooFar, planners, servers)
		}
	}
}
