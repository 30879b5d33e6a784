package spi

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// VDC is an organization's virtual data center.
type VDC struct {
	ID   string
	Name string

	href            string
	vApps           []reference
	networks        []reference
	storagePolicies []reference
	quotas          ComputeQuotas
	defaultPolicyID string
	// rulesPath is empty if VCD offers the user no affinity rules.
	rulesPath string
	// unusable is the state that keeps it from taking VMs, or empty.
	unusable string
}

// StoragePolicy is a storage policy of a VDC.
type StoragePolicy struct {
	ID string

	href string
}

// VDC returns the organization's VDC of that name or ID.
func (c *Client) VDC(ctx context.Context, name string) (*VDC, error) {
	return retry(ctx, func() (*VDC, error) {
		id, err := c.vdcIDs.get(ctx, c.pool, name, lookupTTL, func(ctx context.Context) (string, error) {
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
	vdc, err := retry(ctx, func() (*VDC, error) { return c.vdc(ctx, vdcID, fresh) })
	if err != nil {
		return nil, err
	}
	var names []string
	for _, vApp := range vdc.vApps {
		names = append(names, vApp.name)
	}
	return names, nil
}

func (c *Client) findVDC(ctx context.Context, name string) (string, error) {
	found, err := records(ctx, c, query{kind: types.QtOrgVdc},
		func(r *types.QueryResultRecordsType) []*types.QueryResultOrgVdcRecordType { return r.OrgVdcRecord })
	if err != nil {
		return "", err
	}
	var candidates []reference
	for _, record := range found {
		candidates = append(candidates, reference{name: record.Name, href: record.HREF})
	}
	match, err := pick("VDC", name, candidates)
	return match.id(), err
}

func (c *Client) vdc(ctx context.Context, id string, maxAge time.Duration) (*VDC, error) {
	return c.vdcs.get(ctx, c.pool, id, maxAge, func(ctx context.Context) (*VDC, error) {
		reply, err := read[vdcReply](ctx, c, get("/api/vdc/"+id), "Vdc")
		if err != nil {
			return nil, describe(err, "read VDC %s", id)
		}
		vdc := newVDC(&reply.Vdc)
		vdc.quotas, vdc.unusable = reply.quotas(), reply.unusable()
		return vdc, sameEntity(id, reply.HREF)
	})
}

func newVDC(reply *types.Vdc) *VDC {
	vdc := &VDC{ID: uuidOf(reply.HREF), Name: reply.Name, href: reply.HREF}
	if reply.DefaultComputePolicy != nil {
		vdc.defaultPolicyID = uuidOf(reply.DefaultComputePolicy.HREF)
	}
	for _, link := range reply.Link {
		if link.Rel == "down" && strings.EqualFold(link.Type, mimeAffinityRules) {
			vdc.rulesPath = pathOf(link.HREF)
		}
	}
	for _, entities := range reply.ResourceEntities {
		for _, entity := range entities.ResourceEntity {
			if strings.EqualFold(entity.Type, types.MimeVApp) {
				vdc.vApps = append(vdc.vApps, reference{name: entity.Name, href: entity.HREF})
			}
		}
	}
	for _, available := range reply.AvailableNetworks {
		for _, network := range available.Network {
			vdc.networks = append(vdc.networks, reference{name: network.Name, href: network.HREF})
		}
	}
	if reply.VdcStorageProfiles != nil {
		for _, policy := range reply.VdcStorageProfiles.VdcStorageProfile {
			vdc.storagePolicies = append(vdc.storagePolicies, reference{name: policy.Name, href: policy.HREF})
		}
	}
	return vdc
}

// pickInVDC finds a name among a VDC's things. It reads the VDC again before it
// says no, since the thing may just have been added.
func (c *Client) pickInVDC(ctx context.Context, vdcID, kind, name string, among func(*VDC) []reference) (match reference, err error) {
	for _, maxAge := range []time.Duration{lookupTTL, fresh} {
		var vdc *VDC
		if vdc, err = c.vdc(ctx, vdcID, maxAge); err != nil {
			return reference{}, err
		}
		if match, err = pick(kind, name, among(vdc)); !errors.Is(err, ErrInvalid) {
			break
		}
		err = describe(err, "in VDC %q", vdc.Name)
	}
	return match, err
}

// StoragePolicy returns the VDC's storage policy of that name or ID.
func (c *Client) StoragePolicy(ctx context.Context, vdcID, name string) (*StoragePolicy, error) {
	return retry(ctx, func() (*StoragePolicy, error) {
		match, err := c.pickInVDC(ctx, vdcID, "storage policy", name, func(v *VDC) []reference { return v.storagePolicies })
		if err != nil {
			return nil, err
		}
		return &StoragePolicy{ID: match.id(), href: match.href}, nil
	})
}
