package endpoint

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// departures remembers which deleted Machines have left their endpoints. Nothing is stored: after a restart
// each such Machine waits for the first sync, which finds in VCD whether it is still a member.
type departures struct {
	started time.Time

	mu sync.Mutex
	// Both maps are indexed by the endpoint's name.
	left map[string][]types.UID
	// obstacles holds what has kept the latest sync from setting the members.
	obstacles map[string]error
}

func (d *departures) setLeft(name string, machines []types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left == nil {
		d.left = map[string][]types.UID{}
	}
	d.left[name] = machines
}

func (d *departures) setObstacle(name string, why error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.obstacles == nil {
		d.obstacles = map[string]error{}
	}
	d.obstacles[name] = why
}

func (d *departures) forget(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.left, name)
	delete(d.obstacles, name)
}

func (d *departures) hasLeft(name string, machine *v1alpha1.Machine) (left bool, obstacle error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Contains(d.left[name], machine.UID), d.obstacles[name]
}

// releaseDrains notes the Machines that have left the endpoint, and wakes MCM for them. It reports whether any drain still waits.
func (l *Loop) releaseDrains(name string, classes []*v1alpha1.MachineClass, nowLeft []types.UID, obstacle error) (anyWaits bool) {
	var left []types.UID
	var released []*v1alpha1.Machine
	for _, class := range classes {
		for _, machine := range l.Store.CachedMachinesOf(class.Name) {
			leftBefore, _ := l.departures.hasLeft(name, machine)
			switch {
			case leftBefore:
				left = append(left, machine.UID)
			case slices.Contains(nowLeft, machine.UID):
				left, released = append(left, machine.UID), append(released, machine)
			default:
				anyWaits = anyWaits || l.WaitOf(machine) != nil
			}
		}
	}
	l.departures.setLeft(name, left)
	l.departures.setObstacle(name, obstacle)
	for _, machine := range released {
		l.Wake(machine)
	}
	return anyWaits
}

// WaitOf returns the wait of a deleted Machine that may still be a member of an endpoint, or nil. Its deadline may have passed.
func (l *Loop) WaitOf(machine *v1alpha1.Machine) *waiting.Wait {
	if machine.DeletionTimestamp == nil || machine.Spec.ProviderID == "" || !beforeDrain(machine) {
		return nil
	}
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if store.Forced(machine) || class == nil {
		return nil
	}
	entries, _ := record.EndpointsOf(class) // The sync reports a ledger that cannot be read.
	for _, entry := range entries {
		left, obstacle := l.departures.hasLeft(entry.Name, machine)
		if left {
			continue
		}
		// A Machine that was deleted while no controller ran gets the whole time too.
		since := machine.DeletionTimestamp.Time
		if since.Before(l.departures.started) {
			since = l.departures.started
		}
		message := fmt.Sprintf("Waiting to be taken out of endpoint %q before the drain; at the deadline the drain begins anyway", entry.Name)
		if obstacle != nil {
			message += ". The endpoint cannot be changed now: " + obstacle.Error()
		}
		return &waiting.Wait{For: waiting.LoadBalancer, Since: since, Deadline: since.Add(l.LeaveTimeout), Message: message}
	}
	return nil
}

// beforeDrain reports whether MCM has not got beyond the first step of the deletion. It keeps that step nowhere but in the description.
func beforeDrain(machine *v1alpha1.Machine) bool {
	return machine.Status.CurrentStatus.Phase != v1alpha1.MachineTerminating ||
		strings.Contains(machine.Status.LastOperation.Description, machineutils.GetVMStatus)
}

// HoldDrain is asked when MCM is about to begin the drain of a Machine. It returns why the drain must wait, or nil.
func (l *Loop) HoldDrain(name string) error {
	machine := l.Store.CachedMachine(name)
	if machine == nil {
		return nil
	}
	wait := l.WaitOf(machine)
	switch {
	case wait == nil || l.LeaveTimeout == 0:
		return nil
	case time.Now().Before(wait.Deadline):
		return fmt.Errorf("the drain is held back: %s", wait)
	}
	l.Store.Eventf(machine, corev1.EventTypeWarning, "EndpointNotLeft",
		"The drain begins although the endpoint may still lead to this Machine, since %s have passed (--load-balancer-wait); the Events of class %q say why", l.LeaveTimeout, machine.Spec.Class.Name)
	return nil
}
