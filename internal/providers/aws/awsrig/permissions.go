//go:build linux

package awsrig

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

// These are the documents that the manual gives.
const (
	readDocument     = "docs/aws-policy-read.json"
	boundaryDocument = "docs/aws-boundary.json"
	noKeysDocument   = "examples/ci/deny-keys.json"
)

var plannerDocuments = []string{readDocument, "docs/aws-policy-write.json", "docs/aws-policy-services.json", "docs/aws-policy-roles.json"}

// permissions holds what planner's keys may do. Changing it takes both of the account's locks.
type permissions struct {
	// documents are by path, and still have their placeholders.
	documents map[string]string
	// cluster, store and issuers fill the placeholders, and grants are what a test has added.
	cluster, store string
	issuers        []issuerPlace
	grants         iampolicy.Policy

	plannerPolicy, readerPolicy iampolicy.Policy
}

// An issuerPlace is what a spec has in issuer.bucket.
type issuerPlace struct{ bucket, prefix string }

// newPermissions takes the name of the store's bucket, in which the store has no prefix.
func newPermissions(t testing.TB, store string) permissions {
	p := permissions{documents: map[string]string{}, store: store, grants: iampolicy.Policy{}}
	for _, name := range append([]string{boundaryDocument, noKeysDocument}, plannerDocuments...) {
		p.documents[name] = readManagedPolicy(t, name)
	}
	p.attach()
	return p
}

// readManagedPolicy returns a document that IAM would take as a managed policy, with the longest names and prefixes.
func readManagedPolicy(t testing.TB, name string) string {
	data, err := os.ReadFile(testrig.Root(name))
	testrig.Must(t, err)
	document := strings.Join(strings.Fields(string(data)), "")
	bucket := strings.Repeat("b", 63)
	longest := strings.NewReplacer(
		"CLUSTER", strings.Repeat("c", 100),
		"API_NAME", strings.Repeat("n", 253),
		"BUCKET", bucket,
		"STORE", path.Join(bucket, strings.Repeat("p", 255)),
		"ISSUER", bucket,
		"DOCUMENTS", path.Join(bucket, strings.Repeat("p", 100), awsapi.Names{}.Stem()),
	)
	if size := len(longest.Replace(document)); size > 6144 {
		t.Fatalf("%s can reach %d characters, and IAM takes 6144", name, size)
	}
	return document
}

// noIssuer leaves the issuer's placeholders matching no bucket.
var noIssuer = issuerPlace{bucket: "ISSUER"}

func (p *permissions) filled(name string, issuer issuerPlace) string {
	return strings.NewReplacer(
		"CLUSTER", p.cluster,
		"API_NAME", "api.*",
		"BUCKET", p.store,
		"STORE", p.store,
		"ISSUER", issuer.bucket,
		"DOCUMENTS", path.Join(issuer.bucket, issuer.prefix, awsapi.Names{Region: Region, Cluster: p.cluster}.Stem()),
	).Replace(p.documents[name])
}

// joined returns one policy of some documents, in which a statement is named after its document too.
func (p *permissions) joined(names ...string) iampolicy.Policy {
	all := iampolicy.Policy{}
	for _, name := range names {
		for _, issuer := range append([]issuerPlace{noIssuer}, p.issuers...) {
			for sid, s := range iampolicy.Parse(p.filled(name, issuer)) {
				sid += " of " + path.Base(name)
				s.Resource = append(s.Resource, all[sid].Resource...)
				all[sid] = s
			}
		}
	}
	return all
}

func (p *permissions) attach() {
	p.readerPolicy = p.joined(readDocument, noKeysDocument)
	p.plannerPolicy = p.joined(plannerDocuments...)
	maps.Copy(p.plannerPolicy, p.grants)
}

func (a *Account) changePermissions(change func()) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.storage.Lock()
	defer a.storage.Unlock()
	change()
	a.attach()
}

// Admit takes the manual's steps for a cluster: it makes the boundary, and gives PlannerKey the policies of that cluster alone.
func (a *Account) Admit(cluster string) {
	a.changePermissions(func() {
		if a.cluster == cluster {
			return
		}
		a.cluster = cluster
		name := awsapi.Names{Cluster: cluster}.Boundary()
		answer := a.ask("iam:CreatePolicy", "PolicyName", name, "PolicyDocument", a.filled(boundaryDocument, noIssuer))
		if code := text(answer, "//Code"); code != "" && code != "EntityAlreadyExists" {
			panic(boundaryDocument + ": " + text(answer, "//Message"))
		}
	})
}

// Grant adds a statement to PlannerKey's policies, as the manual has a user do for an object of their own.
func (a *Account) Grant(statement iampolicy.Statement) {
	a.changePermissions(func() { a.grants[fmt.Sprint("the test's grant ", len(a.grants)+1)] = statement })
}

// GrantAll lets PlannerKey do anything, until the function that it returns is called.
func (a *Account) GrantAll() (revoke func()) {
	all := iampolicy.Parse(`{"Statement": {"Sid": "All", "Effect": "Allow", "Action": "*", "Resource": "*"}}`)
	a.changePermissions(func() { a.grants["All"] = all["All"] })
	return func() { a.changePermissions(func() { delete(a.grants, "All") }) }
}

// useExisting finds the statement that the manual gives for a network that exists.
var useExisting = regexp.MustCompile(`\{"Sid": "UseExisting"[^}]*\}`)

// Lend adds the manual's statement for a network that exists to PlannerKey's policies, filled in with the IDs of its parts.
func (a *Account) Lend(ids ...string) {
	manual, err := os.ReadFile(testrig.Root("docs/aws.md"))
	testrig.Must(a.t, err)
	for _, id := range ids {
		prefix, _, _ := strings.Cut(id, "-")
		statement := strings.Replace(useExisting.FindString(string(manual)), "/"+prefix+"-ID", "/"+id, 1)
		a.Grant(iampolicy.Parse(`{"Statement": ` + statement + `}`)["UseExisting"])
	}
}

// forbid returns AWS's answer to a call that one of the policies does not allow.
func (a *Account) forbid(c call, policies ...iampolicy.Policy) (answer reply, forbidden bool) {
	for _, wanted := range a.accesses(c) {
		for _, policy := range policies {
			if why := refusal(policy, wanted); why != "" {
				answer = c.deny(html.EscapeString(wanted.action + " on resource: " + wanted.resource + " " + why))
				answer.header.Set("X-Amz-Bucket-Region", Region)
				return answer, true
			}
		}
	}
	return reply{}, false
}

// answerAs answers a call that each of the policies allows, and refuses any other.
func (a *Account) answerAs(c call, policies ...iampolicy.Policy) reply {
	if answer, forbidden := a.forbid(c, policies...); forbidden {
		return answer
	}
	return a.enforce(c)
}

// rolePolicies returns the statements that planner gave a role, and then its boundary if it has one.
func (a *Account) rolePolicies(role string) []iampolicy.Policy {
	given := iampolicy.Parse(text(a.ask("iam:GetRolePolicy", "RoleName", role, "PolicyName", "planner"), "//PolicyDocument"))
	for _, arn := range a.ask("iam:ListAttachedRolePolicies", "RoleName", role).FindElements("//PolicyArn") {
		if strings.Contains(arn.Text(), ":policy/planner/") {
			maps.Copy(given, a.managedPolicy(arn.Text()))
		}
	}
	policies := []iampolicy.Policy{given}
	if boundary := text(a.ask("iam:GetRole", "RoleName", role), "//PermissionsBoundaryArn"); boundary != "" {
		policies = append(policies, a.managedPolicy(boundary))
	}
	return policies
}

func (a *Account) managedPolicy(arn string) iampolicy.Policy {
	version := text(a.ask("iam:GetPolicy", "PolicyArn", arn), "//DefaultVersionId")
	return iampolicy.Parse(text(a.ask("iam:GetPolicyVersion", "PolicyArn", arn, "VersionId", version), "//Document"))
}

// Try is [Account.Do] with PlannerKey. It returns the message with which the call is refused, or "".
func (a *Account) Try(action string, parameters ...string) string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	answer := a.answerAs(ownCall(action, parameters...), a.plannerPolicy)
	if answer.ok() {
		return ""
	}
	return cmp.Or(text(answer.root(), "//Message"), string(answer.body))
}
