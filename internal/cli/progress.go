package cli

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
	// repeatAfter is how long it then keeps quiet about the same thing.
	repeatAfter = 15 * time.Second
	// timeToReport is given to work that has run out of time, to hand over what it has found.
	timeToReport = 300 * time.Millisecond
)

// progress tells the user what a command is waiting for, and ends the wait at --timeout.
type progress struct {
	out     io.Writer
	started time.Time

	mu      sync.Mutex
	subject string
}

// waitFor names what the work waits for from now on. The text reads on from "waiting for".
func (p *progress) waitFor(ctx context.Context, format string, args ...any) {
	if ctx.Err() != nil {
		return // What the time ran out on must stay, while the work hurries through the rest.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subject = fmt.Sprintf(format, args...)
}

func (p *progress) current() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.subject
}

// watch runs work until it returns or the context ends, and reports whether it has returned. The error says what
// the time ran out on. Work that takes no context, such as a read of standard input, is left to end with the process.
func (p *progress) watch(ctx context.Context, work func()) (returned bool, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	ticker := time.NewTicker(noticeAfter)
	defer ticker.Stop()

	var (
		said   string
		saidAt time.Time
	)
	for ctx.Err() == nil {
		select {
		case <-done:
			if ctx.Err() == nil {
				return true, nil
			}
		case <-ctx.Done():
		case <-ticker.C:
			if subject := p.current(); subject != said || time.Since(saidAt) >= repeatAfter {
				said, saidAt = subject, time.Now()
				fmt.Fprintf(p.out, "machine-controller: waiting for %s (%s so far)\n", subject, time.Since(p.started).Round(time.Second))
			}
		}
	}
	err = fmt.Errorf("%w while waiting for %s", context.Cause(ctx), p.current())
	select {
	case <-done:
		return true, err
	case <-time.After(timeToReport):
		return false, err
	}
}
