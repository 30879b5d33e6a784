package vcdsim

import (
	"context"
	"time"
)

// The timing model is fitted to the timings in
// vmware/terraform-provider-vcd#683 and vmware/terraform-provider-vcd#649. How
// they split between the steps is an assumption.
const (
	requestTime = 100 * time.Millisecond
	cloneTime   = 70 * time.Second
	changeTime  = 5 * time.Second
	recordTime  = 2 * time.Second
	bootTime    = 8 * time.Second
)

// scaled divides a time of the model by the speed.
func (s *Simulator) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) / s.config.Speed)
}

// taskTime is how long work of nominal length d takes this time.
func (s *Simulator) taskTime(d time.Duration) time.Duration {
	factor := 1 + s.config.TaskJitter*(2*s.jitter.Float64()-1)
	return s.scaled(time.Duration(float64(d) * factor))
}

// after runs f under the lock once d has passed. The caller holds the lock.
func (s *Simulator) after(d time.Duration, f func()) {
	if s.isClosed() {
		return
	}
	if d <= 0 {
		s.due = append(s.due, f)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.unlock()
		delete(s.timers, timer)
		if !s.isClosed() {
			f()
		}
	})
	s.timers[timer] = struct{}{}
}

// unlock runs the work that takes no time and then releases the lock. So at
// infinite speed a reply still shows a running task, yet no later request can
// race with its end.
func (s *Simulator) unlock() {
	for len(s.due) > 0 {
		f := s.due[0]
		s.due = s.due[1:]
		f()
	}
	s.mu.Unlock()
}

// travel spends the time of one leg of a request, and reports whether both
// ends are still there. With two legs, a client that gives up may or may not
// have caused the effect.
func (s *Simulator) travel(ctx context.Context) bool {
	if d := s.scaled(requestTime / 2); d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		case <-s.closed:
		}
	}
	return ctx.Err() == nil && !s.isClosed()
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
