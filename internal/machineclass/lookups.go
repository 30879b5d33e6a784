package machineclass

import (
	"context"
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// lookup finds what one key of the providerSpec names.
type lookup struct {
	key string
	// wanted is false if the key is not set, or if there is no VDC to look in.
	wanted bool
	find   func(context.Context) error
}

// Lookups is a group of keys to look up.
type Lookups []lookup

// Run returns an error that names each key which VCD does not know. It stops at any other failure.
func (all Lookups) Run(ctx context.Context) (unknown error) {
	for _, l := range all {
		if !l.wanted {
			continue
		}
		switch err := l.find(ctx); {
		case errors.Is(err, spi.ErrInvalid):
			unknown = problem.Join(unknown, fmt.Errorf("providerSpec.%s: %w", l.key, err))
		case err != nil:
			return fmt.Errorf("look up providerSpec.%s: %w", l.key, err)
		}
	}
	return unknown
}

// Resolver fills in a Resolved group by group, so that the check command can report on each group.
type Resolver struct {
	Resolved
	spec *api.ProviderSpec
	vcd  *spi.Client
	// vdcID is empty if the VDC was not found. The keys that need no VDC are still looked up.
	vdcID string
}

// NewResolver returns a Resolver that has looked up nothing yet.
func (c *Class) NewResolver(vdcID string) *Resolver {
	return &Resolver{Resolved: Resolved{WantedHardware: c.Hardware()}, spec: c.Spec, vcd: c.VCD, vdcID: vdcID}
}

func (r *Resolver) inVDC() bool { return r.vdcID != "" }

func (r *Resolver) vdcLookups() Lookups {
	return Lookups{{"vdc", r.inVDC(), func(ctx context.Context) error { return r.vcd.CheckVDC(ctx, r.vdcID) }}}
}

func (r *Resolver) firmwareLookups() Lookups {
	return Lookups{{"firmware", r.spec.Firmware != "", r.vcd.CheckFirmware}}
}

// ImageLookups find the catalog and the template.
func (r *Resolver) ImageLookups() Lookups {
	return Lookups{
		{"catalogName", r.spec.CatalogName != "", func(ctx context.Context) (err error) {
			r.catalog, err = r.vcd.Catalog(ctx, r.spec.CatalogOrg, r.spec.CatalogName)
			return err
		}},
		{"vAppTemplateName", r.spec.VAppTemplateName != "", func(ctx context.Context) (err error) {
			if r.catalog != nil {
				r.Template, err = r.vcd.Template(ctx, r.catalog, r.spec.VAppTemplateName)
			}
			return err
		}},
	}
}

// NetworkLookups find the network of each NIC.
func (r *Resolver) NetworkLookups() (all Lookups) {
	for i, nic := range r.spec.NICs() {
		key := "networkName"
		if i > 0 {
			key = fmt.Sprintf("additionalNetworks.%d.networkName", i-1)
		}
		all = append(all, lookup{key, r.inVDC() && nic.NetworkName != "", func(ctx context.Context) error {
			network, err := r.vcd.Network(ctx, r.vdcID, nic.NetworkName)
			if err != nil {
				return err
			}
			request := spi.NICRequest{Network: network, DHCP: nic.IPMode == api.IPModeDHCP, Adapter: nic.NetworkAdapterType, Primary: nic.IsPrimary}
			r.NICs = append(r.NICs, request)
			return r.vcd.CheckNIC(request)
		}})
	}
	return all
}

// VAppLookups refuse a shared vApp whose own network is fenced, which would cut a node off. NetworkLookups must have run.
// A create does without them, since it finds the same when it reads the vApp for its clone.
func (r *Resolver) VAppLookups() Lookups {
	return Lookups{{"vAppName", r.spec.VAppName != "", func(ctx context.Context) error {
		vApp, err := r.vcd.VApp(ctx, spi.Place{VDCID: r.vdcID, VApp: r.spec.VAppName})
		if err != nil {
			return err
		}
		return vApp.CheckNICs(r.NICs)
	}}}
}

// PolicyLookups find the compute policies, and apply them to the wanted hardware. ImageLookups must have run.
func (r *Resolver) PolicyLookups() Lookups {
	find := func(policy **spi.ComputePolicy, kind spi.PolicyKind, name string) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			if *policy, err = r.vcd.ComputePolicy(ctx, r.vdcID, kind, name); err != nil {
				return err
			}
			r.WantedHardware, err = (*policy).Apply(r.WantedHardware)
			return err
		}
	}
	return Lookups{
		{"sizingPolicy", r.inVDC() && r.spec.SizingPolicy != "", find(&r.Sizing, spi.SizingPolicy, r.spec.SizingPolicy)},
		{"placementPolicy", r.inVDC() && r.spec.PlacementPolicy != "", find(&r.Placement, spi.PlacementPolicy, r.spec.PlacementPolicy)},
		{"vGpuId", r.inVDC() && r.spec.GPU, find(&r.Placement, spi.GPUPolicy, r.spec.VGPUID)},
		{"vAppTemplateName", r.inVDC(), r.checkFinalPolicies},
	}
}

// checkFinalPolicies checks that the class agrees with the policies that its template does not let a clone change.
// They stay out of the clone request and of a standby's shape, since VCD applies them by itself.
func (r *Resolver) checkFinalPolicies(ctx context.Context) (err error) {
	if r.Template == nil {
		return nil
	}
	if r.Final, err = r.vcd.FinalPolicies(ctx, r.vdcID, r.Template); err != nil {
		return err
	}
	for _, policy := range r.Final {
		named := r.Placement
		if policy.Kind() == spi.SizingPolicy {
			named = r.Sizing
		}
		if conflict := policy.Permits(named, r.WantedHardware); conflict != nil {
			err = problem.Join(err, fmt.Errorf("the template's final %w; make the class agree with it, or use another template", conflict))
		}
	}
	return err
}

// StorageLookups find the storage policies of the root disk and the data disks.
func (r *Resolver) StorageLookups() Lookups {
	find := func(key string, policy **spi.StoragePolicy, name string) lookup {
		return lookup{key, r.inVDC() && name != "", func(ctx context.Context) (err error) {
			*policy, err = r.vcd.StoragePolicy(ctx, r.vdcID, name)
			return err
		}}
	}
	all := Lookups{find("storagePolicy", &r.Storage, r.spec.StoragePolicy)}
	r.DataDisks = make([]spi.DataDisk, len(r.spec.DataDisks))
	for i, disk := range r.spec.DataDisks {
		r.DataDisks[i].SizeMiB = disk.SizeMiB
		all = append(all, find(dataDiskPolicyKey(i), &r.DataDisks[i].StoragePolicy, disk.StoragePolicy))
	}
	return all
}

// StorageChecks find the storage policies that VCD has disabled. A create leaves that to VCD, since
// each check costs a request. A VDC's default policy cannot be disabled.
func (c *Class) StorageChecks(resolved *Resolved) Lookups {
	check := func(key string, policy *spi.StoragePolicy) lookup {
		return lookup{key, policy != nil, func(ctx context.Context) error { return c.VCD.CheckStoragePolicy(ctx, policy) }}
	}
	all := Lookups{check("storagePolicy", resolved.Storage)}
	for i, disk := range resolved.DataDisks {
		all = append(all, check(dataDiskPolicyKey(i), disk.StoragePolicy))
	}
	return all
}

func dataDiskPolicyKey(index int) string { return fmt.Sprintf("dataDisks.%d.storagePolicy", index) }

// SizeLookups check that the template can be given the wanted size. ImageLookups and PolicyLookups must have run.
func (r *Resolver) SizeLookups() Lookups {
	fits := func(wanted spi.Hardware) error {
		if r.Template == nil {
			return nil
		}
		return wanted.Fits(r.Template.Hardware)
	}
	return Lookups{
		{"disk", true, func(context.Context) error { return fits(spi.Hardware{DiskMiB: r.WantedHardware.DiskMiB}) }},
		{"coresPerSocket", true, func(context.Context) error {
			return fits(spi.Hardware{CPUs: r.WantedHardware.CPUs, CoresPerSocket: r.WantedHardware.CoresPerSocket})
		}},
	}
}
