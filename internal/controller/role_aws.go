package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// roles assumes, with the controller's own identity, the roles that the operator has allowed.
type roles struct {
	// sessions has one for each namespace and role, which renews itself.
	sessions map[namespacedRole]aws.CredentialsProvider
	allowed  map[string][]string
	mutex    sync.Mutex
}

type namespacedRole struct{ namespace, arn string }

func newRoles(allowed map[string][]string) *roles {
	return &roles{allowed: allowed, sessions: map[namespacedRole]aws.CredentialsProvider{}}
}

// assume asks nothing of AWS until the credentials are used.
func (r *roles) assume(namespace, arn string) (aws.CredentialsProvider, error) {
	if !slices.Contains(r.allowed[namespace], arn) {
		const message = "the role %s is not allowed in the namespace %s; the controller needs --allow-role %[2]s=%[1]s"
		return nil, fmt.Errorf(message, arn, namespace)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	role := namespacedRole{namespace, arn}
	if r.sessions[role] == nil {
		// An EKS token lasts this long, unless the credentials that signed it end first.
		renewEarly := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 15 * time.Minute }
		r.sessions[role] = aws.NewCredentialsCache(role, renewEarly)
	}
	return r.sessions[role], nil
}

// Retrieve implements aws.CredentialsProvider. The session is named after the namespace, for the account's audit log.
func (r namespacedRole) Retrieve(ctx context.Context) (aws.Credentials, error) {
	own, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"))
	if err != nil {
		return aws.Credentials{}, err
	}
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(own), r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = fmt.Sprintf("%.64s", "planner-"+r.namespace)
		o.Duration = time.Hour
	})
	return provider.Retrieve(ctx)
}
