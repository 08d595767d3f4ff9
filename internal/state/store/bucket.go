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
	if err := b.env.CheckEndpoint(b.Endpoint); err != nil {
		return nil, err
	}
	settings, err := b.env.LoadSDKConfig(ctx,
		config.WithRegion(b.Region),
		config.WithDefaultRegion("us-east-1"),
		config.WithRetryMaxAttempts(maxAttempts),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestLimit)),
		config.WithLogger(logging.Nop{}),
	)
	if err != nil {
		return nil, err
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		if b.Endpoint != "" {
			o.BaseEndpoint = &b.Endpoint
		}
		if o.BaseEndpoint != nil {
			// Other services seldom have a host name for each bucket, or AWS's newer checksums.
			o.UsePathStyle = true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	}), nil
}

// connect checks that the bucket exists, so that a missing bucket is never taken for a missing key. It follows the bucket to its region.
func (b *bucket) connect(ctx context.Context) (*s3.Client, error) {
	b.connecting.Lock()
	defer b.connecting.Unlock()
	if b.client != nil {
		return b.client, nil
	}
	client, err := b.newClient(ctx)
	if err != nil {
		return nil, b.errorAt("", err)
	}
	head, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.Bucket})
	region := regionOf(err)
	switch {
	case err == nil:
	case statusOf(err) == http.StatusNotFound:
		return nil, fmt.Errorf("%w %s; check its name, or make it with `planner store create`", errNoBucket, b.Bucket)
	case region != "":
		// A redirect names the region, and so does a refusal.
		client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
	case statusOf(err) == http.StatusForbidden:
		// A role may have rights to its prefix alone.
	default:
		return nil, b.errorAt("", err)
	}
	b.client = client
	b.region = client.Options().Region
	if err == nil {
		b.region = cmp.Or(aws.ToString(head.BucketRegion), b.region)
	}
	return client, nil
}

// regionOf returns the bucket's region, if the service named it in an error.
func regionOf(err error) string {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok || response.HTTPStatusCode() == 0 {
		return ""
	}
	return response.Response.Header.Get("X-Amz-Bucket-Region")
}

var errNoBucket = errors.New("there is no bucket")

// statusOf returns an error's HTTP status, or zero if the service did not answer.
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

// errorAt does not wrap, or a credentials file that is missing would read as a key that is.
func (b *bucket) errorAt(key string, err error) error {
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

func (b *bucket) Download(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := b.open(ctx, key)
	if err != nil {
		return nil, err
	}
	return object.Body, nil
}

func (b *bucket) open(ctx context.Context, key string) (*s3.GetObjectOutput, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.Bucket, Key: b.object(key)}, limitFor(key))
	if codeOf(err) == "NoSuchKey" {
		return nil, fmt.Errorf("%s: %w", b.Locate(key), fs.ErrNotExist)
	}
	return object, b.errorAt(key, err)
}

func (b *bucket) get(ctx context.Context, key string) (data []byte, etag string, err error) {
	object, err := b.open(ctx, key)
	if err != nil {
		return nil, "", err
	}
	defer object.Body.Close()
	data, err = io.ReadAll(object.Body)
	return data, aws.ToString(object.ETag), b.errorAt(key, err)
}

// write is bounded by the lock, since a task may write long after the engine last asked about it.
func (b *bucket) write(ctx context.Context, key string, request func(context.Context) error) error {
	if b.onMachine && isSnapshot(key) {
		if _, err := b.connect(ctx); err != nil {
			return err
		}
		return b.errorAt(key, request(ctx))
	}
	if b.held == nil {
		return fmt.Errorf("%s is not locked", b.Locate(""))
	}
	if err := b.held.Held(); err != nil {
		return b.errorAt(key, err)
	}
	if isBulk(key) {
		// An upload may take longer than the lock's term.
		return b.errorAt(key, request(ctx))
	}
	ctx, cancel := b.held.Bound(ctx)
	defer cancel()
	return b.errorAt(key, request(ctx))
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

func (b *bucket) Upload(ctx context.Context, key string, from io.ReadSeeker) error {
	input := b.putInput(key, nil)
	input.Body = from
	return b.write(ctx, key, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, input, limitFor(key))
		return err
	})
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.write(ctx, key, func(ctx context.Context) error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: b.object(key)})
		if codeOf(err) == "NoSuchKey" { // AWS never answers this, but other services do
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

// etags returns the ETag of each key under a folder. The keys are relative to the folder.
func (b *bucket) etags(ctx context.Context, under string) (map[string]string, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	etags := map[string]string{}
	prefix := *b.object(under) + "/"
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &b.Bucket, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.errorAt(under, err)
		}
		for _, object := range page.Contents {
			if !strings.HasSuffix(*object.Key, "/") { // a console's marker of a folder
				etags[strings.TrimPrefix(*object.Key, prefix)] = aws.ToString(object.ETag)
			}
		}
	}
	return etags, nil
}
