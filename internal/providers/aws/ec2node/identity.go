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

// identityRequest builds the same request for the worker, which signs it, and for the service, which sends it.
// So a worker chooses neither the server nor the action.
func (i *Instance) identityRequest(ctx context.Context, binding string) (*http.Request, error) {
	options := sts.NewFromConfig(i.config).Options()
	parameters := sts.EndpointParameters{Region: &options.Region, Endpoint: options.BaseEndpoint}
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, parameters)
	if err != nil {
		return nil, err
	}
	url := strings.TrimSuffix(endpoint.URI.String(), "/") + "/"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(whoAmI))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set(bindingHeader, binding)
	return request, nil
}

// Prove signs a request to STS that carries the binding, with the instance's role.
func (i *Instance) Prove(ctx context.Context, binding string) (join.Proof, error) {
	request, err := i.identityRequest(ctx, binding)
	if err != nil {
		return join.Proof{}, err
	}
	credentials, err := i.config.Credentials.Retrieve(ctx)
	if err != nil {
		return join.Proof{}, err
	}
	err = v4.NewSigner().SignHTTP(ctx, credentials, request, files.Hash([]byte(whoAmI)), "sts", i.config.Region, time.Now())
	if err != nil {
		return join.Proof{}, err
	}
	return join.Proof{
		Authorization: request.Header.Get("Authorization"),
		Date:          request.Header.Get("X-Amz-Date"),
		SessionToken:  credentials.SessionToken,
	}, nil
}

// signature is strict, so that it cannot name one list of headers here and another to STS.
var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[\w/-]+, SignedHeaders=([a-z0-9;-]+), Signature=[0-9a-f]{64}$`)

func coversBinding(authorization string) bool {
	match := signature.FindStringSubmatch(authorization)
	return match != nil && slices.Contains(strings.Split(match[1], ";"), strings.ToLower(bindingHeader))
}

func isRunning(instance types.Instance) bool {
	return instance.State.Name == types.InstanceStateNameRunning || instance.State.Name == types.InstanceStateNamePending
}

// Identify returns the running instance of this cluster that signed a binding.
func (i *Instance) Identify(ctx context.Context, binding string, proof join.Proof) (join.Caller, error) {
	if !coversBinding(proof.Authorization) {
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
	role, id := session[1], session[2]
	found, err := i.find(ctx, id)
	if err != nil {
		return join.Caller{}, err
	}
	if len(found) != 1 || !isRunning(found[0]) {
		return join.Caller{}, join.Refusal(id + " is not a running instance of this cluster")
	}
	tags := awsapi.EC2Tags(found[0].Tags)
	return join.Caller{
		Instance:     *found[0].InstanceId,
		Role:         role,
		Group:        tags[awsapi.GroupTag],
		ScalingGroup: tags[awsapi.ScalingGroupTag],
		NodePool:     tags[awsapi.NodePoolTag],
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
