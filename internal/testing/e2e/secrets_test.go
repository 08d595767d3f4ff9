//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestPlantedSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	planted := []string{
		"planted-in-a-secret",
		"planted-in-its-place",
		"planted-in-a-chart",
		"planted-as-its-successor",
		"planted-as-a-login",
	}
	const addons = "  addons: [{name: vault, chart: chart, secretValues: {password: {fromEnv: PASSWORD}}}]\n"
	c := newAWSCluster(t, awsrig.Start(t), smallOnAWS+addons, "-f", ".")
	const secretObject = "{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: default}, %s}"
	c.write("secret.yaml", fmt.Sprintf(secretObject, "login", "stringData: {password: "+planted[0]+"}"))
	c.write("chart/Chart.yaml", "{apiVersion: v2, name: vault, version: 1.0.0}")
	c.write("chart/templates/all.yaml",
		`{apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {password: {{ .Values.password | quote }} }}`)
	c.wrapper = append(c.wrapper, "PASSWORD="+planted[2], "AWS_SESSION_TOKEN="+planted[4])
	c.smallNodeup()
	var saved string
	review := func() {
		for _, format := range []string{"text", "json", "markdown", "html"} {
			c.ok(c.args("plan", "--verbose", "-o", format, "--out", "saved.plan")...)
		}
		c.ok(c.args("why", "Object/Secret/default/login", "--verbose")...)
		saved += c.read("saved.plan")
	}
	review()
	c.firstApply()
	c.write("secret.yaml", strings.Replace(c.read("secret.yaml"), planted[0], planted[1], 1))
	c.wrapper = append(c.wrapper, "PASSWORD="+planted[3])
	review()
	c.ok("apply", "saved.plan", "--verbose", "-o", "json", "--nodeup", "builds")
	const passwords = "go-template={{range .items}}{{with .data.password}}{{base64decode .}} {{end}}{{end}}"
	testrig.Contains(t, c.plane.Run("get", "secrets", "-A", "-o", passwords), planted[1], planted[3])
	c.ok("status", "-o", "json")
	for _, mistake := range []string{
		"data: {password: %}",
		"stringData: {password: [%]}",
		"stringData: %",
		"stringData: {password: *%}",
		"type: kubernetes.io/tls, stringData: {password: %}",
	} {
		c.write("secret.yaml", fmt.Sprintf(secretObject, "other", strings.Replace(mistake, "%", planted[0], 1)))
		refusal := c.refused(c.args("apply", "--yes", "--verbose", "--allow-delete")...)
		if !strings.Contains(refusal, "Secret/default/other") {
			testrig.Contains(t, refusal, "secret.yaml")
		}
	}

	seen := c.transcript.String() + saved
	for _, text := range regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`).FindAllString(saved, -1) {
		decoded, _ := base64.StdEncoding.DecodeString(text) // a saved plan's input is in base64
		seen += string(decoded)
	}
	for _, i := range c.account.Instances() {
		seen += string(i.UserData)
	}
	var keys string
	for _, key := range c.keysIn(c.bucket) {
		if strings.Contains(key, "/secrets/") {
			keys += c.object(c.bucket, key)
		} else {
			seen += c.object(c.bucket, key)
		}
	}
	testrig.Contains(t, keys, "PRIVATE KEY")
	testrig.Lacks(t, seen, "PRIVATE KEY", base64.StdEncoding.EncodeToString([]byte("-----BEGIN PRIVATE KEY--")))
	for _, secret := range planted {
		testrig.Lacks(t, seen, secret, base64.RawStdEncoding.EncodeToString([]byte(secret)))
	}
}
