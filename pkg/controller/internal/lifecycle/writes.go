package lifecycle

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/typed/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// During a burst of changes, the library begins its next pass over a Machine before the cache has the write
// of the last pass. It then repeats that step and loses a conflict, which costs a fifth of its requests.
// So its client remembers each write, and its lister shows that write until the informer has caught up.

// maxUnseenWrites is more than the number of Machines in a large shoot, since all of them can be written at once.
const maxUnseenWrites = 2000

// machineClientset is the library's client for MCM's own kinds.
type machineClientset struct {
	machineclient.MachineV1alpha1Interface
	lifecycle *Lifecycle
}

func (c machineClientset) Machines(namespace string) machineclient.MachineInterface {
	return machineClient{c.MachineV1alpha1Interface.Machines(namespace), c.lifecycle.written, c.lifecycle.reusedNames, c.lifecycle.checkDrainMayBegin}
}

type machineClient struct {
	machineclient.MachineInterface
	written            cache.MutationCache
	reusedNames        *reusedNames
	checkDrainMayBegin func(*v1alpha1.Machine) error
}

func (c machineClient) Update(ctx context.Context, machine *v1alpha1.Machine, options metav1.UpdateOptions) (*v1alpha1.Machine, error) {
	saved, err := c.MachineInterface.Update(ctx, machine, options)
	c.afterWrite(ctx, machine, saved, err)
	return saved, err
}

func (c machineClient) UpdateStatus(ctx context.Context, machine *v1alpha1.Machine, options metav1.UpdateOptions) (*v1alpha1.Machine, error) {
	if err := c.reusedNames.checkStatusWrite(machine); err != nil {
		return nil, err
	}
	if err := c.checkDrainMayBegin(machine); err != nil {
		return nil, err
	}
	saved, err := c.MachineInterface.UpdateStatus(ctx, machine, options)
	c.afterWrite(ctx, machine, saved, err)
	return saved, err
}

// afterWrite remembers a write that has succeeded, and waits for the cache after one that has lost a conflict.
func (c machineClient) afterWrite(ctx context.Context, sent, saved *v1alpha1.Machine, err error) {
	if err != nil {
		awaitCacheOnConflict(ctx, err, sent, c.written)
		return
	}
	c.written.Mutation(saved.DeepCopy())
}

// withWrites is the informer's cache with the library's writes laid over it. A write never brings back a Machine that the informer has dropped.
type withWrites struct {
	cache.Indexer
	written cache.MutationCache
}

func (w withWrites) GetByKey(key string) (any, bool, error) { return w.written.GetByKey(key) }
