package pki_test

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rotating returns a keyset whose new keypair has just been added.
func rotating(keysetType pki.Type) pki.Keyset {
	return pki.Keyset{
		Type:     keysetType,
		Primary:  "old",
		Keypairs: []pki.Keypair{{ID: "old", Public: "old\n"}, {ID: "new", Public: "new\n", Distrusted: true}},
	}
}

func TestEachStageOfARotation(t *testing.T) {
	added := rotating(pki.Authority)
	for name, c := range map[string]struct {
		keyset pki.Keyset
		stage  pki.Stage
		bundle string
	}{
		"added":             {added, pki.Added, "old\n"},
		"trusted":           {added.At(pki.Trusted), pki.Trusted, "old\nnew\n"},
		"promoted":          {added.At(pki.Promoted), pki.Promoted, "new\nold\n"},
		"finished":          {added.At(pki.Promoted).At(pki.None), pki.None, "new\n"},
		"promotion undone":  {added.At(pki.Promoted).At(pki.Trusted), pki.Trusted, "old\nnew\n"},
		"trust undone":      {added.At(pki.Trusted).At(pki.Added), pki.Added, "old\n"},
		"abandoned at once": {added.At(pki.None), pki.None, "old\n"},
	} {
		bundle, err := c.keyset.Bundle()
		must(t, err)
		if stage := c.keyset.Stage(); stage != c.stage || bundle != c.bundle {
			t.Errorf("%s: got the stage %s and the bundle %q, want %s and %q", name, stage, bundle, c.stage, c.bundle)
		}
	}
}

func TestWhatMachinesSeeOfAStep(t *testing.T) {
	for _, c := range []struct {
		from, to              pki.Stage
		keepsBundle, dropsKey bool
	}{
		{pki.None, pki.Added, true, false},
		{pki.Added, pki.Trusted, false, false},
		{pki.Trusted, pki.Promoted, false, false},
		{pki.Promoted, pki.None, false, true},
		{pki.Promoted, pki.Trusted, false, false},
		{pki.Trusted, pki.Added, false, true},
		{pki.Added, pki.None, true, false},
	} {
		step := pki.Rotation{From: c.from, To: c.to}
		if step.KeepsBundle() != c.keepsBundle || step.DropsKey() != c.dropsKey {
			t.Errorf("%s to %s: KeepsBundle is %t, and DropsKey is %t", c.from, c.to, step.KeepsBundle(), step.DropsKey())
		}
	}
}

func TestAKeysetWithNoUsablePrimaryHasNoBundle(t *testing.T) {
	for _, primary := range []string{"absent", "new"} {
		keyset := rotating(pki.Authority)
		keyset.Primary = primary
		if bundle, err := keyset.Bundle(); err == nil {
			t.Errorf("the primary %q gave the bundle %q", primary, bundle)
		}
	}
}

func TestAMachineGetsTheKeysOfItsOwnBundle(t *testing.T) {
	for _, c := range []struct {
		name          string
		keysetType    pki.Type
		bundle, lost  string
		want, wantErr string
	}{
		{name: "the store's stage", keysetType: pki.Authority, bundle: "new\nold\n", want: "key of new"},
		{name: "an earlier stage", keysetType: pki.Authority, bundle: "old\nnew\n", want: "key of old"},
		{name: "a lost key that does not sign", keysetType: pki.Authority, bundle: "new\nold\n", lost: "old", want: "key of new"},
		{name: "a lost key that signs", keysetType: pki.Authority, bundle: "new\nold\n", lost: "new", wantErr: "has lost a private key"},
		{name: "another cluster's", keysetType: pki.Authority, bundle: "other\nold\n", wantErr: "lacks the keypair"},
		{name: "symmetric", keysetType: pki.Symmetric, bundle: "old\nnew\n", want: "key of old\nkey of new"},
		{name: "symmetric, with one removed since", keysetType: pki.Symmetric, bundle: "new\nremoved\n", want: "key of new"},
		{name: "symmetric, with one lost", keysetType: pki.Symmetric, bundle: "new\nold\n", lost: "old", wantErr: "has lost a private key"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := store.Open(afero.NewMemMapFs(), "/store")
			must(t, pki.Keysets.Row("set").Write(t.Context(), s, rotating(c.keysetType).At(pki.Promoted)))
			for _, id := range []string{"old", "new"} {
				if id != c.lost {
					must(t, pki.PrivateKeys.Row(pki.KeyName("set", id)).Write(t.Context(), s, "key of "+id))
				}
			}
			key, err := pki.LoadKey(t.Context(), s, "set", c.bundle)
			if key != c.want || (err != nil) != (c.wantErr != "") || (err != nil && !strings.Contains(err.Error(), c.wantErr)) {
				t.Errorf("got %q and the error %v, want %q and %q", key, err, c.want, c.wantErr)
			}
		})
	}
}

func TestOnlyTheFirstAuthorityOfABundleSigns(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	first, firstKey, err := pki.Generate(pki.Authority, "first", now)
	must(t, err)
	second, secondKey, err := pki.Generate(pki.Authority, "second", now)
	must(t, err)
	bundle := first.Public + second.Public
	if signer, more := pki.First(bundle); signer != first.Public || !more {
		t.Errorf("First gave %q and %t", signer, more)
	}
	if expiry := pki.Expiry(bundle); !expiry.Equal(now.AddDate(0, 0, 3650)) {
		t.Errorf("the signer expires at %s", expiry)
	}
	if _, _, err := (pki.Signer{Bundle: bundle, Key: secondKey}).IssueClient("ada", nil, now, time.Hour); err == nil {
		t.Error("the second authority's key signed")
	}

	certificate, key, err := pki.Signer{Bundle: bundle, Key: firstKey}.IssueClient("ada", []string{"admins"}, now, time.Hour)
	must(t, err)
	client, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	must(t, err)
	if subject := client.Leaf.Subject; subject.CommonName != "ada" || !slices.Equal(subject.Organization, []string{"admins"}) {
		t.Errorf("the subject is %s", subject)
	}
	for name, c := range map[string]struct {
		trusted string
		after   time.Duration
		usage   x509.ExtKeyUsage
		valid   bool
	}{
		"as issued":            {first.Public, 0, x509.ExtKeyUsageClientAuth, true},
		"by a slow clock":      {first.Public, -59 * time.Minute, x509.ExtKeyUsageClientAuth, true},
		"after its life":       {first.Public, 61 * time.Minute, x509.ExtKeyUsageClientAuth, false},
		"as a server":          {first.Public, 0, x509.ExtKeyUsageServerAuth, false},
		"by the second alone":  {second.Public, 0, x509.ExtKeyUsageClientAuth, false},
		"with an empty bundle": {"", 0, x509.ExtKeyUsageClientAuth, false},
	} {
		options := x509.VerifyOptions{Roots: pki.Pool(c.trusted), CurrentTime: now.Add(c.after), KeyUsages: []x509.ExtKeyUsage{c.usage}}
		if _, err := client.Leaf.Verify(options); (err == nil) != c.valid {
			t.Errorf("%s: verifying gave %v", name, err)
		}
	}
}
