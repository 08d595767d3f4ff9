package aws

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
)

// Drift in what no task has a field for is listed as the object's unfinished work. So a plan shows it only when there is some.

// stray returns the work of undoing one item under a path. The plan shows state as what goes away.
func stray[T any](path, key string, state T) engine.Work {
	return engine.NeedsUpdate(path+"["+strconv.Quote(key)+"]", state)
}

// strays returns the keys of the items under a path that are to be undone.
func strays(work []engine.Work, path string) (keys []string) {
	for _, item := range work {
		quoted, isUnder := strings.CutPrefix(item.Name, path+"[")
		key, err := strconv.Unquote(strings.TrimSuffix(quoted, "]"))
		if isUnder && err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// strayLosses returns a loss for each item under a path that an update removes.
func strayLosses[R, O any](p engine.Proposal[R, O], path string, lose func(owner, key string) engine.Loss) (losses []engine.Loss) {
	if p.Action != engine.Update {
		return nil
	}
	for _, key := range strays(p.Current.Unfinished, path) {
		losses = append(losses, lose(p.Name, key))
	}
	return losses
}

// settings are attributes that have the same value in every cluster, by the names that AWS gives them.
type settings map[string]string

// settingsPath is where a plan shows them.
const settingsPath = "settings"

// drift returns the settings that an object has with another value. One that AWS does not report does not apply to the object.
func (wanted settings) drift(found map[string]string) (work []engine.Work) {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value := found[key]; value != "" && value != wanted[key] {
			work = append(work, stray(settingsPath, key, value+" instead of "+shown(wanted[key])))
		}
	}
	return work
}

func shown(value string) string {
	if value == "" {
		return "none"
	}
	return value
}

// toRestore returns the wanted values of the settings that have drifted.
func (wanted settings) toRestore(work []engine.Work) settings {
	drifted := strays(work, settingsPath)
	restored := maps.Clone(wanted)
	maps.DeleteFunc(restored, func(key, _ string) bool { return !slices.Contains(drifted, key) })
	return restored
}

// numberText returns a number of a response as a setting.
func numberText(number *int32) string {
	if number == nil {
		return ""
	}
	return strconv.Itoa(int(*number))
}
