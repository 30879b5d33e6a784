package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// OfService returns the names that VMware's cloud controller gives the load balancer of a Service.
// clusterID is the clusterid of its configuration, and address the one in the Service's status.
func OfService(clusterID, namespace, name string, address netip.Addr) *Predecessor {
	id := strings.TrimPrefix(strings.TrimPrefix(clusterID, "urn:vcloud:entity:vmware:"), "urn:vcloud:entity:cse:nativeCluster:")
	return &Predecessor{
		VirtualServicePrefix: fmt.Sprintf("ingress-vs-%s-%s", name, id),
		PoolPrefix:           fmt.Sprintf("ingress-pool-%s-%s", name, id),
		Allocation:           fmt.Sprintf("cluster-%s-namespace-%s-service-%s", id, namespace, name),
		Address:              address,
	}
}

// observePredecessor adds those of the Predecessor's objects that are proved to be this load balancer's. From
// then on they count as ours with a mark that is out of date, so taking them over is a change like any other.
func (r *run) observePredecessor(ctx context.Context, seen *observed) error {
	old := r.spec.Predecessor
	allocated, err := r.addresses.Described(ctx, old.Allocation, r.maxAge)
	if err != nil {
		return needs(rightAddresses, err)
	}
	seen.inheritsAllocation = len(allocated) > 0
	known := []netip.Addr{old.Address}
	if !old.Address.IsValid() {
		// Unlike the other names, an allocation's description holds the namespace.
		known = slices.Concat(allocated, seen.external)
	}

	// The objects that have been marked keep their names. They are gathered again, since they may hold the proof for the others.
	unmarked := 0
	named := func(prefix string) selector {
		return func(object edge.Meta) (string, bool) {
			name, found := strings.CutPrefix(object.Name, prefix+"-")
			if _, marked := owner.ParsePurpose(object.Description); found && marked {
				_, found = r.partOf(object, r.spec.Purpose)
			} else if found {
				unmarked++
			}
			return inheritedPrefix + partName(name), found
		}
	}
	candidates, err := r.gather(ctx, seen.listing,
		named(old.VirtualServicePrefix), named(old.PoolPrefix), named("dnat-"+old.VirtualServicePrefix), named("appPort_dnat-"+old.VirtualServicePrefix))
	if err != nil || unmarked == 0 {
		return err
	}

	begun := len(seen.ports) > 0
	for _, candidate := range candidates {
		proved, doubt := r.prove(candidate, known, seen.listing)
		if doubt != "" && !begun {
			seen.doubt = problemf(ReasonTakeOverRefused, "%s, so nothing is taken over from VMware's controller; correct or delete that object in VCD", doubt)
		}
		if proved {
			r.takenOver = r.takenOver || !candidate.double && !slices.ContainsFunc(seen.ports, candidate.sameAs)
			seen.add(candidate)
			if address := candidate.address(); address.IsValid() && !slices.Contains(seen.external, address) {
				external, err := r.isExternal(ctx, candidate)
				if err != nil {
					return err
				} else if external {
					seen.external = append(seen.external, address)
				}
			}
		}
	}
	return nil
}

// prove says whether objects with the Predecessor's names are this load balancer's. A Service of the same name in another
// namespace has the same names, so they must lead from a known address or, if they have lost that, to the port's own node port.
// It also words a doubt, if the objects look like this load balancer's and yet do not fit.
func (r *run) prove(o portObjects, known []netip.Addr, l listing) (proved bool, doubt string) {
	i := slices.IndexFunc(r.spec.Ports, func(p Port) bool { return o.part == inheritedPrefix+partName(p.Name) })
	expected := i >= 0 && r.spec.Predecessor.Address.IsValid()
	address := o.address()
	hasAddress := o.rule != nil || address.IsValid() && (slices.Contains(known, address) || !r.settings.InternalRange.Contains(address))

	switch {
	case hasAddress && !slices.Contains(known, address):
		if expected {
			doubt = fmt.Sprintf("the objects of port %s lead from %s, but the load balancer's address is %s", r.spec.Ports[i], address, r.spec.Predecessor.Address)
		}
		return false, doubt
	case !hasAddress && o.pool != nil:
		proved = i >= 0 && o.pool.DefaultPort == int(r.spec.Ports[i].MemberPort)
	case !hasAddress:
		proved = expected && o.service == nil && !l.namesProfile(o.profile.ID) && o.port() == r.spec.Ports[i].forFirewall()
	default:
		proved = true
	}

	switch {
	case !proved || o.service == nil:
		return proved, ""
	case o.pool == nil || o.service.Pool.ID != o.pool.ID:
		return false, fmt.Sprintf("virtual service %q leads to the pool %q, which is not its own", o.service.Name, o.service.Pool.Name)
	case o.rule != nil && addressOf(o.rule.Internal) != o.listensAt() && !r.isOurs(o.rule.Meta):
		return false, fmt.Sprintf("NAT rule %q leads to %s, but its virtual service is at %s", o.rule.Name, o.rule.Internal, o.service.Address)
	}
	return true, ""
}

func (r *run) isOurs(object edge.Meta) bool {
	_, ours := r.partOf(object, r.spec.Purpose)
	return ours
}

// sameAs reports whether the other has all of these objects.
func (o portObjects) sameAs(other portObjects) bool {
	all := deletions([]portObjects{other})
	return !slices.ContainsFunc(deletions([]portObjects{o}), func(c change) bool { return !slices.Contains(all, c) })
}

// add joins inherited objects to those of their part that have been marked, or that we have made in place of missing ones.
func (seen *observed) add(o portObjects) {
	if slices.ContainsFunc(seen.ports, o.sameAs) {
		return
	}
	i := slices.IndexFunc(seen.ports, func(other portObjects) bool { return other.part == o.part })
	if i < 0 || o.double {
		seen.ports = append(seen.ports, o)
		return
	}
	has := &seen.ports[i]
	has.service, has.pool = cmp.Or(has.service, o.service), cmp.Or(has.pool, o.pool)
	has.rule, has.profile = cmp.Or(has.rule, o.rule), cmp.Or(has.profile, o.profile)
}

// isExternal reports whether inherited objects take traffic from outside. A Service could ask VMware's controller for an internal address too.
func (r *run) isExternal(ctx context.Context, o portObjects) (bool, error) {
	if o.rule != nil {
		return true, nil
	}
	used, err := r.gateway.UsedAddresses(ctx, r.maxAge)
	return slices.ContainsFunc(used, func(u edge.UsedAddress) bool { return u.Address == o.address() }), needs(rightViewNAT, err)
}

// adoptAllocations marks the Predecessor's allocations, also those that it has failed to release.
func (r *run) adoptAllocations(ctx context.Context, seen observed) error {
	if !seen.inheritsAllocation {
		return nil
	}
	return needs(rightAddresses, r.addresses.Adopt(ctx, r.spec.Purpose, r.spec.Predecessor.Allocation, r.spec.Note))
}

// markDependents marks the inherited pools and profiles that are about to be deleted. They
// show no address themselves, so after a crash nothing would prove whose they are.
func (r *run) markDependents(ctx context.Context, all []portObjects) error {
	p := &plan{spec: r.spec, owner: r.owner}
	for _, o := range all {
		if o.pool != nil && !r.isOurs(o.pool.Meta) {
			if err := r.updatePool(ctx, r.gateway, o.pool.ID, func(pool *edge.Pool) { p.shapeMeta(o.part, &pool.Meta, "") }); err != nil {
				return needs(rightLoadBalancer, err)
			}
		}
		if o.profile != nil && !r.isOurs(o.profile.Meta) {
			if err := r.gateway.UpdatePortProfile(ctx, o.profile.ID, func(profile *edge.PortProfile) { p.shapeMeta(o.part, &profile.Meta, "") }); err != nil {
				return needs(rightNAT, err)
			}
		}
	}
	return nil
}
