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
// A bucket that holds anything keeps its settings. report is told of each step.
func CreateBucket(ctx context.Context, env environment.Variables, address Address, kmsKey string, report func(string)) error {
	b := &bucket{Address: address, env: env}
	client, err := b.connect(ctx)
	if errors.Is(err, errNoBucket) {
		client, err = b.create(ctx, report)
	}
	if err != nil {
		return err
	}
	// This goes by the contents and not by who made the bucket, so that the next run finishes one that was cut short.
	inUse, err := b.isInUse(ctx, client)
	if err != nil {
		return err
	}
	switch {
	case !inUse:
		setup := bucketSetup{client: client, name: &b.Bucket, report: report}
		if err := setup.run(ctx, kmsKey); err != nil {
			return err
		}
	case kmsKey != "":
		return fmt.Errorf("the bucket %s is in use, so its encryption was not changed; "+
			"drop --kms-key, or set the key on the bucket", b.Bucket)
	default:
		report("the bucket " + b.Bucket + " is in use, so its settings stay as they are")
	}
	return b.probe(ctx)
}

func (b *bucket) create(ctx context.Context, report func(string)) (*s3.Client, error) {
	client, err := b.newClient(ctx)
	if err != nil {
		return nil, err
	}
	region := client.Options().Region
	input := &s3.CreateBucketInput{Bucket: &b.Bucket}
	if region != "us-east-1" { // S3 refuses a request that names its default region
		input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
	}
	if _, err := client.CreateBucket(ctx, input); err != nil {
		return nil, err
	}
	report("made the bucket " + b.Bucket + " in " + region)
	return client, nil
}

// isInUse reports whether the bucket holds any version of any object other than a probe's.
func (b *bucket) isInUse(ctx context.Context, client *s3.Client) (bool, error) {
	listed, err := client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &b.Bucket, MaxKeys: aws.Int32(10)})
	if err != nil {
		return false, b.errorAt("", err)
	}
	isData := func(v types.ObjectVersion) bool { return path.Base(*v.Key) != probeKey }
	return slices.ContainsFunc(listed.Versions, isData) || aws.ToBool(listed.IsTruncated), nil
}

// A bucketSetup gives an empty bucket its settings.
type bucketSetup struct {
	client *s3.Client
	name   *string
	report func(string)
}

// run tries every setting even if one fails, except that it stops if the user's KMS key cannot be set.
func (s bucketSetup) run(ctx context.Context, kmsKey string) error {
	blockErr := s.blockPublicAccess(ctx)
	// Without a key from the user, the bucket keeps its encryption: it may have been made for this store, with a key.
	if kmsKey != "" {
		if err := s.encrypt(ctx, kmsKey); err != nil {
			return err
		}
	}
	return errors.Join(blockErr, s.keepVersions(ctx), s.expireVersions(ctx))
}

// outcome reports how a setting went. A service that lacks the setting is no error.
func (s bucketSetup) outcome(setting string, err error) error {
	switch {
	case err == nil:
		s.report(setting)
	case statusOf(err) == http.StatusNotImplemented || statusOf(err) == http.StatusMethodNotAllowed:
		s.report("this service has no such setting: " + setting)
	default:
		return fmt.Errorf("%s: %w", setting, err)
	}
	return nil
}

func (s bucketSetup) blockPublicAccess(ctx context.Context) error {
	_, err := s.client.PutPublicAccessBlock(ctx, &s3.PutPublicAccessBlockInput{
		Bucket: s.name,
		PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
			BlockPublicAcls:       new(true),
			BlockPublicPolicy:     new(true),
			IgnorePublicAcls:      new(true),
			RestrictPublicBuckets: new(true),
		},
	})
	return s.outcome("public access is blocked", err)
}

func (s bucketSetup) encrypt(ctx context.Context, kmsKey string) error {
	rule := types.ServerSideEncryptionRule{
		BucketKeyEnabled: new(true),
		ApplyServerSideEncryptionByDefault: &types.ServerSideEncryptionByDefault{
			SSEAlgorithm:   types.ServerSideEncryptionAwsKms,
			KMSMasterKeyID: &kmsKey,
		},
	}
	_, err := s.client.PutBucketEncryption(ctx, &s3.PutBucketEncryptionInput{
		Bucket:                            s.name,
		ServerSideEncryptionConfiguration: &types.ServerSideEncryptionConfiguration{Rules: []types.ServerSideEncryptionRule{rule}},
	})
	if err != nil {
		return fmt.Errorf("setting the KMS key: %w", err)
	}
	s.report("objects are encrypted with " + kmsKey)
	return nil
}

func (s bucketSetup) keepVersions(ctx context.Context) error {
	_, err := s.client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
		Bucket:                  s.name,
		VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	return s.outcome("old versions are kept", err)
}

// expireVersions adds a lifecycle rule, unless the bucket has rules of its own.
func (s bucketSetup) expireVersions(ctx context.Context) error {
	setting := fmt.Sprintf("old versions expire after %d days", oldVersionDays)
	_, err := s.client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: s.name})
	if err == nil {
		return nil
	}
	if codeOf(err) != "NoSuchLifecycleConfiguration" {
		return s.outcome(setting, err)
	}
	rule := types.LifecycleRule{
		ID:                          new("planner"),
		Status:                      types.ExpirationStatusEnabled,
		Filter:                      &types.LifecycleRuleFilter{Prefix: new("")},
		NoncurrentVersionExpiration: &types.NoncurrentVersionExpiration{NoncurrentDays: aws.Int32(oldVersionDays)},
	}
	_, err = s.client.PutBucketLifecycleConfiguration(ctx, &s3.PutBucketLifecycleConfigurationInput{
		Bucket:                 s.name,
		LifecycleConfiguration: &types.BucketLifecycleConfiguration{Rules: []types.LifecycleRule{rule}},
	})
	return s.outcome(setting, err)
}
