package iampolicy_test

import (
	"net/url"
	"testing"

	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

// FuzzParse checks what an empty plan relies on: a policy that IAM returns is the one that was written.
func FuzzParse(f *testing.F) {
	f.Add(`{"Statement": {"Effect": "Allow", "Action": "s3:Get*", "Resource": ["b", "a%20b"]}}`)
	f.Add(`{"Statement": [{"Sid": "A", "Principal": {"AWS": "x"}, "Condition": {"Bool": {"k": true, "n": [1, "2"]}}}, {}]}`)
	f.Add(`%7B%22Statement%22%3A%5B%5D%7D`)
	f.Fuzz(func(t *testing.T, text string) {
		written := iampolicy.Parse(iampolicy.Parse(text).String()).String()
		testrig.Equal(t, "the policy, read back", iampolicy.Parse(url.PathEscape(written)).String(), written)
	})
}
