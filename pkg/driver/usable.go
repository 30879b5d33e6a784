package driver

import (
	"context"
	"fmt"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// storageChecks finds disabled storage policies. A create leaves that to VCD, since each costs a request.
// The blueprint's policies must have been looked up. A VDC's default policy cannot be disabled.
func (c *class) storageChecks(ctx context.Context, b *blueprint) []lookup {
	check := func(key string, policy *spi.StoragePolicy) lookup {
		return lookup{key, policy != nil, func() error { return c.vcd.CheckStoragePolicy(ctx, policy) }}
	}
	checks := []lookup{check("storagePolicy", b.storage)}
	for i, disk := range b.dataDisks {
		checks = append(checks, check(fmt.Sprintf("dataDisks.%d.storagePolicy", i), disk.StoragePolicy))
	}
	return checks
}

// networkWarnings says what the class's networks leave a guest without.
func (b *blueprint) networkWarnings() (warnings []string) {
	primary := max(slices.IndexFunc(b.nics, func(nic spi.NICRequest) bool { return nic.Primary }), 0)
	for i, nic := range b.nics {
		warnings = append(warnings, nic.Lacks(i == primary)...)
	}
	return warnings
}

// vAppCheck finds a network of the shared vApp that would cut a node off. A create finds that when it reads the vApp for its clone.
func (c *class) vAppCheck(ctx context.Context, vdcID string, b *blueprint) []lookup {
	return []lookup{{"vAppName", c.spec.VAppName != "", func() error {
		vApp, err := c.vcd.VApp(ctx, spi.Place{VDCID: vdcID, VApp: c.spec.VAppName})
		if err != nil {
			return err
		}
		return vApp.CheckNICs(b.nics)
	}}}
}
