package services

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
)

// resyncWorkers is so high that the Services of a resync share one reading of the gateway.
const resyncWorkers = 20

// Run keeps the members right, undoes drift and collects orphans, until ctx ends.
func (l *LoadBalancers) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { l.members.Run(ctx) })
	loops.Go(func() { l.resyncs.Run(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), l.synced) {
		return
	}

	// Kubernetes' controller ensures every load balancer when it starts, so the first resync is due only after a period.
	ticker := time.NewTicker(l.options.ResyncPeriod)
	defer ticker.Stop()
	for {
		l.sweep(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		services, _ := l.services.List(labels.Everything()) // A cache cannot fail.
		for _, service := range services {
			if servicespec.Wanted(service) {
				l.resyncs.Add(cache.MetaObjectToName(service))
			}
		}
	}
}

func (l *LoadBalancers) sweep(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	began := time.Now()
	manager, err := l.open(limited)
	if err == nil {
		err = l.orphans.Sweep(limited, manager)
	}
	l.metrics.observe("sweep", time.Since(began), err)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "The sweep for orphaned load balancers has failed, and will be repeated at the next resync")
	}
}

// resync brings VCD back to what the Service asks for.
func (l *LoadBalancers) resync(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	service, _ := l.services.Services(name.Namespace).Get(name.Name) // Absence is the only error.
	if service == nil {
		return 0, nil
	}
	return 0, l.inTurn(ctx, "resync", service, func(ctx context.Context, t *tracked) error {
		// Without the finalizer, nothing would delete what is made here.
		service := l.latest(service)
		if service == nil || !servicespec.Wanted(service) || !helpers.HasLBFinalizer(service) {
			return nil
		}
		wasReady := t.lastOutcome().ready
		lb, status, err := l.ensure(ctx, service, t)
		if err != nil {
			l.warnings.FirstEvent(service, topic(service, "resync"), corev1.EventTypeWarning, "LoadBalancerResyncFailed",
				"The load balancer could not be compared with the Service, or be brought back to it: "+err.Error())
			return err
		}
		if lb.Changes == 0 {
			l.reportHealth(service, lb)
		} else if wasReady {
			l.metrics.repairs.Inc()
			l.env.Events.Eventf(service, corev1.EventTypeWarning, "LoadBalancerRepaired",
				"The load balancer at %s differed from the Service, and was put right by %d changes in VCD. To change it, edit the Service", lb.Address, lb.Changes)
		}
		return l.publish(service, status)
	})
}
