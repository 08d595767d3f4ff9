package sandbox

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/kube/redact"
	"github.com/planner/planner/internal/state/environment"
)

// publicKeys hold settings that messages need to show.
var publicKeys = []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "HCLOUD_ENDPOINT", "PLANNER_STORE"}

// minLine is the length from which one line of a longer secret is hidden by itself.
const minLine = 16

// secretShapes match the secrets that a run makes or is issued, whose values are not known here. The first group of each stays.
var secretShapes = []*regexp.Regexp{
	regexp.MustCompile(`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\z)`),
	regexp.MustCompile(`(?i)(x-amz-(?:security-token|signature)(?:[=:]|%3D) ?)[\w+/=%-]+`),
	regexp.MustCompile(`(k8s-aws-v1\.)[\w-]+`),
	regexp.MustCompile(`()\beyJ[\w-]+\.[\w-]+\.[\w-]+`),
	regexp.MustCompile(`(://[^/\s:@]*:)[^/\s@]+(@)`),
}

// Redact removes these credentials, in their usual encodings, from a text that is bound for a status, an Event or a log.
func (c Credentials) Redact(text string) string {
	if text == "" {
		return ""
	}
	for _, shape := range secretShapes {
		text = shape.ReplaceAllString(text, "${1}"+redact.Hidden+"${2}")
	}
	var secrets []string
	for key, value := range c.Secrets {
		for _, secret := range secretsIn(key, value) {
			secrets = append(secrets, redact.Escaped(secret)...)
		}
	}
	// Exactly, since Containing would also hide each quoted word that a kubeconfig has, such as its context's name.
	return redact.Exactly(secrets...).Message(text)
}

// secretsIn returns a Secret's value, and the parts of it that a message might quote alone.
func secretsIn(key string, value []byte) []string {
	if slices.Contains(publicKeys, key) {
		return nil
	}
	secrets := []string{string(value), string(bytes.TrimSpace(value))}
	if key == environment.Kubeconfig {
		if logins, err := loginsIn(value); err == nil {
			return append(secrets, logins...)
		}
	}
	return append(secrets, longLines(value)...)
}

func longLines(value []byte) (lines []string) {
	for line := range strings.Lines(string(value)) {
		if line = strings.TrimSpace(line); len(line) >= minLine {
			lines = append(lines, line)
		}
	}
	return lines
}

// loginsIn returns a kubeconfig's secrets. Its servers and names are none.
func loginsIn(kubeconfig []byte) (secrets []string, _ error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, user := range config.AuthInfos {
		secrets = append(secrets, user.Token, user.Password, string(user.ClientKeyData))
		secrets = append(secrets, longLines(user.ClientKeyData)...)
		if user.Password != "" {
			secrets = append(secrets, user.Username+":"+user.Password)
		}
	}
	return secrets, nil
}
