package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// LoadSDKConfig is the AWS SDK's LoadDefaultConfig, with the credentials, profile, region and endpoint taken from these variables.
//
// The SDK itself reads only the process's variables, and falls back on them for whatever it is not given.
// So a cluster's own are handed to it as options, and what it has taken from the process is removed afterwards.
func (v Variables) LoadSDKConfig(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	if v.IsProcess() {
		return config.LoadDefaultConfig(ctx, options...)
	}
	profile, err := v.loadProfile(ctx)
	if err != nil {
		return aws.Config{}, err
	}
	endpoint := cmp.Or(v.Get("AWS_ENDPOINT_URL"), profile.BaseEndpoint)
	var region string
	own := func(o *config.LoadOptions) error {
		region = cmp.Or(o.Region, v.Get("AWS_REGION"), v.Get("AWS_DEFAULT_REGION"), profile.Region, o.DefaultRegion)
		o.Region = region
		o.BaseEndpoint = v.Get("AWS_ENDPOINT_URL")
		o.Credentials = v.credentials(profile)
		if profile.Profile != "" {
			o.SharedConfigProfile = profile.Profile
			o.SharedConfigFiles, o.SharedCredentialsFiles = v.sharedFiles()
		}
		return nil
	}
	settings, err := config.LoadDefaultConfig(ctx, append(slices.Clone(options), own)...)
	if err != nil {
		return aws.Config{}, err
	}

	settings.Region = region
	settings.BaseEndpoint = nil
	if endpoint != "" {
		settings.BaseEndpoint = &endpoint
	}
	// Each service's client looks in these for an endpoint of its own.
	settings.ConfigSources = slices.DeleteFunc(settings.ConfigSources, func(source any) bool {
		_, isVariables := source.(config.EnvConfig)
		_, isProfile := source.(config.SharedConfig)
		return isVariables || (isProfile && profile.Profile == "")
	})
	return settings, nil
}

func (v Variables) sharedFiles() (configFiles, credentialsFiles []string) {
	configFile := cmp.Or(v.Get("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename())
	credentialsFile := cmp.Or(v.Get("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename())
	return []string{configFile}, []string{credentialsFile}
}

// loadProfile returns the zero profile if the variables name none.
func (v Variables) loadProfile(ctx context.Context) (config.SharedConfig, error) {
	name := v.Get("AWS_PROFILE")
	if name == "" {
		return config.SharedConfig{}, nil
	}
	return config.LoadSharedConfigProfile(ctx, name, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = v.sharedFiles()
	})
}

// credentials returns nil if the SDK is to take them from the profile.
// Where there are none it returns a provider that fails, since the SDK would fall back on the process's own identity.
func (v Variables) credentials(profile config.SharedConfig) aws.CredentialsProvider {
	key := v.Get("AWS_ACCESS_KEY_ID")
	switch {
	case v.role != nil:
		return v.role
	case key != "":
		return credentials.NewStaticCredentialsProvider(key, v.Get("AWS_SECRET_ACCESS_KEY"), v.Get("AWS_SESSION_TOKEN"))
	case profile.Profile == "":
		return failing(errors.New("this cluster's variables have neither AWS_ACCESS_KEY_ID nor AWS_PROFILE"))
	case !hasCredentials(profile):
		return failing(fmt.Errorf("this cluster's profile %s has no credentials", profile.Profile))
	}
	return nil
}

// hasCredentials reports whether a profile holds credentials, or says where they come from.
func hasCredentials(p config.SharedConfig) bool {
	if p.Source != nil {
		return hasCredentials(*p.Source)
	}
	source := cmp.Or(p.CredentialSource, p.CredentialProcess, p.WebIdentityTokenFile, p.SSOSessionName, p.SSOStartURL, p.LoginSession)
	return p.Credentials.HasKeys() || source != ""
}

func failing(err error) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, err })
}
