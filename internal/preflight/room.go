package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/capacity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// checkRoom checks whether that many machines fit into the address pools and the quotas.
func (c *checker) checkRoom(ctx context.Context, vdcID string, resolved *machineclass.Resolved, machines int) {
	if slices.ContainsFunc(resolved.NICs, func(nic spi.NICRequest) bool { return !nic.DHCP }) {
		limits, err := capacity.AddressLimits(ctx, c.class.VCD, resolved.NICs)
		c.reviewLimits("addresses", limits, err, machines, "enlarge the network's static pool, or use ipMode DHCP")
	}
	if resolved.Template != nil {
		limits, err := capacity.QuotaLimits(ctx, c.class, vdcID, resolved, c.hintAge)
		c.reviewLimits("quota", limits, err, machines, "free capacity in the VDC, or ask its provider for more")
	}
}

func (c *checker) reviewLimits(check string, limits []capacity.Limit, err error, machines int, advice string) {
	if err != nil {
		c.Warn(check, "the limits cannot be read: "+err.Error(), "look them up in VCD's portal")
		return
	}
	if len(limits) == 0 {
		c.Pass(check, "VCD shows no limit")
		return
	}
	tightest := limits[0]
	if tightest.Machines >= int64(machines) {
		c.Pass(check, "room for %d more machines, limited by %s", tightest.Machines, tightest)
		return
	}
	message := fmt.Sprintf("room for %d more machines where %d may be needed, limited by %s: %d free, and each takes %d",
		tightest.Machines, machines, tightest, tightest.Free, tightest.PerMachine)
	// Standbys hold room that a Machine can claim, so a class that has some may work in a full VDC.
	if tightest.Machines == 0 && c.class.Spec.Standby == 0 {
		c.Fail(check, message, advice)
	} else {
		c.Warn(check, message, advice)
	}
}
