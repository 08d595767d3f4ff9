// Package savedplan is the file that `planner plan --out` writes.
package savedplan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

const (
	savedKind    = "SavedPlan"
	savedVersion = 1
)

// Revision tells a plan that has the tasks which planner declares unasked from one that was saved before there were any.
const Revision = 1

// A File is a plan with the input that it was made from. It holds no secret.
type File struct {
	Input   Input           `json:"input"`
	Changes []engine.Change `json:"changes"`
	// Deferred are the tasks that an incomplete plan leaves out. It matches only a plan that leaves out the same.
	Deferred []engine.Address `json:"deferred,omitempty"`
	// Seals are nil if no change has a secret.
	Seals *Seals `json:"seals,omitempty"`
}

// An Input is everything that the plan was made from. Most fields are the flags of the same name.
type Input struct {
	Sources           []Source `json:"sources"`
	Store             string   `json:"store,omitempty"`
	Assets            string   `json:"assets,omitempty"`
	Nodeup            string   `json:"nodeup,omitempty"`
	Upgrade           bool     `json:"upgrade,omitempty"`
	IgnoreUnsupported bool     `json:"ignoreUnsupported,omitempty"`
	CloudOnly         bool     `json:"cloudOnly,omitempty"`
	Only              []string `json:"only,omitempty"`
	NoRollout         bool     `json:"noRollout,omitempty"`
	Replace           []string `json:"replace,omitempty"`
	ForceDrain        bool     `json:"forceDrain,omitempty"`
	// Revision is zero in a plan of the first release, and otherwise [Revision].
	Revision int `json:"revision,omitempty"`
	// Server is the API server of a cluster that has no store to identify it.
	Server string `json:"server,omitempty"`
	// Digest identifies a spec that takes values from other files, of which the plan has no copy.
	Digest string `json:"digest,omitempty"`
}

// A Source is one input file.
type Source struct {
	Name string `json:"name"`
	// Dir is absolute. The file's relative paths start from it.
	Dir  string `json:"dir"`
	Data []byte `json:"data,omitempty"`
	// Reread is set, in place of Data, for a file that holds a secret.
	Reread bool `json:"reread,omitempty"`
	// Below is set on the first file of a folder. It has one file of each subfolder that was not read.
	Below []string `json:"below,omitempty"`
}

type savedHeader struct {
	Kind          string `json:"kind"`
	FormatVersion int    `json:"formatVersion"`
}

// Marshal returns the contents of the plan's file.
func (s File) Marshal() ([]byte, error) {
	s.Changes = withoutNotesOnParts(s.Changes)
	data, err := json.MarshalIndent(struct {
		savedHeader
		File
	}{savedHeader{savedKind, savedVersion}, s}, "", "  ")
	return append(data, '\n'), err
}

// withoutNotesOnParts keeps the file the same whoever makes it. Such a note may say what that user was not allowed to check.
func withoutNotesOnParts(changes []engine.Change) []engine.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		parts := slices.Clone(changes[i].Parts)
		for j := range parts {
			parts[j].Notes = nil
		}
		changes[i].Parts = parts
	}
	return changes
}

// Parse reads what Marshal wrote.
func Parse(data []byte) (File, error) {
	var saved File
	var header savedHeader
	if err := json.Unmarshal(data, &header); err != nil || header.Kind != savedKind {
		return saved, errors.New("not a saved plan: make one with `planner plan --out`, or pass a spec with -f")
	}
	if header.FormatVersion != savedVersion {
		const message = "the saved plan has format version %d, and this planner reads version %d"
		return saved, fmt.Errorf(message, header.FormatVersion, savedVersion)
	}
	err := json.Unmarshal(data, &saved)
	return saved, err
}

// Verify fails unless a fresh plan of the same input has the same changes.
func (s File) Verify(fresh engine.Plan) error {
	before, after := engine.Plan{Changes: s.Changes}.All(), fresh.All()
	saved, err := byAddress(before)
	if err != nil {
		return err
	}
	now, err := byAddress(after)
	if err != nil {
		return err
	}
	differing := newLosses(before, after)
	for _, change := range slices.Concat(before, after) {
		if saved[change.Address] != now[change.Address] {
			differing = append(differing, string(change.Address))
		}
	}
	if !slices.Equal(s.Deferred, fresh.Deferred) {
		differing = append(differing, "what could be read")
	}
	return stale(differing)
}

// newLosses returns what a fresh plan destroys, and the saved one did not name. A change's own object is named by its address.
func newLosses(saved, fresh []engine.Change) []string {
	named := map[string]bool{}
	for _, change := range saved {
		for _, loss := range change.Losses {
			named[loss.Subject] = true
		}
	}
	var subjects []string
	for _, change := range fresh {
		for _, loss := range change.Losses {
			if !named[loss.Subject] && !loss.IsOf(change) {
				subjects = append(subjects, loss.Subject)
			}
		}
	}
	return subjects
}

func stale(differing []string) error {
	if len(differing) == 0 {
		return nil
	}
	slices.Sort(differing)
	names := strings.Join(slices.Compact(differing), ", ")
	return fmt.Errorf("the saved plan is stale: planning its input again differs in %s; make a new plan", names)
}

// byAddress returns what each address's changes do. Wording is left out, since another build may differ in it.
func byAddress(changes []engine.Change) (map[engine.Address]string, error) {
	effects := map[engine.Address]string{}
	for _, change := range changes {
		fields := make([]engine.FieldChange, len(change.Fields))
		for i, f := range change.Fields {
			fields[i] = engine.FieldChange{Path: f.Path, Before: f.Before, After: f.After, Unknown: f.Unknown, Sensitive: f.Sensitive}
		}
		effect, err := json.Marshal(engine.Change{
			Action: change.Action, ID: change.ID, Fields: fields, PartOf: change.PartOf,
			Verdict: engine.Verdict{
				Destructive: change.Destructive, Orphan: change.Orphan, DeleteFirst: change.DeleteFirst, Provisional: change.Provisional,
			},
		})
		if err != nil {
			return nil, err
		}
		effects[change.Address] += string(effect)
	}
	return effects, nil
}
