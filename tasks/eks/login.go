package eks

import (
	"context"
	"encoding/base64"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
)

// A Login makes tokens for one cluster. Each is a signed request to STS, which the API server sends on to learn who signed it.
type Login struct {
	Config  sdk.Config
	Cluster string
}

// tokenLife leaves a margin within the 15 minutes for which EKS accepts a token.
const tokenLife = 10 * time.Minute

// Token implements oauth2.TokenSource.
func (l Login) Token() (*oauth2.Token, error) {
	ctx := context.Background()
	expiry := time.Now().Add(tokenLife)
	headers := sts.WithAPIOptions(
		smithyhttp.SetHeaderValue("X-K8s-Aws-Id", l.Cluster),
		smithyhttp.SetHeaderValue("X-Amz-Expires", "60"),
	)
	signer := sts.NewPresignClient(sts.NewFromConfig(l.Config))
	signed, err := signer.PresignGetCallerIdentity(ctx, nil, sts.WithPresignClientFromClientOptions(headers))
	if err != nil {
		return nil, err
	}
	// A token stops working when the credentials that signed it do.
	credentials, err := l.Config.Credentials.Retrieve(ctx)
	if err == nil && credentials.CanExpire && credentials.Expires.Before(expiry) {
		expiry = credentials.Expires
	}
	return &oauth2.Token{AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)), Expiry: expiry}, nil
}
