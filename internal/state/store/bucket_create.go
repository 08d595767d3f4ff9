package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/planner/planner/internal/state/environment"
)

const oldVersionDays = 30

// CreateBucket makes a private, encrypted and versioned bucket, and checks that it can hold a store.
// One that holds anything keeps its settings. report is told of each step.
func CreateBucket(ctx context.Context, env environment.Variables, address Address, kmsKey string, report func(string)) error {
	b := &bucket{Address: address, env: env}
	client, err := b.connect(ctx)
	if errors.Is(err, errNoBucket) {
		if client, err = b.newClient(ctx); err != nil {
			return err
		}
		input := &s3.CreateBucketInput{Bucket: &b.Bucket}
		if region := client.Options().Region; region != "us-east-1" { // which may not be named
			input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
		}
		if _, err = client.CreateBucket(ctx, input); err == nil {
			report("made the bucket " + b.Bucket + " in " + client.Options().Region)
		}
	}
	if err != nil {
		return err
	}
	// By its contents, so that a run that was cut short is finished by the next.
	listed, err := client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &b.Bucket, MaxKeys: aws.Int32(10)})
	switch {
	case err != nil:
		return b.blame("", err)
	case !slices.ContainsFunc(listed.Versions, func(v types.ObjectVersion) bool { return path.Base(*v.Key) != probeKey }) && !aws.ToBool(listed.IsTruncated):
		err = configure(ctx, client, &b.Bucket, kmsKey, report)
	case kmsKey != "":
		err = fmt.Errorf("the bucket %s is in use, so its encryption was not changed; drop --kms-key, or set the key on the bucket", b.Bucket)
	default:
		report("the bucket " + b.Bucket + " is in use, so its settings stay as they are")
	}
	if err != nil {
		return err
	}
	return b.probe(ctx)
}

func configure(ctx context.Context, client *s3.Client, name *string, kmsKey string, report func(string)) error {
	var errs []error
	step := func(what string, err error) {
		switch {
		case err == nil:
			report(what)
		case statusOf(err) == http.StatusNotImplemented || statusOf(err) == http.StatusMethodNotAllowed:
			report("this service has no such setting: " + what)
		default:
			errs = append(errs, fmt.Errorf("%s: %w", what, err))
		}
	}
	_, err := client.PutPublicAccessBlock(ctx, &s3.PutPublicAccessBlockInput{Bucket: name, PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
		BlockPublicAcls: new(true), BlockPublicPolicy: new(true), IgnorePublicAcls: new(true), RestrictPublicBuckets: new(true),
	}})
	step("public access is blocked", err)

	// Without a key of the user's, whatever the bucket has stays: it may have been made for this, with one.
	if kmsKey != "" {
		_, err = client.PutBucketEncryption(ctx, &s3.PutBucketEncryptionInput{Bucket: name, ServerSideEncryptionConfiguration: &types.ServerSideEncryptionConfiguration{
			Rules: []types.ServerSideEncryptionRule{{BucketKeyEnabled: new(true), ApplyServerSideEncryptionByDefault: &types.ServerSideEncryptionByDefault{
				SSEAlgorithm: types.ServerSideEncryptionAwsKms, KMSMasterKeyID: &kmsKey,
			}}},
		}})
		if err != nil {
			return fmt.Errorf("setting the KMS key: %w", err)
		}
		report("objects are encrypted with " + kmsKey)
	}

	_, err = client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{Bucket: name, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled}})
	step("old versions are kept", err)

	if _, err = client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: name}); codeOf(err) == "NoSuchLifecycleConfiguration" {
		_, err = client.PutBucketLifecycleConfiguration(ctx, &s3.PutBucketLifecycleConfigurationInput{Bucket: name, LifecycleConfiguration: &types.BucketLifecycleConfiguration{
			Rules: []types.LifecycleRule{{
				ID: new("planner"), Status: types.ExpirationStatusEnabled, Filter: &types.LifecycleRuleFilter{Prefix: new("")},
				NoncurrentVersionExpiration: &types.NoncurrentVersionExpiration{NoncurrentDays: aws.Int32(oldVersionDays)},
			}},
		}})
	} else if err == nil {
		return errors.Join(errs...)
	}
	step(fmt.Sprintf("old versions expire after %d days", oldVersionDays), err)
	return errors.Join(errs...)
}
