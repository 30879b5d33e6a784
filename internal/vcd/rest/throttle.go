package rest

import (
	"context"

	"golang.org/x/time/rate"
)

// throttle bounds the load that one controller puts on a VCD which hundreds may share.
type throttle struct {
	inFlight chan struct{}
	rate     *rate.Limiter
}

func newThrottle(inFlight, perSecond int) *throttle {
	return &throttle{inFlight: make(chan struct{}, inFlight), rate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)}
}

// enter waits for a request's turn. After nil, the caller must call leave.
func (t *throttle) enter(ctx context.Context) error {
	// The slot comes first, or requests that a slow VCD has held up would all go at once.
	select {
	case t.inFlight <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// Limiter.Wait is not used, since its error for a near deadline is of no kind that callers know.
	if turn := t.rate.Reserve(); turn.Delay() > 0 {
		if err := Sleep(ctx, turn.Delay()); err != nil {
			turn.Cancel()
			t.leave()
			return err
		}
	}
	return nil
}

func (t *throttle) leave() { <-t.inFlight }
