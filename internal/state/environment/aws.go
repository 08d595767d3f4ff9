package environment

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// ConfigureSDK is an option for the AWS SDK's LoadDefaultConfig, and comes after the others.
// The SDK reads only the process's variables, so a cluster's own are handed to it here.
func (v Variables) ConfigureSDK(options *config.LoadOptions) error {
	if v.IsProcess() {
		return nil
	}
	options.Region = cmp.Or(options.Region, v.Get("AWS_REGION"))
	options.BaseEndpoint = v.Get("AWS_ENDPOINT_URL")
	if file := v.Get("AWS_CONFIG_FILE"); file != "" {
		options.SharedConfigFiles = []string{file}
	}
	if file := v.Get("AWS_SHARED_CREDENTIALS_FILE"); file != "" {
		options.SharedCredentialsFiles = []string{file}
	}
	key, secret := v.Get("AWS_ACCESS_KEY_ID"), v.Get("AWS_SECRET_ACCESS_KEY")
	switch {
	case key != "":
		options.Credentials = credentials.NewStaticCredentialsProvider(key, secret, v.Get("AWS_SESSION_TOKEN"))
	case v.Get("AWS_PROFILE") != "":
		options.SharedConfigProfile = v.Get("AWS_PROFILE")
	default:
		// The SDK would otherwise fall back on the process's own identity.
		options.Credentials = aws.CredentialsProviderFunc(noCredentials)
	}
	return nil
}

func noCredentials(context.Context) (aws.Credentials, error) {
	return aws.Credentials{}, errors.New("this cluster's variables have neither AWS_ACCESS_KEY_ID nor AWS_PROFILE")
}
