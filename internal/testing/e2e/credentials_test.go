//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// A signerLog stands in front of an account, and keeps who has signed each request.
// moto itself answers AssumeRole. The account takes every other request for one of planner's.
type signerLog struct {
	url   string
	mutex sync.Mutex
	// signers has "KEY SERVICE", or "KEY assumes ROLE EXTERNAL-ID". The key is "role" for one that STS has issued.
	signers map[string]bool
}

var signerPattern = regexp.MustCompile(`Credential=([^/]+)/\d+/[^/]+/([^/]+)/`)

func signerOf(signature string) (key, service string) {
	match := signerPattern.FindStringSubmatch(signature)
	if match == nil {
		return "nobody", ""
	}
	return match[1], match[2]
}

func logSigners(t *testing.T, moto *awsrig.Moto, account *awsrig.Account) *signerLog {
	log := &signerLog{signers: map[string]bool{}}
	target, err := url.Parse(moto.URL())
	testrig.Must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		signature := r.Header.Get("Authorization")
		key, service := signerOf(signature)
		if form, _ := url.ParseQuery(string(body)); service == "sts" && form.Get("Action") == "AssumeRole" {
			log.add(key + " assumes " + form.Get("RoleArn") + " " + form.Get("ExternalId"))
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
			return
		}
		r.Header.Set("Authorization", strings.Replace(signature, "="+key+"/", "="+awsrig.PlannerKey+"/", 1))
		if strings.HasPrefix(key, "ASIA") && r.Header.Get("X-Amz-Security-Token") != "" {
			key = "role"
		}
		log.add(key + " " + service)
		account.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	log.url = server.URL
	return log
}

func (l *signerLog) add(signer string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.signers[signer] = true
}

// expect checks who has signed since the last call. Each request must have been signed by key, unless it is among those wanted.
func (l *signerLog) expect(t *testing.T, key string, wanted ...string) {
	t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	signers := slices.Sorted(maps.Keys(l.signers))
	clear(l.signers)
	testrig.Contains(t, strings.Join(signers, "\n"), wanted...)
	for _, signer := range signers {
		if !strings.HasPrefix(signer, key+" ") && !slices.Contains(wanted, signer) {
			t.Errorf("a request is signed by %s, and not by %s", signer, key)
		}
	}
}

const (
	ownProfile = "[profile own]\naws_access_key_id = profile\naws_secret_access_key = test\n"
	smallEKS   = `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider: {eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b], topology: public}}
  network: {apiAccess: [0.0.0.0/0]}
  kubernetes: {version: "1.34"}
  nodeGroups: [{name: general, machineType: m7i.large}]
`
	smallHetzner = `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider: {hetzner: {location: fsn1, cloudController: false, csiDriver: false}}
  network: {apiAccess: [10.0.0.0/8], sshAccess: [10.0.0.0/8]}
  kubernetes: {version: 1.34.3}
  nodeGroups: [{name: control, role: control-plane, machineType: cx23}, {name: web, machineType: cx23}]
`
)

// newStoredOnS3 returns a cluster in a Hetzner project whose store is a bucket, and the project's endpoint.
func newStoredOnS3(t *testing.T, moto *awsrig.Moto) (_ *awsCluster, endpoint string) {
	project := httptest.NewServer(hetznerrig.New(t))
	t.Cleanup(project.Close)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("a", 64)) }))
	t.Cleanup(mirror.Close)
	c := newAWSCluster(t, moto, smallHetzner+"  assets: {mirrors: ["+mirror.URL+"]}\n")
	c.smallNodeup()
	c.wrapper = append(c.wrapper, "HCLOUD_ENDPOINT="+project.URL)
	return c, project.URL
}

func TestASpecsOwnCredentials(t *testing.T) {
	t.Parallel()
	moto := awsrig.Start(t)

	t.Run("on eks", func(t *testing.T) {
		c := newAWSCluster(t, moto, smallEKS, "--cloud-only")
		log := logSigners(t, moto, c.account)
		c.wrapper = append(c.wrapper, "AWS_ENDPOINT_URL="+log.url)
		c.write(".aws/config", ownProfile)
		plain, role := c.read("cluster.yaml"), "arn:aws:iam::"+c.account.ID+":role/deploy"
		plan := c.ok(c.args("plan", "-o", "json")...)
		log.expect(t, awsrig.PlannerKey)

		c.write("cluster.yaml", plain+"  credentials: {awsProfile: own}\n")
		testrig.Equal(t, "the plan with a profile", c.ok(c.args("plan", "-o", "json")...), plan)
		log.expect(t, "profile", "profile s3", "profile ec2", "profile eks")

		c.write("cluster.yaml", plain+"  credentials: {awsRole: '"+role+"'}\n")
		testrig.Equal(t, "the plan with a role", c.ok(c.args("plan", "-o", "json")...), plan)
		log.expect(t, "role", "planner assumes "+role+" ", "role s3", "role ec2")

		c.write("cluster.yaml", plain+"  credentials: {awsProfile: other}\n")
		testrig.Contains(t, c.refused(c.args("plan")...), "profile, other")
		log.expect(t, "nobody")

		c.write("cluster.yaml", plain+"  credentials: {awsProfile: own, awsRole: '"+role+"', awsExternalID: shop}\n")
		assumed := "profile assumes " + role + " shop"
		c.converge()
		log.expect(t, "role", assumed, "role s3", "role ec2", "role eks", "role iam")

		kubeconfig, err := clientcmd.Load([]byte(c.ok("kubeconfig")))
		testrig.Must(t, err)
		log.expect(t, "role", assumed)
		var login authv1.ExecCredential
		testrig.Must(t, json.Unmarshal([]byte(c.ok(kubeconfig.AuthInfos[c.name].Exec.Args...)), &login))
		request, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(login.Status.Token, "k8s-aws-v1."))
		testrig.Must(t, err)
		testrig.Contains(t, string(request), "X-Amz-Credential=ASIA", "X-Amz-Security-Token=")
		log.expect(t, "role", assumed)

		c.write("cluster.yaml", plain)
		c.expectNoChanges()
	})

	t.Run("on hetzner", func(t *testing.T) {
		c, _ := newStoredOnS3(t, moto)
		log := logSigners(t, moto, c.account)
		c.wrapper = append(c.wrapper, "AWS_ENDPOINT_URL="+log.url, "HCLOUD_TOKEN="+hetznerrig.Token)
		c.write(".aws/config", ownProfile)
		plan := c.ok(c.args("plan", "-o", "json")...)
		log.expect(t, awsrig.PlannerKey)

		c.write("cluster.yaml", c.read("cluster.yaml")+"  credentials: {awsProfile: own, hetznerToken: {fromEnv: EDGE_TOKEN}}\n")
		c.with(func() {
			testrig.Equal(t, "the plan", c.ok(c.args("plan", "-o", "json")...), plan)
		}, "HCLOUD_TOKEN=of-another-project", "EDGE_TOKEN="+hetznerrig.OtherToken+"\n")
		log.expect(t, "profile", "profile s3")
		c.with(func() {
			testrig.Contains(t, c.refused(c.args("plan")...), "unable to authenticate", "the token that cluster.yaml:10:")
		}, "EDGE_TOKEN=revoked")
	})
}
