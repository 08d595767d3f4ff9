package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/lease"
)

const (
	requestLimit = 20 * time.Second
	bulkLimit    = 30 * time.Minute
	maxAttempts  = 5
)

// A bucket holds each key as an object under its prefix.
type bucket struct {
	Address
	env environment.Variables

	connecting sync.Mutex
	client     *s3.Client
	region     string

	// held is set by Lock, which also connects.
	held *lease.Lock
	// onMachine lets snapshots be written without the lock, which no machine takes.
	onMachine bool
}

func (b *bucket) newClient(ctx context.Context) (*s3.Client, error) {
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(b.Region), config.WithDefaultRegion("us-east-1"), config.WithRetryMaxAttempts(maxAttempts),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestLimit)), config.WithLogger(logging.Nop{}), b.env.ConfigureSDK)
	if err != nil {
		return nil, err
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		if b.Endpoint != "" {
			o.BaseEndpoint = &b.Endpoint
		}
		if o.BaseEndpoint != nil { // other services seldom have a host for each bucket, or AWS's newer checksums
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
		}
	}), nil
}

// connect makes sure of the bucket, so that its absence is never taken for a key's, and follows it to its region.
func (b *bucket) connect(ctx context.Context) (*s3.Client, error) {
	b.connecting.Lock()
	defer b.connecting.Unlock()
	if b.client != nil {
		return b.client, nil
	}
	client, err := b.newClient(ctx)
	if err != nil {
		return nil, b.blame("", err)
	}
	head, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.Bucket})
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return nil, fmt.Errorf("%w %s; check its name, or make it with `planner store create`", errNoBucket, b.Bucket)
	case answered && statusOf(err) != 0 && response.Response.Header.Get("X-Amz-Bucket-Region") != "":
		// Also for a refusal: a role may have rights to its prefix alone.
		client = s3.New(client.Options(), func(o *s3.Options) { o.Region = response.Response.Header.Get("X-Amz-Bucket-Region") })
	case err != nil && statusOf(err) != http.StatusForbidden:
		return nil, b.blame("", err)
	}
	if b.client, b.region = client, client.Options().Region; err == nil {
		b.region = cmp.Or(aws.ToString(head.BucketRegion), b.region)
	}
	return client, nil
}

var errNoBucket = errors.New("there is no bucket")

// statusOf returns zero unless the service answered.
func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// blame does not wrap, or a credentials file that is missing would read as a key that is.
func (b *bucket) blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(b.Locate(key) + ": " + err.Error())
}

func (b *bucket) object(key string) *string { return new(path.Join(b.Prefix, key)) }
func (b *bucket) Locate(key string) string  { return "s3://" + path.Join(b.Bucket, b.Prefix, key) }
func (*bucket) Tidy() error                 { return nil }

func (b *bucket) Get(ctx context.Context, key string) ([]byte, error) {
	data, _, err := b.get(ctx, key)
	return data, err
}

func (b *bucket) get(ctx context.Context, key string) (data []byte, etag string, err error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, "", err
	}
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.Bucket, Key: b.object(key)}, limitFor(key))
	if codeOf(err) == "NoSuchKey" {
		return nil, "", fmt.Errorf("%s: %w", b.Locate(key), fs.ErrNotExist)
	} else if err != nil {
		return nil, "", b.blame(key, err)
	}
	defer object.Body.Close()
	data, err = io.ReadAll(object.Body)
	return data, aws.ToString(object.ETag), b.blame(key, err)
}

// write is bounded by the lock, since a task may write long after the engine last asked about it.
func (b *bucket) write(ctx context.Context, key string, request func(context.Context) error) error {
	if b.onMachine && isSnapshot(key) {
		if _, err := b.connect(ctx); err != nil {
			return err
		}
		return b.blame(key, request(ctx))
	} else if b.held == nil {
		return fmt.Errorf("%s is not locked", b.Locate(""))
	} else if err := b.held.Held(); err != nil {
		return b.blame(key, err)
	} else if isBulk(key) {
		return b.blame(key, request(ctx))
	}
	ctx, cancel := b.held.Bound(ctx)
	defer cancel()
	return b.blame(key, request(ctx))
}

func (b *bucket) putInput(key string, data []byte) *s3.PutObjectInput {
	input := &s3.PutObjectInput{Bucket: &b.Bucket, Key: b.object(key), Body: bytes.NewReader(data)}
	if b.Encryption != noEncryption {
		input.ServerSideEncryption = b.Encryption
	}
	if b.KMSKey != "" {
		input.SSEKMSKeyId = &b.KMSKey
	}
	return input
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.write(ctx, key, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, b.putInput(key, data), limitFor(key))
		return err
	})
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.write(ctx, key, func(ctx context.Context) error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: b.object(key)})
		if codeOf(err) == "NoSuchKey" { // not from AWS, but from others
			return nil
		}
		return err
	})
}

func limitFor(key string) func(*s3.Options) {
	return func(o *s3.Options) {
		if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok && isBulk(key) {
			o.HTTPClient = client.WithTimeout(bulkLimit)
		}
	}
}

func (b *bucket) List(ctx context.Context, under string) ([]string, error) {
	etags, err := b.etags(ctx, under)
	return slices.Sorted(maps.Keys(etags)), err
}

// etags returns those of the keys under a folder, by key relative to it.
func (b *bucket) etags(ctx context.Context, under string) (map[string]string, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	etags, prefix := map[string]string{}, *b.object(under)+"/"
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &b.Bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.blame(under, err)
		}
		for _, object := range page.Contents {
			if !strings.HasSuffix(*object.Key, "/") { // a console's marker of a folder
				etags[strings.TrimPrefix(*object.Key, prefix)] = aws.ToString(object.ETag)
			}
		}
	}
	return etags, nil
}
