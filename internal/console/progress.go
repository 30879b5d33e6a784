package console

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// noticeAfter is how long a command runs before it says what it is waiting for.
	noticeAfter = time.Second
	// repeatAfter is how long it waits before it says the same thing again.
	repeatAfter = 15 * time.Second
	// gracePeriod is how long work may go on after the timeout, so that it can return what it has found so far.
	gracePeriod = 300 * time.Millisecond
)

// Progress tells the user what a command is waiting for, and ends the wait at --timeout.
type Progress struct {
	program string
	out     io.Writer
	started time.Time

	mu         sync.Mutex
	waitingFor string
}

// WaitFor names what the work waits for from now on. The text continues the words "waiting for".
func (p *Progress) WaitFor(ctx context.Context, format string, args ...any) {
	if ctx.Err() != nil {
		// After the timeout, the remaining steps fail at once. The error must name the step that used up the time.
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waitingFor = fmt.Sprintf(format, args...)
}

func (p *Progress) current() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waitingFor
}

// run runs work until it returns or the context ends, and reports whether it has returned. If the context
// has ended, the error says what the work was waiting for. Work that ignores the context, such as a read
// of standard input, is left running until the process exits.
func (p *Progress) run(ctx context.Context, work func()) (returned bool, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	ticker := time.NewTicker(noticeAfter)
	defer ticker.Stop()

	var (
		lastNotice   string
		lastNoticeAt time.Time
	)
	for ctx.Err() == nil {
		select {
		case <-done:
			if ctx.Err() == nil {
				return true, nil
			}
		case <-ctx.Done():
		case <-ticker.C:
			if waitingFor := p.current(); waitingFor != lastNotice || time.Since(lastNoticeAt) >= repeatAfter {
				lastNotice, lastNoticeAt = waitingFor, time.Now()
				fmt.Fprintf(p.out, "%s: waiting for %s (%s so far)\n", p.program, waitingFor, time.Since(p.started).Round(time.Second))
			}
		}
	}
	err = fmt.Errorf("%w while waiting for %s", context.Cause(ctx), p.current())
	select {
	case <-done:
		return true, err
	case <-time.After(gracePeriod):
		return false, err
	}
}
