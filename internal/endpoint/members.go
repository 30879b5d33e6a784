package endpoint

import (
	"context"
	"net/netip"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// stage is how far a Machine has come, as far as that matters to an endpoint.
type stage int

const (
	// stageOut has no VM, has failed, or is being deleted.
	stageOut stage = iota
	// stageStarting has a VM that is powered on, but no Node that is Ready yet.
	stageStarting
	stageRunning
	// stageUnknown has lost its Node. It stays a member, since all Machines look like this while the API server
	// is down. The load balancer's own monitor keeps traffic from a member that does not answer.
	stageUnknown
)

func stageOf(machine *v1alpha1.Machine) stage {
	if machine.Spec.ProviderID == "" || machine.DeletionTimestamp != nil {
		return stageOut
	}
	switch machine.Status.CurrentStatus.Phase {
	case v1alpha1.MachineFailed, v1alpha1.MachineTerminating, v1alpha1.MachineCrashLoopBackOff:
		return stageOut
	case "", v1alpha1.MachinePending:
		return stageStarting
	case v1alpha1.MachineUnknown:
		return stageUnknown
	default:
		return stageRunning // That includes Available, which is where a Machine ends without a target cluster.
	}
}

// Affects reports whether the change of a Machine can change the members of its endpoint. Either version may be nil.
func Affects(before, after *v1alpha1.Machine) bool {
	if before == nil || after == nil {
		return true
	}
	return stageOf(before) != stageOf(after) || before.Spec.Class != after.Spec.Class || before.Spec.ProviderID != after.Spec.ProviderID ||
		(before.DeletionTimestamp == nil) != (after.DeletionTimestamp == nil)
}

// HasLostItsClass reports whether a Machine has a VM, but names none of the classes. It may then be a member of any endpoint.
func HasLostItsClass(machine *v1alpha1.Machine, classes []*v1alpha1.MachineClass) bool {
	isIts := func(class *v1alpha1.MachineClass) bool { return class.Name == machine.Spec.Class.Name }
	return machine.Spec.ProviderID != "" && !slices.ContainsFunc(classes, isIts)
}

// members is whom an endpoint should lead to.
type members struct {
	addresses []netip.Addr
	// left holds the Machines that are being deleted, and whose addresses are known not to be among them.
	left []types.UID
}

// candidate is a Machine of a class that has to do with the endpoint.
type candidate struct {
	*v1alpha1.Machine
	class *party
}

// wantedMembers works out the members. While it is unclear whether some Machine is one, or what its address is,
// the present members stay, but for those that are known to belong to a Machine which must leave.
func (s *syncer) wantedMembers(ctx context.Context, balancer *loadbalancer.Manager, served []*party) (members, error) {
	wanted, unwanted := s.sortMachines(served)
	inDoubt := slices.ContainsFunc(s.machines, func(machine *v1alpha1.Machine) bool { return HasLostItsClass(machine, s.Classes) })
	// A class that could not be served for now, and has no ledger, may be one that was lost and made anew.
	unserved := those(s.parties, func(p *party) bool { return p.wants() && !slices.Contains(served, p) && len(p.machines) > 0 })
	inDoubt = inDoubt || len(unserved) > 0

	addresses := sets.New[netip.Addr]()
	for _, machine := range wanted {
		if address := s.addressOf(ctx, machine); address.IsValid() {
			addresses.Insert(address)
			continue
		}
		s.result.AddressMissing = true
		inDoubt = inDoubt || stageOf(machine.Machine) != stageStarting
	}

	kept := sets.New[netip.Addr]()
	if inDoubt {
		present, err := balancer.Members(ctx, purposeOf(s.Name))
		if err != nil {
			return members{}, err
		}
		kept = sets.New(present...).Difference(addresses)
	}
	var left, unsure []types.UID
	for _, machine := range unwanted {
		var address netip.Addr
		if kept.Len() > 0 {
			address = s.addressOf(ctx, machine)
			kept.Delete(address)
		}
		switch {
		case machine.DeletionTimestamp == nil:
		case address.IsValid():
			left = append(left, machine.UID)
		default:
			unsure = append(unsure, machine.UID)
		}
	}
	if kept.Len() == 0 {
		left = append(left, unsure...)
	}
	return members{addresses: slices.SortedFunc(slices.Values(addresses.Union(kept).UnsortedList()), netip.Addr.Compare), left: left}, nil
}

// sortMachines splits the Machines of the classes into those that should be members, and those that should not.
//
// A Machine that is still starting is a member only if it may be the one that others need. The first API server's
// Node registers through the endpoint, so its Machine would otherwise never become Running.
func (s *syncer) sortMachines(served []*party) (wanted, unwanted []candidate) {
	var starting []candidate
	anyRuns := false
	for _, p := range s.parties {
		isServed := slices.Contains(served, p)
		for _, machine := range p.machines {
			c, stage := candidate{machine, p}, stageOf(machine)
			switch {
			case stage == stageOut || !p.wants() || !s.owns(machine):
				unwanted = append(unwanted, c)
			case !isServed: // It stays a member if it is one, and does not become one.
			case stage == stageStarting:
				starting = append(starting, c)
			default:
				wanted = append(wanted, c)
				anyRuns = anyRuns || stage == stageRunning
			}
		}
	}
	if anyRuns && !s.TargetDown {
		return wanted, append(unwanted, starting...)
	}
	return append(wanted, starting...), unwanted
}

// owns is false for a Machine that was copied from another cluster.
func (s *syncer) owns(machine *v1alpha1.Machine) bool {
	at, _ := record.PlacementOf(machine)
	return at == nil || s.self.Owns(at.OwnerName(machine.Namespace), at.Identity)
}

// addressOf returns the address of the Machine's primary NIC, or zero if VCD does not show one.
func (s *syncer) addressOf(ctx context.Context, machine candidate) netip.Addr {
	id, _ := api.ParseProviderID(machine.Spec.ProviderID)
	login := machine.class.login
	if id == "" || login == nil {
		return netip.Addr{}
	}
	if at, _ := record.PlacementOf(machine.Machine); at != nil {
		if address, listed := s.listedAddresses(ctx, machine.class, at.VDCID)[id]; listed {
			return address
		}
	}
	// The listing may be older than the VM, or than its address.
	vm, err := login.VCD.VM(ctx, id)
	if err != nil || len(vm.NICs) == 0 {
		klog.FromContext(ctx).V(2).Info("VCD shows no address for a Machine of the endpoint", "machine", machine.Name, "err", err)
		return netip.Addr{}
	}
	return vm.NICs[0].Address
}

type listingKey struct{ class, vdcID string }

// listedAddresses maps the IDs of VMs to their addresses. It is empty if VCD's queries fail, which is then not tried again for each Machine.
func (s *syncer) listedAddresses(ctx context.Context, p *party, vdcID string) map[string]netip.Addr {
	key := listingKey{p.name(), vdcID}
	if addresses, known := s.listings[key]; known {
		return addresses
	}
	listed, err := p.login.ListVMs(ctx, vdcID, s.HintAge)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Reading the endpoint's VMs one by one, since they cannot be listed", "err", err)
	}
	addresses := map[string]netip.Addr{}
	for _, vm := range listed {
		if address, err := netip.ParseAddr(vm.Address); err == nil {
			addresses[vm.ID] = address
		}
	}
	s.listings[key] = addresses
	return addresses
}

// allHaveLeft notes that the endpoint leads to no Machine of this cluster.
func (s *syncer) allHaveLeft() {
	for _, machine := range s.machines {
		if machine.DeletionTimestamp != nil {
			s.result.Left = append(s.result.Left, machine.UID)
		}
	}
}
