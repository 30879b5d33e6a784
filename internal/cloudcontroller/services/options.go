package services

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
)

// Options holds the flags for load balancers.
type Options struct {
	ResyncPeriod      time.Duration
	OrphanGracePeriod time.Duration
	MaxOrphans        int
}

// DefaultOptions returns the defaults of the flags.
func DefaultOptions() Options {
	return Options{ResyncPeriod: 10 * time.Minute, OrphanGracePeriod: 30 * time.Minute, MaxOrphans: 5}
}

// AddFlags defines the flags, with the present values as their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.ResyncPeriod, "load-balancer-resync-period", o.ResyncPeriod,
		"How often the load balancers in VCD are compared with their Services, to undo changes by others and to find orphans.")
	flags.DurationVar(&o.OrphanGracePeriod, "orphan-load-balancer-grace-period", o.OrphanGracePeriod,
		"How long this process must have seen a load balancer without its Service before it deletes it.")
	flags.IntVar(&o.MaxOrphans, "max-orphan-load-balancers", o.MaxOrphans,
		"The most load balancers without a Service that one sweep may delete. If it finds more, it deletes none.")
}

// Validate names each flag whose value cannot be used.
func (o *Options) Validate() error {
	var errs []error
	if o.ResyncPeriod < time.Second {
		errs = append(errs, errors.New("--load-balancer-resync-period must be at least 1s"))
	}
	if o.OrphanGracePeriod <= 0 {
		errs = append(errs, errors.New("--orphan-load-balancer-grace-period must be above zero"))
	}
	if o.MaxOrphans < 0 {
		errs = append(errs, errors.New("--max-orphan-load-balancers must not be negative"))
	}
	return errors.Join(errs...)
}
