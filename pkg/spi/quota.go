package spi

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// usageTTL is just long enough for the classes of one VDC to share the reads of its usage.
const usageTTL = 5 * time.Second

// Quota is a limit, and how much of it is taken.
type Quota struct {
	// Limited is false where there is no limit, or VCD does not show one.
	Limited     bool
	Limit, Used int64
}

func quotaOf(limit, used int64) Quota { return Quota{Limited: limit > 0, Limit: limit, Used: used} }

// ComputeQuotas are the limits of a VDC. MaxVMs is no Quota, since VCD does not say how many VMs the VDC holds.
type ComputeQuotas struct {
	CPUs, MemoryMiB Quota
	// MaxVMs is zero for no limit.
	MaxVMs int
}

func (r *vdcReply) quotas() ComputeQuotas {
	quotas := ComputeQuotas{MaxVMs: r.VMQuota}
	// A reservation pool admits a VM of any size, and shows its use in other terms.
	if len(r.ComputeCapacity) == 0 || r.AllocationModel == "ReservationPool" {
		return quotas
	}
	if cpu := r.ComputeCapacity[0].CPU; cpu != nil && r.VCPUMHz > 0 {
		// VCD counts CPU in MHz or GHz. The limit is rounded down to whole vCPUs, and the use is rounded up.
		scale := int64(1)
		if strings.EqualFold(cpu.Units, "GHz") {
			scale = 1000
		}
		quotas.CPUs = Quota{Limited: cpu.Limit > 0, Limit: cpu.Limit * scale / r.VCPUMHz, Used: (cpu.Used*scale + r.VCPUMHz - 1) / r.VCPUMHz}
	}
	if memory := r.ComputeCapacity[0].Memory; memory != nil {
		quotas.MemoryMiB = inMiB(memory.Units, memory.Limit, memory.Used)
	}
	return quotas
}

// inMiB converts a quota from VCD's units, in which "MB" means MiB and "GB" means GiB.
func inMiB(units string, limit, used int64) Quota {
	if strings.EqualFold(units, "GB") {
		return quotaOf(limit<<10, used<<10)
	}
	return quotaOf(limit, used)
}

// ComputeQuotas reads the VDC's quotas.
func (c *Client) ComputeQuotas(ctx context.Context, vdcID string) (ComputeQuotas, error) {
	vdc, err := rest.Retry(ctx, func() (*VDC, error) { return c.vdc(ctx, vdcID, usageTTL) })
	if err != nil {
		return ComputeQuotas{}, err
	}
	return vdc.quotas, nil
}

// StorageQuota returns the name and the quota, in MiB, of a storage policy or, for nil, of the VDC's default one.
func (c *Client) StorageQuota(ctx context.Context, vdcID string, policy *StoragePolicy) (name string, _ Quota, _ error) {
	reply, err := rest.Retry(ctx, func() (*types.VdcStorageProfile, error) {
		if policy != nil {
			return c.storageProfile(ctx, policy.ID)
		}
		vdc, err := c.vdc(ctx, vdcID, lookupTTL)
		if err != nil {
			return nil, err
		}
		for _, candidate := range vdc.storagePolicies {
			reply, err := c.storageProfile(ctx, candidate.ID())
			if err != nil || reply.Default {
				return reply, err
			}
		}
		return nil, rest.Errorf(ErrInvalid, "VDC %q has no default storage policy", vdc.Name)
	})
	if err != nil {
		return "", Quota{}, err
	}
	return reply.Name, quotaOf(reply.Limit, reply.StorageUsedMB), nil
}

func (c *Client) storageProfile(ctx context.Context, id string) (*types.VdcStorageProfile, error) {
	return c.storageProfiles.Get(ctx, c.pool.lifetime, id, usageTTL, func(ctx context.Context) (*types.VdcStorageProfile, error) {
		return rest.Read[types.VdcStorageProfile](ctx, c.rest, rest.Get("/api/vdcStorageProfile/"+id), "VdcStorageProfile")
	})
}

// AddressQuota reads how full a network's static pool is. One without a pool has a limit of zero.
func (c *Client) AddressQuota(ctx context.Context, network *Network) (Quota, error) {
	return rest.Retry(ctx, func() (Quota, error) {
		return c.addressQuotas.Get(ctx, c.pool.lifetime, network.ID, usageTTL, func(ctx context.Context) (Quota, error) {
			body, err := c.rest.Send(ctx, rest.Get("/cloudapi/1.0.0/orgVdcNetworks/urn:vcloud:network:"+network.ID))
			if err != nil {
				return Quota{}, err
			}
			var reply types.OpenApiOrgVdcNetwork
			switch {
			case json.Unmarshal(body, &reply) != nil || reply.ID == "":
				return Quota{}, rest.Errorf(ErrUnavailable, "expected a network from VCD, but got %s", rest.Excerpt(body))
			case reply.TotalIpCount == nil || reply.UsedIpCount == nil:
				return Quota{}, nil
			}
			return Quota{Limited: true, Limit: int64(*reply.TotalIpCount), Used: int64(*reply.UsedIpCount)}, nil
		})
	})
}
