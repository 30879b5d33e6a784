package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// clockSlack is how far VCD's clock may be behind ours.
const clockSlack = 30 * time.Second

// errGone is the answer, never a guess, that a Machine has no VM.
var errGone = problemf(codes.NotFound, "the Machine has no VM")

// subject is the Machine that a call is about.
type subject struct {
	*class
	machine *v1alpha1.Machine
	// placement is nil until one is recorded.
	placement *placement
	// standby is true if the Machine is made up, and stands for one of the class's standby VMs.
	standby bool
	// nodeAgrees reports whether the Machine and its Node name the same VM.
	nodeAgrees func(context.Context, *v1alpha1.Machine) (bool, error)
}

// tell records an Event on the Machine or, for a standby, on its class.
func (d *Driver) tell(s *subject, reason, format string, args ...any) {
	if s.standby {
		d.cluster.Eventf(s.object, corev1.EventTypeNormal, reason, "Standby "+s.machine.Name+": "+format, args...)
	} else {
		d.cluster.Eventf(s.machine, corev1.EventTypeNormal, reason, format, args...)
	}
}

// held is a VM that is known to be the subject's.
type held struct {
	*spi.VM
	// tagged is false only if the VM is known to lack its metadata.
	tagged bool
	// fromFork marks a VM that the fork made, which is left unmarked and unchanged.
	fromFork bool
}

func (d *Driver) subject(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (*subject, error) {
	p, err := placementOf(machine)
	if err != nil {
		return nil, err
	}
	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil {
		return nil, err
	}
	s := &subject{class: c, machine: machine, placement: p, nodeAgrees: d.nodeAgrees}
	unidentified, err := s.predatesIDs(ctx)
	if err != nil {
		return nil, err
	}
	if unidentified {
		if err := d.inheritByMachine(ctx, machine, p, s.owner().String()); err != nil {
			return nil, err
		}
		c.self = d.self()
	}
	if p != nil && !d.ownsSite(p.site, machine.Namespace) {
		// The Machine is a copy. Where another cluster has put its VM says nothing about this one's.
		s.placement = nil
	}
	return s, nil
}

// predatesIDs reports whether the Machine's VM was made without a cluster's ID, and so can be proof for inheriting such marks.
func (s *subject) predatesIDs(ctx context.Context) (bool, error) {
	if s.placement != nil {
		return s.placement.Identity == "", nil
	}
	vmID, ourScheme := api.ParseProviderID(s.machine.Spec.ProviderID)
	if !ourScheme || s.self.Owns(s.owner().String(), "") {
		return false, nil // A VM of the fork has no marks, so it proves nothing about them.
	}
	// A Machine that has merely lost its placement must not make its cluster the heir of another.
	vm, err := s.vcd.VM(ctx, vmID)
	if errors.Is(err, spi.ErrForbidden) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("read VM %s: %w", vmID, err)
	}
	name, id := markIn(vm.Description)
	if name != "" {
		return id == "", nil
	}
	metadata, err := s.vcd.Metadata(ctx, vmID)
	if err != nil {
		return false, fmt.Errorf("read the metadata of VM %q: %w", vm.Name, err)
	}
	return metadata[metadataIdentity] == "", nil
}

// neverCloned reports whether no clone can have been requested for the Machine.
func neverCloned(machine *v1alpha1.Machine) bool {
	p, err := placementOf(machine)
	return machine.Spec.ProviderID == "" && p == nil && err == nil
}

func (s *subject) owner() owner {
	if s.placement != nil {
		return s.ownerAt(s.placement.site)
	}
	return s.class.owner()
}

// providerID never lets a match by name replace an ID that the Machine has.
func (s *subject) providerID(vm *held) string {
	if id := s.machine.Spec.ProviderID; id != "" {
		return id
	}
	return api.ProviderID(vm.ID)
}

// byProviderID returns the VM that the Machine's provider ID names, or errGone.
func (s *subject) byProviderID(ctx context.Context) (*held, error) {
	id, ourScheme := api.ParseProviderID(s.machine.Spec.ProviderID)
	if !ourScheme {
		return s.byForeignID(ctx, id)
	}
	vm, err := s.vcd.VM(ctx, id)
	if errors.Is(err, spi.ErrForbidden) {
		return nil, s.proveGone(ctx, id, err)
	} else if err != nil {
		return nil, fmt.Errorf("read VM %s: %w", id, err)
	}

	// A copy has another ID, so here the description is enough and saves a request.
	// That of an older VM is not, since only its metadata may have got a cluster's ID.
	verdict := s.owner().judge(s.machine.Name, vm, nil)
	var metadata map[string]string
	_, markedID := markIn(vm.Description)
	mayBeCopy := markedID == "" && !writtenOn(s.machine.CreationTimestamp.Time, s.placement)
	if verdict != ours || markedID != s.self.ID || mayBeCopy {
		if metadata, err = s.vcd.Metadata(ctx, id); err != nil {
			return nil, fmt.Errorf("read the metadata of VM %q: %w", vm.Name, err)
		}
		verdict = s.owner().judge(s.machine.Name, vm, metadata)
	}
	if s.owner().named(vm.ID, metadata) && !s.owner().tagged(vm.ID, metadata) {
		return nil, problemf(codes.FailedPrecondition, "the provider ID names VM %q, which another cluster has made and which is left alone. If the Machine is a copy, annotate it with %s=true and delete it. %s",
			vm.Name, api.AnnotationVMGone, s.owner().howToTakeOver(metadata[metadataIdentity]))
	}
	if verdict == theirs || verdict == unmarked && (s.placement == nil || vm.Name != s.machine.Name) {
		return nil, problemf(codes.FailedPrecondition, "the provider ID names VM %q, which is not marked as this Machine's in cluster %s and is left alone; %s", vm.Name, s.owner(), howToLetGo)
	}
	return &held{VM: vm, tagged: true}, nil
}

// sortOut judges the VMs that bear the Machine's name. Its own come back with the
// most advanced first; there are several only if VCD ran a clone request twice.
func (s *subject) sortOut(ctx context.Context, named []*spi.VM) (own []*held, foreign *spi.VM, err error) {
	for _, vm := range named {
		metadata, err := s.vcd.Metadata(ctx, vm.ID)
		if err != nil {
			return nil, nil, fmt.Errorf("read the metadata of VM %q: %w", vm.Name, err)
		}
		verdict := s.owner().judge(s.machine.Name, vm, metadata)
		if verdict == ours || verdict == unmarked && s.explains(vm) {
			own = append(own, &held{VM: vm, tagged: s.owner().tagged(vm.ID, metadata)})
		} else {
			foreign = vm
		}
	}
	slices.SortStableFunc(own, func(a, b *held) int { return b.progress() - a.progress() })
	return own, foreign, nil
}

// explains covers a VCD that drops the description given at clone time: a VM
// that appeared after the placement and shows no sign of use is that clone.
// VCD does not say whether a VM has ever run.
func (s *subject) explains(vm *spi.VM) bool {
	if s.placement == nil || vm.Name != s.machine.Name || vm.Deployed || vm.PoweredOn() || vm.HasNamedDisks() {
		return false
	}
	return vm.JustCloned || vm.Created.After(s.placement.Time.Add(-clockSlack)) && !guest.HasUserData(vm)
}

func (h *held) progress() int {
	switch {
	case h.Unfinished():
		return 0
	case !h.tagged:
		return 1
	case !h.PoweredOn():
		return 2
	}
	return 3
}

// addresses is empty until the primary NIC has one, since the first is taken for the node's.
func (h *held) addresses() (addresses []corev1.NodeAddress) {
	if len(h.NICs) == 0 || !h.NICs[0].Address.IsValid() {
		return nil
	}
	for _, nic := range h.NICs {
		if nic.Address.IsValid() {
			addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: nic.Address.String()})
		}
	}
	return addresses
}

// find returns the Machine's VM as it is now, or errGone. Without a provider ID
// it does not wait for clones, so its errGone is no reason to let a Machine go.
func (s *subject) find(ctx context.Context) (*held, error) {
	if s.machine.Spec.ProviderID != "" {
		return s.byProviderID(ctx)
	}
	if s.placement == nil {
		return nil, errGone
	}
	if s.placement.VMID != "" {
		return s.taggedClaim(ctx)
	}
	vApp, err := s.vcd.VApp(ctx, s.placement.place())
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.placement, err)
	}
	own, _, err := s.sortOut(ctx, slices.DeleteFunc(vApp.Named(s.machine.Name), (*spi.VM).Unfinished))
	switch {
	case err != nil:
		return nil, err
	case len(own) == 0:
		return nil, errGone
	}
	return own[0], nil
}
