package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"strings"
)

// An Address names a task: its kind, a slash, and its name.
type Address string

// An Action is what a change does to an object.
type Action string

// These are the actions. A Replace creates; the old object goes later, in a Delete with the same ID.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// A Change is one thing that an apply would do.
type Change struct {
	Address Address `json:"address"`
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Scope   string  `json:"scope"`
	Action  Action  `json:"action"`
	// ID identifies the existing object, if there is one.
	ID        string        `json:"id,omitempty"`
	DependsOn []Address     `json:"dependsOn"`
	Fields    []FieldChange `json:"fields"`
	// PartOf is the task that makes this change, if it is one of that task's Parts.
	PartOf Address `json:"partOf,omitempty"`
	Verdict
	// Causes are where the fields of Because began to differ. A dry run fills them in.
	Causes []Cause `json:"causes,omitempty"`
	// Description is what a [Describer] says of the change. A dry run fills it in.
	Description Description `json:"-"`
}

// A Cause is a field of a task.
type Cause struct {
	Address Address `json:"address"`
	Path    string  `json:"path"`
}

// A Verdict is a [Reviewer]'s opinion of a change.
type Verdict struct {
	// Notes tell the reader what the fields do not.
	Notes []string `json:"notes,omitempty"`
	// Because names the fields whose change disturbs what the object runs.
	Because []string `json:"-"`
	// Refusal says why the change must never be made. The plan is in error.
	Refusal string `json:"refusal,omitempty"`
	// Blocker says why a sound change cannot be made. The plan stands, but cannot be applied.
	Blocker string `json:"blocker,omitempty"`
	// Losses are what the change destroys. A change that has any is Destructive.
	Losses []Loss `json:"losses,omitempty"`
	// Destructive changes need a consent of their own.
	Destructive bool `json:"destructive,omitempty"`
	// Orphan says that a delete only gives up the object, which stays.
	Orphan bool `json:"orphan,omitempty"`
	// DeleteFirst reverses a replacement, for objects that cannot coexist and hold nothing.
	DeleteFirst bool `json:"deleteFirst,omitempty"`
	// Incarnation tells the existing object from a later one with its ID, for a kind whose every write is atomic.
	// It may be derived from a secret, so it is never written out.
	Incarnation string `json:"-"`
	// Parts are the changes to the objects that the task's own object consists of. Make each with [NewPart].
	Parts []Change `json:"parts,omitempty"`
	// Provisional says that Parts are only a forecast, since what they depend on does not exist yet.
	// An apply may then make other parts, as long as none is destructive.
	Provisional bool `json:"provisional,omitempty"`
}

// A Loss is something that a change destroys. An apply causes none whose Subject its plan did not name.
type Loss struct {
	// Subject names what is lost, such as PersistentVolume/data.
	Subject string `json:"subject"`
	// Reason completes a sentence that starts with the subject, such as "is deleted".
	Reason string `json:"reason"`
}

// IsOf reports whether what is lost is a change's own object.
func (l Loss) IsOf(change Change) bool {
	address := string(change.Address)
	return address == l.Subject || strings.HasSuffix(address, "/"+l.Subject) || strings.HasSuffix(address, "."+l.Subject)
}

// A FieldChange is the difference in one field. Before and After are empty where the field is absent or sensitive.
type FieldChange struct {
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	// Preview is what an unknown field would be with stand-ins.
	Preview           json.RawMessage `json:"preview,omitempty"`
	Unknown           bool            `json:"unknown,omitempty"`
	Sensitive         bool            `json:"sensitive,omitempty"`
	ForcesReplacement bool            `json:"forcesReplacement,omitempty"`
	CausedBy          Address         `json:"causedBy,omitempty"`
	Detail            bool            `json:"detail,omitempty"`
	// Removed says that a sensitive field goes, which its values cannot show.
	Removed bool `json:"removed,omitempty"`
	// SensitiveBefore says that only the earlier value is withheld.
	SensitiveBefore bool `json:"sensitiveBefore,omitempty"`
	// Unfinished says that this is an object's unfinished [Work]. It has no After, although it may remove nothing.
	Unfinished bool `json:"-"`
	// Item is the key of the list's item that the field is in, which its path gives only by number.
	Item string `json:"item,omitempty"`

	// digest lets a secret be compared within one process. Written out, it could be guessed against.
	digest *[sha256.Size]byte
}

// sum returns the digest, which is zero for a field that has none.
func (f FieldChange) sum() []byte { return cmp.Or(f.digest, &[sha256.Size]byte{})[:] }

// Covers reports whether someone who approved f has thereby approved actual.
func (f FieldChange) Covers(actual FieldChange) bool {
	if f.Unknown {
		return under(actual.Path, f.Path)
	}
	return f.Path == actual.Path && !actual.Unknown && bytes.Equal(f.sum(), actual.sum()) && bytes.Equal(f.After, actual.After)
}

// Overlaps reports whether the field is at a path, inside it, or holds it.
func (f FieldChange) Overlaps(path string) bool { return under(f.Path, path) || under(path, f.Path) }

// Concealed returns the change with its values withheld, as for a secret.
func (f FieldChange) Concealed() FieldChange {
	if f.Sensitive {
		return f
	}
	f.digest = new(sha256.Sum256(f.After))
	f.Sensitive = true
	f.Before, f.After, f.Preview = nil, nil, nil
	return f
}

// Seal returns a code for a sensitive field's new value. Without the key, no guess at the value can be tested against it.
func (f FieldChange) Seal(key []byte) []byte {
	code := hmac.New(sha256.New, key)
	code.Write(f.sum())
	code.Write([]byte(f.Path))
	return code.Sum(nil)
}

// A Plan is everything that an apply would do.
type Plan struct {
	// Changes are sorted by address.
	Changes []Change `json:"changes"`
	// Unreachable says what could not be read. If anything, the plan is incomplete.
	Unreachable []string `json:"unreachable,omitempty"`
	// Deferred are the tasks that could not be planned for that reason.
	Deferred []Address `json:"deferred,omitempty"`
}

// Incomplete reports whether a part of the world could not be read.
func (p Plan) Incomplete() bool { return len(p.Unreachable) > 0 }

// A Target decides what becomes of the changes that a run finds. It is called from many goroutines.
type Target interface {
	// Change is offered a change and the function that makes it. It reports whether it was made.
	Change(ctx context.Context, change Change, perform func() error) (made bool, err error)
	// Await is offered the function that waits until an existing object is ready.
	Await(ctx context.Context, address Address, wait func() error) error
}
