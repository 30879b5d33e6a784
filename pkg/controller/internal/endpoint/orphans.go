package endpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// OrphanRules say when an endpoint that has lost all its classes is deleted. They are those for VMs.
type OrphanRules struct {
	// Period is how often the gateways are searched.
	Period time.Duration
	// GracePeriod is how long this process must have seen the endpoint without a class.
	GracePeriod time.Duration
	// Max is the most that one search may find. If it finds more, none is deleted.
	Max    int
	Frozen queue.Gate
}

// orphan is an endpoint in VCD that no class names or lists.
type orphan struct {
	endpoint.Found
	// finder is the class on whose gateway it was found.
	finder string
	since  time.Time
	// due is set by a search that allows its deletion.
	due bool
}

// orphans holds what the latest search has found. Nothing is stored: a restart begins the wait again, which only keeps an endpoint longer.
type orphans struct {
	mu     sync.Mutex
	byName map[string]orphan
	// restUntil is set while the gateways are known to hold no endpoint of the cluster.
	restUntil time.Time
}

// restPeriod spares the many clusters without endpoints a search in every period. An endpoint is made only for a class, and any
// change of a class ends the rest. So this only bounds how late one is found that the cluster has taken over from another.
const restPeriod = 24 * time.Hour

// beginSearch reports whether a search is needed. If so it starts a rest, which the search ends unless it finds nothing.
// In that order, a class that changes during the search is not missed.
func (o *orphans) beginSearch() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Now().Before(o.restUntil) {
		return false
	}
	o.restUntil = time.Now().Add(restPeriod)
	return true
}

func (o *orphans) endRest() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.restUntil = time.Time{}
}

func (o *orphans) get(name string) (found orphan, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	found, known = o.byName[name]
	return found, known
}

func (o *orphans) replace(byName map[string]orphan) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byName = maps.Clone(byName)
}

func (o *orphans) forget(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byName, name)
}

// findOrphans searches the gateways of all classes, and queues the orphans that are due. Each is deleted
// under its own key, so that this cannot overlap with the sync for a class that has just come back.
func (l *Loop) findOrphans(ctx context.Context) {
	if !l.orphans.beginSearch() {
		return
	}
	classes := l.Store.CachedClasses()
	slices.SortFunc(classes, func(a, b *v1alpha1.MachineClass) int { return strings.Compare(a.Name, b.Name) })
	found := map[string]orphan{}
	for _, class := range classes {
		if !api.Serves(class) {
			continue
		}
		if l.Orphans.Frozen(class.Name) != nil {
			l.orphans.endRest()
			continue
		}
		endpoints, err := l.Driver.FindEndpoints(ctx, class, l.Store.SecretOf(class))
		hasNoGateway := errors.Is(err, spi.ErrInvalid) || errors.Is(err, spi.ErrForbidden)
		if len(endpoints) > 0 || (err != nil && !hasNoGateway) {
			l.orphans.endRest()
		}
		if err != nil {
			// This is usual in a cluster without endpoints, whose network may have no gateway, or whose user may not see it.
			klog.FromContext(ctx).V(2).Info("Cannot look for orphaned endpoints on the gateway of a class", "class", class.Name, "err", err)
		}
		for _, each := range endpoints {
			if _, seen := found[each.Name]; seen || len(classesOf(each.Name, classes)) > 0 {
				continue
			}
			o := orphan{Found: each, finder: class.Name, since: time.Now()}
			if earlier, known := l.orphans.get(each.Name); known {
				o.since = earlier.since
			}
			found[each.Name] = o
		}
	}

	for name, o := range found {
		class := classes[slices.IndexFunc(classes, func(c *v1alpha1.MachineClass) bool { return c.Name == o.finder })]
		topic, due := name+"/orphan", o.since.Add(l.Orphans.GracePeriod)
		switch why := l.mayBeWanted(classes); {
		case len(found) > l.Orphans.Max:
			l.events.Event(class, findOrphans, corev1.EventTypeWarning, "TooManyOrphans", fmt.Sprintf(
				"%d endpoints have no class, which is more than the %d that one sweep may remove, so none is removed; restore the classes, or raise --max-orphan-deletions", len(found), l.Orphans.Max))
		case why != nil:
			l.events.Event(class, topic, corev1.EventTypeWarning, "OrphanFound", fmt.Sprintf("%s has no class, but is kept, since %v", o, why))
		case time.Now().Before(due):
			l.events.Event(class, topic, corev1.EventTypeWarning, "OrphanFound", fmt.Sprintf(
				"%s has no class, and the first sweep after %s will delete it; to keep it, name it in a class", o, due.UTC().Format(time.RFC3339)))
		default:
			o.due = true
			found[name] = o
		}
	}
	l.orphans.replace(found)
	for name, o := range found {
		if o.due {
			l.Add(name)
		}
	}
}

func (o orphan) String() string {
	if !o.Address.IsValid() {
		return fmt.Sprintf("Endpoint %q", o.Name)
	}
	return fmt.Sprintf("Endpoint %q (%s)", o.Name, o.Address)
}

// mayBeWanted returns why an endpoint that no class names may still be in use, or nil.
func (l *Loop) mayBeWanted(classes []*v1alpha1.MachineClass) error {
	for _, class := range classes {
		if api.Serves(class) && endpoint.Unclear(class) != nil {
			return fmt.Errorf("class %q has a mistake that may hide the endpoint's name; correct that class", class.Name)
		}
	}
	for _, machine := range l.Store.CachedMachines() {
		if endpoint.HasLostItsClass(machine, classes) {
			return fmt.Errorf("it may lead to Machine %q, whose class %q is missing; restore that class", machine.Name, machine.Spec.Class.Name)
		}
	}
	return nil
}

// deleteIfOrphan deletes the endpoint if a search has found it due. The classes come from the API server, and none of them has it.
func (l *Loop) deleteIfOrphan(ctx context.Context, name string, classes []*v1alpha1.MachineClass) error {
	o, _ := l.orphans.get(name)
	class := l.Store.CachedClass(o.finder)
	if !o.due || class == nil || l.Orphans.Frozen(class.Name) != nil || l.mayBeWanted(classes) != nil {
		return nil //nolint:nilerr // These are reasons to wait, and the next search looks at them again.
	}
	if err := l.Driver.DeleteOrphanedEndpoint(ctx, class, l.Store.SecretOf(class), name); err != nil {
		l.events.Event(class, name+"/orphan", corev1.EventTypeWarning, "EndpointNotRemoved", fmt.Sprintf("%s has no class, and cannot be removed: %v", o, err))
		return err
	}
	l.orphans.forget(name)
	l.Store.Eventf(class, corev1.EventTypeNormal, "OrphanDeleted", "%s had no class, and has been deleted", o)
	return nil
}
