package rest

import (
	"context"

	"golang.org/x/time/rate"
)

// throttle limits the load that one process puts on VCD, which hundreds of clusters may share.
type throttle struct {
	inFlight chan struct{}
	rate     *rate.Limiter
}

func newThrottle(inFlight, perSecond int) *throttle {
	return &throttle{inFlight: make(chan struct{}, inFlight), rate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)}
}

// acquire waits until a request may be sent. Unless it fails, the caller must call release when the request has ended.
func (t *throttle) acquire(ctx context.Context) error {
	// Take the slot before the rate limit. Otherwise the requests that a slow VCD has held up would all be sent at once.
	select {
	case t.inFlight <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// Limiter.Wait would fail early if the deadline is near, with an error that is neither one of ours nor the context's.
	if turn := t.rate.Reserve(); turn.Delay() > 0 {
		if err := Sleep(ctx, turn.Delay()); err != nil {
			turn.Cancel()
			t.release()
			return err
		}
	}
	return nil
}

func (t *throttle) release() { <-t.inFlight }
