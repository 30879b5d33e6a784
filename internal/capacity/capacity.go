// Package capacity estimates how many more Machines of a class fit into VCD's quotas and address pools.
package capacity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// maxVMsPerVApp is what a vApp is believed to hold. VCD does not say.
const maxVMsPerVApp = 128

// Limit is one thing that bounds how many more machines of a class fit.
type Limit struct {
	// Resource is cpu, memory, storage, vms, vapp or addresses.
	Resource string `json:"resource"`
	// Of names the storage policy, vApp or network.
	Of string `json:"of,omitempty"`
	// Free and PerMachine are in MiB for memory and storage, and otherwise counts.
	Free       int64 `json:"free"`
	PerMachine int64 `json:"perMachine"`
	Machines   int64 `json:"machines"`
}

// String names the limit for a message.
func (l Limit) String() string {
	if l.Of == "" {
		return l.Resource
	}
	return l.Resource + " of " + l.Of
}

type limits []Limit

func (all *limits) add(resource, of string, quota spi.Quota, perMachine int64) {
	if quota.Limited && perMachine > 0 {
		free := max(quota.Limit-quota.Used, 0)
		*all = append(*all, Limit{Resource: resource, Of: of, Free: free, PerMachine: perMachine, Machines: free / perMachine})
	}
}

func tightestFirst(all []Limit) []Limit {
	slices.SortStableFunc(all, func(a, b Limit) int { return cmp.Compare(a.Machines, b.Machines) })
	return all
}

// Limits returns all limits that VCD shows, the tightest first. It counts VMs in a listing of at most that age.
func Limits(ctx context.Context, class *machineclass.Class, maxAge time.Duration) ([]Limit, error) {
	vdc, resolved, err := class.ResolveInCurrentVDC(ctx)
	if err != nil {
		return nil, err
	}
	quotas, err := QuotaLimits(ctx, class, vdc.ID, resolved, maxAge)
	if err != nil {
		return nil, err
	}
	addresses, err := AddressLimits(ctx, class.VCD, resolved.NICs)
	return tightestFirst(append(quotas, addresses...)), err
}

// QuotaLimits returns the limits of the VDC and the vApp, the tightest first.
func QuotaLimits(ctx context.Context, class *machineclass.Class, vdcID string, resolved *machineclass.Resolved, maxAge time.Duration) ([]Limit, error) {
	var all limits
	compute, err := class.VCD.ComputeQuotas(ctx, vdcID)
	if err != nil {
		return nil, err
	}
	size := resolved.Size()
	all.add("cpu", "", compute.CPUs, int64(size.CPUs))
	all.add("memory", "", compute.MemoryMiB, size.MemoryMiB)

	needs, quotas := map[string]int64{}, map[string]spi.Quota{}
	for _, disk := range slices.Concat([]spi.DataDisk{{SizeMiB: size.DiskMiB}}, resolved.DataDisks) {
		policy, quota, err := class.VCD.StorageQuota(ctx, vdcID, cmp.Or(disk.StoragePolicy, resolved.Storage))
		if err != nil {
			return nil, fmt.Errorf("read the storage quota: %w", err)
		}
		needs[policy] += disk.SizeMiB
		quotas[policy] = quota
	}
	for _, policy := range slices.Sorted(maps.Keys(needs)) {
		all.add("storage", policy, quotas[policy], needs[policy])
	}

	listed, err := class.ListVMs(ctx, vdcID, maxAge)
	if err != nil {
		return nil, err
	}
	all.add("vms", "", spi.Quota{Limited: compute.MaxVMs > 0, Limit: int64(compute.MaxVMs), Used: int64(len(listed))}, 1)
	vAppName := class.Spec.VAppName
	inVApp := slices.DeleteFunc(listed, func(vm spi.ListedVM) bool { return !strings.EqualFold(vm.VAppName, vAppName) })
	all.add("vapp", vAppName, spi.Quota{Limited: vAppName != "", Limit: maxVMsPerVApp, Used: int64(len(inVApp))}, 1)
	return tightestFirst(all), nil
}

// AddressLimits returns the limits of the static pools that the NICs draw from, the tightest first.
func AddressLimits(ctx context.Context, vcd *spi.Client, nics []spi.NICRequest) ([]Limit, error) {
	var networks []*spi.Network
	needs := map[string]int64{}
	for _, nic := range nics {
		if nic.DHCP {
			continue
		}
		if needs[nic.Network.ID] == 0 {
			networks = append(networks, nic.Network)
		}
		needs[nic.Network.ID]++
	}
	var all limits
	for _, network := range networks {
		quota, err := vcd.AddressQuota(ctx, network)
		if err != nil {
			return nil, fmt.Errorf("read the address pool of network %q: %w", network.Name, err)
		}
		all.add("addresses", network.Name, quota, needs[network.ID])
	}
	return tightestFirst(all), nil
}
