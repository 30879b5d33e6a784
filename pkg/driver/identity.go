package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// maxNodeReads bounds what one refresh costs a cluster whose Machines are all copies.
const maxNodeReads = 10

// self returns the cluster's identity as it was last read.
func (d *Driver) self() identity.Identity {
	if d.keeper == nil {
		return identity.Identity{Anonymous: true}
	}
	return d.keeper.Known()
}

// Identify makes sure that the driver knows which things in VCD are its cluster's.
// Every method that takes a context does so by itself; Rules needs this first.
func (d *Driver) Identify(ctx context.Context) error {
	if d.keeper == nil {
		return nil
	}
	read, err := d.keeper.Refresh(ctx)
	if err != nil {
		return err
	}
	if d.inheritanceKnown.Load() && !read {
		return nil
	}
	// Until this has succeeded once, every caller does it. One that went on without would take the first release's ledgers for copies.
	if err := d.inheritByRecords(ctx); err != nil {
		return err
	}
	d.inheritanceKnown.Store(true)
	return nil
}

// openAsOwner is open for work that goes by marks of ownership.
func (d *Driver) openAsOwner(ctx context.Context, object *v1alpha1.MachineClass, secret *corev1.Secret) (*class, error) {
	if err := d.Identify(ctx); err != nil {
		return nil, err
	}
	return d.open(object, secret)
}

// The first release marked things with the owner's name alone, which a copy has too. A cluster
// inherits such marks only on proof that it has made one of them itself:
//   - one of its Nodes and one of its Machines name the same VM, or
//   - a Machine or a class is older than the record of a VM that it bears. The API server sets an
//     object's age, so a copy or a restored backup is younger than its records.

func (d *Driver) inheritByRecords(ctx context.Context) error {
	for _, machineClass := range d.cluster.CachedClasses() {
		standbys, _ := standbysOf(machineClass) // the standby loop reports a bad ledger
		for _, entry := range standbys {
			if entry.Identity == "" && writtenOn(machineClass.CreationTimestamp.Time, &entry.placement) {
				if err := d.keeper.Inherit(ctx, entry.ownerName(machineClass.Namespace)); err != nil {
					return err
				}
			}
		}
	}
	nodeReads := 0
	for _, machine := range d.cluster.CachedMachines() {
		p, _ := placementOf(machine)
		if p == nil || p.Identity != "" || d.self().Owns(p.ownerName(machine.Namespace), "") {
			continue
		}
		if nodeReads++; nodeReads > maxNodeReads && !writtenOn(machine.CreationTimestamp.Time, p) {
			continue
		}
		if err := d.inheritByMachine(ctx, machine, p, p.ownerName(machine.Namespace)); err != nil {
			return err
		}
	}
	return nil
}

// writtenOn reports whether the placement was written on an object of that age, and not copied to it.
func writtenOn(created time.Time, p *placement) bool { return p != nil && !p.Time.Before(created) }

// inheritByMachine takes a Machine whose placement, if it has one, has no ID.
func (d *Driver) inheritByMachine(ctx context.Context, machine *v1alpha1.Machine, p *placement, owner string) error {
	if d.self().Owns(owner, "") {
		return nil
	}
	proved := writtenOn(machine.CreationTimestamp.Time, p)
	if !proved {
		var err error
		if proved, err = d.nodeAgrees(ctx, machine); err != nil || !proved {
			return err
		}
	}
	return d.keeper.Inherit(ctx, owner)
}

// nodeAgrees reports whether the Machine and its Node name the same VM.
func (d *Driver) nodeAgrees(ctx context.Context, machine *v1alpha1.Machine) (bool, error) {
	id, _ := api.ParseProviderID(machine.Spec.ProviderID)
	if id == "" {
		return false, nil
	}
	node, err := d.cluster.Node(ctx, machine.Name)
	if err != nil {
		return false, fmt.Errorf("read Node %q, to see whether its VM is this cluster's: %w", machine.Name, err)
	} else if node == nil {
		return false, nil
	}
	nodeID, _ := api.ParseProviderID(node.Spec.ProviderID)
	return nodeID == id, nil
}

// mayOwn is ownsSite for what is only looked at. The commands have no identity, and must still see their cluster's places.
func (d *Driver) mayOwn(at site, namespace string) bool {
	return d.keeper == nil || d.ownsSite(at, namespace)
}

// ownsSite is false for a placement or an entry of a ledger that was copied from another cluster.
func (d *Driver) ownsSite(at site, namespace string) bool {
	return d.self().Owns(at.ownerName(namespace), at.Identity)
}
