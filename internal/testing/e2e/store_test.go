//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// awsEnvironment keeps the SDK from looking for credentials anywhere else.
var awsEnvironment = []string{"env", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true"}

// s3Proxy is in front of moto. It pages every list, and lets a test play a lesser service.
type s3Proxy struct {
	url    string
	writes atomic.Int32
	// ignored is a header that the service drops, and failing a part of the URLs that it refuses.
	ignored, failing atomic.Pointer[string]
	// rivals counts down the probes of others, each of which removes the object just ahead of a conditional write.
	rivals atomic.Int32
}

func startS3(t *testing.T) *s3Proxy {
	moto, p := httputil.NewSingleHostReverseProxy(testrig.StartMoto(t)), &s3Proxy{}
	p.ignored.Store(new(""))
	p.failing.Store(new(""))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			p.writes.Add(1)
		}
		if r.URL.Query().Has("list-type") {
			r.URL.RawQuery += "&max-keys=2"
		}
		r.Header.Del(*p.ignored.Load())
		if *p.failing.Load() != "" && strings.Contains(r.URL.String(), *p.failing.Load()) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if r.Header.Get("If-None-Match") != "" && strings.HasSuffix(r.URL.Path, "probe") && p.rivals.Add(-1) >= 0 {
			removal := httptest.NewRequest(http.MethodDelete, r.URL.Path, nil)
			removal.Host = r.Host
			removal.Header.Set("Authorization", r.Header.Get("Authorization"))
			moto.ServeHTTP(httptest.NewRecorder(), removal)
		}
		moto.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *s3Proxy) get(t *testing.T, path string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url+path, nil)
	testrig.Must(t, err)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/eu-west-1/s3/aws4_request") // moto checks no signature
	response, err := http.DefaultClient.Do(request)
	testrig.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testrig.Must(t, err)
	return fmt.Sprint(response.Header, string(body))
}

func TestAnS3Store(t *testing.T) {
	t.Parallel()
	s3 := startS3(t)
	location := "s3://clusters/team?region=eu-west-1&endpoint=" + s3.url
	c := newCluster(t, fmt.Sprintf(`
  store: %q
  provider:
    local: {egress: false}
  kubernetes: {version: 1.34.3}
  nodeGroups: [{name: control, role: control-plane}]
`, location))
	c.wrapper = awsEnvironment

	c.step("a missing bucket is not an empty store, and store create makes it", func(t *testing.T) {
		testrig.Contains(t, c.refused("plan"), "there is no bucket clusters", "planner store create")
		c.ok("store", "create", location)
		c.ok("store", "create", location)
		testrig.Contains(t, s3.get(t, "/clusters?versioning"), "<Status>Enabled")
		testrig.Contains(t, s3.get(t, "/clusters?publicAccessBlock"), "<BlockPublicPolicy>true")
		testrig.Contains(t, s3.get(t, "/clusters?lifecycle"), "<NoncurrentDays>30")
		testrig.Contains(t, s3.get(t, "/clusters?location"), "eu-west-1")
		c.ok("store", "create", "s3://sealed?endpoint="+s3.url, "--kms-key", "alias/clusters")
		testrig.Contains(t, s3.get(t, "/sealed?encryption"), "alias/clusters")
	})

	c.step("a service that would not lock or encrypt is refused", func(t *testing.T) {
		for header, want := range map[string]string{
			"If-None-Match":                "does not honour conditional writes",
			"If-Match":                     "does not honour conditional writes",
			"X-Amz-Server-Side-Encryption": "unencrypted",
		} {
			s3.ignored.Store(&header)
			testrig.Contains(t, c.refused("apply", "--yes"), want)
		}
		s3.ignored.Store(new(""))
		testrig.Lacks(t, s3.get(t, "/clusters?list-type=2"), "<Key>")
	})

	c.step("rivals do not make a sound service look unfit", func(t *testing.T) {
		s3.rivals.Store(7)
		testrig.Contains(t, c.ok("store", "create", location), "can hold stores")
		testrig.Equal(t, "the rivals that are left, less the try that met none", s3.rivals.Load(), -1)
	})

	c.step("a second writer is refused, and a dead one is unlocked", func(t *testing.T) {
		apply, _ := c.applyUntil("waiting for control-1 to join")
		holder := fmt.Sprintf("(pid %d)", apply.Process.Pid)
		testrig.Contains(t, c.refused("apply", "--yes"), "locked by `planner apply`", holder)
		testrig.Must(t, apply.Process.Kill())
		testrig.Fails(t, apply.Wait(), "killed")
		testrig.Contains(t, c.refused("unlock"), "--yes")
		testrig.Contains(t, c.ok("unlock", "--yes"), holder)
		c.converge()
		testrig.Contains(t, c.ok("unlock"), "is not locked")
		testrig.Contains(t, s3.get(t, "/clusters/team/"+c.name+"/keysets/ssh.json"), "Encryption:[AES256]")
		testrig.Contains(t, c.ok("store", "create", location), "can hold stores")
	})

	c.step("a plan writes nothing, and takes no failed read for an empty one", func(t *testing.T) {
		before := s3.writes.Load()
		c.ok("plan", "--detailed-exitcode")
		testrig.Equal(t, "the writes", s3.writes.Load(), before)
		for _, part := range []string{"continuation-token", "initialisation.json", "store.json"} {
			s3.failing.Store(&part)
			testrig.Contains(t, c.refused("plan"), "s3://clusters/team/"+c.name, "403")
		}
		testrig.Contains(t, c.refused("destroy", "--yes", "--lost-store"), "cannot be read is not lost")
		s3.failing.Store(new(""))
	})

	c.step("a copy works as the original does, in either direction", func(t *testing.T) {
		c.ok("store", "copy", "backup")
		c.ok("plan", "--detailed-exitcode", "--store", "backup")
		c.ok("store", "copy", "--store", "backup", "s3://sealed?endpoint="+s3.url)
		c.ok("plan", "--detailed-exitcode", "--store", "s3://sealed?endpoint="+s3.url)
		testrig.Contains(t, s3.get(t, "/sealed/"+c.name+"/store.json"), "Encryption:[aws:kms]")
		c.ok("store", "copy", "s3://clusters/asked?encryption=aws:kms&kmsKey=alias/asked&endpoint="+s3.url)
		testrig.Contains(t, s3.get(t, "/clusters/asked/"+c.name+"/store.json"), "alias/asked")
	})

	c.step("destroy leaves no object", func(t *testing.T) {
		c.ok("destroy", "--yes")
		testrig.Lacks(t, s3.get(t, "/clusters?list-type=2&prefix=team/"), "<Key>")
	})
}
