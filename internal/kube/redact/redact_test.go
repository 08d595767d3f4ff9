package redact_test

import (
	"errors"
	"testing"

	"github.com/planner/planner/internal/kube/redact"
)

func TestWhichValuesHoldASecret(t *testing.T) {
	secrets := redact.Containing("hunter2", "abc", "", "4096", "public").Except("public").With(redact.Exactly("whole", ""))
	for value, want := range map[string]bool{
		`"hunter2"`:                    true,
		`"postgres://me:hunter2@db"`:   true,
		`"aHVudGVyMg=="`:               true, // hunter2 in base64
		`"bWU6aHVudGVyMg=="`:           true, // me:hunter2 in base64
		`"Basic aHVudGVyMg=="`:         true,
		`{"a": [{"b": "is hunter2"}]}`: true,
		`4096`:                         true,
		`"abc"`:                        true,
		`"whole"`:                      true,
		`"abcd"`:                       false, // A short secret is in too many texts by chance.
		`"wholesome"`:                  false,
		`"public"`:                     false,
		`{"hunter2": true, "a": null}`: false, // Only values count.
		`""`:                           false,
	} {
		if got := secrets.In([]byte(value)); got != want {
			t.Errorf("In(%s) = %t, want %t", value, got, want)
		}
	}
}

func TestSecretsAreHiddenInMessages(t *testing.T) {
	secrets := redact.Containing("hunter2", "hunter2-and-more", `say "hi"`, "two\nlines", "a.b*c", "pw", "salt & <pepper>")
	for message, want := range map[string]string{
		"bad hunter2, hunter2":      "bad (sensitive), (sensitive)",
		"bad hunter2-and-more":      "bad (sensitive)",
		"bad aHVudGVyMg==":          "bad (sensitive)",
		`bad say \\\"hi\\\" here`:   "bad (sensitive) here",
		`bad two\nlines`:            "bad (sensitive)",
		"bad a.b*c, unlike aXbbc":   "bad (sensitive), unlike aXbbc",
		`cannot parse "and-mo..."`:  "cannot parse (sensitive)",
		`bad "pw" in pwd`:           "bad (sensitive) in pwd",
		`unknown field "replicass"`: `unknown field "replicass"`,
		"bad HUNTER2":               "bad (sensitive)",

		`bad salt \u0026 \u003cpepper\u003e`:    "bad (sensitive)",
		`bad salt \\u0026 \\u003cpepper\\u003e`: "bad (sensitive)",
		"bad u:salt+%26+%3Cpepper%3E@db":        "bad u:(sensitive)@db",
		"bad /salt%20&%20%3Cpepper%3E":          "bad /(sensitive)",
		"bad salt &amp; &lt;pepper&gt;":         "bad (sensitive)",
	} {
		if got := secrets.Message(message); got != want {
			t.Errorf("Message(%q) = %q, want %q", message, got, want)
		}
	}
}

func TestOnlyAnErrorWithASecretIsReplaced(t *testing.T) {
	secrets := redact.Containing("hunter2")
	harmless := errors.New("no such host")
	if got := secrets.Error(harmless); !errors.Is(got, harmless) {
		t.Errorf("a harmless error became %v", got)
	}
	leaking := errors.New("bad hunter2")
	if got := secrets.Error(leaking); errors.Is(got, leaking) || got.Error() != "bad (sensitive)" {
		t.Errorf("the secret can still be reached through %v", got)
	}
	if got := secrets.Error(nil); got != nil {
		t.Errorf("nil became %v", got)
	}
}
