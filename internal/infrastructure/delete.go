package infrastructure

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// inUseWording matches VCD's refusal to delete a network, which has no code of its own.
var inUseWording = regexp.MustCompile(`(?i)\bin use\b|\bbeing used\b`)

// Delete removes all that carries the owner's mark but for VMs and their vApps, which must be gone: left-over
// load balancers, the egress, the network, and last the record. It passes if there is nothing, and never touches an existing network.
func (i Infrastructure) Delete(ctx context.Context) error {
	if err := i.checkOwner(); err != nil {
		return err
	}
	networks, err := i.networks().List(ctx)
	if err != nil {
		return err
	}
	own := i.ownNetworks(networks)
	// A VM that is left needs its way to the outside, and cannot be drained without the endpoint of its API server.
	for _, network := range own {
		if err := i.checkUnused(ctx, network); err != nil {
			return err
		}
	}
	if err := i.checkNoMachines(ctx); err != nil {
		return err
	}

	var gateways []*edge.Gateway
	if i.mayHaveEgress(networks) || !i.Spec.NoLoadBalancers {
		if gateways, err = i.gatewaysToSearch(ctx, networks); err != nil {
			return err
		}
	}

	if !i.Spec.NoLoadBalancers {
		if err := i.deleteLoadBalancers(ctx, gateways); err != nil {
			return err
		}
	}
	if i.mayHaveEgress(networks) {
		if err := i.deleteEgress(ctx, gateways, len(own) > 0); err != nil {
			return err
		}
	}
	for _, network := range own {
		if err := i.deleteNetwork(ctx, network); err != nil {
			return err
		}
	}
	return i.record().Delete(ctx)
}

// deleteLoadBalancers deletes those that the cluster's controllers have not, such as when the cluster was deleted by force.
func (i Infrastructure) deleteLoadBalancers(ctx context.Context, gateways []*edge.Gateway) error {
	// Every gateway of an IP Space shows its allocations. So an address alone is released only when no gateway uses it any more.
	for _, addressesToo := range []bool{false, true} {
		for _, gateway := range gateways {
			balancers := loadbalancer.New(gateway, i.Owner, loadbalancer.Settings{})
			all, err := balancers.List(ctx)
			if err != nil {
				return rest.Wrap(err, "look for left-over load balancers")
			}
			for _, balancer := range all {
				if !addressesToo && !slices.ContainsFunc(balancer.Objects, usesAddress) {
					continue
				}
				i.tell("Deleting the left-over load balancer of %s %s", balancer.Purpose.Use, balancer.Purpose.Name)
				if err := balancers.Delete(ctx, loadbalancer.Spec{Purpose: balancer.Purpose, Waiting: i.Waiting}); err != nil {
					return rest.Wrap(err, "delete the left-over load balancer of %s %s", balancer.Purpose.Use, balancer.Purpose.Name)
				}
			}
			if addressesToo {
				if err := balancers.RemoveUnusedNodeSet(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func usesAddress(object loadbalancer.Object) bool {
	return object.Kind == "virtual service" || object.Kind == "NAT rule"
}

func (i Infrastructure) checkUnused(ctx context.Context, network orgnetwork.Network) error {
	vms, err := i.networks().VMs(ctx, network)
	if err != nil || len(vms) == 0 {
		return err
	}
	return rest.Errorf(ErrInUse, "nothing is deleted, since these VMs are on network %q: %s; delete them, or move them to another network", network.Name, listVMs(vms))
}

// checkNoMachines finds the cluster's VMs on a network that is not ours, and those whose addresses VCD does not know.
func (i Infrastructure) checkNoMachines(ctx context.Context) error {
	listed, err := owner.ListVMs(ctx, i.VCD, i.VDCID, maxAge)
	if err != nil {
		return rest.Wrap(err, "look for VMs that the cluster has left")
	}
	var left []orgnetwork.VM
	for _, vm := range listed {
		isCopy := vm.Metadata[owner.KeyVMID] != vm.ID
		if !isCopy && i.Owner.Answers(vm.Metadata[owner.KeyOwner], vm.Metadata[owner.KeyIdentity]) {
			left = append(left, orgnetwork.VM{Name: vm.Name, VApp: vm.VAppName, Address: cmp.Or(vm.Address, "no address")})
		}
	}
	if len(left) == 0 {
		return nil
	}
	return rest.Errorf(ErrInUse, "nothing is deleted, since the cluster still has these VMs: %s; delete its Machines first", listVMs(left))
}

func (i Infrastructure) deleteEgress(ctx context.Context, gateways []*edge.Gateway, hasNetwork bool) error {
	if hasNetwork {
		if err := i.awaitUnlistedRules(ctx, gateways); err != nil {
			return err
		}
	}
	for _, gateway := range gateways {
		rules, err := i.ownNATRules(ctx, gateway)
		if err != nil {
			return err
		}
		i.tell("Deleting the egress's rules from edge gateway %q", gateway.Name)
		if err := deleteNATRules(ctx, gateway, rules); err != nil {
			return err
		}
		if err := i.firewall(gateway).Remove(ctx, egressPurpose); err != nil {
			return err
		}
	}
	err := i.releaseEgress(ctx, gateways)
	if errors.Is(err, externalip.ErrInUse) {
		return rest.Errorf(ErrInUse, "the egress address is kept: %v", err)
	}
	return rest.Wrap(err, "release the egress address")
}

// releaseEgress asks a gateway that has refused once more, after all others. It refuses
// a note about an IP Space that it lacks, and the gateway that has that space empties the note.
func (i Infrastructure) releaseEgress(ctx context.Context, gateways []*edge.Gateway) error {
	turns := slices.Clone(gateways)
	for turn := 0; turn < len(turns); turn++ {
		err := externalip.New(turns[turn], i.Owner).Release(ctx, egressPurpose, i.Note)
		if errors.Is(err, rest.ErrForbidden) && turn < len(gateways) {
			turns = append(turns, turns[turn])
		} else if err != nil {
			return err
		}
	}
	return nil
}

// awaitUnlistedRules waits if there is no SNAT rule. Ensure makes the network first and that rule
// last, so it may have been cut short between them, with a rule on its way that no list shows yet.
func (i Infrastructure) awaitUnlistedRules(ctx context.Context, gateways []*edge.Gateway) error {
	for _, gateway := range gateways {
		if rules, err := i.ownNATRules(ctx, gateway); err != nil || len(rules) > 0 {
			return err
		}
	}
	i.tell("Waiting %s for any rule that was asked for, but that VCD does not list yet", edge.SettleTime)
	return rest.Wrap(rest.Sleep(ctx, edge.SettleTime), "wait for VCD to list the rules of a half-made egress")
}

func (i Infrastructure) deleteNetwork(ctx context.Context, network orgnetwork.Network) error {
	i.tell("Deleting network %q", network.Name)
	err := i.networks().Delete(ctx, network)
	if err != nil && inUseWording.MatchString(err.Error()) {
		return rest.Errorf(ErrInUse, "network %q is kept, since something is still connected to it, such as an empty vApp; remove that: %v", network.Name, err)
	}
	return err
}
