package objects

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// FuzzInventory checks that whatever an inventory led to, it still does once it has been widened and stored.
func FuzzInventory(f *testing.F) {
	f.Add("1", "ConfigMap\nDeployment.apps", "")
	f.Add("2", "Secret\r\nWidget.shop.test\r\n", "a\nb\nc")
	f.Fuzz(func(t *testing.T, version, kinds, namespaces string) {
		before, err := reachOf(map[string]string{"formatVersion": version, "kinds": kinds, "namespaces": namespaces})
		if err != nil {
			return
		}
		added := Key{GroupKind: Claim, Namespace: "shop"}
		after, err := reachOf(before.with(added).data())
		if err != nil || !after.has(added) {
			t.Fatalf("it does not lead to the new object: %v, %v", after, err)
		}
		for _, kind := range before.kinds {
			for _, namespace := range append(before.namespaces, "", "unlisted") {
				key := Key{GroupKind: schema.ParseGroupKind(kind), Namespace: namespace}
				if before.has(key) && !after.has(key) {
					t.Fatalf("it has lost track of %s", key)
				}
			}
		}
	})
}
