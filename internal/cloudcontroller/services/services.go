// Package services gives each Service of the type LoadBalancer its load balancer in VCD.
//
// Kubernetes' own service controller calls it when a Service is made, changed or deleted, and keeps the finalizer and the
// status. That controller looks at VCD at no other time, and knows nothing of drains or endpoints. So this package also
// runs a resync, and the loops of the packages members and orphans.
package services

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/members"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/orphans"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
)

const (
	// syncTimeout allows for a wait behind the changes of many other Services. Kubernetes calls with a context that has no deadline.
	syncTimeout = 30 * time.Minute
	// reportWaitAfter is longer than one load balancer takes on an idle gateway.
	reportWaitAfter = time.Minute
)

// LoadBalancers is safe for concurrent use.
type LoadBalancers struct {
	opener
	options  Options
	services corelisters.ServiceLister
	synced   cache.InformerSynced
	warnings *events.Deduper
	metrics  *metrics
	tracker  *tracker

	members *members.Loop
	orphans *orphans.Collector
	resyncs *queue.Runner[cache.ObjectName]
}

var _ cloudprovider.LoadBalancer = (*LoadBalancers)(nil)

// New needs a configuration that has loadBalancers. The informers must not have been started yet.
func New(e *env.Env, options Options) *LoadBalancers {
	informer := e.Informers.Core().V1().Services()
	l := &LoadBalancers{
		opener:   opener{env: e},
		options:  options,
		services: informer.Lister(),
		synced:   informer.Informer().HasSynced,
		warnings: events.NewDeduper(e.Events, events.KeepVisible),
		tracker:  newTracker(e.Kube),
	}
	l.metrics = newMetrics(e.Metrics, l.services, l.tracker)
	l.members = members.New(e, l.open)
	l.orphans = orphans.New(orphans.Config{
		Kube: e.Kube, Services: l.services, Events: e.Events, Metrics: e.Metrics, GracePeriod: options.OrphanGracePeriod, MaxDeletions: options.MaxOrphans,
	})
	l.resyncs = queue.New("load_balancer_resync", resyncWorkers, l.resync)

	_, err := informer.Informer().AddEventHandler(queue.OnChange(func(before, after *corev1.Service) {
		if before != nil && (after == nil || after.UID != before.UID) {
			l.tracker.forget(before)
		}
	}))
	utilruntime.Must(err) // Only an informer that has been stopped refuses a handler.
	return l
}

// List returns all of the cluster's load balancers on the gateway, those of endpoints included.
func (l *LoadBalancers) List(ctx context.Context) ([]loadbalancer.LoadBalancer, error) {
	manager, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	return manager.List(ctx)
}

// GetLoadBalancerName returns the name that a load balancer has in its marks.
func (*LoadBalancers) GetLoadBalancerName(_ context.Context, _ string, service *corev1.Service) string {
	return servicespec.Purpose(service).Name
}

// UpdateLoadBalancer leaves a change of the nodes to package members, which makes one change for all Services.
func (*LoadBalancers) UpdateLoadBalancer(context.Context, string, *corev1.Service, []*corev1.Node) error {
	return cloudprovider.ImplementedElsewhere
}

// EnsureLoadBalancer ignores Kubernetes' list of nodes, which has those that cannot serve yet and those that MCM is draining.
func (l *LoadBalancers) EnsureLoadBalancer(ctx context.Context, _ string, service *corev1.Service, _ []*corev1.Node) (status *corev1.LoadBalancerStatus, err error) {
	err = l.inTurn(ctx, "ensure", service, func(ctx context.Context, t *tracked) error {
		// A resync may have carried out a later version of the Service while this call has waited.
		if latest := l.latest(service); latest != nil && servicespec.Wanted(latest) {
			service = latest
		}
		_, status, err = l.ensure(ctx, service, t)
		return err
	})
	return status, err
}

// GetLoadBalancer is asked before a deletion, so any part of a load balancer counts as its existing.
func (l *LoadBalancers) GetLoadBalancer(ctx context.Context, _ string, service *corev1.Service) (status *corev1.LoadBalancerStatus, exists bool, err error) {
	err = l.inTurn(ctx, "get", service, func(ctx context.Context, t *tracked) error {
		manager, err := l.open(ctx)
		if err != nil {
			return err
		}
		spec := l.specToFind(service, t)
		lb, err := manager.Get(ctx, spec)
		if err != nil {
			return l.reportFailure(service, t, err)
		}
		// A deletion that was cut short may have left only the node set, which is no part of any one load balancer.
		deletionDue := servicespec.Managed(service) && !servicespec.Wanted(service)
		status, exists = &corev1.LoadBalancerStatus{}, lb != nil || deletionDue
		if lb != nil && lb.Address.IsValid() {
			status = servicespec.Status(service, l.read(service).Spec, lb.Address)
		}
		return nil
	})
	return status, exists, err
}

// EnsureLoadBalancerDeleted goes by the marks in VCD. The Service may have lost its node ports by now, or have had others before.
func (l *LoadBalancers) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *corev1.Service) error {
	return l.inTurn(ctx, "delete", service, func(ctx context.Context, t *tracked) error {
		manager, gateway, err := l.openWithGateway(ctx)
		if err == nil {
			err = manager.Delete(ctx, l.specToFind(service, t))
		}
		if err == nil {
			err = l.checkNothingLeft(ctx, gateway, service)
		}
		if err != nil {
			return l.reportFailure(service, t, err)
		}
		t.setOutcome(outcome{})
		return t.note.Store(ctx, "")
	})
}

// inTurn keeps Kubernetes' calls and the resync from working on one Service at once.
func (l *LoadBalancers) inTurn(ctx context.Context, operation string, service *corev1.Service, work func(context.Context, *tracked) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	defer func(began time.Time) { l.metrics.observe(operation, time.Since(began), err) }(time.Now())

	overdue := time.AfterFunc(reportWaitAfter, func() {
		deadline, _ := ctx.Deadline()
		l.reportWait(service, "Waiting for VCD. Its edge gateway takes one change at a time, from this cluster and from others. "+
			"If the work is not done by "+deadline.UTC().Format(time.RFC3339)+", it fails and is tried again.")
	})
	defer overdue.Stop()

	t := l.tracker.track(service)
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("wait for earlier work on the load balancer: %w", err)
	}
	defer t.turn.Release(1)
	defer func() {
		if l.latest(service) == nil {
			l.tracker.forget(service)
		}
	}()
	return work(ctx, t)
}

// latest returns the Service as the cache has it now, or nil if it is gone.
func (l *LoadBalancers) latest(service *corev1.Service) *corev1.Service {
	latest, _ := l.services.Services(service.Namespace).Get(service.Name) // Absence is the only error.
	if latest == nil || latest.UID != service.UID {
		return nil
	}
	return latest
}

func (l *LoadBalancers) read(service *corev1.Service) servicespec.Reading {
	return servicespec.Read(service, l.env.Config.LoadBalancers.Certificate)
}

// specToFind returns what it takes to find all that VCD has for the Service, whatever mistakes the Service has.
func (l *LoadBalancers) specToFind(service *corev1.Service, t *tracked) loadbalancer.Spec {
	spec := loadbalancer.Spec{Purpose: servicespec.Purpose(service)}
	for _, port := range service.Spec.Ports {
		spec.Ports = append(spec.Ports, loadbalancer.Port{Name: port.Name, Protocol: loadbalancer.Protocol(port.Protocol), Port: port.Port, MemberPort: port.NodePort})
	}
	return l.complete(spec, service, t)
}

// complete adds to a Spec what does not come from the Service's own fields.
func (l *LoadBalancers) complete(spec loadbalancer.Spec, service *corev1.Service, t *tracked) loadbalancer.Spec {
	spec.Note, spec.Predecessor, spec.FormerAddress = t.note, l.predecessor(service), servicespec.Address(service)
	spec.Waiting = func(what string) { l.reportWait(service, what) }
	return spec
}

func (l *LoadBalancers) ensure(ctx context.Context, service *corev1.Service, t *tracked) (*loadbalancer.LoadBalancer, *corev1.LoadBalancerStatus, error) {
	reading := l.read(service)
	l.warn(service, reading.Warnings...)
	spec := l.complete(reading.Spec, service, t)

	var lb *loadbalancer.LoadBalancer
	var err error
	if len(reading.Mistakes) > 0 {
		err = &loadbalancer.Problem{Reason: loadbalancer.ReasonInvalid, Message: "The load balancer is neither made nor changed: " + strings.Join(reading.Mistakes, "; ")}
	} else {
		lb, err = l.carryOut(ctx, service, spec)
	}
	if err != nil {
		err = l.reportFailure(service, t, err)
		// Whatever has gone wrong, a load balancer that was open must not go on letting in those whom the Service now shuts out.
		err = errors.Join(err, l.close(ctx, service, reading, t))
		return nil, nil, err
	}

	l.reportSuccess(service, t, lb)
	return lb, servicespec.Status(service, spec, lb.Address), nil
}

func (l *LoadBalancers) carryOut(ctx context.Context, service *corev1.Service, spec loadbalancer.Spec) (*loadbalancer.LoadBalancer, error) {
	manager, gateway, err := l.openWithGateway(ctx)
	if err != nil {
		return nil, err
	}
	var giveBack func()
	if spec.Members, giveBack, err = l.members.Borrow(ctx, manager, service); err != nil {
		return nil, err
	}
	defer giveBack()
	if err := l.checkTakeOver(ctx, manager, gateway, service, spec); err != nil {
		return nil, err
	}
	return manager.Ensure(ctx, spec)
}

// close shuts the ports of the load balancer that let in clients whom the Service does not want, or may not want. It keeps its address.
func (l *LoadBalancers) close(ctx context.Context, service *corev1.Service, reading servicespec.Reading, t *tracked) error {
	internal := env.LoadBalancerSettings(l.env.Config.LoadBalancers).IsInternal(reading.Spec)
	restricted := reading.Closed || len(reading.Spec.SourceRanges) > 0
	if !internal && !restricted {
		return nil
	}
	spec := l.specToFind(service, t)
	if !reading.Closed {
		spec.SourceRanges, spec.Internal = reading.Spec.SourceRanges, internal
	}
	var shut bool
	manager, err := l.open(ctx)
	if err == nil {
		shut, err = manager.Close(ctx, spec)
	}
	switch {
	case err != nil:
		return fmt.Errorf("close the load balancer, which may still let in clients that the Service shuts out: %w", err)
	case shut && internal:
		l.warn(service, loadbalancer.Problem{Reason: "LoadBalancerShut", Message: "The load balancer is shut, since the Service asks for an internal one, " +
			"or may be meant to, and cannot have it yet; mend what its other Events name"})
	case !shut && !restricted:
		return nil
	}
	// Kubernetes leaves the status alone after an error, and so would leave kube-proxy's way round the load balancer open.
	if address := servicespec.Address(service); address.IsValid() {
		status := service.Status.LoadBalancer.DeepCopy()
		for i := range status.Ingress {
			status.Ingress[i].IPMode = new(corev1.LoadBalancerIPModeProxy)
		}
		return l.publish(service, status)
	}
	return nil
}
