package lifecycle

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/typed/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// In a burst the library begins a Machine's next pass before the cache has the
// write of the last. It then repeats that step, only to lose a conflict, and
// spends a fifth of its requests so. These types show it its own writes.

// maxUnseenWrites is above the Machines of a large shoot, which can all be written at once.
const maxUnseenWrites = 2000

// notingAPI is the library's client.
type notingAPI struct {
	machineclient.MachineV1alpha1Interface
	written    cache.MutationCache
	successors *successors
}

func (n notingAPI) Machines(namespace string) machineclient.MachineInterface {
	return notingMachines{n.MachineV1alpha1Interface.Machines(namespace), n.written, n.successors}
}

type notingMachines struct {
	machineclient.MachineInterface
	written    cache.MutationCache
	successors *successors
}

func (n notingMachines) Update(ctx context.Context, machine *v1alpha1.Machine, options metav1.UpdateOptions) (*v1alpha1.Machine, error) {
	written, err := n.MachineInterface.Update(ctx, machine, options)
	awaitCacheAfter(ctx, err, machine, n.written)
	return n.note(written, err)
}

func (n notingMachines) UpdateStatus(ctx context.Context, machine *v1alpha1.Machine, options metav1.UpdateOptions) (*v1alpha1.Machine, error) {
	if err := n.successors.guard(machine); err != nil {
		return nil, err
	}
	written, err := n.MachineInterface.UpdateStatus(ctx, machine, options)
	awaitCacheAfter(ctx, err, machine, n.written)
	return n.note(written, err)
}

func (n notingMachines) note(machine *v1alpha1.Machine, err error) (*v1alpha1.Machine, error) {
	if err == nil {
		n.written.Mutation(machine.DeepCopy())
	}
	return machine, err
}

// withWrites is the library's cache. A write never brings back a Machine that the cache lacks.
type withWrites struct {
	cache.Indexer
	written cache.MutationCache
}

func (w withWrites) GetByKey(key string) (any, bool, error) { return w.written.GetByKey(key) }
