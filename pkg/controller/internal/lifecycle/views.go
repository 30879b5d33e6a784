package lifecycle

import (
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineinformers "github.com/gardener/machine-controller-manager/pkg/client/informers/externalversions/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
)

// view changes the objects that the library gets from a cache by name, and leaves the cache and its lists as they are.
type view[T any] struct {
	cache.Indexer
	// show returns what the library gets, or nil to hide the object.
	show func(cached *T) *T
}

func (v view[T]) GetByKey(key string) (any, bool, error) {
	cached, exists, err := v.Indexer.GetByKey(key)
	if !exists || err != nil {
		return cached, exists, err
	}
	shown := v.show(cached.(*T))
	return shown, shown != nil, nil
}

// classView gives every class a complete nodeTemplate. Without one, the library panics
// after a create or delete. With a partial one, it ignores the class's Machines.
type classView struct {
	machineinformers.MachineClassInformer
}

func (c classView) Lister() machinelisters.MachineClassLister {
	return machinelisters.NewMachineClassLister(view[v1alpha1.MachineClass]{c.Informer().GetIndexer(), func(cached *v1alpha1.MachineClass) *v1alpha1.MachineClass {
		shown := *cached
		shown.NodeTemplate, _ = nodetemplate.Complete(cached)
		return &shown
	}})
}

// machineView is the Machine informer as the library sees it.
type machineView struct {
	cache.SharedIndexInformer
	written     cache.MutationCache
	capacity    *capacityWaits
	hidden      func(*v1alpha1.Machine) bool
	healthClock func(*v1alpha1.Machine) time.Time

	mu sync.Mutex
	// handlers are the library's own, which wake calls.
	handlers []cache.ResourceEventHandler
}

func (m *machineView) Informer() cache.SharedIndexInformer { return m }

// Lister hands out copies of the cached Machines. The library edits a cached Machine during in-place
// updates, and Store.Annotate edits the one that the driver is called with.
func (m *machineView) Lister() machinelisters.MachineLister {
	lister := machinelisters.NewMachineLister(view[v1alpha1.Machine]{withWrites{m.GetIndexer(), m.written}, func(cached *v1alpha1.Machine) *v1alpha1.Machine {
		if m.hidden(cached) {
			return nil
		}
		shown := cached.DeepCopy()
		// The health timeout counts from this field, so the repair loop can hold or hasten it with another time.
		// Since that time is only shown, and need not be written first, a hold works from the first moment after a restart.
		if status := &shown.Status.CurrentStatus; status.Phase == v1alpha1.MachineUnknown && m.healthClock != nil {
			status.LastUpdateTime.Time = m.healthClock(cached)
		}
		return shown
	}})
	return poolLister{lister, m}
}

// AddEventHandler keeps the handler for wake. It also unwraps tombstones, which an informer
// sends for a deletion that its watch has missed, since one of the library's handlers panics on them.
func (m *machineView) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handlers = append(m.handlers, handler)
	return m.SharedIndexInformer.AddEventHandler(withoutTombstones{handler})
}

type withoutTombstones struct {
	cache.ResourceEventHandler
}

func (h withoutTombstones) OnDelete(deleted any) {
	h.ResourceEventHandler.OnDelete(queue.LastState(deleted))
}

// wake makes the library look at a Machine now. The library's queues are private,
// so its handlers are told of a new generation that the Machine does not have.
func (m *machineView) wake(machine *v1alpha1.Machine) {
	changed := *machine
	changed.Generation++

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, handler := range m.handlers {
		handler.OnUpdate(machine, &changed)
	}
}
