// Package infrastructure gives a cluster its network in VCD and a way from there to the outside, and removes both again.
//
// It either uses an org VDC network that exists, or makes a routed one with an SNAT rule and a firewall rule. What it makes carries the
// owner's mark, and each call begins by reading VCD. So a call that was cut short is simply repeated, and no status has to be stored.
package infrastructure

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// recordTimeout keeps the cluster's record from holding up a network that is ready.
const recordTimeout = time.Minute

// These errors say what a person must do. Any other error is of one of the kinds of package spi, or is a *firewall.NeededError.
var (
	// ErrUnsafeChange means that the Spec differs from the network in a way that would cut off its VMs. It is also an ErrInvalid.
	ErrUnsafeChange = fmt.Errorf("the change is not safe: %w", spi.ErrInvalid)
	// ErrTaken means that a network which is not ours has the wanted name or addresses. It is also an ErrInvalid.
	ErrTaken = fmt.Errorf("another network is in the way: %w", spi.ErrInvalid)
	// ErrInUse means that Delete must wait until the cluster's VMs are gone, or until somebody stops using its network or egress address.
	ErrInUse = errors.New("still in use")
)

var (
	networkPurpose = owner.Purpose{Use: owner.UseNetwork}
	egressPurpose  = owner.Purpose{Use: owner.UseEgress}
)

// Infrastructure is the network and the egress of one cluster. It holds no state. Only one call for an owner may run at a time.
type Infrastructure struct {
	VCD      *spi.Client
	Gateways *edge.Gateways
	// Owner needs an identity, or else a UniqueName.
	Owner owner.Owner
	// VDCID is the UUID of the VDC that must be able to use the network. It also holds the cluster's record.
	VDCID string
	// Spec is what Ensure brings about. Find and Delete take it only as a hint of where to look, so for them it may be empty or invalid.
	Spec Spec
	// Note remembers the egress address while that has no mark in its IP Space. Without one, a crash can leave the address allocated.
	Note externalip.Note
	// Waiting is told, in a sentence, about each step that takes time. It may be nil.
	Waiting func(what string)
}

// Status is what VCD shows of the cluster's infrastructure. IDs are URNs.
type Status struct {
	// Network is empty if Find has found none.
	Network edge.Ref
	// CIDR is invalid for an existing network that has no IPv4 subnet.
	CIDR netip.Prefix
	// EdgeGateway is empty for a network that is not routed.
	EdgeGateway edge.Ref
	// Egress holds the addresses from which the outside sees the nodes come. As a rule it is one /32.
	// It is empty if no SNAT rule is known to cover the network.
	Egress []netip.Prefix
	// InternalRange holds the addresses that are kept free for internal load balancers. It is zero for an existing network.
	InternalRange edge.Range
	// Objects are the network and the parts of the egress that carry the owner's mark.
	Objects []Object
	// Warnings are what the user should know about an infrastructure that can be used.
	Warnings []string
}

// Object is one thing in VCD that this package has made.
type Object struct {
	// Kind is VCD's word for it, such as "network" or "NAT rule".
	Kind     string
	Name, ID string
}

// EgressAddress returns the first address of Egress, which is invalid if there is none.
func (s *Status) EgressAddress() netip.Addr {
	if len(s.Egress) == 0 {
		return netip.Addr{}
	}
	return s.Egress[0].Addr()
}

func (s *Status) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *Status) setNetwork(n orgnetwork.Network) {
	s.Network, s.CIDR, s.EdgeGateway = n.Ref(), n.CIDR(), n.Gateway()
}

// Ensure brings VCD to what the Spec says, repairs what has drifted from that, and writes the result into the cluster's record.
//
// If all is in place but for a firewall rule that it may not add, it returns the Status along with a *firewall.NeededError.
func (i Infrastructure) Ensure(ctx context.Context) (*Status, error) {
	if err := errors.Join(i.checkOwner(), i.Spec.Validate()); err != nil {
		return nil, err
	}
	networks, err := i.networks().List(ctx)
	if err != nil {
		return nil, err
	}

	status := new(Status)
	if i.Spec.Routed == nil {
		err = i.useExisting(ctx, networks, status)
	} else {
		err = i.ensureRouted(ctx, networks, status)
	}
	var needed *firewall.NeededError
	if err != nil && !errors.As(err, &needed) {
		return nil, err
	}
	i.writeRecord(ctx, status)
	return status, err
}

func (i Infrastructure) ensureRouted(ctx context.Context, networks []orgnetwork.Network, status *Status) error {
	gateway, err := i.Gateways.ByName(ctx, rest.ClientOf(i.VCD), i.Spec.Routed.EdgeGateway)
	if err != nil {
		return err
	}
	network, err := i.ensureNetwork(ctx, gateway, networks)
	if err != nil {
		return err
	}
	if err := i.ensureSettings(ctx, network, status); err != nil {
		return err
	}
	// The SNAT rule comes last, so that Delete can tell from it that no other part is still on its way.
	// A firewall rule that a person must add does not hold it up.
	firewallErr := i.ensureFirewall(ctx, gateway, status)
	var needed *firewall.NeededError
	if firewallErr != nil && !errors.As(firewallErr, &needed) {
		return firewallErr
	}
	address, err := i.ensureSNAT(ctx, gateway)
	if err != nil {
		return err
	}

	if err := i.describeOwn(ctx, []orgnetwork.Network{network}, []*edge.Gateway{gateway}, status); err != nil {
		return err
	}
	if len(status.Egress) != 1 || status.EgressAddress() != address {
		status.warn("another NAT rule on edge gateway %q covers %s too, and ours does not go before it, so the nodes may not leave from %s; give that rule a higher number as its priority",
			gateway.Name, status.CIDR, address)
	}
	return firewallErr
}

func (i Infrastructure) writeRecord(ctx context.Context, status *Status) {
	content := clusterrecord.Infrastructure{Network: status.Network.Name, EdgeGateway: status.EdgeGateway.Name}
	if status.CIDR.IsValid() {
		content.CIDR = status.CIDR.String()
	}
	if address := status.EgressAddress(); address.IsValid() {
		content.EgressAddress = address.String()
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if err := i.record().Write(ctx, clusterrecord.Content{Infrastructure: &content}); err != nil {
		status.warn("the cluster's record in VCD is not up to date: %v", err)
	}
}

// checkOwner refuses an owner that would not know its own mark again. It would make a network, and then neither use nor delete it.
func (i Infrastructure) checkOwner() error {
	if !i.owns(i.Owner.Mark(networkPurpose), networkPurpose) {
		return fmt.Errorf("cluster %s has neither an ID nor a unique name, so nothing in VCD can be shown to be its own", i.Owner)
	}
	return nil
}

func (i Infrastructure) owns(description string, purpose owner.Purpose) bool {
	marked, ours := i.Owner.PurposeOf(description)
	return ours && marked.Same(purpose)
}

// nameFor names something that we make. Under Gardener the namespace is what people know the cluster by.
func (i Infrastructure) nameFor(purpose owner.Purpose) string {
	return fmt.Sprintf("%.30s-%s-%s", i.Owner.Namespace, purpose.Use, i.Owner.Suffix(string(purpose.Use)))
}

func (i Infrastructure) networks() orgnetwork.Client {
	return orgnetwork.Client{VCD: rest.ClientOf(i.VCD), Gateways: i.Gateways, VDCID: i.VDCID}
}

func (i Infrastructure) record() clusterrecord.Record {
	return clusterrecord.Record{VCD: i.VCD, Owner: i.Owner, VDCID: i.VDCID}
}

func (i Infrastructure) tell(format string, args ...any) {
	if i.Waiting != nil {
		i.Waiting(fmt.Sprintf(format, args...))
	}
}
