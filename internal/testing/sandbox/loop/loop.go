// Package loop runs the small control loops of the simulated guests and the stand-ins.
package loop

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry = 20 * time.Millisecond
	// slowestRetry is short, since a test is usually waiting.
	slowestRetry = 2 * time.Second
)

// Loop reconciles each key that is added to it, never twice at once, and retries until that
// succeeds. An object that is not found has gone, which counts as success.
type Loop[K comparable] struct {
	log       *slog.Logger
	reconcile func(context.Context, K) error
	queue     workqueue.TypedRateLimitingInterface[K]
}

// New returns a loop that logs the errors of reconcile.
func New[K comparable](log *slog.Logger, reconcile func(context.Context, K) error) *Loop[K] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, slowestRetry)
	return &Loop[K]{log: log, reconcile: reconcile, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

// Add asks for key to be reconciled.
func (l *Loop[K]) Add(key K) { l.queue.Add(key) }

// AddAfter asks for key to be reconciled after a delay.
func (l *Loop[K]) AddAfter(key K, delay time.Duration) { l.queue.AddAfter(key, delay) }

// Run reconciles until ctx ends, and returns when its workers have.
func (l *Loop[K]) Run(ctx context.Context, workers int) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for l.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	running.Wait()
}

func (l *Loop[K]) next(ctx context.Context) bool {
	key, stopped := l.queue.Get()
	if stopped || ctx.Err() != nil {
		return false
	}
	defer l.queue.Done(key)

	err := l.reconcile(ctx, key)
	if err == nil || apierrors.IsNotFound(err) {
		l.queue.Forget(key)
		return true
	}
	if !apierrors.IsConflict(err) && ctx.Err() == nil {
		l.log.Warn("Will try again", "key", key, "reason", err)
	}
	l.queue.AddRateLimited(key)
	return true
}

// Watch calls changed with every object of the informer that is added, updated or deleted.
func Watch[T any](informer cache.SharedIndexInformer, changed func(T)) error {
	notify := func(object any) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		changed(object.(T))
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, object any) { notify(object) },
		DeleteFunc: notify,
	})
	return err
}

// Start starts the informers and, once they have synced, the loops that read them. All run until
// stop is called; ctx bounds only the wait for the informers.
func Start(ctx context.Context, factory informers.SharedInformerFactory, loops ...func(context.Context)) (stop func(), err error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	stop = func() {
		end()
		running.Wait()
		factory.Shutdown()
	}
	factory.Start(life.Done())
	factory.WaitForCacheSync(ctx.Done())
	if ctx.Err() != nil {
		stop()
		return nil, ctx.Err()
	}
	for _, run := range loops {
		running.Go(func() { run(life) })
	}
	return stop, nil
}
