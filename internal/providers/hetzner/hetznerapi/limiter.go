package hetznerapi

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	requestsAnHour = 3600
	requestLimit   = time.Minute
)

// A limiter keeps a run within the project's rate limit, which it shares with every other client.
type limiter struct {
	next   http.RoundTripper
	mutex  sync.Mutex
	bucket *rate.Limiter
}

func newLimiter(next http.RoundTripper) *limiter {
	bucket := rate.NewLimiter(rate.Every(time.Hour/requestsAnHour), requestsAnHour)
	return &limiter{next: cmp.Or(next, http.DefaultTransport), bucket: bucket}
}

func (l *limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := l.bucket.Wait(request.Context()); err != nil {
		return nil, err
	}
	// This stands in for the client's own timeout, which would count the wait for the bucket.
	ctx, cancel := context.WithTimeout(request.Context(), requestLimit)
	response, err := l.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = body{response.Body, cancel}
	if remaining, err := strconv.Atoi(response.Header.Get("RateLimit-Remaining")); err == nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.bucket.ReserveN(time.Now(), max(0, int(l.bucket.Tokens())-remaining)) // Other clients have spent these.
	}
	return response, nil
}

type body struct {
	io.ReadCloser
	cancel func()
}

func (b body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
