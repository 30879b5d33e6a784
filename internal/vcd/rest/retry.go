package rest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstBackoff = 200 * time.Millisecond
	maxBackoff   = 4 * time.Second

	// An outage is ridden out for this long, and over at least this many
	// attempts. After that the operator is better served by the error.
	outagePatience = 30 * time.Second
	outageAttempts = 3
)

// spent marks an error that has had its retries, so that nested retries do not multiply.
type spent struct{ error }

func (s spent) Unwrap() error { return s.error }

// retry repeats an attempt while VCD is busy, and for a while if it is
// unavailable. An attempt that changes something must look first, because the
// one before it may have taken effect.
func Retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	var (
		outageBegan time.Time
		failures    int
		previous    error
	)
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		result, err := attempt()
		switch {
		case err == nil:
			return result, nil
		case ctx.Err() != nil && previous != nil:
			return result, gaveUp(ctx, previous)
		case errors.As(err, &spent{}):
			return result, err
		case errors.Is(err, ErrBusy):
			failures = 0
		case !errors.Is(err, ErrUnavailable):
			return result, err
		case failures == 0:
			outageBegan, failures = time.Now(), 1
		default:
			if failures++; failures >= outageAttempts && time.Since(outageBegan) >= outagePatience {
				return result, spent{err}
			}
		}
		previous = err
		if Sleep(ctx, max(wait.Jitter(backoff, 0.5), faultOf(err).retryAfter)) != nil {
			return result, gaveUp(ctx, err)
		}
	}
}

// retryVoid is retry for an attempt without a result.
func RetryVoid(ctx context.Context, attempt func() error) error {
	_, err := Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() })
	return err
}

// gaveUp keeps the last failure, which says more than the end of a context does.
func gaveUp(ctx context.Context, last error) error {
	return spent{fmt.Errorf("%w (gave up: %w)", last, context.Cause(ctx))}
}

func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// NoRetry marks an error, so that Retry returns it whatever its kind.
func NoRetry(err error) error { return spent{err} }
