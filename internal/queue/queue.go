// Package queue runs the work of a loop: it queues keys, hands them to workers, and retries what fails.
package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const (
	firstRetry = time.Second
	maxRetry   = 5 * time.Minute
	// A conflict usually ends as soon as the cache has caught up, so its back-off is shorter.
	firstConflictRetry = 100 * time.Millisecond
	maxConflictRetry   = 30 * time.Second
)

// Reconciler brings the thing behind a key to its wanted state. If it returns an error, the key is
// retried with back-off. Otherwise the key is reconciled anew after the time again, unless that is zero.
type Reconciler[K comparable] func(ctx context.Context, key K) (again time.Duration, err error)

// Gate tells a loop whether it may work on a class. It returns nil while it is open, and the reason while it is shut.
type Gate func(class string) error

// Or returns a gate that is shut while either is.
func (g Gate) Or(other Gate) Gate {
	return func(class string) error {
		if why := g(class); why != nil {
			return why
		}
		return other(class)
	}
}

// FrozenRetry is how soon a loop asks a shut Gate again.
const FrozenRetry = 5 * time.Second

// Runner feeds keys to a Reconciler. It never gives one key to two workers at once.
type Runner[K comparable] struct {
	name      string
	workers   int
	reconcile Reconciler[K]
	queue     workqueue.TypedRateLimitingInterface[K]
	conflicts workqueue.TypedRateLimiter[K]
}

// New returns a Runner. Its name appears in logs, and in the workqueue metrics after "vcd_".
func New[K comparable](name string, workers int, reconcile Reconciler[K]) *Runner[K] {
	return &Runner[K]{
		name:      name,
		workers:   workers,
		reconcile: reconcile,
		conflicts: workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstConflictRetry, maxConflictRetry),
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, maxRetry),
			workqueue.TypedRateLimitingQueueConfig[K]{Name: "vcd_" + name},
		),
	}
}

// Add asks for the keys to be reconciled now.
func (r *Runner[K]) Add(keys ...K) {
	for _, key := range keys {
		r.queue.Add(key)
	}
}

// AddAfter asks for the key to be reconciled after a delay. Calls within the delay share one reconcile.
func (r *Runner[K]) AddAfter(key K, delay time.Duration) { r.queue.AddAfter(key, delay) }

// Run works until ctx ends, and returns once every worker has stopped.
func (r *Runner[K]) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("loop", r.name))
	context.AfterFunc(ctx, r.queue.ShutDown)

	var workers sync.WaitGroup
	for range r.workers {
		workers.Go(func() {
			for r.processNext(ctx) {
			}
		})
	}
	workers.Wait()
}

// processNext waits for a key and reconciles it. It returns false when the worker should stop.
func (r *Runner[K]) processNext(ctx context.Context) bool {
	key, shutDown := r.queue.Get()
	if shutDown {
		return false
	}
	defer r.queue.Done(key)
	if ctx.Err() != nil {
		return false
	}

	logger := klog.FromContext(ctx).WithValues("key", key)
	again, err := r.reconcileOrRecover(klog.NewContext(ctx, logger), key)
	switch {
	case ctx.Err() != nil: // The controller is stopping, so nothing is retried.
	case onlyConflicts(err):
		logger.V(2).Info("The object has changed meanwhile, so the reconcile will be retried", "err", err)
		r.queue.AddAfter(key, wait.Jitter(r.conflicts.When(key), 0.5))
	case err != nil:
		logger.Error(err, "Reconcile failed, and will be retried", "retries", r.queue.NumRequeues(key))
		r.queue.AddRateLimited(key)
	default:
		r.queue.Forget(key)
		r.conflicts.Forget(key)
		if again > 0 {
			r.queue.AddAfter(key, again)
		}
	}
	return true
}

// onlyConflicts reports whether the error is a conflict, or joins nothing but conflicts.
// apierrors.IsConflict alone would let a conflict hide a real failure that is joined to it.
func onlyConflicts(err error) bool {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		return !slices.ContainsFunc(joined.Unwrap(), func(part error) bool { return !onlyConflicts(part) })
	}
	return apierrors.IsConflict(err)
}

// reconcileOrRecover turns a panic into an error, so that one bad object cannot stop the whole controller.
func (r *Runner[K]) reconcileOrRecover(ctx context.Context, key K) (again time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return r.reconcile(ctx, key)
}
