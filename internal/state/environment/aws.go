package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// An Identity signs requests to AWS.
type Identity = aws.CredentialsProvider

// specLogins are those that a spec names.
type specLogins struct{ aws AWSLogin }

// LoadSDKConfig is the AWS SDK's LoadDefaultConfig, with the credentials, profile, region and endpoint taken from these variables.
func (v Variables) LoadSDKConfig(ctx context.Context, options ...func(*config.LoadOptions) error) (settings aws.Config, err error) {
	options = slices.Clip(options)
	switch {
	case !v.IsProcess():
		settings, err = v.loadOwn(ctx, options)
	case v.aws.Profile != "":
		settings, err = v.loadForProfile(ctx, options)
	default:
		settings, err = config.LoadDefaultConfig(ctx, options...)
	}
	if err == nil && v.aws.Role != "" {
		settings.Credentials = v.aws.assume(settings)
	}
	return settings, err
}

// loadOwn is for variables that are not the process's. The SDK reads only those, and falls back on them for whatever it is not given.
// So a cluster's own are handed to it as options, and what it has taken from the process is removed afterwards.
func (v Variables) loadOwn(ctx context.Context, options []func(*config.LoadOptions) error) (aws.Config, error) {
	profile, err := v.loadProfile(ctx)
	if err != nil {
		return aws.Config{}, err
	}
	endpoint := cmp.Or(v.Get("AWS_ENDPOINT_URL"), profile.BaseEndpoint)
	var region string
	own := func(o *config.LoadOptions) error {
		region = cmp.Or(o.Region, v.Get("AWS_REGION"), v.Get("AWS_DEFAULT_REGION"), profile.Region, o.DefaultRegion)
		o.Region = region
		o.Credentials = v.credentials(profile)
		o.HTTPClient = v.confineSDK(o.HTTPClient)
		if !v.hasLentRole() {
			o.BaseEndpoint = v.Get("AWS_ENDPOINT_URL")
		}
		if profile.Profile != "" {
			o.SharedConfigProfile = profile.Profile
			o.SharedConfigFiles, o.SharedCredentialsFiles = v.sharedFiles()
		}
		return nil
	}
	settings, err := config.LoadDefaultConfig(ctx, append(options, own)...)
	if err != nil {
		return aws.Config{}, err
	}

	settings.Region = region
	if v.hasLentRole() {
		// The role is the process's to lend, so only the process says where its requests go. A region is part of their host names.
		if !RegionPattern.MatchString(region) {
			return aws.Config{}, fmt.Errorf("%q is not a region, such as eu-west-1", region)
		}
		return settings, nil
	}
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

// confineSDK keeps one of the SDK's own clients within the cluster's network.
func (v Variables) confineSDK(client config.HTTPClient) config.HTTPClient {
	if !v.IsConfined() {
		return client
	}
	if client == nil {
		client = awshttp.NewBuildableClient()
	}
	if buildable, ok := client.(*awshttp.BuildableClient); ok {
		return buildable.WithDialerOptions(func(dialer *net.Dialer) { dialer.Control = v.confinement.Network.control })
	}
	return client
}

func (v Variables) sharedFiles() (configFiles, credentialsFiles []string) {
	configFile := cmp.Or(v.Get("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename())
	credentialsFile := cmp.Or(v.Get("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename())
	return []string{configFile}, []string{credentialsFile}
}

// loadProfile returns the zero profile if none is named, and for a confined cluster: a profile can read files and run programs.
func (v Variables) loadProfile(ctx context.Context) (config.SharedConfig, error) {
	name := cmp.Or(v.aws.Profile, v.Get("AWS_PROFILE"))
	if name == "" || v.IsConfined() {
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
	case v.hasLentRole():
		return v.confinement.Role
	case key != "" && v.aws.Profile == "":
		return credentials.NewStaticCredentialsProvider(key, v.Get("AWS_SECRET_ACCESS_KEY"), v.Get("AWS_SESSION_TOKEN"))
	case v.IsConfined():
		return failing(errors.New("the resource has no credentials.role, and none of its Secrets has the key AWS_ACCESS_KEY_ID"))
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
