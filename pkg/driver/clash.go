package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Clash describes the VMs that bear a class's namespace and cluster, but are another cluster's.
type Clash struct {
	VMs int
	// Message says what was found and what to do. It is empty if there are no such VMs.
	Message string
}

// TendMarks gives the cluster's ID to those VMs of the class's Machines that lack it, if change
// is set, and returns what clashes with the class. It takes any listing that is younger than maxAge.
func (d *Driver) TendMarks(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, maxAge time.Duration, change bool) (Clash, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil {
		return Clash{}, err
	}
	vdc, err := c.home(ctx)
	if err != nil {
		return Clash{}, err
	}
	listed, err := c.listing(ctx, vdc.ID, maxAge)
	if err != nil {
		return Clash{}, err
	}
	if change {
		err = d.updateMarks(ctx, c, secret, maxAge)
		c.self = d.self() // it may have inherited meanwhile
	}
	return c.owner().clash(d.cluster.CachedMachines(), listed), err
}

func (d *Driver) updateMarks(ctx context.Context, c *class, secret *corev1.Secret, maxAge time.Duration) error {
	vms, failures := d.listedMachines(ctx, c, maxAge)
	for _, machine := range d.cluster.CachedMachines() {
		listed := vms[machine.Name]
		p, _ := placementOf(machine)
		outdated := listed.Metadata[metadataVMID] != "" && listed.Metadata[metadataIdentity] != c.self.ID
		moved := p != nil && !c.reaches(p.site)
		if listed.ID == "" || machine.DeletionTimestamp != nil || !outdated && !moved {
			continue
		}
		if err := d.updateMark(ctx, machine.DeepCopy(), c.object, secret, listed); err != nil {
			failures = joined(failures, fmt.Errorf("mark the VM of Machine %q: %w", machine.Name, err))
		}
	}
	return failures
}

func (d *Driver) updateMark(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, listed spi.ListedVM) error {
	s, err := d.subject(ctx, machine, machineClass, secret)
	if err != nil || !s.owner().tagged(listed.ID, listed.Metadata) {
		return err // another cluster's VM is reported as a clash
	}
	// The listing was only a hint.
	vm, err := s.byProviderID(ctx)
	if err != nil {
		return err
	}
	if err := d.followAddress(ctx, s, machine); err != nil {
		return err
	}
	if agrees, err := d.nodeAgrees(ctx, machine); err != nil || !agrees || listed.Metadata[metadataIdentity] == s.self.ID {
		return err
	}
	return s.vcd.SetMetadata(ctx, vm.VM, map[string]string{metadataIdentity: s.self.ID})
}

// lookalikes returns the VMs that bear the owner's name, but are not the cluster's.
func (o owner) lookalikes(listed []spi.ListedVM) []spi.ListedVM {
	return slices.DeleteFunc(slices.Clone(listed), func(vm spi.ListedVM) bool {
		return !o.named(vm.ID, vm.Metadata) || o.tagged(vm.ID, vm.Metadata)
	})
}

func (o owner) clash(machines []*v1alpha1.Machine, listed []spi.ListedVM) Clash {
	others := o.lookalikes(listed)
	if len(others) == 0 {
		return Clash{}
	}
	// A VM may have got a newer ID than its vApp and its placement have, and a restored Machine needs both.
	ids := []string{others[0].Metadata[metadataIdentity]}
	names := sets.New(slices.Collect(maps.Values(machinesOf(machines, others)))...)
	for _, machine := range machines {
		if at, _ := placementOf(machine); at != nil && names.Has(machine.Name) && !o.self.Owns(o.String(), at.Identity) {
			ids = append(ids, at.Identity)
		}
	}
	return Clash{VMs: len(others), Message: fmt.Sprintf(
		"%d VMs, such as %q, bear the owner %s but were not made by this cluster, and are left alone. If another cluster has the same namespace and "+
			"providerSpec.cluster, give this one another providerSpec.cluster. %s", len(others), others[0].Name, o, o.howToTakeOver(ids...))}
}

func (o owner) howToTakeOver(ids ...string) string {
	if o.self.ID == "" {
		return "Without a target cluster, the controller cannot take them over"
	}
	var marks []string
	for _, id := range ids {
		marks = append(marks, cmp.Or(id, o.String()))
	}
	return "If this cluster replaces the one that made them, take them over by running this against it: " + o.self.TakeOverCommand(marks...)
}

// refuseForeignVApp keeps a clone out of a vApp, which may be nil, that has another cluster's ID. A clone changes the
// vApp's networks and lease, and that cluster deletes the vApp once it has seen it empty. A vApp of the first
// release has no ID and only gets a warning, so that clusters which have shared one go on working.
func (c *class) refuseForeignVApp(vApp *spi.VApp) error {
	if vApp == nil {
		return nil
	}
	maker, id := markIn(vApp.Description)
	if id == "" || c.self.Owns(maker, id) {
		return nil
	}
	return problemf(codes.FailedPrecondition, "vApp %q was made by another cluster (%s), so no VM is put into it; give this cluster a vAppName and a providerSpec.cluster of its own. %s",
		vApp.Name, maker, c.owner().howToTakeOver(id))
}

// foreignVAppWarnings tells of a shared vApp that another cluster has made, and will delete once it sees it empty.
func (c *class) foreignVAppWarnings(ctx context.Context, vdcID string) []string {
	if c.spec.VAppName == "" {
		return nil
	}
	vApp, err := c.vcd.VApp(ctx, spi.Place{VDCID: vdcID, VApp: c.spec.VAppName})
	if err != nil || vApp == nil {
		return nil // a create reports a vApp that cannot be read
	}
	maker, id := markIn(vApp.Description)
	// Without an ID, the namespace tells an earlier value of cluster from another cluster.
	sameNamespace := strings.HasPrefix(maker, c.object.Namespace+"/")
	if maker == "" || c.self.Owns(maker, id) || sameNamespace && (id == "" || c.self.ID == "") {
		return nil
	}
	return []string{fmt.Sprintf("vApp %q was made by another cluster (%s), which deletes it when it leaves; give this class a vAppName of its own", vApp.Name, maker)}
}

// presumeSelf is for the commands, which do not see the target cluster and change
// nothing. They take the IDs that the Machines, the ledgers and the Machines' VMs bear for the cluster's.
func (d *Driver) presumeSelf(c *class, listed []spi.ListedVM) {
	if d.keeper != nil {
		return
	}
	sites := ledgersOf(d.cluster.CachedClasses())
	for _, p := range d.placements("") {
		sites = append(sites, p.site)
	}
	for _, at := range sites {
		c.self.Former = append(c.self.Former, at.Identity)
	}
	machines := machinesOf(d.cluster.CachedMachines(), listed)
	for _, vm := range listed {
		if machines[vm.ID] != "" {
			c.self.Former = append(c.self.Former, vm.Metadata[metadataIdentity])
		}
	}
}

func (p *preflight) checkOwner(ctx context.Context, vdcID string) {
	const check = "owner"
	c := p.class
	if c.spec.Cluster == "" {
		return
	}
	listed, err := c.listing(ctx, vdcID, recent)
	if err != nil {
		p.warn(check, "cannot be read: "+err.Error(), "run the check again")
		return
	}
	p.presumeSelf(c, listed)
	machines := machinesOf(p.cluster.CachedMachines(), listed)
	others := slices.DeleteFunc(listed, func(vm spi.ListedVM) bool {
		// A VM without an ID counts as the cluster's only if the cluster has any Machine or standby at all.
		known := c.owner().tagged(vm.ID, vm.Metadata) && (vm.Metadata[metadataIdentity] != "" || len(machines)+len(p.allStandbys()) > 0)
		return known || !c.owner().named(vm.ID, vm.Metadata)
	})
	warnings := c.foreignVAppWarnings(ctx, vdcID)
	if len(others) > 0 {
		warnings = append(warnings, fmt.Sprintf("%d VMs, such as %q, already bear the owner %s, and no Machine or class that this command sees has made them", len(others), others[0].Name, c.owner()))
	}
	p.review(check, nil, warnings, "if they are another cluster's, give this one its own providerSpec.cluster and vAppName; if they are this one's, run the check with --context",
		fmt.Sprintf("no other cluster is seen to use the owner %s", c.owner()))
}
