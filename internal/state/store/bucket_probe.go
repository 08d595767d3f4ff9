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

// probe checks that the service encrypts, and honours conditional writes: some accept the headers and ignore them.
// Its object has a fixed name, so the next run removes one that a crash left.
func (b *bucket) probe(ctx context.Context) (err error) {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	put := func(edit func(*s3.PutObjectInput)) (*s3.PutObjectOutput, error) {
		input := b.putInput(probeKey, nil)
		edit(input)
		return client.PutObject(ctx, input)
	}
	written, err := put(func(*s3.PutObjectInput) {})
	if statusOf(err) == http.StatusForbidden && b.Encryption == "" {
		return fmt.Errorf("%w; this needs s3:PutObject, and if the bucket's policy asks for an encryption header, ?encryption=AES256 or aws:kms in the store's URL", b.blame(probeKey, err))
	} else if err != nil {
		return b.blame(probeKey, err)
	}
	defer func() {
		_, deleteErr := client.DeleteObject(context.WithoutCancel(ctx), &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: b.object(probeKey)})
		err = cmp.Or(err, b.blame(probeKey, deleteErr))
	}()
	// The bucket's own default comes first, since it may name a KMS key.
	if written.ServerSideEncryption == "" && b.Encryption != noEncryption {
		b.Encryption = cmp.Or(b.Encryption, types.ServerSideEncryptionAes256)
		if written, err = put(func(*s3.PutObjectInput) {}); err != nil || written.ServerSideEncryption == "" {
			return errors.Join(fmt.Errorf("%s would hold the cluster's keys unencrypted; turn on the bucket's encryption, or accept that with ?encryption=none in the store's URL", b.Locate("")), err)
		}
	}
	// A rival's probe shares the object, and may make a sound service look unfit.
	for try := 1; ; try++ {
		if err := b.probeConditions(put); !errors.Is(err, errUnconditional) {
			return err
		} else if try == probeTries {
			return fmt.Errorf("the service of %s %w, so it cannot keep a second writer out; use another", b.Locate(""), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(mathrand.N(probePause)):
		}
	}
}

const (
	probeTries = 8
	probePause = 500 * time.Millisecond
)

var errUnconditional = errors.New("does not honour conditional writes")

func (b *bucket) probeConditions(put func(func(*s3.PutObjectInput)) (*s3.PutObjectOutput, error)) error {
	written, err := put(func(*s3.PutObjectInput) {})
	if err != nil {
		return b.blame(probeKey, err)
	}
	for _, condition := range []func(*s3.PutObjectInput){
		func(in *s3.PutObjectInput) { in.IfMatch = new(`"00000000000000000000000000000000"`) },
		func(in *s3.PutObjectInput) { in.IfNoneMatch = new("*") },
	} {
		if _, err := put(condition); err == nil || statusOf(err) == http.StatusNotImplemented {
			return errUnconditional
		} else if !isConflict(err) {
			return b.blame(probeKey, err)
		}
	}
	// A condition that holds must pass too.
	if _, err = put(func(in *s3.PutObjectInput) { in.IfMatch = written.ETag }); isConflict(err) {
		return errUnconditional
	}
	return b.blame(probeKey, err)
}
