package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// checkLease goes by a vApp of the cluster, since a tenant cannot read the org's cap itself.
func (p *preflight) checkLease(ctx context.Context, vdcID string) {
	c := p.class
	listed, err := c.listing(ctx, vdcID, recent)
	name := c.spec.VAppName
	if i := slices.IndexFunc(listed, func(vm spi.ListedVM) bool { return c.owner().named(vm.ID, vm.Metadata) }); name == "" && i >= 0 {
		name = listed[i].VAppName
	}
	var vApp *spi.VApp
	if err == nil && name != "" {
		vApp, err = c.vcd.VApp(ctx, spi.Place{VDCID: vdcID, VApp: name})
	}
	switch {
	case err != nil:
		p.warn("lease", "cannot be read: "+err.Error(), "ask the provider whether the org caps the leases of vApps")
	case vApp == nil:
		p.pass("lease", "there is no vApp yet; a cap of the org's will show on the first, whose lease is then renewed")
	case vApp.RuntimeLease == 0 && vApp.StorageLease != 0:
		p.warn("lease", fmt.Sprintf("VCD expires or deletes vApp %q once it has been stopped for %s, unless the controller runs to renew its lease", vApp.Name, vApp.StorageLease),
			"ask the provider to let the org's vApps be stored without expiry")
	case vApp.RuntimeLease == 0:
		p.pass("lease", "vApp %q runs without expiry", vApp.Name)
	default:
		p.warn("lease", fmt.Sprintf("VCD stops vApp %q after %s unless the controller runs to renew its lease", vApp.Name, vApp.RuntimeLease.Round(time.Second)),
			"ask the provider to let the org's vApps run without expiry")
	}
}

// rights returns those without which the class cannot work, and those without which a part of it may not.
func (c *class) rights(channel api.Channel) (needed, useful []string) {
	needed = []string{
		"vApp: Create / Reconfigure", "vApp: Delete", "vApp: Power Operations", "vApp: Edit Properties", "vApp: Edit VM Properties",
		"vApp: Edit VM CPU", "vApp: Edit VM Memory", "vApp: Edit VM Hard Disk", "vApp: Edit VM Network",
		"vApp Template / Media: View", "vApp Template: Checkout",
		"Catalog: View Private and Shared Catalogs", "Organization: View", "Organization vDC Network: View Properties",
	}
	useful = []string{"Organization vDC Named Disk: View Properties"}
	const extraConfig = "vApp: Allow All Extra Config"
	if channel == api.ChannelExtraConfig || len(c.spec.ExtraConfig) > 0 {
		needed = append(needed, extraConfig)
	} else {
		useful = append(useful, extraConfig)
	}
	if c.spec.GPU || c.spec.SizingPolicy+c.spec.PlacementPolicy != "" {
		needed = append(needed, "Organization vDC Compute Policy: View")
		useful = append(useful, "vApp: Edit VM Compute Policy")
	}
	if c.spec.CatalogOrg != "" && !strings.EqualFold(c.spec.CatalogOrg, c.secret.Org) {
		useful = append(useful, "Catalog: View Published Catalogs")
	}
	if c.spec.AntiAffinity != api.AntiAffinityNone {
		useful = append(useful, "Organization vDC: VM-VM Affinity Edit")
	}
	if c.spec.DiskMiB != 0 || len(c.spec.DataDisks) > 0 {
		useful = append(useful, "vApp: VM Migrate, Force Undeploy, Relocate, Consolidate")
	}
	return needed, useful
}

func (p *preflight) checkRights(ctx context.Context, channel api.Channel) {
	const advice = "have them added to the user's role and the org's rights bundle; docs/rights.md says what each is for"
	has, err := p.class.vcd.Rights(ctx)
	if err != nil {
		p.warn("rights", "they cannot be read, which is usual for a tenant: "+err.Error(), "compare the user's role with docs/rights.md, or run make test-live")
		return
	}
	lacking := func(rights []string) []string {
		return slices.DeleteFunc(rights, func(right string) bool { return slices.Contains(has, right) })
	}
	needed, useful := p.class.rights(channel)
	switch needed, useful = lacking(needed), lacking(useful); {
	case len(needed) > 0:
		p.findings = append(p.findings, Finding{"rights", Fail, `the user lacks "` + strings.Join(slices.Concat(needed, useful), `", "`) + `"`, advice})
	case len(useful) > 0:
		p.warn("rights", `VMs can be made, but the class may need "`+strings.Join(useful, `", "`)+`"`, advice)
	default:
		p.pass("rights", "the user has all that the class needs")
	}
}

// checkLayout says whether VMware's cloud controller and CSI driver, which look in one vApp, would find all VMs.
func (p *preflight) checkLayout(classes []*v1alpha1.MachineClass) {
	const check, advice = "cpi and csi", "if the cluster runs VMware's cloud controller or CSI driver, give all its classes the one vAppName and vdc that those are set to"
	c := p.class
	if c.spec.VAppName == "" {
		p.warn(check, "each VM gets a vApp of its own, where they would not find it; the cloud controller would delete its Node", advice)
		return
	}
	for _, other := range classes {
		spec, _ := api.DecodeProviderSpecFromMachineClass(other)
		sibling := api.Serves(other) && other.Namespace == c.object.Namespace && spec.Cluster == c.spec.Cluster
		if sibling && (!strings.EqualFold(spec.VAppName, c.spec.VAppName) || !strings.EqualFold(cmp.Or(spec.VDC, c.secret.VDC), c.vdcName())) {
			p.warn(check, fmt.Sprintf("class %q of the same cluster uses another vApp or VDC, and they can find the VMs of only one", other.Name), advice)
			return
		}
	}
	p.pass(check, "they find the VMs if their vAppName is %q", c.spec.VAppName)
}
