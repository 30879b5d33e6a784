// Package instance finds, clones, provisions and deletes the VM of one Machine.
//
// Each step is decided from what VCD shows, so a call that was cut short is finished by the next.
// Nothing is adopted or deleted because of its name, and nothing counts as gone without proof.
package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Manager holds what is the same for all Machines.
type Manager struct {
	Cluster *cluster.View
	Classes machineclass.Opener
	// Target issues bootstrap tokens. It is nil without a target cluster.
	Target *join.Target

	// CreationTimeout is the time in which a Machine must join, unless it has its own.
	CreationTimeout time.Duration
	// DiskDetachWait is how long the CSI driver is given to detach named disks from a VM that is to go.
	DiskDetachWait time.Duration
	// ShutdownWait is how long a guest is given to shut down before its VM is deleted.
	ShutdownWait time.Duration
	// AwaitAddress makes a VM count as made only once VCD knows its address.
	AwaitAddress bool
	// StepTook is told how long each step of making a VM has taken. It may be nil.
	StepTook func(step string, took time.Duration)
}

// Scope is the Machine that one call is about, with its class.
type Scope struct {
	Class   *machineclass.Class
	Machine *v1alpha1.Machine
	// Requested is MCM's own copy of the Machine, which may be older. Annotations are written through it,
	// since MCM goes on to update that copy and would otherwise meet a conflict.
	Requested *v1alpha1.Machine
	// Placement is nil until one is saved.
	Placement *record.Placement

	manager *Manager
	// standby is true if the Machine is made up, and stands for one of the class's standby VMs.
	standby bool
	// volumesReleased is true once this call has freed the volumes of the Machine's Node.
	volumesReleased bool
}

// Scope reads the Machine's placement and opens its class.
func (m *Manager) Scope(ctx context.Context, machine *v1alpha1.Machine, class *v1alpha1.MachineClass, secret *corev1.Secret) (*Scope, error) {
	placement, err := record.PlacementOf(machine)
	if err != nil {
		return nil, err
	}
	opened, err := m.Classes.OpenAsOwner(ctx, class, secret)
	if err != nil {
		return nil, err
	}
	s := &Scope{Class: opened, Machine: machine, Requested: machine, Placement: placement, manager: m}

	withoutID, err := s.vmHasNoClusterID(ctx)
	if err != nil {
		return nil, err
	}
	if withoutID {
		if err := m.Cluster.InheritByMachine(ctx, machine, placement, s.Owner().String()); err != nil {
			return nil, err
		}
		opened.Self = m.Cluster.Self()
	}
	if placement != nil && !m.Cluster.OwnsSite(placement.Site, machine.Namespace) {
		// The Machine was copied from another cluster, so its placement describes that cluster's VM and is ignored.
		s.Placement = nil
	}
	return s, nil
}

// standbyTimeout is so long that a standby's clone waits behind that of any Machine.
const standbyTimeout = 24 * time.Hour

// StandbyScope makes up a Machine for a standby VM, so that it is made, found and deleted under the same rules as a worker.
func (m *Manager) StandbyScope(class *machineclass.Class, at record.Placement) *Scope {
	machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: at.Machine, Namespace: class.Object.Namespace, CreationTimestamp: metav1.Now()}}
	machine.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: standbyTimeout}}
	return &Scope{Class: class, Machine: machine, Placement: &at, manager: m, standby: true}
}

// vmHasNoClusterID reports whether the Machine's VM was made without a cluster's ID. Only such a VM is proof for inheriting such marks.
func (s *Scope) vmHasNoClusterID(ctx context.Context) (bool, error) {
	if s.Placement != nil {
		return s.Placement.Identity == "", nil
	}
	vmID, ourScheme := api.ParseProviderID(s.Machine.Spec.ProviderID)
	if !ourScheme || s.inherited() {
		return false, nil // A VM of the fork has no marks, so it proves nothing about them.
	}

	// The VM's own marks decide. Otherwise a new Machine that has merely lost its placement
	// would let this cluster inherit the older VMs of another cluster with the same name.
	vm, err := s.Class.VCD.VM(ctx, vmID)
	if errors.Is(err, spi.ErrForbidden) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("read VM %s: %w", vmID, err)
	}
	if name, id := owner.ParseMark(vm.Description); name != "" {
		return id == "", nil
	}
	metadata, err := s.metadataOf(ctx, vm)
	return metadata[owner.KeyIdentity] == "", err
}

// inherited reports whether the owner's marks without an ID count as this cluster's.
func (s *Scope) inherited() bool { return s.Class.Self.Owns(s.Owner().String(), "") }

// Owner returns the owner under which the Machine was placed, or else that of its class.
func (s *Scope) Owner() owner.Owner {
	if s.Placement != nil {
		return s.Class.OwnerAt(s.Placement.Site)
	}
	return s.Class.Owner()
}

// Pool returns the name of the Machine's worker pool, or "".
func (s *Scope) Pool() string { return machineclass.PoolOf(s.Class.Spec, s.Machine) }

// ProviderID returns that of the Machine's VM. It never replaces one that the Machine has, which may be the fork's.
func (s *Scope) ProviderID(vm *VM) string {
	return cmp.Or(s.Machine.Spec.ProviderID, api.ProviderID(vm.ID))
}

// RecordEvent records a Normal Event on the Machine or, for a standby, on its class.
func (s *Scope) RecordEvent(reason, format string, args ...any) {
	if s.standby {
		s.manager.Cluster.Eventf(s.Class.Object, corev1.EventTypeNormal, reason, "Standby "+s.Machine.Name+": "+format, args...)
		return
	}
	s.manager.Cluster.Eventf(s.Machine, corev1.EventTypeNormal, reason, format, args...)
}

// RecordWarning records a Warning Event on the Machine.
func (s *Scope) RecordWarning(reason, format string, args ...any) {
	s.manager.Cluster.Eventf(s.Machine, corev1.EventTypeWarning, reason, format, args...)
}

// StepDone reports how long a step of making the VM has taken.
func (s *Scope) StepDone(step string, began time.Time) {
	if report := s.manager.StepTook; report != nil {
		report(step, time.Since(began))
	}
}

func since(began time.Time) string { return time.Since(began).Round(100 * time.Millisecond).String() }
