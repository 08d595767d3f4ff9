package environment

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// An AWSLogin is the identity that a spec asks for. The zero value is whichever the variables give.
type AWSLogin struct {
	// Profile takes the place of the variables' own keys and profile.
	Profile string
	// Role is assumed with the profile, or else with the variables' credentials.
	Role, ExternalID string
}

// WithAWS returns the variables with another identity on AWS.
// A confined cluster has no profiles, so it goes without the one that is named.
func (v Variables) WithAWS(login AWSLogin) (Variables, error) {
	if v.IsConfined() {
		login.Profile = ""
	}
	if v.hasLentRole() {
		if login.Role != "" && login.Role != v.confinement.RoleARN {
			return v, errors.New("the resource's credentials.role is another role, and it may assume no further one; make the two the same")
		}
		login = AWSLogin{}
	}
	v.aws = login
	return v, nil
}

// AWS returns the identity that WithAWS has set.
func (v Variables) AWS() AWSLogin { return v.aws }

func (v Variables) hasLentRole() bool { return v.IsConfined() && v.confinement.Role != nil }

// CheckEndpoint refuses an endpoint of the cluster's choice if requests to it would be signed with a role that the process has lent.
func (v Variables) CheckEndpoint(endpoint string) error {
	if endpoint != "" && v.hasLentRole() {
		return errors.New("requests that are signed with credentials.role go only to AWS; for a store elsewhere, put its keys in a Secret")
	}
	return nil
}

// RegionPattern matches the name of a region of AWS.
var RegionPattern = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)

// loadForProfile is LoadDefaultConfig for a profile that a spec names. The SDK prefers that to the process's keys.
func (v Variables) loadForProfile(ctx context.Context, options []func(*config.LoadOptions) error) (aws.Config, error) {
	profile, err := v.loadProfile(ctx)
	if err != nil {
		return aws.Config{}, err
	}
	// The SDK would fall back on this host's own identity, which may be that of another account.
	if !hasCredentials(profile) {
		return aws.Config{}, fmt.Errorf("this cluster's profile %s has no credentials", profile.Profile)
	}
	return config.LoadDefaultConfig(ctx, append(options, config.WithSharedConfigProfile(profile.Profile))...)
}

const (
	// roleLife is the longest that AWS grants to a role which another role assumes.
	roleLife = time.Hour
	// roleMargin renews a role early enough for an EKS token that it has just signed to last its time.
	roleMargin = 15 * time.Minute
)

// assume returns the credentials of the login's role. It asks for them when they are first needed.
func (l AWSLogin) assume(settings aws.Config) aws.CredentialsProvider {
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(settings), l.Role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "planner"
		o.Duration = roleLife
		if l.ExternalID != "" {
			o.ExternalID = &l.ExternalID
		}
	})
	named := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		assumed, err := role.Retrieve(ctx)
		if err != nil {
			return assumed, fmt.Errorf("assuming the role %s: %w", l.Role, err)
		}
		return assumed, nil
	})
	return aws.NewCredentialsCache(named, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = roleMargin })
}
