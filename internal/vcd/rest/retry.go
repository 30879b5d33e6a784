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

	// While VCD is unavailable, Retry tries for at least this long and at least this
	// often. Then it returns the error, so that an operator learns of the outage.
	minOutageTime     = 30 * time.Second
	minOutageAttempts = 3
)

// noRetryError marks an error that must not be retried. Retry puts it on the
// errors that it gives up on, so that the attempts of nested calls do not multiply.
type noRetryError struct{ error }

func (e noRetryError) Unwrap() error { return e.error }

// Retry repeats an attempt for as long as VCD is busy, and for a limited time while it is unavailable.
// An attempt that changes something must first read whether the change is still needed,
// because the previous attempt may have taken effect even though it failed.
func Retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	var (
		outageBegan    time.Time
		outageAttempts int
		previous       error
	)
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		result, err := attempt()
		switch {
		case err == nil:
			return result, nil
		case ctx.Err() != nil && previous != nil:
			return result, gaveUpError(ctx, previous)
		case errors.As(err, &noRetryError{}):
			return result, err
		case errors.Is(err, ErrBusy):
			outageAttempts = 0
		case errors.Is(err, ErrUnavailable):
			if outageAttempts == 0 {
				outageBegan = time.Now()
			}
			outageAttempts++
			if outageAttempts >= minOutageAttempts && time.Since(outageBegan) >= minOutageTime {
				return result, NoRetry(err)
			}
		default:
			return result, err
		}

		previous = err
		delay := max(wait.Jitter(backoff, 0.5), detailsOf(err).retryAfter)
		if interrupted := Sleep(ctx, delay); interrupted != nil {
			return result, gaveUpError(ctx, err)
		}
	}
}

// RetryVoid is Retry for an attempt without a result.
func RetryVoid(ctx context.Context, attempt func() error) error {
	_, err := Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() })
	return err
}

// gaveUpError reports the last failure along with the end of the context, which alone would not say what was wrong.
func gaveUpError(ctx context.Context, last error) error {
	return NoRetry(fmt.Errorf("%w (gave up: %w)", last, context.Cause(ctx)))
}

// Sleep waits for the duration. If ctx ends first, it returns the cause.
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
func NoRetry(err error) error { return noRetryError{err} }
