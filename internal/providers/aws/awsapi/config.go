// Package awsapi is what planner and its machines share in talking to AWS: the SDK's settings, errors, paging, names and tags.
package awsapi

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/planner/planner/internal/state/environment"
)

const (
	requestLimit = 30 * time.Second
	maxAttempts  = 5
)

// Load returns the SDK's usual settings for a region.
func Load(ctx context.Context, env environment.Variables, region string) (aws.Config, error) {
	settings, err := env.LoadSDKConfig(ctx,
		config.WithRegion(region),
		config.WithRetryMaxAttempts(maxAttempts),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestLimit)),
		config.WithLogger(logging.Nop{}),
	)
	// Unless the HTTP client is frozen, each service's client would copy it, and every call would open a connection of its own.
	if buildable, ok := settings.HTTPClient.(*awshttp.BuildableClient); ok {
		settings.HTTPClient = buildable.Freeze()
	}
	return Classifying(settings), err
}

// Classifying returns settings with which errors come marked for the engine.
func Classifying(settings aws.Config) aws.Config {
	settings.APIOptions = append(settings.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Classify", classifying), middleware.Before)
	})
	return settings
}

func classifying(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleInitialize(ctx, in)
	return out, metadata, classify(err)
}

// Pages returns the items of every page, or an error. token points at the field of in that says which page to get.
//
// The SDK's paginators take their client as an interface, which has the linker keep all of EC2's several hundred calls.
func Pages[In, Out, Options, Item any](
	ctx context.Context,
	call func(context.Context, *In, ...func(*Options)) (*Out, error),
	in *In,
	token **string,
	read func(page *Out) (items []Item, nextToken *string),
) (all []Item, _ error) {
	for {
		page, err := call(ctx, in)
		if err != nil {
			return nil, err
		}
		items, next := read(page)
		all = append(all, items...)
		if aws.ToString(next) == "" {
			return all, nil
		}
		*token = next
	}
}
