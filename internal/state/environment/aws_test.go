package environment_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/planner/planner/internal/state/environment"
)

const (
	processProfiles = `[profile of-process]
region = ap-south-1
endpoint_url = https://process-profile.test
aws_access_key_id = PROCESSPROFILE
aws_secret_access_key = secret
`
	clusterProfiles = `[profile full]
region = eu-north-1
endpoint_url = https://profile.test
aws_access_key_id = PROFILE
aws_secret_access_key = secret

[profile empty]
region = eu-north-1
`
)

func writeProfiles(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// setProcessVariables gives the process a whole identity of its own, in place of any that the developer has.
func setProcessVariables(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	for name, value := range map[string]string{
		"HOME":                        home,
		"USERPROFILE":                 home,
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_ACCESS_KEY_ID":           "PROCESS",
		"AWS_SECRET_ACCESS_KEY":       "secret",
		"AWS_REGION":                  "sa-east-1",
		"AWS_PROFILE":                 "of-process",
		"AWS_CONFIG_FILE":             writeProfiles(t, processProfiles),
		"AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "none"),
		"AWS_ENDPOINT_URL":            "https://process.test",
		"AWS_ENDPOINT_URL_STS":        "https://process-sts.test",
	} {
		t.Setenv(name, value)
	}
}

// A recorder is the SDK's HTTP client. It keeps the request and sends nothing, so no test here uses the network.
type recorder struct{ request *http.Request }

func (r *recorder) Do(request *http.Request) (*http.Response, error) {
	r.request = request
	return nil, errors.New("not sent")
}

var signedBy = regexp.MustCompile(`Credential=(\w+)/\d+/([\w-]+)/`)

// describeCall returns the key, the region and the host of a call to STS, or else why none was made.
func describeCall(t *testing.T, variables environment.Variables, region string) string {
	var client recorder
	settings, err := variables.LoadSDKConfig(t.Context(),
		config.WithRegion(region), config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(&client), config.WithRetryMaxAttempts(1))
	if err != nil {
		return err.Error()
	}
	_, err = sts.NewFromConfig(settings).GetCallerIdentity(t.Context(), nil)
	if client.request == nil {
		return err.Error()
	}
	match := signedBy.FindStringSubmatch(client.request.Header.Get("Authorization"))
	if match == nil {
		return "an unsigned request to " + client.request.URL.Host
	}
	return match[1] + " " + match[2] + " " + client.request.URL.Host
}

func TestTheSDKSeesOnlyAClustersOwnVariables(t *testing.T) {
	setProcessVariables(t)
	const keys = "AWS_ACCESS_KEY_ID=OWN AWS_SECRET_ACCESS_KEY=secret "
	for _, c := range []struct{ name, variables, region, want string }{
		{"keys alone", keys, "", "OWN us-east-1 sts.us-east-1.amazonaws.com"},
		{"a region", keys + "AWS_REGION=eu-west-1", "", "OWN eu-west-1 sts.eu-west-1.amazonaws.com"},
		{"the caller's region", keys + "AWS_REGION=eu-west-1", "us-west-2", "OWN us-west-2 sts.us-west-2.amazonaws.com"},
		{"an endpoint", keys + "AWS_ENDPOINT_URL=https://own.test", "", "OWN us-east-1 own.test"},
		{"a profile", "AWS_PROFILE=full", "", "PROFILE eu-north-1 profile.test"},
		{"a profile and an endpoint", "AWS_PROFILE=full AWS_ENDPOINT_URL=https://own.test", "", "PROFILE eu-north-1 own.test"},
		{"a profile and keys", keys + "AWS_PROFILE=full", "", "OWN eu-north-1 profile.test"},
		{"a profile with no credentials", "AWS_PROFILE=empty", "", "profile empty has no credentials"},
		{"the process's profile", "AWS_PROFILE=of-process AWS_CONFIG_FILE=", "", "failed to get shared config profile, of-process"},
		{"nothing", "", "", "neither AWS_ACCESS_KEY_ID nor AWS_PROFILE"},
	} {
		own := map[string]string{"AWS_CONFIG_FILE": writeProfiles(t, clusterProfiles)}
		for entry := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(entry, "=")
			own[name] = value
		}
		if got := describeCall(t, environment.Of(own), c.region); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheZeroValueLeavesTheSDKAlone(t *testing.T) {
	setProcessVariables(t)
	const want = "PROCESS sa-east-1 process-sts.test"
	if got := describeCall(t, environment.Variables{}, ""); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASpecsProfileOutranksTheProcesssIdentity(t *testing.T) {
	setProcessVariables(t)
	t.Setenv("AWS_CONFIG_FILE", writeProfiles(t, processProfiles+clusterProfiles))
	for profile, want := range map[string]string{
		"full":    "PROFILE sa-east-1 process-sts.test",
		"empty":   "profile empty has no credentials",
		"missing": "failed to get shared config profile, missing",
	} {
		variables, err := environment.Variables{}.WithAWS(environment.AWSLogin{Profile: profile})
		if err != nil {
			t.Fatal(err)
		}
		if got := describeCall(t, variables, ""); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", profile, got, want)
		}
	}
}

func TestAConfinedClusterHasNoProfile(t *testing.T) {
	setProcessVariables(t)
	own := map[string]string{"AWS_PROFILE": "full", "AWS_CONFIG_FILE": writeProfiles(t, clusterProfiles)}
	if got := describeCall(t, environment.Confined(own, environment.Confinement{}), ""); !strings.Contains(got, "none of its Secrets") {
		t.Errorf("got %q", got)
	}
}
