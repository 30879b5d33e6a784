package driver

import (
	"context"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// checkFinalPolicies holds the class to the policies that its template does not let a clone change.
// They stay out of the clone request and of a standby's shape, since VCD applies them by itself.
func (c *class) checkFinalPolicies(ctx context.Context, vdcID string, b *blueprint) (err error) {
	if b.template == nil {
		return nil
	}
	if b.final, err = c.vcd.FinalPolicies(ctx, vdcID, b.template); err != nil {
		return err
	}
	for _, policy := range b.final {
		named := b.placement
		if policy.Kind() == spi.SizingPolicy {
			named = b.sizing
		}
		if conflict := policy.Permits(named, b.wish); conflict != nil {
			err = joined(err, fmt.Errorf("the template's final %w; make the class agree with it, or use another template", conflict))
		}
	}
	return err
}

// checkUnnamedGPU warns of a class that is no GPU pool, but whose VMs would each take a vGPU.
func (p *preflight) checkUnnamedGPU(ctx context.Context, vdcID string, b blueprint) {
	const check, message = "vgpu", "the class is no GPU pool, but %s is the vGPU policy %q, so each VM may take a GPU that no pod can use"
	if b.placement != nil {
		return
	}
	for _, policy := range b.final {
		switch policy.Kind() {
		case spi.GPUPolicy:
			p.warn(check, fmt.Sprintf(message, "the template's final policy", policy.Name), "name that policy in vGpuId, or use another template")
			return
		case spi.PlacementPolicy:
			return // It takes the place of a default vGPU policy.
		case spi.SizingPolicy:
		}
	}
	// A class that names no policy needs no right to read them, so a failure is no finding.
	if policy, err := p.class.vcd.DefaultComputePolicy(ctx, vdcID); err == nil && policy != nil && policy.Kind() == spi.GPUPolicy {
		p.warn(check, fmt.Sprintf(message, "the VDC's default", policy.Name), "name a placementPolicy, or ask the provider for another default")
	}
}
