package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	probeTries = 8
	probePause = 500 * time.Millisecond
)

var errUnconditional = errors.New("does not honour conditional writes")

// probe checks that the service encrypts, and honours conditional writes: some accept the headers and ignore them.
// Its object has a fixed name, so the next run removes one that a crash left.
func (b *bucket) probe(ctx context.Context) error {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	written, err := b.putProbe(ctx, condition{})
	if statusOf(err) == http.StatusForbidden && b.Encryption == "" {
		return fmt.Errorf("%w; this needs s3:PutObject, and if the bucket's policy asks for an encryption header, "+
			"?encryption=AES256 or aws:kms in the store's URL", b.errorAt(probeKey, err))
	}
	if err != nil {
		return b.errorAt(probeKey, err)
	}
	err = b.ensureEncryption(ctx, written)
	if err == nil {
		err = b.probeConditions(ctx)
	}
	_, deleteErr := client.DeleteObject(context.WithoutCancel(ctx), &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: b.object(probeKey)})
	return cmp.Or(err, b.errorAt(probeKey, deleteErr))
}

// A condition holds the headers of a conditional write. The zero value makes a plain write.
type condition struct{ ifMatch, ifNoneMatch *string }

func (b *bucket) putProbe(ctx context.Context, c condition) (*s3.PutObjectOutput, error) {
	input := b.putInput(probeKey, nil)
	input.IfMatch = c.ifMatch
	input.IfNoneMatch = c.ifNoneMatch
	return b.client.PutObject(ctx, input)
}

// ensureEncryption asks for encryption with each later write, if the first write was not encrypted.
// The bucket's own default is tried first, since it may name a KMS key.
func (b *bucket) ensureEncryption(ctx context.Context, first *s3.PutObjectOutput) error {
	if first.ServerSideEncryption != "" || b.Encryption == noEncryption {
		return nil
	}
	b.Encryption = cmp.Or(b.Encryption, types.ServerSideEncryptionAes256)
	second, err := b.putProbe(ctx, condition{})
	if err == nil && second.ServerSideEncryption != "" {
		return nil
	}
	refusal := fmt.Errorf("%s would hold the cluster's keys unencrypted; "+
		"turn on the bucket's encryption, or accept that with ?encryption=none in the store's URL", b.Locate(""))
	return errors.Join(refusal, err)
}

// probeConditions tries several times, because another process's probe shares the object and can make a sound service look unfit.
func (b *bucket) probeConditions(ctx context.Context) error {
	for try := 1; ; try++ {
		err := b.tryConditions(ctx)
		if !errors.Is(err, errUnconditional) {
			return err
		}
		if try == probeTries {
			return fmt.Errorf("the service of %s %w, so it cannot keep a second writer out; use another", b.Locate(""), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(mathrand.N(probePause)):
		}
	}
}

func (b *bucket) tryConditions(ctx context.Context) error {
	written, err := b.putProbe(ctx, condition{})
	if err != nil {
		return b.errorAt(probeKey, err)
	}
	for _, unmet := range []condition{{ifMatch: new(`"00000000000000000000000000000000"`)}, {ifNoneMatch: new("*")}} {
		_, err := b.putProbe(ctx, unmet)
		if err == nil || statusOf(err) == http.StatusNotImplemented {
			return errUnconditional
		}
		if !isConflict(err) {
			return b.errorAt(probeKey, err)
		}
	}
	// A condition that holds must pass too.
	_, err = b.putProbe(ctx, condition{ifMatch: written.ETag})
	if isConflict(err) {
		return errUnconditional
	}
	return b.errorAt(probeKey, err)
}
