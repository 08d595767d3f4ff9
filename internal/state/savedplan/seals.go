package savedplan

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/planner/planner/engine"
)

// Seals let an apply tell that a secret has changed since its plan was saved. A plain hash would let
// anyone with the file test guesses at the secret, so each is a code under a key that the file lacks.
// They have no salt, since a workflow compares two plans of one input byte by byte.
type Seals struct {
	KeySource
	// KeyCheck tells a wrong key from a changed secret.
	KeyCheck []byte `json:"keyCheck"`
	// Codes are by the address of the task, whose parts they cover too.
	Codes map[engine.Address][]byte `json:"codes"`
}

// Seal returns those of a plan, or nil if it changes no secret.
func Seal(ctx context.Context, plan engine.Plan, keys Keys) (*Seals, error) {
	if len(codesOf(plan, nil)) == 0 {
		return nil, nil
	}
	source, err := keys.choose(ctx)
	if err != nil {
		return nil, err
	}
	seals := &Seals{KeySource: source}
	key, err := keys.read(ctx, source)
	if err != nil {
		return nil, err
	}
	seals.KeyCheck = code(key, nil)
	seals.Codes = codesOf(plan, key)
	return seals, nil
}

// Verify fails unless a fresh plan has the same secrets. The seals may be nil.
func (s *Seals) Verify(ctx context.Context, fresh engine.Plan, keys Keys) error {
	if len(codesOf(fresh, nil)) == 0 {
		return nil
	}
	if s == nil {
		return errors.New("the saved plan is stale: it changes a secret, and has nothing to check that against; make a new plan")
	}
	key, err := keys.read(ctx, s.KeySource)
	if err == nil && !hmac.Equal(code(key, nil), s.KeyCheck) {
		err = fmt.Errorf("%s is not the same as when the plan was made", s.KeySource)
	}
	if err != nil {
		return fmt.Errorf("the saved plan's secrets cannot be checked: %w; make a new plan", err)
	}
	var differing []string
	for address, now := range codesOf(fresh, key) {
		if !hmac.Equal(now, s.Codes[address]) {
			differing = append(differing, "a secret of "+string(address))
		}
	}
	return stale(differing)
}

func code(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// codesOf returns one code for each task that sets a secret.
func codesOf(plan engine.Plan, key []byte) map[engine.Address][]byte {
	codes := map[engine.Address][]byte{}
	for _, change := range plan.All() {
		task := change.Address
		if change.PartOf != "" {
			task = change.PartOf
		}
		for _, field := range change.Fields {
			if field.Sensitive && !field.Unknown && !field.Removed {
				codes[task] = code(key, append(codes[task], field.Seal(key)...))
			}
		}
	}
	return codes
}
