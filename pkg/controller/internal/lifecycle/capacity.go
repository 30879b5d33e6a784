package lifecycle

import (
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	"k8s.io/apimachinery/pkg/types"
)

// The library replaces the unhealthy Machines of a pool one at a time, and takes a Machine that waits for
// quota for a replacement under way. It then fails no unhealthy Machine, although that Machine's VM may
// hold the very quota that is lacking. So a Machine that waits for quota is left out of the list of its pool.
//
// Once a VM of the pool has been deleted, the Machine is listed again and retried at once. The next unhealthy
// Machine therefore goes only when the freed quota has given a Running node, or has proved to be too little.

// capacityWaits knows which Machines VCD has no room for. After a restart the library
// tries each create again, so nothing needs to be stored.
type capacityWaits struct {
	// wake makes the library look at a Machine now.
	wake func(name string)

	mu sync.Mutex
	// deletions counts the deleted VMs of each pool.
	deletions map[string]int
	refused   map[types.UID]capacityRefusal
}

// capacityRefusal is an attempt that VCD has refused for lack of room.
type capacityRefusal struct {
	machine, pool string
	// deletions is how many VMs of the pool had been deleted when the attempt began.
	deletions int
}

func newCapacityWaits(wake func(name string)) *capacityWaits {
	return &capacityWaits{wake: wake, deletions: map[string]int{}, refused: map[types.UID]capacityRefusal{}}
}

// beginAttempt must be called before an attempt to make or start a VM. The function that it returns takes the attempt's result.
func (c *capacityWaits) beginAttempt(machine *v1alpha1.Machine) (end func(error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pool := machineutils.GetMachineDeploymentName(machine)
	attempt := capacityRefusal{machine: machine.Name, pool: pool, deletions: c.deletions[pool]}

	return func(err error) {
		if decoded, _ := status.FromError(err); err == nil || decoded.Code() != codes.ResourceExhausted {
			c.forget(machine)
			return
		}
		c.mu.Lock()
		c.refused[machine.UID] = attempt
		roomFreedMeanwhile := attempt.deletions != c.deletions[pool]
		c.mu.Unlock()
		if roomFreedMeanwhile {
			c.wake(machine.Name)
		}
	}
}

// vmDeleted retries the waiting Machines of the pool, since the deleted VM has made room.
func (c *capacityWaits) vmDeleted(machine *v1alpha1.Machine) {
	pool := machineutils.GetMachineDeploymentName(machine)
	var waiting []string
	c.mu.Lock()
	c.deletions[pool]++
	for _, refusal := range c.refused {
		if refusal.pool == pool {
			waiting = append(waiting, refusal.machine)
		}
	}
	c.mu.Unlock()
	for _, name := range waiting {
		c.wake(name)
	}
}

func (c *capacityWaits) forget(machine *v1alpha1.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.refused, machine.UID)
}

// lacksRoom reports whether VCD has refused the Machine since the last VM of its pool was deleted.
func (c *capacityWaits) lacksRoom(machine *v1alpha1.Machine) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	refusal, refused := c.refused[machine.UID]
	if !refused || refusal.deletions != c.deletions[refusal.pool] {
		return false
	}
	return machine.DeletionTimestamp == nil && machine.Status.CurrentStatus.Phase == v1alpha1.MachineCrashLoopBackOff
}
