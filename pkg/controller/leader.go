package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"
)

var errLeaseLost = errors.New("lost the Lease " + component)

// whileLeader waits for the Lease and then runs lead. It returns as soon as
// lead does or the Lease is lost. The Lease is never released, since MCM's
// workers go on until the process exits.
func (c *Controller) whileLeader(ctx context.Context, recorder record.EventRecorder, lead func(context.Context) error) error {
	settings := c.options.mcm.LeaderElection
	if !settings.LeaderElect {
		return lead(ctx)
	}
	identity, err := c.identity()
	if err != nil {
		return err
	}
	lock, err := resourcelock.New(settings.ResourceLock, c.options.mcm.Namespace, component,
		c.clients.lease.CoreV1(), c.clients.lease.CoordinationV1(),
		resourcelock.ResourceLockConfig{Identity: identity, EventRecorder: recorder})
	if err != nil {
		return fmt.Errorf("--leader-elect-resource-lock: %w", err)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watched := &watchedLock{Interface: lock, onOtherHolder: c.readiness.standBy, onLost: stop}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          watched,
		LeaseDuration: settings.LeaseDuration.Duration,
		RenewDeadline: settings.RenewDeadline.Duration,
		RetryPeriod:   settings.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) {
				watched.held.Store(true)
				if err := lead(leading); leading.Err() == nil {
					stop(err)
				}
			},
			OnStoppedLeading: func() { stop(errLeaseLost) },
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	elector.Run(ctx)
	return context.Cause(ctx)
}

// identity names this process in the Lease. It is the same after a restart in the same pod, so the new
// process need not wait for the old one's Lease to expire. Two live processes cannot have the
// same identity, because it includes the address on which this process is already listening.
func (c *Controller) identity() (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("read the host name for the Lease: %w", err)
	}
	return host + "_" + c.options.listenAddress(), nil
}

// watchedLock notices at once when another process holds the Lease. Without it, client-go
// would let this process go on leading beside that one until the renew deadline.
type watchedLock struct {
	resourcelock.Interface
	// held is set once this process has become the leader.
	held atomic.Bool
	// When another process holds the Lease, onOtherHolder is called if this one has never led, and onLost if it has.
	onOtherHolder func(holder string)
	onLost        func(error)
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	lease, raw, err := l.Interface.Get(ctx)
	if err != nil || lease.HolderIdentity == "" || lease.HolderIdentity == l.Identity() {
		return lease, raw, err
	}
	if l.held.Load() {
		l.onLost(fmt.Errorf("%w to %s", errLeaseLost, lease.HolderIdentity))
	} else {
		l.onOtherHolder(lease.HolderIdentity)
	}
	return lease, raw, nil
}
