package lifecycle

import (
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	"k8s.io/apimachinery/pkg/types"
)

// The library takes a Machine that waits for quota for a replacement under way, and so fails no
// unhealthy Machine of its pool, whose VM may hold the very room that is lacking. Such a Machine is
// therefore left out of the list that the library counts. Once a VM of the pool has been deleted it
// counts again, and is retried at once. So the next unhealthy Machine goes only when the freed room
// has given a Running node, or has proved to be of no use.

// capacityWaits knows which Machines VCD has no room for. After a restart the library
// tries each create again, so nothing needs to be stored.
type capacityWaits struct {
	// retry makes the library look at a Machine now.
	retry func(name string)

	mu sync.Mutex
	// deletions counts the deleted VMs of each pool.
	deletions map[string]int
	refused   map[types.UID]capacityRefusal
}

type capacityRefusal struct {
	machine, pool string
	// deletions is the pool's count when the refused call began.
	deletions int
}

func newCapacityWaits(retry func(name string)) *capacityWaits {
	return &capacityWaits{retry: retry, deletions: map[string]int{}, refused: map[types.UID]capacityRefusal{}}
}

// begin is called before an attempt to make or start a VM, and end with the attempt's result.
func (c *capacityWaits) begin(machine *v1alpha1.Machine) (end func(error)) {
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
		outdated := attempt.deletions != c.deletions[pool]
		c.mu.Unlock()
		if outdated {
			c.retry(machine.Name)
		}
	}
}

// vmDeleted offers the room of a Machine's VM to those of its pool that wait.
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
		c.retry(name)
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
	return refused && refusal.deletions == c.deletions[refusal.pool] &&
		machine.DeletionTimestamp == nil && machine.Status.CurrentStatus.Phase == v1alpha1.MachineCrashLoopBackOff
}
