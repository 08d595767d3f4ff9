//go:build linux

package awsrig

import (
	"fmt"
	"slices"
)

// changeAudience adds or removes an OpenID Connect provider's audience. moto has no such calls, so the provider is made again.
func (a *Account) changeAudience(c call, done reply) reply {
	arn, audience := c.form.Get("OpenIDConnectProviderArn"), c.form.Get("ClientID")
	found := a.forward(ownCall("iam:GetOpenIDConnectProvider", "OpenIDConnectProviderArn", arn))
	if !found.ok() {
		return found
	}
	texts := func(path string) (all []string) {
		for _, e := range found.root().FindElements(path) {
			all = append(all, e.Text())
		}
		return all
	}
	audiences := slices.DeleteFunc(texts("//ClientIDList/member"), func(other string) bool { return other == audience })
	if c.action == "AddClientIDToOpenIDConnectProvider" {
		audiences = append(audiences, audience)
	}
	parameters := []string{"Url", "https://" + text(found.root(), "//Url")}
	for format, values := range map[string][]string{
		"ClientIDList.member.%d":   audiences,
		"ThumbprintList.member.%d": texts("//ThumbprintList/member"),
		"Tags.member.%d.Key":       texts("//Tags/member/Key"),
		"Tags.member.%d.Value":     texts("//Tags/member/Value"),
	} {
		for i, value := range values {
			parameters = append(parameters, fmt.Sprintf(format, i+1), value)
		}
	}
	a.ask("iam:DeleteOpenIDConnectProvider", "OpenIDConnectProviderArn", arn)
	if made := a.forward(ownCall("iam:CreateOpenIDConnectProvider", parameters...)); !made.ok() {
		return made
	}
	return done
}
