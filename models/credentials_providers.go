package models

import (
	"regexp"
	"strings"

	"github.com/planner/planner/internal/state/environment"
)

// These are the places of a spec's own credentials.
const (
	credentialsPath  = "spec.credentials"
	awsProfilePath   = credentialsPath + ".awsProfile"
	awsRolePath      = credentialsPath + ".awsRole"
	externalIDPath   = credentialsPath + ".awsExternalID"
	HetznerTokenPath = credentialsPath + ".hetznerToken"
)

// Credentials say whom planner acts as for one cluster. They hold no secret themselves.
type Credentials struct {
	AWSProfile    string  `json:"awsProfile,omitempty" doc:"The AWS profile for the cluster and its S3 store. It takes the place of AWS_PROFILE and of any keys in the environment. The controller has no profiles, and ignores it." default:"the AWS SDK's usual credentials"`
	AWSRole       string  `json:"awsRole,omitempty" doc:"The ARN of an IAM role that planner assumes for the cluster and its S3 store. It does so with awsProfile, or else with the AWS SDK's usual credentials."`
	AWSExternalID string  `json:"awsExternalID,omitempty" doc:"The external ID that the trust policy of awsRole asks for."`
	HetznerToken  *Secret `json:"hetznerToken,omitempty" doc:"On hetzner: says where to read the API token of the cluster's project." default:"{fromEnv: HCLOUD_TOKEN}"`
}

var (
	roleARNPattern    = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/[!-~]*[\w+=,.@-]$`)
	externalIDPattern = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
	// hetznerTokenPattern matches a token itself, which no variable's name is likely to.
	hetznerTokenPattern = regexp.MustCompile(`^[A-Za-z0-9]{64}$`)
)

// credentials refuses an empty name, since planner would otherwise act as someone whom the spec did not mean.
func (v Validator) credentials() {
	given := v.Cluster.Spec.Credentials
	if v.rules.Traits().ContentsOnly {
		v.Refuse("spec", "the "+v.rules.Name()+" provider logs in with a kubeconfig, and has no store", "credentials")
		return
	}
	isProfile := given.AWSProfile != "" && given.AWSProfile == strings.TrimSpace(given.AWSProfile)
	if v.Has(awsProfilePath) && (!isProfile || strings.HasPrefix(given.AWSProfile, "arn:")) {
		v.Errorf(awsProfilePath, "%q is not the name of a profile, as `aws configure list-profiles` prints it", given.AWSProfile)
	}
	if v.Has(awsRolePath) && !roleARNPattern.MatchString(given.AWSRole) {
		v.Errorf(awsRolePath, "%q is not a role's ARN, such as arn:aws:iam::111122223333:role/planner", given.AWSRole)
	}
	switch {
	case !v.Has(awsRolePath):
		v.Refuse(credentialsPath, "there is no awsRole", "awsExternalID")
	case v.Has(externalIDPath) && !externalIDPattern.MatchString(given.AWSExternalID):
		v.Errorf(externalIDPath, "an external ID has at least two characters, which are letters, digits or any of _+=,.@:/-")
	}
	v.hetznerToken(given.HetznerToken)
}

func (v Validator) hetznerToken(token *Secret) {
	switch {
	case token == nil:
	case v.Cluster.Spec.Provider.Hetzner == nil:
		v.Refuse(credentialsPath, "the cluster is not on hetzner", "hetznerToken")
	case hetznerTokenPattern.MatchString(token.FromEnv):
		v.Errorf(HetznerTokenPath+".fromEnv", "this looks like the token itself; give the name of the variable that holds it")
	default:
		v.CheckSecret(HetznerTokenPath, *token)
	}
}

// UseEnvironment sets the cluster's Environment to some variables, with the identity that the spec asks for.
func (c *Cluster) UseEnvironment(variables environment.Variables) (err error) {
	given := c.Spec.Credentials
	login := environment.AWSLogin{Profile: given.AWSProfile, Role: given.AWSRole, ExternalID: given.AWSExternalID}
	c.Environment, err = variables.WithAWS(login)
	return c.ErrorAt(awsRolePath, err)
}
