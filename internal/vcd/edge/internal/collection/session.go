// Package collection reads and changes the objects of one kind in VCD's OpenAPI, such as a gateway's pools.
// It holds what all kinds have in common: shared reads, turns, and what to do after a reply was lost.
package collection

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/turns"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	// taskTimeout keeps a task that hangs from holding the turn for ever. A change takes seconds.
	taskTimeout = 10 * time.Minute
	// operation is the same for all changes, since they take about equally long. So the poller learns from each when to look at the next.
	operation = "networkingChange"
)

// Session says as whom requests are sent, and where changes wait for their turn.
type Session struct {
	// Lifetime is the context of work that must go on when one caller gives up.
	Lifetime context.Context
	Client   *rest.Client
	Queue    *turns.Queue
	Urgent   bool
}

// Change is one write to VCD.
type Change struct {
	// Prepare is called in the change's turn. It returns nil if there is nothing to send.
	Prepare func() (*rest.Request, error)
	// Started, which may be nil, is told the ID of the task before that is waited for.
	Started func(taskID string)
	// Ended is called before the turn passes on, if the request was sent. That may be after Try has returned.
	Ended func(err error)
}

// Try makes one attempt at a change in its turn, and waits for its task.
//
// If ctx ends while the task runs, Try returns at once, but the turn is held until the task ends.
// The next change would only be refused, and a read would miss what the task does.
func (s Session) Try(ctx context.Context, change Change) error {
	turn, err := s.Queue.Wait(ctx, s.Urgent)
	if err != nil {
		return err
	}
	request, err := change.Prepare()
	if err != nil || request == nil {
		turn.End(err)
		return err
	}
	end := func(err error) error {
		if errors.Is(err, rest.ErrBusy) {
			klog.FromContext(ctx).V(2).Info("VCD is busy with another task, so a change waits", "reason", err)
		}
		change.Ended(err)
		turn.End(err)
		return err
	}

	taskID, err := s.Client.Start(ctx, *request)
	if err != nil {
		return end(err)
	}
	result := make(chan error, 1)
	go func() {
		limited, cancel := context.WithTimeoutCause(s.Lifetime, taskTimeout, rest.NoRetry(rest.ErrUnavailable))
		defer cancel()
		result <- end(s.Client.AwaitID(limited, taskID, operation))
	}()
	if change.Started != nil {
		change.Started(taskID)
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("task %s is still running: %w", taskID, context.Cause(ctx))
	}
}

// MayHaveHappened reports whether a change that has ended in this error can still have taken effect, or yet take it.
func MayHaveHappened(err error) bool {
	refusals := []error{rest.ErrBusy, rest.ErrForbidden, rest.ErrRejected, rest.ErrExhausted, rest.ErrInvalid}
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			return false
		}
	}
	return !rest.IsTaskFailure(err)
}

// key keeps the reads of different logins apart, since users may see different things.
type key struct {
	client *rest.Client
	id     string
}

// Reads shares reads among callers, who must not change the results. The zero value works.
type Reads[V any] struct{ cache readcache.Cache[key, V] }

// Get returns the result of a read of id that began at most maxAge ago. It retries while VCD is busy or unavailable.
func (r *Reads[V]) Get(ctx context.Context, s Session, id string, maxAge time.Duration, read func(context.Context) (V, error)) (V, error) {
	return rest.Retry(ctx, func() (V, error) { return r.cache.Get(ctx, s.Lifetime, key{s.Client, id}, maxAge, read) })
}

// Forget makes every later caller get a new read.
func (r *Reads[V]) Forget() { r.cache.ForgetAll() }
