// Package orphans deletes the load balancers whose Service has gone without its finalizer having run.
//
// It follows the rules for orphaned VMs, since the accident is the same: while a cluster is being restored its Services
// are missing for a time, and an address that has been given back may never be had again.
package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
)

// eventObject takes the Events, since an orphan's Service is gone, and perhaps its namespace too.
var eventObject = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, Namespace: metav1.NamespaceSystem}}

// Config is what a Collector needs.
type Config struct {
	Kube     kubernetes.Interface
	Services corelisters.ServiceLister
	Events   record.EventRecorder
	Metrics  prometheus.Registerer
	// GracePeriod is how long this process must have seen a load balancer without its Service.
	GracePeriod time.Duration
	// MaxDeletions is the most orphans that a sweep may find and still delete any.
	MaxDeletions int
}

// Collector remembers since when it has seen each orphan. It is for one goroutine.
type Collector struct {
	Config
	warnings *events.Deduper
	// firstSeen is indexed by the UID of the missing Service.
	firstSeen map[string]time.Time

	found   *prometheus.GaugeVec
	deleted prometheus.Counter
}

// New returns a Collector that has seen nothing.
func New(config Config) *Collector {
	metrics := promauto.With(config.Metrics)
	return &Collector{
		Config:   config,
		warnings: events.NewDeduper(config.Events, events.KeepVisible),
		found: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "mcm_vcd_orphan_load_balancers", Help: "Load balancers without a Service: those that are due for deletion, and those that are kept since there are too many.",
		}, []string{"state"}),
		deleted: metrics.NewCounter(prometheus.CounterOpts{
			Name: "mcm_vcd_orphan_load_balancers_deleted_total", Help: "Load balancers that were deleted because they had no Service.",
		}),
	}
}

// Sweep looks for orphans once, and deletes those whose time has come.
func (c *Collector) Sweep(ctx context.Context, manager *loadbalancer.Manager) error {
	// VCD is read before Kubernetes. The other way round, a Service that is made in between would seem to be missing.
	all, err := manager.List(ctx)
	if err != nil {
		return fmt.Errorf("list the load balancers: %w", err)
	}
	all = slices.DeleteFunc(all, func(lb loadbalancer.LoadBalancer) bool { return lb.Purpose.Use != owner.UseService })
	cached, _ := c.Services.List(labels.Everything()) // A cache cannot fail.
	orphans, err := c.confirm(ctx, unclaimed(all, cached))
	if err != nil {
		return err
	}
	c.remember(orphans)

	if len(orphans) > c.MaxDeletions {
		c.count(0, len(orphans))
		c.warnings.Event(eventObject, "too many", corev1.EventTypeWarning, "LoadBalancerOrphansKept", fmt.Sprintf(
			"%d load balancers have no Service, which is more than --max-orphan-load-balancers (%d), so none is deleted: %s. If their Services are gone for good, raise that flag",
			len(orphans), c.MaxDeletions, describeFirstFew(orphans)))
		return nil
	}

	var errs []error
	left := len(orphans)
	for _, lb := range orphans {
		deleted, err := c.collect(ctx, manager, lb)
		if deleted {
			left--
		}
		errs = append(errs, err)
	}
	c.count(left, 0)
	// A Service that is being made may have got as far as the node set, and no further.
	if len(all) == 0 && !slices.ContainsFunc(cached, servicespec.Managed) {
		errs = append(errs, manager.RemoveUnusedNodeSet(ctx))
	}
	return errors.Join(errs...)
}

func (c *Collector) collect(ctx context.Context, manager *loadbalancer.Manager, lb loadbalancer.LoadBalancer) (deleted bool, err error) {
	if due := c.firstSeen[lb.Purpose.Key].Add(c.GracePeriod); time.Now().Before(due) {
		c.warnings.Event(eventObject, lb.Purpose.Key, corev1.EventTypeWarning, "LoadBalancerOrphanFound", fmt.Sprintf(
			"The load balancer of %s has no Service, and the first sweep after %s will delete it; to keep it, set --max-orphan-load-balancers=0",
			describe(lb), due.UTC().Format(time.RFC3339)))
		return false, nil
	}
	// The question is asked again, since the deletions before this one may have taken minutes.
	if still, err := c.confirm(ctx, []loadbalancer.LoadBalancer{lb}); err != nil || len(still) == 0 {
		return false, err
	}
	if err := manager.Delete(ctx, loadbalancer.Spec{Purpose: lb.Purpose}); err != nil {
		c.warnings.Event(eventObject, lb.Purpose.Key, corev1.EventTypeWarning, "LoadBalancerOrphanFound",
			fmt.Sprintf("The load balancer of %s has no Service, but could not be deleted: %v", describe(lb), err))
		return false, fmt.Errorf("delete the load balancer of %s: %w", describe(lb), err)
	}
	c.deleted.Inc()
	c.Events.Eventf(eventObject, corev1.EventTypeNormal, "LoadBalancerOrphanDeleted", "Deleted the load balancer of %s, which had no Service", describe(lb))
	return true, nil
}

// confirm returns those of the suspects whose Service the API server does not show either.
func (c *Collector) confirm(ctx context.Context, suspects []loadbalancer.LoadBalancer) ([]loadbalancer.LoadBalancer, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	// All Services are listed, since a mark holds the UID for certain, but the name only as far as it has room.
	list, err := c.Kube.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		// The API server may come back with other content, so the grace period starts again.
		clear(c.firstSeen)
		return nil, fmt.Errorf("check that load balancers are orphans: %w", err)
	}
	services := make([]*corev1.Service, len(list.Items))
	for i := range list.Items {
		services[i] = &list.Items[i]
	}
	return unclaimed(suspects, services), nil
}

// unclaimed returns the load balancers that none of the Services wants, or is yet to delete by itself.
func unclaimed(all []loadbalancer.LoadBalancer, services []*corev1.Service) []loadbalancer.LoadBalancer {
	claimed := map[string]bool{}
	for _, service := range services {
		claimed[servicespec.Purpose(service).Key] = servicespec.Managed(service)
	}
	return slices.DeleteFunc(slices.Clone(all), func(lb loadbalancer.LoadBalancer) bool { return claimed[lb.Purpose.Key] })
}

// remember forgets all that are no orphans any more, so that a Service which goes missing twice gets its time twice.
func (c *Collector) remember(orphans []loadbalancer.LoadBalancer) {
	seen := map[string]time.Time{}
	for _, lb := range orphans {
		since, known := c.firstSeen[lb.Purpose.Key]
		if !known {
			since = time.Now()
		}
		seen[lb.Purpose.Key] = since
	}
	c.firstSeen = seen
}

func (c *Collector) count(due, kept int) {
	c.found.WithLabelValues("due").Set(float64(due))
	c.found.WithLabelValues("kept").Set(float64(kept))
}

func describe(lb loadbalancer.LoadBalancer) string {
	if !lb.Address.IsValid() {
		return fmt.Sprintf("%s (UID %s)", lb.Purpose.Name, lb.Purpose.Key)
	}
	return fmt.Sprintf("%s (UID %s) at %s", lb.Purpose.Name, lb.Purpose.Key, lb.Address)
}

func describeFirstFew(orphans []loadbalancer.LoadBalancer) string {
	const most = 5
	var names []string
	for _, lb := range orphans[:min(most, len(orphans))] {
		names = append(names, lb.Purpose.Name)
	}
	if len(orphans) > most {
		names = append(names, "and others")
	}
	return strings.Join(names, ", ")
}
