//go:build e2e && linux

package conformance_test

import (
	"cmp"
	"strconv"

	"github.com/planner/planner/internal/testing/conformance"
)

type (
	awsDrift      = conformance.Drift[*awsWorld]
	awsDriftTable = map[string]conformance.Drifts[*awsWorld]
)

// awsDrifts returns the drifts of a kind of tasks/aws.
func awsDrifts(kind string) conformance.Drifts[*awsWorld] {
	for _, table := range []awsDriftTable{machineDrifts(), networkDrifts(), firewallDrifts(), identityDrifts()} {
		if drifts, ok := table[kind]; ok {
			return drifts
		}
	}
	return conformance.Drifts[*awsWorld]{}
}

// byRequest returns a drift that is one request, with the object's ID in idParameter. A value may name one of the account's objects.
func byRequest(name, path, action, idParameter string, parameters ...string) awsDrift {
	return awsDrift{Name: name, Path: path, Change: func(w *awsWorld, id string) {
		all := []string{idParameter, id}
		for _, parameter := range parameters {
			all = append(all, resolved(w, parameter))
		}
		w.Do("", action, all...)
	}}
}

func resolved(w *awsWorld, name string) string { return cmp.Or(w.ids[name], name) }

// setting returns the path at which a plan shows an attribute that no task has a field for.
func setting(key string) string { return "settings[" + strconv.Quote(key) + "]" }

func shownAt(path string, drift awsDrift) awsDrift {
	drift.Path = path
	return drift
}

// after joins two changes.
func after(first, second func(*awsWorld, string)) func(*awsWorld, string) {
	return func(w *awsWorld, id string) {
		first(w, id)
		second(w, id)
	}
}
