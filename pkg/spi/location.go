package spi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// locationsTTL lets the classes of one VDC share a query.
const locationsTTL = time.Second

// Location says where a VM runs. What VCD does not show the user is empty.
type Location struct {
	VDC, VApp, PlacementPolicy, Host string
}

// Locations maps the IDs of a VDC's VMs to where they run. The ID of a vApp
// stands for one of its VMs. Callers share the result and must not change it.
func (c *Client) Locations(ctx context.Context, vdcID string) (map[string]Location, error) {
	return rest.Retry(ctx, func() (map[string]Location, error) {
		return c.locations.Get(ctx, c.pool.lifetime, vdcID, locationsTTL, func(ctx context.Context) (map[string]Location, error) {
			return c.queryLocations(ctx, vdcID)
		})
	})
}

// queryLocations names no fields, and so cannot share the listing: VCD refuses
// a field that it does not have, and most tenants' records have no host.
func (c *Client) queryLocations(ctx context.Context, vdcID string) (map[string]Location, error) {
	vdc, found, err := c.vmRecords(ctx, vdcID, nil)
	if err != nil {
		return nil, err
	}
	var policies []*ComputePolicy
	if slices.ContainsFunc(found, func(r *types.QueryResultVMRecordType) bool { return r.VmPlacementPolicyId != "" }) {
		if policies, err = c.computePolicies(ctx, vdcID, lookupTTL); err != nil && !errors.Is(err, ErrForbidden) {
			return nil, err
		}
	}

	hosts, err := c.hosts(ctx, vdc, found)
	if err != nil {
		return nil, err
	}

	locations := map[string]Location{}
	for _, record := range found {
		at := Location{VDC: vdc.Name, VApp: record.ContainerName, PlacementPolicy: rest.UUIDOf(record.VmPlacementPolicyId), Host: hosts[rest.UUIDOf(record.HREF)]}
		if i := slices.IndexFunc(policies, func(p *ComputePolicy) bool { return p.ID == at.PlacementPolicy }); i >= 0 {
			at.PlacementPolicy = policies[i].Name
		}
		locations[rest.UUIDOf(record.HREF)], locations[rest.UUIDOf(record.ContainerID)] = at, at
	}
	return locations, nil
}

// hosts maps the IDs of VMs to their ESXi hosts. VMware's schema has the host only in the
// administrators' records, so those are read if the user's own records lack it.
func (c *Client) hosts(ctx context.Context, vdc *VDC, own []*types.QueryResultVMRecordType) (map[string]string, error) {
	hosts := hostsIn(own)
	if len(own) == 0 || len(hosts) > 0 || c.hostsWithheld.Load() {
		return hosts, nil
	}
	found, err := rest.Records(ctx, c.rest, rest.Query{Type: types.QtAdminVm, Filter: vmsIn(vdc)},
		func(r *types.QueryResultRecordsType) []*types.QueryResultVMRecordType { return r.AdminVMRecord })
	refused := rest.IsWithheld(err)
	if err != nil && !refused {
		return nil, err
	}
	hosts = hostsIn(found)
	c.hostsWithheld.Store(refused || len(found) > 0 && len(hosts) == 0)
	return hosts, nil
}

func hostsIn(found []*types.QueryResultVMRecordType) map[string]string {
	hosts := map[string]string{}
	for _, record := range found {
		if record.HostName != "" {
			hosts[rest.UUIDOf(record.HREF)] = record.HostName
		}
	}
	return hosts
}
