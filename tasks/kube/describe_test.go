package kube_test

import (
	"encoding/json"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/tasks/kube"
)

func TestWhichUpdatesLeadAPlan(t *testing.T) {
	const (
		role = "ClusterRole.rbac.authorization.k8s.io/a"
		web  = "Deployment.apps/default/web"
	)
	for _, test := range []struct {
		name, path, before, after string
		access, machines          bool
	}{
		{name: role, path: "rules[1]", after: `{"verbs":["*"]}`, access: true},
		{name: role, path: `metadata.labels["rbac.authorization.k8s.io/aggregate-to-view"]`, after: `"true"`, access: true},
		{name: role, path: `metadata.labels["helm.sh/chart"]`, before: `"a-1"`, after: `"a-2"`},
		{name: "Service/default/web", path: "spec.type", before: `"NodePort"`, after: `"ClusterIP"`, access: true},
		{name: "Service/default/web", path: "spec.loadBalancerSourceRanges", before: `["10.0.0.0/8"]`, access: true},
		{name: "Service/default/web", path: "metadata.labels.team", after: `"a"`},
		{name: "Ingress.networking.k8s.io/default/web", path: "spec.rules[0].host", after: `"a.example"`, access: true},
		{name: "Namespace/shop", path: `metadata.labels["pod-security.kubernetes.io/enforce"]`, before: `"baseline"`, access: true},
		{name: web, path: "spec.template.spec.volumes[0]", after: `{"hostPath":{"path":"/"},"name":"a"}`, access: true},
		{name: web, path: "spec.template.spec.serviceAccountName", after: `"admin"`, access: true},
		{name: web, path: "spec.template.spec.containers[0].image", before: `"web:1"`, after: `"web:2"`},
		{name: "NodePool.karpenter.sh/burst", path: "spec.template.spec.taints[0].value", after: `"yes"`, machines: true},
		{name: "NodePool.karpenter.sh/burst", path: "spec.limits.cpu", after: `9`},
	} {
		field := engine.FieldChange{Path: test.path}
		if test.before != "" {
			field.Before = json.RawMessage(test.before)
		}
		if test.after != "" {
			field.After = json.RawMessage(test.after)
		}
		got := kube.Object{}.Describe(engine.NewPart(engine.Update, "Object", test.name, []engine.FieldChange{field}))
		if got.Access != test.access || got.ReplacesMachines != test.machines {
			t.Errorf("%s of %s: got %+v", test.path, test.name, got)
		}
	}
}
