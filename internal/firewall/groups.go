package firewall

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// ensureSet returns the IP set that holds the addresses, or none if there are none. A set is changed in place, which takes no opt-in.
func (f Firewall) ensureSet(ctx context.Context, p *plan, part string, addresses []string) ([]edge.Ref, error) {
	if len(addresses) == 0 {
		return nil, nil
	}
	meta := f.metaOf(p.purpose, part)
	id, err := firstOrNew(p.idsOf(KindIPSet, part), func() (edge.Meta, error) {
		made, err := f.gateway.CreateIPSet(ctx, edge.IPSet{Meta: meta, Addresses: addresses})
		return made.Meta, err
	})
	if err != nil {
		return nil, err
	}
	set, err := f.gateway.IPSet(ctx, id, f.options.MaxAge)
	if err != nil {
		return nil, err
	}
	p.sourcesChanged = p.sourcesChanged || part == partSources && !sameAddresses(set.Addresses, addresses)
	if set.Description != meta.Description || !sameAddresses(set.Addresses, addresses) {
		err = f.gateway.UpdateIPSet(ctx, id, func(now *edge.IPSet) { now.Description, now.Addresses = meta.Description, addresses })
	} else if set.Status == edge.Realized {
		return []edge.Ref{set.Ref()}, nil
	}
	if err == nil {
		err = f.dropIfFailed(ctx, Object{Kind: KindIPSet, Meta: set.Meta}, p, f.gateway.AwaitIPSet(ctx, id))
	}
	return []edge.Ref{set.Ref()}, err
}

// ensureProfile is ensureSet for ports.
func (f Firewall) ensureProfile(ctx context.Context, p *plan, ports []edge.ProtocolPorts) ([]edge.Ref, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	meta := f.metaOf(p.purpose, partPorts)
	id, err := firstOrNew(p.idsOf(KindPortProfile, partPorts), func() (edge.Meta, error) {
		made, err := f.gateway.CreatePortProfile(ctx, edge.PortProfile{Meta: meta, Ports: ports})
		return made.Meta, err
	})
	if err != nil {
		return nil, err
	}
	profile, err := f.gateway.PortProfile(ctx, id, f.options.MaxAge)
	if err != nil {
		return nil, err
	}
	if profile.Description != meta.Description || !samePorts(profile.Ports, ports) {
		err = f.gateway.UpdatePortProfile(ctx, id, func(now *edge.PortProfile) { now.Description, now.Ports = meta.Description, ports })
	} else if profile.Status == edge.Realized {
		return []edge.Ref{profile.Ref()}, nil
	}
	if err == nil {
		err = f.dropIfFailed(ctx, Object{Kind: KindPortProfile, Meta: profile.Meta}, p, f.gateway.AwaitPortProfile(ctx, id))
	}
	return []edge.Ref{profile.Ref()}, err
}

func firstOrNew(ids []string, create func() (edge.Meta, error)) (string, error) {
	if len(ids) > 0 {
		return ids[0], nil
	}
	made, err := create()
	return made.ID, err
}

// dropIfFailed deletes a set or a profile that NSX has failed to realize and no rule names, so that the next call makes it anew.
func (f Firewall) dropIfFailed(ctx context.Context, o Object, p *plan, awaited error) error {
	if errors.Is(awaited, edge.ErrRealizationFailed) && !slices.Contains(p.named, o.ID) {
		return cmp.Or(f.delete(ctx, []Object{o}), awaited)
	}
	return awaited
}
