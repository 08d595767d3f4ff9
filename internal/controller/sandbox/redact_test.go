package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestRedact(t *testing.T) {
	const (
		password = `pla"nted/pass+word <&>`
		keyLine  = "planted-line-of-a-client-key"
		binary   = "\xffplanted\xfe"
	)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	inJSON, err := json.Marshal(password)
	testrig.Must(t, err)
	credentials := Credentials{Secrets: map[string][]byte{
		"PASSWORD":   []byte(password + "\r\n"),
		"PREFIX":     []byte("pla\"nted"),
		"BINARY":     []byte(binary),
		"LINES":      []byte("first: planted-first-line\nsecond: planted-second-line\n"),
		"SHORT":      []byte("1"),
		"EMPTY":      nil,
		"AWS_REGION": []byte("eu-west-1"),
		"kubeconfig": []byte(kubeconfigOf("https://shop.test", "",
			"token: planted-token, username: me, password: planted-basic, client-key-data: "+encode(keyLine+"\nmore\n"))),
	}}
	for _, secret := range []string{
		password, encode(password), encode(password + "\r\n"), url.QueryEscape(password), url.PathEscape(password),
		string(inJSON[1 : len(inJSON)-1]), binary, encode(binary), "second: planted-second-line",
		"planted-token", encode("me:planted-basic"), keyLine, encode(keyLine + "\nmore\n"),
		"-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY-----", "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln",
	} {
		testrig.Equal(t, secret, credentials.Redact("before "+secret+" after"), "before (sensitive) after")
	}
	for text, want := range map[string]string{
		fmt.Sprintf("bad value %q", password):        `bad value "(sensitive)"`,
		"x-amz-security-token:IQoJ+b3/J==\nhost":     "x-amz-security-token:(sensitive)\nhost",
		"?X-Amz-Signature=0a1b&X-Amz-Date=2027":      "?X-Amz-Signature=(sensitive)&X-Amz-Date=2027",
		"Bearer k8s-aws-v1.aHR0cHM6_-":               "Bearer k8s-aws-v1.(sensitive)",
		"Get https://me:word@charts.test/index.yaml": "Get https://me:(sensitive)@charts.test/index.yaml",
	} {
		testrig.Equal(t, text, credentials.Redact(text), want)
	}
	const public = `1 change in eu-west-1: the context "shop" leads to https://shop.test:6443; see oci://charts.test/a:1@sha256:0a`
	testrig.Equal(t, "a text with no secret", credentials.Redact(public), public)
}
