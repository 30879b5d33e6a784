package preflight

import (
	"context"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// rightsOf returns the rights without which the class cannot work, and those without which a part of it may not.
func rightsOf(class *machineclass.Class, channel api.Channel) (needed, useful []string) {
	spec := class.Spec
	needed = []string{
		"vApp: Create / Reconfigure", "vApp: Delete", "vApp: Power Operations", "vApp: Edit Properties", "vApp: Edit VM Properties",
		"vApp: Edit VM CPU", "vApp: Edit VM Memory", "vApp: Edit VM Hard Disk", "vApp: Edit VM Network",
		"vApp Template / Media: View", "vApp Template: Checkout",
		"Catalog: View Private and Shared Catalogs", "Organization: View", "Organization vDC Network: View Properties",
	}
	useful = []string{"Organization vDC Named Disk: View Properties"}
	const extraConfig = "vApp: Allow All Extra Config"
	if channel == api.ChannelExtraConfig || len(spec.ExtraConfig) > 0 {
		needed = append(needed, extraConfig)
	} else {
		useful = append(useful, extraConfig)
	}
	if spec.GPU || spec.SizingPolicy != "" || spec.PlacementPolicy != "" {
		needed = append(needed, "Organization vDC Compute Policy: View")
		useful = append(useful, "vApp: Edit VM Compute Policy")
	}
	if spec.CatalogOrg != "" && !strings.EqualFold(spec.CatalogOrg, class.Secret.Org) {
		useful = append(useful, "Catalog: View Published Catalogs")
	}
	if spec.AntiAffinity != api.AntiAffinityNone {
		useful = append(useful, "Organization vDC: VM-VM Affinity Edit")
	}
	if spec.DiskMiB != 0 || len(spec.DataDisks) > 0 {
		useful = append(useful, "vApp: VM Migrate, Force Undeploy, Relocate, Consolidate")
	}
	return needed, useful
}

func (c *checker) checkRights(ctx context.Context, channel api.Channel) {
	has, err := c.class.VCD.Rights(ctx)
	needed, useful := rightsOf(c.class, channel)
	c.ReviewRights("rights", finding.Rights{Has: has, Err: err, Needed: needed, Useful: useful}, "VMs can be made, but the class may need", "the user has all that the class needs")
}
