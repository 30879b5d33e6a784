// Package vapplock keeps this process from getting in its own way in a vApp.
//
// VCD lets one change at a time run on a vApp, and refuses others as busy. Locks makes
// callers take turns instead. Operations covers the VCDs on which a recompose of a vApp
// also blocks the operations on its VMs.
package vapplock

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Locks holds a lock for each vApp that is in use. V is the result of reading a vApp.
// The zero value works.
type Locks[V any] struct {
	mu     sync.Mutex
	byVApp map[string]*lock[V]
}

type lock[V any] struct {
	// users counts the callers that hold the lock or wait for it. The mutex of Locks guards it.
	users int
	// held has an element while the lock is held. A channel serves its waiters in the order
	// of arrival, so a reader gets its turn between two batches of clones.
	held chan struct{}
	// sequence numbers calls and reads. The clock is too coarse to tell which came first.
	sequence atomic.Uint64
	// lastRead belongs to whoever holds the lock.
	lastRead completedRead[V]
}

type completedRead[V any] struct {
	reader   *rest.Client
	sequence uint64
	result   V
}

// Lock waits until no other caller holds the vApp's lock. The caller must call unlock when it is done.
func (l *Locks[V]) Lock(ctx context.Context, vApp string) (unlock func(), err error) {
	lock, release := l.use(vApp)
	if err := lock.acquire(ctx); err != nil {
		release()
		return nil, err
	}
	return func() {
		<-lock.held
		release()
	}, nil
}

// Read calls read while it holds the vApp's lock, and returns the result.
//
// Many callers wait through the same batch of clones, and a large vApp is slow to read. So a caller
// gets the result of another's read if that began after its own call. The other must have read
// with the same login, since users may see different things.
func (l *Locks[V]) Read(ctx context.Context, vApp string, reader *rest.Client, read func() (V, error)) (V, error) {
	lock, release := l.use(vApp)
	defer release()

	called := lock.sequence.Add(1)
	if err := lock.acquire(ctx); err != nil {
		var none V
		return none, err
	}
	defer func() { <-lock.held }()

	if last := lock.lastRead; last.reader == reader && last.sequence > called {
		return last.result, nil
	}
	began := lock.sequence.Add(1)
	result, err := read()
	if err == nil {
		lock.lastRead = completedRead[V]{reader: reader, sequence: began, result: result}
	}
	return result, err
}

// use returns the vApp's lock, which is kept until every user has called release.
func (l *Locks[V]) use(vApp string) (_ *lock[V], release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.byVApp == nil {
		l.byVApp = map[string]*lock[V]{}
	}
	used := l.byVApp[vApp]
	if used == nil {
		used = &lock[V]{held: make(chan struct{}, 1)}
		l.byVApp[vApp] = used
	}
	used.users++

	return used, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		used.users--
		if used.users == 0 {
			delete(l.byVApp, vApp)
		}
	}
}

func (l *lock[V]) acquire(ctx context.Context) error {
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for the clones that are running in the vApp: %w", context.Cause(ctx))
	}
}
