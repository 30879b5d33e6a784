package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// blueprint is what the names in a class stand for in one VDC.
type blueprint struct {
	catalog           *spi.Catalog
	template          *spi.Template
	storage           *spi.StoragePolicy
	sizing, placement *spi.ComputePolicy
	// final are the policies that the template forces on its clones.
	final     []*spi.ComputePolicy
	nics      []spi.NICRequest
	dataDisks []spi.DataDisk
	// wish is the size that the class and its policies ask for.
	wish spi.Hardware
}

// size is what a VM will really have.
func (b *blueprint) size() spi.Hardware { return b.wish.Over(b.template.Hardware) }

// lookup finds what one key of the providerSpec names.
type lookup struct {
	key string
	// set is false if the key is not, or if there is no VDC to look in.
	set  bool
	find func() error
}

// lookups come in an order in which each finds what it needs.
func (c *class) lookups(ctx context.Context, vdcID string, b *blueprint) []lookup {
	usableVDC := lookup{"vdc", vdcID != "", func() error { return c.vcd.CheckVDC(ctx, vdcID) }}
	return slices.Concat([]lookup{usableVDC}, c.imageLookups(ctx, b), c.networkLookups(ctx, vdcID, b), c.policyLookups(ctx, vdcID, b), c.storageLookups(ctx, vdcID, b), b.sizeLookups(),
		[]lookup{c.firmwareLookup(ctx)})
}

func (b *blueprint) sizeLookups() []lookup {
	return []lookup{
		{"disk", true, func() error { return b.fits(spi.Hardware{DiskMiB: b.wish.DiskMiB}) }},
		{"coresPerSocket", true, func() error { return b.fits(spi.Hardware{CPUs: b.wish.CPUs, CoresPerSocket: b.wish.CoresPerSocket}) }},
	}
}

func (b *blueprint) fits(wish spi.Hardware) error {
	if b.template == nil {
		return nil
	}
	return wish.Fits(b.template.Hardware)
}

func (c *class) imageLookups(ctx context.Context, b *blueprint) []lookup {
	return []lookup{
		{"catalogName", c.spec.CatalogName != "", func() (err error) {
			b.catalog, err = c.vcd.Catalog(ctx, c.spec.CatalogOrg, c.spec.CatalogName)
			return err
		}},
		{"vAppTemplateName", c.spec.VAppTemplateName != "", func() (err error) {
			if b.catalog != nil {
				b.template, err = c.vcd.Template(ctx, b.catalog, c.spec.VAppTemplateName)
			}
			return err
		}},
	}
}

func (c *class) policyLookups(ctx context.Context, vdcID string, b *blueprint) []lookup {
	find := func(policy **spi.ComputePolicy, kind spi.PolicyKind, name string) func() error {
		return func() (err error) {
			if *policy, err = c.vcd.ComputePolicy(ctx, vdcID, kind, name); err == nil {
				b.wish, err = (*policy).Apply(b.wish)
			}
			return err
		}
	}
	spec, inVDC := c.spec, vdcID != ""
	return []lookup{
		{"sizingPolicy", inVDC && spec.SizingPolicy != "", find(&b.sizing, spi.SizingPolicy, spec.SizingPolicy)},
		{"placementPolicy", inVDC && spec.PlacementPolicy != "", find(&b.placement, spi.PlacementPolicy, spec.PlacementPolicy)},
		{"vGpuId", inVDC && spec.GPU, find(&b.placement, spi.GPUPolicy, spec.VGPUID)},
		{"vAppTemplateName", inVDC, func() error { return c.checkFinalPolicies(ctx, vdcID, b) }},
	}
}

func (c *class) networkLookups(ctx context.Context, vdcID string, b *blueprint) (lookups []lookup) {
	for i, nic := range c.spec.NICs() {
		key := "networkName"
		if i > 0 {
			key = fmt.Sprintf("additionalNetworks.%d.networkName", i-1)
		}
		lookups = append(lookups, lookup{key, vdcID != "" && nic.NetworkName != "", func() error {
			network, err := c.vcd.Network(ctx, vdcID, nic.NetworkName)
			if err != nil {
				return err
			}
			request := spi.NICRequest{Network: network, DHCP: nic.IPMode == api.IPModeDHCP, Adapter: nic.NetworkAdapterType, Primary: nic.IsPrimary}
			b.nics = append(b.nics, request)
			return c.vcd.CheckNIC(request)
		}})
	}
	return lookups
}

func (c *class) storageLookups(ctx context.Context, vdcID string, b *blueprint) []lookup {
	find := func(key string, policy **spi.StoragePolicy, name string) lookup {
		return lookup{key, vdcID != "" && name != "", func() (err error) {
			*policy, err = c.vcd.StoragePolicy(ctx, vdcID, name)
			return err
		}}
	}
	lookups := []lookup{find("storagePolicy", &b.storage, c.spec.StoragePolicy)}
	b.dataDisks = make([]spi.DataDisk, len(c.spec.DataDisks))
	for i, disk := range c.spec.DataDisks {
		b.dataDisks[i].SizeMiB = disk.SizeMiB
		lookups = append(lookups, find(fmt.Sprintf("dataDisks.%d.storagePolicy", i), &b.dataDisks[i].StoragePolicy, disk.StoragePolicy))
	}
	return lookups
}

// resolve reports every name that VCD does not know, but stops at any other
// failure. For a class without mistakes, the blueprint is complete.
func (c *class) resolve(ctx context.Context, vdcID string) (blueprint, error) {
	b := blueprint{wish: c.hardware()}
	err := c.lookUp(c.lookups(ctx, vdcID, &b))
	return b, err
}

// resolveHome resolves a class that has no mistakes, where it makes VMs now.
func (c *class) resolveHome(ctx context.Context) (*spi.VDC, blueprint, error) {
	if c.mistakes != nil {
		return nil, blueprint{}, c.mistakes
	}
	vdc, err := c.findVDC(ctx)
	if err != nil {
		return nil, blueprint{}, err
	}
	b, err := c.resolve(ctx, vdc.ID)
	return vdc, b, err
}

func (c *class) lookUp(lookups []lookup) error {
	err := runLookups(lookups)
	if errors.Is(err, spi.ErrInvalid) {
		return problemf(codes.InvalidArgument, "MachineClass %q does not fit VCD: %w", c.object.Name, err)
	}
	return err
}

func runLookups(lookups []lookup) (unknown error) {
	for _, lookup := range lookups {
		if !lookup.set {
			continue
		}
		switch err := lookup.find(); {
		case errors.Is(err, spi.ErrInvalid):
			unknown = joined(unknown, fmt.Errorf("providerSpec.%s: %w", lookup.key, err))
		case err != nil:
			return fmt.Errorf("look up providerSpec.%s: %w", lookup.key, err)
		}
	}
	return unknown
}

// diagnose returns all that is wrong with the class: its mistakes, and what VCD
// says to the keys that could be read. So one round of edits mends it.
func (c *class) diagnose(ctx context.Context) error {
	if _, err := c.vcd.Login(ctx); err != nil {
		return joined(c.mistakes, err)
	}
	var (
		vdcID  string
		vdcErr error
	)
	if c.vdcName() != "" {
		var vdc *spi.VDC
		if vdc, vdcErr = c.findVDC(ctx); vdcErr == nil {
			vdcID = vdc.ID
		} else if !errors.Is(vdcErr, spi.ErrInvalid) {
			return joined(c.mistakes, vdcErr)
		}
	}
	b, err := c.resolve(ctx, vdcID)
	if err == nil || errors.Is(err, spi.ErrInvalid) {
		err = joined(err, c.lookUp(c.storageChecks(ctx, &b)))
	}
	return joined(c.mistakes, vdcErr, err)
}
