package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// FuzzOfflinePlan reaches every reader of a user's files: planner's spec, kops's, eksctl's, objects, and the user data in them.
func FuzzOfflinePlan(f *testing.F) {
	for _, s := range samples {
		f.Add(s.text)
	}
	for _, golden := range []string{"aws", "eks-families", "eksctl", "hetzner-k3s", "kops"} {
		text, err := os.ReadFile(testrig.Root("testdata", "golden", golden, "cluster.yaml"))
		testrig.Must(f, err)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		plan, complaint, status := planner(t, text, "plan", "--offline", "-f", "-", "-o", "json")
		if status != 0 && strings.TrimSpace(complaint) == "" {
			t.Fatal("it failed without a word")
		}
		if again, _, _ := planner(t, text, "plan", "--offline", "-f", "-", "-o", "json"); again != plan {
			t.Fatalf("the same input gave two plans:\n%s\n%s", plan, again)
		}
	})
}
