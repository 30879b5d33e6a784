package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// blueprint is what the names in a class stand for in one VDC.
type blueprint struct {
	catalog  *spi.Catalog
	template *spi.Template
	network  *spi.Network
	storage  *spi.StoragePolicy
	gpu      *spi.GPUPolicy
}

// lookup finds what one key of the providerSpec names.
type lookup struct {
	key string
	// possible is false if the key is not set, or needs something that was not found.
	possible func() bool
	find     func() error
}

func (c *class) lookups(ctx context.Context, vdcID string, b *blueprint) []lookup {
	spec := c.spec
	return []lookup{
		{"catalogName", func() bool { return spec.CatalogName != "" }, func() (err error) {
			b.catalog, err = c.vcd.Catalog(ctx, spec.CatalogOrg, spec.CatalogName)
			return err
		}},
		{"vAppTemplateName", func() bool { return spec.VAppTemplateName != "" && b.catalog != nil }, func() (err error) {
			b.template, err = c.vcd.Template(ctx, b.catalog, spec.VAppTemplateName)
			return err
		}},
		{"disk", func() bool { return b.template != nil }, func() error {
			return c.hardware().Fits(b.template.Hardware)
		}},
		{"networkName", func() bool { return spec.NetworkName != "" && vdcID != "" }, func() (err error) {
			b.network, err = c.vcd.Network(ctx, vdcID, spec.NetworkName)
			return err
		}},
		{"storagePolicy", func() bool { return spec.StoragePolicy != "" && vdcID != "" }, func() (err error) {
			b.storage, err = c.vcd.StoragePolicy(ctx, vdcID, spec.StoragePolicy)
			return err
		}},
		{"vGpuId", func() bool { return spec.GPU && vdcID != "" }, func() (err error) {
			if b.gpu, err = c.vcd.GPUPolicy(ctx, vdcID, spec.VGPUID); err != nil {
				return err
			}
			return b.gpu.Allows(c.hardware())
		}},
	}
}

// resolve reports every name that VCD does not know, but stops at any other
// failure. For a class without mistakes, the blueprint is complete.
func (c *class) resolve(ctx context.Context, vdcID string) (blueprint, error) {
	var (
		b       blueprint
		unknown error
	)
	for _, lookup := range c.lookups(ctx, vdcID, &b) {
		if !lookup.possible() {
			continue
		}
		switch err := lookup.find(); {
		case errors.Is(err, spi.ErrInvalid):
			unknown = joined(unknown, fmt.Errorf("providerSpec.%s: %w", lookup.key, err))
		case err != nil:
			return blueprint{}, fmt.Errorf("look up providerSpec.%s: %w", lookup.key, err)
		}
	}
	if unknown != nil {
		return blueprint{}, problemf(codes.InvalidArgument, "MachineClass %q does not fit VCD: %w", c.object.Name, unknown)
	}
	return b, nil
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
	_, err := c.resolve(ctx, vdcID)
	return joined(c.mistakes, vdcErr, err)
}
