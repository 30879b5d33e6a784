package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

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

func (l Limit) String() string {
	return strings.TrimSuffix(l.Resource+" of "+l.Of, " of ")
}

// Capacity returns the limits that VCD shows, the one that binds first. It is
// an estimate: others share the VDC, and VCD hides free GPUs and an org's own quotas.
func (d *Driver) Capacity(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) ([]Limit, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.open(machineClass, secret)
	if err != nil {
		return nil, err
	}
	vdc, b, err := c.resolveHome(ctx)
	if err != nil {
		return nil, err
	}
	quotas, err := d.quotaLimits(ctx, c, vdc.ID, b)
	if err != nil {
		return nil, err
	}
	addresses, err := c.addressLimits(ctx, b)
	return append(quotas, addresses...).sorted(), err
}

type limits []Limit

func (all *limits) add(resource, of string, quota spi.Quota, perMachine int64) {
	if quota.Limited && perMachine > 0 {
		free := max(quota.Limit-quota.Used, 0)
		*all = append(*all, Limit{Resource: resource, Of: of, Free: free, PerMachine: perMachine, Machines: free / perMachine})
	}
}

func (all limits) sorted() limits {
	slices.SortStableFunc(all, func(a, b Limit) int { return cmp.Compare(a.Machines, b.Machines) })
	return all
}

func (d *Driver) quotaLimits(ctx context.Context, c *class, vdcID string, b blueprint) (all limits, _ error) {
	compute, err := c.vcd.ComputeQuotas(ctx, vdcID)
	if err != nil {
		return nil, err
	}
	all.add("cpu", "", compute.CPUs, int64(b.size().CPUs))
	all.add("memory", "", compute.MemoryMiB, b.size().MemoryMiB)

	needs, quotas := map[string]int64{}, map[string]spi.Quota{}
	for _, disk := range slices.Concat([]spi.DataDisk{{SizeMiB: b.size().DiskMiB}}, b.dataDisks) {
		name, quota, err := c.vcd.StorageQuota(ctx, vdcID, cmp.Or(disk.StoragePolicy, b.storage))
		if err != nil {
			return nil, fmt.Errorf("read the storage quota: %w", err)
		}
		needs[name], quotas[name] = needs[name]+disk.SizeMiB, quota
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		all.add("storage", name, quotas[name], needs[name])
	}

	listed, err := c.listing(ctx, vdcID, d.options.HintAge)
	if err != nil {
		return nil, err
	}
	all.add("vms", "", spi.Quota{Limited: compute.MaxVMs > 0, Limit: int64(compute.MaxVMs), Used: int64(len(listed))}, 1)
	inVApp := slices.DeleteFunc(listed, func(vm spi.ListedVM) bool { return !strings.EqualFold(vm.VAppName, c.spec.VAppName) })
	all.add("vapp", c.spec.VAppName, spi.Quota{Limited: c.spec.VAppName != "", Limit: maxVMsPerVApp, Used: int64(len(inVApp))}, 1)
	return all.sorted(), nil
}

func (c *class) addressLimits(ctx context.Context, b blueprint) (all limits, _ error) {
	var networks []*spi.Network
	needs := map[string]int64{}
	for _, nic := range b.nics {
		if !nic.DHCP {
			if needs[nic.Network.ID]++; needs[nic.Network.ID] == 1 {
				networks = append(networks, nic.Network)
			}
		}
	}
	for _, network := range networks {
		quota, err := c.vcd.AddressQuota(ctx, network)
		if err != nil {
			return nil, fmt.Errorf("read the address pool of network %q: %w", network.Name, err)
		}
		all.add("addresses", network.Name, quota, needs[network.ID])
	}
	return all.sorted(), nil
}
