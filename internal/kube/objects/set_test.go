package objects_test

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAnObjectNeedsNoNamesakeOfAnotherNamespace(t *testing.T) {
	const binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, "
	var all []*objects.Object
	for _, text := range []string{
		"{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app, namespace: a}, " +
			"spec: {serviceAccountName: app}}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: a}}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: b}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: app}}",
		binding + "metadata: {name: own, namespace: a}, subjects: [{kind: ServiceAccount, name: app}]}",
		binding + "metadata: {name: own, namespace: b}, subjects: [{kind: ServiceAccount, name: app}]}",
		binding + "metadata: {name: guest, namespace: b}, subjects: [{kind: ServiceAccount, name: app, namespace: a}]}",
		binding + "metadata: {name: user, namespace: b}, subjects: [{kind: User, name: 'system:serviceaccount:a:app'}]}",
	} {
		o := &objects.Object{}
		testrig.Must(t, yaml.Unmarshal([]byte(text), o))
		all = append(all, o)
	}
	var needs []string
	for _, key := range objects.NewSet(all).Needs(all[0]) {
		needs = append(needs, key.Kind+" "+key.Path())
	}
	slices.Sort(needs)
	testrig.Equal(t, "what the Kustomization needs", needs,
		[]string{"ClusterRole app", "RoleBinding a/own", "RoleBinding b/guest", "RoleBinding b/user", "ServiceAccount a/app"})
}
