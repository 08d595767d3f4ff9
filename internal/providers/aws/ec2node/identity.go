package ec2node

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/files"
)

const (
	bindingHeader = "X-Planner-Binding"
	whoAmI        = "Action=GetCallerIdentity&Version=2011-06-15"
)

// identityRequest is built alike by the worker, which signs it, and the service, which sends it. So a worker chooses neither its server nor its action.
func (i *Instance) identityRequest(ctx context.Context, binding string) (*http.Request, error) {
	options := sts.NewFromConfig(i.config).Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, sts.EndpointParameters{Region: &options.Region, Endpoint: options.BaseEndpoint})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(endpoint.URI.String(), "/")+"/", strings.NewReader(whoAmI))
	if err == nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set(bindingHeader, binding)
	}
	return request, err
}

// Prove is a join.Prover.
func (i *Instance) Prove(ctx context.Context, binding string) (join.Proof, error) {
	request, err := i.identityRequest(ctx, binding)
	if err != nil {
		return join.Proof{}, err
	}
	credentials, err := i.config.Credentials.Retrieve(ctx)
	if err == nil {
		err = v4.NewSigner().SignHTTP(ctx, credentials, request, files.Hash([]byte(whoAmI)), "sts", i.config.Region, time.Now())
	}
	return join.Proof{Authorization: request.Header.Get("Authorization"), Date: request.Header.Get("X-Amz-Date"), SessionToken: credentials.SessionToken}, err
}

// signature is strict, so that it cannot name one list of headers here and another to STS.
var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[\w/-]+, SignedHeaders=([a-z0-9;-]+), Signature=[0-9a-f]{64}$`)

// Identify returns the running instance of this cluster that signed a binding.
func (i *Instance) Identify(ctx context.Context, binding string, proof join.Proof) (join.Caller, error) {
	if match := signature.FindStringSubmatch(proof.Authorization); match == nil || !slices.Contains(strings.Split(match[1], ";"), strings.ToLower(bindingHeader)) {
		return join.Caller{}, join.Refusal("the signature does not cover the connection")
	}
	signer, err := i.askSTS(ctx, binding, proof)
	if err != nil {
		return join.Caller{}, err
	}
	// EC2 names an instance's session after it.
	session := strings.Split(signer.Resource, "/")
	if signer.AccountID != i.account || len(session) != 3 || session[0] != "assumed-role" {
		return join.Caller{}, join.Refusal(signer.String() + " is not an instance in the cluster's account")
	}
	found, err := i.find(ctx, session[2])
	if err != nil {
		return join.Caller{}, err
	} else if len(found) != 1 || (found[0].State.Name != types.InstanceStateNameRunning && found[0].State.Name != types.InstanceStateNamePending) {
		return join.Caller{}, join.Refusal(session[2] + " is not a running instance of this cluster")
	}
	tags := awsapi.EC2Tags(found[0].Tags)
	return join.Caller{
		Instance: *found[0].InstanceId, Role: session[1], Group: tags[awsapi.GroupTag], ScalingGroup: tags[awsapi.ScalingGroupTag], NodePool: tags[awsapi.NodePoolTag],
	}, nil
}

func (i *Instance) askSTS(ctx context.Context, binding string, proof join.Proof) (arn.ARN, error) {
	request, err := i.identityRequest(ctx, binding)
	if err != nil {
		return arn.ARN{}, err
	}
	request.Header.Set("Authorization", proof.Authorization)
	request.Header.Set("X-Amz-Date", proof.Date)
	request.Header.Set("X-Amz-Security-Token", proof.SessionToken)
	response, err := i.config.HTTPClient.Do(request)
	if err != nil {
		return arn.ARN{}, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return arn.ARN{}, join.Refusal("STS does not accept the signature")
	}
	var answer struct {
		ARN string `xml:"GetCallerIdentityResult>Arn"`
	}
	if err := xml.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return arn.ARN{}, fmt.Errorf("STS answered %s, with no identity", response.Status)
	}
	return arn.Parse(answer.ARN)
}
