package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/planner/planner/internal/state/lease"
)

// bucketTerm is long enough for an apply to ride out a bad connection.
const bucketTerm = time.Minute

type lockEntry struct {
	Holder  string `json:"holder"`
	Seconds int    `json:"seconds"`
	// Nonce gives each renewal another ETag.
	Nonce string `json:"nonce"`
}

func (b *bucket) Lease() lease.Medium { return bucketLease{b} }

func (b *bucket) Lock(ctx context.Context, operation string, waiting func(string)) (Lock, error) {
	if err := b.probe(ctx); err != nil {
		return nil, err
	}
	request := lease.Request{Medium: b.Lease(), Holder: DescribeHolder(operation), Term: bucketTerm, Waiting: waiting}
	held, err := lease.Acquire(ctx, request)
	if err != nil {
		return nil, err
	}
	b.held = held
	return held, nil
}

// isConflict reports whether a conditional request failed its condition, raced another write, or found its object gone.
func isConflict(err error) bool {
	return statusOf(err) == http.StatusPreconditionFailed || statusOf(err) == http.StatusConflict || codeOf(err) == "NoSuchKey"
}

type bucketLease struct{ bucket *bucket }

func (l bucketLease) String() string { return l.bucket.Locate(lockKey) }

func (l bucketLease) Read(ctx context.Context) (lease.Entry, error) {
	data, etag, err := l.bucket.get(ctx, lockKey)
	if errors.Is(err, fs.ErrNotExist) {
		return lease.Entry{}, nil
	}
	if err != nil {
		return lease.Entry{}, err
	}
	var stored envelope[lockEntry]
	if json.Unmarshal(data, &stored) != nil || stored.FormatVersion != formatVersion {
		// Whoever wrote it may be alive, and shows that by renewing it.
		return lease.Entry{Holder: "a process whose lock this planner cannot read", Term: 10 * bucketTerm, Version: etag}, nil
	}
	return lease.Entry{Holder: stored.Data.Holder, Term: time.Duration(stored.Data.Seconds) * time.Second, Version: etag}, nil
}

func (l bucketLease) Write(ctx context.Context, entry lease.Entry) error {
	stored := lockEntry{Holder: entry.Holder, Seconds: int(entry.Term.Seconds()), Nonce: rand.Text()}
	data, err := json.Marshal(envelope[lockEntry]{FormatVersion: formatVersion, Data: stored})
	if err != nil {
		return err
	}
	return l.bucket.putIf(ctx, lockKey, data, entry.Version)
}

func (l bucketLease) Delete(ctx context.Context, version string) error {
	input := &s3.DeleteObjectInput{Bucket: &l.bucket.Bucket, Key: l.bucket.object(lockKey), IfMatch: &version}
	_, err := l.bucket.client.DeleteObject(ctx, input)
	if statusOf(err) == http.StatusNotImplemented { // conditional deletes are newer than conditional writes
		input.IfMatch = nil
		_, err = l.bucket.client.DeleteObject(ctx, input)
	}
	return asConflict(err)
}

func asConflict(err error) error {
	if isConflict(err) {
		return lease.ErrConflict
	}
	return err
}
