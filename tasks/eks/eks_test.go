package eks

import (
	"fmt"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/planner/planner/engine"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, gocmp.AllowUnexported(engine.Work{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestStatusesBecomeUnfinishedWork(t *testing.T) {
	for code, want := range map[string][]engine.Work{
		"ACTIVE":        nil,
		"DEGRADED":      nil,
		"CREATING":      {engine.NeedsUpdate("state", "creating")},
		"UPDATE_FAILED": {engine.NeedsUpdate("state", "update failed")},
		"CREATE_FAILED": {engine.NeedsReplacement("failure", "create failed")},
		"DELETING":      {engine.NeedsReplacement("failure", "deleting")},
	} {
		expect(t, code, statusOf(nil, code).unfinished(), want)
	}
}

func TestChoosingAnAddonVersion(t *testing.T) {
	offered := []addonVersion{
		{name: "v1.2.0-eksbuild.1"},
		{name: "v1.9.1-eksbuild.1", isDefault: true},
		{name: "v1.20.0-eksbuild.1"},
		{name: "v1.9.2-eksbuild.1"},
	}
	for _, test := range []struct {
		name            string
		choice          AddonChoice
		installed, want string
	}{
		{"the default", AddonChoice{}, "", "v1.9.1-eksbuild.1"},
		{"the latest by number", AddonChoice{Version: "latest"}, "", "v1.20.0-eksbuild.1"},
		{"the newest of a minor", AddonChoice{Version: "1.9"}, "", "v1.9.2-eksbuild.1"},
		{"1.2 is not 1.20", AddonChoice{Version: "v1.2"}, "", "v1.2.0-eksbuild.1"},
		{"the installed one stays", AddonChoice{Version: "latest"}, "v1.2.0-eksbuild.1", "v1.2.0-eksbuild.1"},
		{"unless it is upgraded", AddonChoice{Afresh: true}, "v1.2.0-eksbuild.1", "v1.9.1-eksbuild.1"},
		{"or no longer fits", AddonChoice{Version: "1.9"}, "v1.2.0-eksbuild.1", "v1.9.2-eksbuild.1"},
	} {
		fitting, err := test.choice.fitting(offered)
		if err != nil {
			t.Fatalf("%s: %v", test.name, err)
		}
		expect(t, test.name, test.choice.pick(fitting, test.installed), test.want)
	}
	_, err := AddonChoice{Name: "coredns", Kubernetes: "1.34", Version: "2"}.fitting(offered)
	expect(t, "the refusal", fmt.Sprint(err), "EKS has no version 2 of coredns for Kubernetes 1.34; its newest is v1.20.0-eksbuild.1")
}

func TestOrderOfReleases(t *testing.T) {
	for _, test := range []struct {
		release, than string
		earlier       bool
	}{
		{"1.34.1-20260101", "1.34.1-20260201", true},
		{"1.34.1-20260201", "1.34.1-20260101", false},
		{"1.34.1-20260101", "1.34.1-20260101", false},
		{"1.34.9-20260201", "1.34.10-20260101", true},
		{"1.49.0-ffffffff", "1.50.0-00000000", true},
		{"1.50.0-00000000", "1.50.0-ffffffff", false},
		{"", "1.34.1-20260101", false},
	} {
		expect(t, test.release+" before "+test.than, isEarlierRelease(test.release, test.than), test.earlier)
	}
}

func TestATaintWhoseValueChangesIsNotRemoved(t *testing.T) {
	change := taintsChange(
		[]string{"kept:NoSchedule", "value=1:NoSchedule", "effect:NoSchedule"},
		[]string{"kept:NoSchedule", "value=2:NoSchedule", "effect:NoExecute"},
	)
	expect(t, "added", taintTexts(change.AddOrUpdateTaints), []string{"value=2:NoSchedule", "effect:NoExecute"})
	expect(t, "removed", taintTexts(change.RemoveTaints), []string{"effect:NoSchedule"})
}

func TestAUsernameThatEKSDidNotChooseIsNoticed(t *testing.T) {
	const role, user = "arn:aws:iam::111122223333:role/teams/ci", "arn:aws:iam::111122223333:user/ann"
	expect(t, "a role's", isDefaultUsername(role, "arn:aws:sts::111122223333:assumed-role/ci/{{SessionName}}"), true)
	expect(t, "a user's", isDefaultUsername(user, user), true)
	expect(t, "another role's", isDefaultUsername(role, "arn:aws:sts::111122223333:assumed-role/admin/{{SessionName}}"), false)
	expect(t, "a chosen one", isDefaultUsername(user, "admin"), false)
}
