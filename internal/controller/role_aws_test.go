package controller

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestARoleIsAssumedOnceAndOnlyForItsNamespace(t *testing.T) {
	const arn = "arn:aws:iam::111122223333:role/planner"
	var sessions []string
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sessions = append(sessions, r.FormValue("RoleArn")+" "+r.FormValue("RoleSessionName"))
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId>
			<SecretAccessKey>a</SecretAccessKey><SessionToken>b</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	}))
	defer sts.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": sts.URL, "AWS_ACCESS_KEY_ID": "OWN", "AWS_SECRET_ACCESS_KEY": "c", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}

	roles := newRoles(map[string][]string{"shop": {arn}})
	for range 2 {
		provider, err := roles.assume("shop", arn)
		testrig.Must(t, err)
		credentials, err := provider.Retrieve(t.Context())
		testrig.Must(t, err)
		testrig.Equal(t, "the key", credentials.AccessKeyID, "ROLE")
	}
	_, err := roles.assume("other", arn)
	testrig.Fails(t, err, "--allow-role other="+arn)
	_, err = roles.assume("shop", arn+"-admin")
	testrig.Fails(t, err, "not allowed")
	testrig.Equal(t, "the sessions", sessions, []string{arn + " planner-shop"})
}
