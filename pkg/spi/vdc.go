package spi

import (
	"context"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// VDC is an organization's virtual data center.
type VDC struct {
	ID   string
	Name string

	href            string
	vApps           []lookup.Reference
	networks        []lookup.Reference
	storagePolicies []lookup.Reference
	quotas          ComputeQuotas
	defaultPolicyID string
	// rulesPath is empty if VCD offers the user no affinity rules.
	rulesPath string
	// unusableBecause is the state that keeps the VDC from taking VMs, or empty.
	unusableBecause string
}

// StoragePolicy is a storage policy of a VDC.
type StoragePolicy struct {
	ID string

	href string
}

// VDC returns the organization's VDC of that name or ID.
func (c *Client) VDC(ctx context.Context, name string) (*VDC, error) {
	return rest.Retry(ctx, func() (*VDC, error) {
		id, err := c.vdcIDs.Get(ctx, c.pool.lifetime, name, lookupTTL, func(ctx context.Context) (string, error) {
			return c.findVDC(ctx, name)
		})
		if err != nil {
			return nil, err
		}
		return c.vdc(ctx, id, lookupTTL)
	})
}

// VAppNames returns the names of the vApps that the user sees in a VDC now.
func (c *Client) VAppNames(ctx context.Context, vdcID string) ([]string, error) {
	vdc, err := rest.Retry(ctx, func() (*VDC, error) { return c.vdc(ctx, vdcID, readcache.Fresh) })
	if err != nil {
		return nil, err
	}
	var names []string
	for _, vApp := range vdc.vApps {
		names = append(names, vApp.Name)
	}
	return names, nil
}

func (c *Client) findVDC(ctx context.Context, name string) (string, error) {
	found, err := rest.Records(ctx, c.rest, rest.Query{Type: types.QtOrgVdc},
		func(r *types.QueryResultRecordsType) []*types.QueryResultOrgVdcRecordType { return r.OrgVdcRecord })
	if err != nil {
		return "", err
	}
	var candidates []lookup.Reference
	for _, record := range found {
		candidates = append(candidates, lookup.Reference{Name: record.Name, HREF: record.HREF})
	}
	match, err := lookup.Pick("VDC", name, candidates)
	return match.ID(), err
}

// vdc makes one attempt to read a VDC, unless a read that began at most maxAge ago is cached.
func (c *Client) vdc(ctx context.Context, id string, maxAge time.Duration) (*VDC, error) {
	return c.vdcs.Get(ctx, c.pool.lifetime, id, maxAge, func(ctx context.Context) (*VDC, error) {
		reply, err := rest.Read[vdcReply](ctx, c.rest, rest.Get("/api/vdc/"+id), "Vdc")
		if err != nil {
			return nil, rest.Wrap(err, "read VDC %s", id)
		}
		return newVDC(reply), rest.CheckSameEntity(id, reply.HREF)
	})
}

func newVDC(reply *vdcReply) *VDC {
	vdc := &VDC{ID: rest.UUIDOf(reply.HREF), Name: reply.Name, href: reply.HREF, quotas: reply.quotas(), unusableBecause: reply.unusableBecause()}
	if reply.DefaultComputePolicy != nil {
		vdc.defaultPolicyID = rest.UUIDOf(reply.DefaultComputePolicy.HREF)
	}
	for _, link := range reply.Link {
		if link.Rel == "down" && strings.EqualFold(link.Type, mimeAffinityRules) {
			vdc.rulesPath = rest.PathOf(link.HREF)
		}
	}
	for _, entities := range reply.ResourceEntities {
		for _, entity := range entities.ResourceEntity {
			if strings.EqualFold(entity.Type, types.MimeVApp) {
				vdc.vApps = append(vdc.vApps, lookup.Reference{Name: entity.Name, HREF: entity.HREF})
			}
		}
	}
	for _, available := range reply.AvailableNetworks {
		for _, network := range available.Network {
			vdc.networks = append(vdc.networks, lookup.Reference{Name: network.Name, HREF: network.HREF})
		}
	}
	if reply.VdcStorageProfiles != nil {
		for _, policy := range reply.VdcStorageProfiles.VdcStorageProfile {
			vdc.storagePolicies = append(vdc.storagePolicies, lookup.Reference{Name: policy.Name, HREF: policy.HREF})
		}
	}
	return vdc
}

// pickInVDC finds a name among the candidates that a VDC offers, such as its networks.
func (c *Client) pickInVDC(ctx context.Context, vdcID, kind, name string, candidates func(*VDC) []lookup.Reference) (lookup.Reference, error) {
	read := func(maxAge time.Duration) (*VDC, error) { return c.vdc(ctx, vdcID, maxAge) }
	return findOrReread(read, func(vdc *VDC) (lookup.Reference, error) {
		match, err := lookup.Pick(kind, name, candidates(vdc))
		return match, rest.Wrap(err, "in VDC %q", vdc.Name)
	})
}

// StoragePolicy returns the VDC's storage policy of that name or ID.
func (c *Client) StoragePolicy(ctx context.Context, vdcID, name string) (*StoragePolicy, error) {
	return rest.Retry(ctx, func() (*StoragePolicy, error) {
		match, err := c.pickInVDC(ctx, vdcID, "storage policy", name, func(v *VDC) []lookup.Reference { return v.storagePolicies })
		if err != nil {
			return nil, err
		}
		return &StoragePolicy{ID: match.ID(), href: match.HREF}, nil
	})
}

// CheckVDC returns an ErrInvalid if the VDC takes no new VMs. If it does take them, a cached read is enough.
//
// This and the other Check methods are for callers who are about to make a VM. The lookups
// do not make these checks, because VMs must still be found and deleted in a disabled VDC.
func (c *Client) CheckVDC(ctx context.Context, vdcID string) error {
	read := func(maxAge time.Duration) (*VDC, error) { return c.vdc(ctx, vdcID, maxAge) }
	check := func(vdc *VDC) (*VDC, error) {
		if vdc.unusableBecause != "" {
			return nil, rest.Errorf(ErrInvalid, "VDC %q %s, so no VM can be made or started in it; ask its provider, or use another", vdc.Name, vdc.unusableBecause)
		}
		return vdc, nil
	}
	_, err := rest.Retry(ctx, func() (*VDC, error) { return findOrReread(read, check) })
	return err
}

// unusableBecause returns the state that keeps the VDC from taking VMs, or "".
func (r *vdcReply) unusableBecause() string {
	switch {
	case r.Status != nil && *r.Status == statusFailedCreation:
		return "could not be created"
	case r.Status != nil && *r.Status == statusUnresolved:
		return "is still being created"
	case r.IsEnabled != nil && !*r.IsEnabled:
		return "is disabled"
	}
	return ""
}

// CheckStoragePolicy returns an ErrInvalid if the policy takes no new disks.
// It costs a request, so it is for checking a class and not for each clone.
func (c *Client) CheckStoragePolicy(ctx context.Context, policy *StoragePolicy) error {
	reply, err := rest.Retry(ctx, func() (*types.VdcStorageProfile, error) { return c.storageProfile(ctx, policy.ID) })
	switch {
	case rest.IsWithheld(err):
		return nil
	case err == nil && reply.Enabled != nil && !*reply.Enabled:
		return rest.Errorf(ErrInvalid, "storage policy %q is disabled, so it takes no new disks; ask the provider to enable it, or use another", reply.Name)
	}
	return err
}

// vdcReply adds to the SDK's type what that lacks or misreads.
type vdcReply struct {
	types.Vdc
	VCPUMHz int64 `xml:"VCpuInMhz2"`
	// These two are optional, and the SDK's type would read their absence as unfinished and disabled.
	Status    *int `xml:"status,attr"`
	IsEnabled *bool
}
