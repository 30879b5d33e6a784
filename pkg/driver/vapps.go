package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// A shared vApp outlives its Machines, and the class may stop naming it. So the
// class keeps a ledger of those that its Machines have used, in an annotation.
// An entry without a vApp stands for all the vApps of single Machines in its VDC. It holds
// the class for the VM of a lost Machine, which nothing could find once the class is gone.
type ledger struct {
	Version int    `json:"version"`
	VApps   []site `json:"vApps"`
}

func ledgerOf(machineClass *v1alpha1.MachineClass) ([]site, error) {
	text := machineClass.Annotations[api.AnnotationVApps]
	if text == "" {
		return nil, nil
	}
	var l ledger
	if json.Unmarshal([]byte(text), &l) != nil || l.Version != placementVersion {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it, or remove it to leave the vApps in VCD", api.AnnotationVApps)
	}
	return l.VApps, nil
}

func encodeLedger(sites []site) string {
	if len(sites) == 0 {
		return ""
	}
	text, _ := json.Marshal(ledger{Version: placementVersion, VApps: sites}) // strings and numbers cannot fail
	return string(text)
}

// wholeVDC is true of the entry that stands for the vApps of single Machines.
func (s site) wholeVDC() bool { return s.VApp == "" }

func (s site) is(other site) bool {
	if s.wholeVDC() && s.Cluster != other.Cluster {
		return false // the names of such vApps depend on the cluster
	}
	return s.VDCID == other.VDCID && strings.EqualFold(s.VApp, other.VApp)
}

// occupiedSites returns the ledger entries for where Machines and standbys are placed, of one class or, for "", of all.
func (d *Driver) occupiedSites(className string) []site {
	var sites []site
	for _, p := range d.placements(className) {
		at := p.site
		if !p.Shared {
			at.VApp = ""
		}
		if !slices.ContainsFunc(sites, at.is) {
			sites = append(sites, at)
		}
	}
	return sites
}

// TendVApps returns the value that the class's api.AnnotationVApps should have,
// also after an error. It adds the shared vApps that the class is responsible
// for, and deletes and drops those that no class or Machine names any more.
func (d *Driver) TendVApps(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	sites, err := ledgerOf(machineClass)
	if err == nil {
		err = d.Identify(ctx)
	}
	if err != nil {
		return machineClass.Annotations[api.AnnotationVApps], err
	}
	// Entries that came with a copy of the class are dropped, and never acted on.
	copied := func(at site) bool { return !d.ownsSite(at, machineClass.Namespace) }
	sites = slices.DeleteFunc(sites, func(at site) bool { return copied(at) && !d.predatesVApp(ctx, machineClass, secret, at) })
	others := slices.DeleteFunc(d.cluster.CachedClasses(), func(other *v1alpha1.MachineClass) bool { return other.Name == machineClass.Name })
	uses := d.usedBy(machineClass)
	for _, at := range uses.occupied {
		// A placement follows a new address of its VCD, and the ledger follows the placement.
		if i := slices.IndexFunc(sites, at.is); i >= 0 {
			sites[i].Host, sites[i].Org = at.Host, at.Org
		}
	}
	for _, at := range slices.Concat(uses.occupied, ledgersOf(others)) {
		if !slices.ContainsFunc(sites, at.is) && uses.includes(at) && !copied(at) {
			sites = append(sites, at)
		}
	}

	var failures error
	sites = slices.DeleteFunc(sites, func(at site) bool {
		if uses.includes(at) {
			return false
		}
		heirs := slices.DeleteFunc(slices.Clone(others), func(other *v1alpha1.MachineClass) bool { return !d.usedBy(other).includes(at) })
		if len(heirs) > 0 {
			// The entry is dropped only once it stands in another ledger, if it ever can.
			return copied(at) || slices.ContainsFunc(ledgersOf(heirs), at.is)
		}
		err := d.releaseSite(ctx, machineClass, secret, at)
		failures = joined(failures, err)
		return err == nil
	})
	return encodeLedger(sites), failures
}

// predatesVApp is for an entry without an ID in a cluster that has inherited nothing, since it was upgraded
// without a Machine. A class that was copied with its ledger is younger than the vApp, so one that is
// older has written the entry itself. While VCD does not answer, the entry is kept.
func (d *Driver) predatesVApp(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, at site) bool {
	c, err := d.open(machineClass, secret)
	if err != nil || at.Identity != "" || at.wholeVDC() || !c.reaches(at) {
		return false
	}
	vApp, err := c.vcd.VApp(ctx, at.place())
	if err != nil {
		return !errors.Is(err, spi.ErrForbidden)
	}
	return vApp != nil && c.madeWithoutID(vApp, at)
}

func (c *class) madeWithoutID(vApp *spi.VApp, at site) bool {
	name, id := markIn(vApp.Description)
	unidentified := at.Identity == "" && id == "" && name == c.ownerAt(at).String()
	return unidentified && !vApp.Created.Before(c.object.CreationTimestamp.Time)
}

func ledgersOf(classes []*v1alpha1.MachineClass) (all []site) {
	for _, machineClass := range classes {
		sites, _ := ledgerOf(machineClass) // that class reports its own error
		all = append(all, sites...)
	}
	return all
}

// usage is the sites that a class uses: the one that it names, and those that its VMs are in.
type usage struct {
	// spec is nil once the class is being deleted.
	spec     *api.ProviderSpec
	occupied []site
}

func (d *Driver) usedBy(machineClass *v1alpha1.MachineClass) usage {
	u := usage{occupied: d.occupiedSites(machineClass.Name)}
	if machineClass.DeletionTimestamp == nil {
		u.spec, _ = api.DecodeProviderSpecFromMachineClass(machineClass)
	}
	return u
}

// includes errs towards yes: it ignores the VDC unless the class itself names one.
func (u usage) includes(at site) bool {
	switch {
	case slices.ContainsFunc(u.occupied, at.is):
		return true
	case u.spec == nil || !strings.EqualFold(u.spec.VAppName, at.VApp):
		return false
	case at.wholeVDC() && u.spec.Cluster != at.Cluster:
		return false
	}
	return u.spec.VDC == "" || at.inVDC(u.spec.VDC)
}

// releaseSite returns nil once nothing is left at the site that the class must remove.
func (d *Driver) releaseSite(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, at site) error {
	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil {
		return err
	}
	release := d.releaseSharedVApp
	if at.wholeVDC() {
		release = d.releaseSingleVApps
	}
	if err := release(ctx, c, at); err != nil || machineClass.DeletionTimestamp == nil || !c.sweeps(at) {
		return err
	}
	return d.refuseIfOrphanListed(ctx, c, at)
}

func (d *Driver) releaseSharedVApp(ctx context.Context, c *class, at site) error {
	made := func(vApp *spi.VApp) bool { return c.ownerAt(at).made(vApp) || c.madeWithoutID(vApp, at) }
	seen := false
	left, err := c.vcd.DeleteEmptyVApp(ctx, at.place(), func(vApp *spi.VApp) bool {
		seen = true
		return made(vApp) && !slices.ContainsFunc(d.occupiedSites(""), at.is)
	})
	switch {
	case err != nil:
		return fmt.Errorf("remove %s: %w", at, err)
	case left == nil && !seen:
		return cmp.Or(c.sameVCD(at), c.wouldSee(ctx, at))
	case left == nil || !made(left):
		return nil
	}
	return d.holdOrLeave(c, at, left)
}

func (d *Driver) releaseSingleVApps(ctx context.Context, c *class, at site) error {
	if !c.reaches(at) {
		// The new address may well be the same VCD's, which a class without VMs has no way to show.
		d.cluster.Eventf(c.object, corev1.EventTypeWarning, "VAppLeft",
			"The class has had VMs in %s, but its Secret now names another address; if that is another VCD, look in the first for VMs of lost Machines", at)
	}
	names, err := c.vcd.VAppNames(ctx, at.VDCID)
	if errors.Is(err, spi.ErrForbidden) && !c.reaches(at) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the vApps of VDC %q: %w", at.VDC, err)
	}
	occupied, failures := d.sweepSingleVApps(ctx, c.vcd, c.ownerAt(at), at.VDCID, names)
	for _, vApp := range occupied {
		at.VApp = vApp.Name
		failures = joined(failures, d.holdOrLeave(c, at, vApp))
	}
	return failures
}

// holdOrLeave is for a vApp of the cluster that is not empty. It returns an error, which holds the
// class, while the orphan sweep has a VM to remove there, since the sweep needs a class to find it.
func (d *Driver) holdOrLeave(c *class, at site, vApp *spi.VApp) error {
	var names []string
	for _, vm := range vApp.VMs {
		if c.sweeps(at) && c.ownerAt(at).describes(vm, vm.Name) {
			return fmt.Errorf("%s still holds VM %q of this cluster", at, vm.Name)
		}
		names = append(names, vm.Name)
	}
	d.cluster.Eventf(c.object, corev1.EventTypeWarning, "VAppLeft", "%s is left in VCD, since it holds VMs that the class does not own: %q", at, names)
	return nil
}

// refuseIfOrphanListed finds the VM of a lost Machine by its metadata, wherever in the VDC it has been moved.
func (d *Driver) refuseIfOrphanListed(ctx context.Context, c *class, at site) error {
	listed, err := c.listing(ctx, at.VDCID, recent)
	if err != nil {
		return fmt.Errorf("list the VMs of VDC %q: %w", at.VDC, err)
	}
	machines := d.providerIDs()
	for _, vm := range listed {
		madeByClass := c.owner().tagged(vm.ID, vm.Metadata) && vm.Metadata[metadataClass] == c.object.Name
		_, hasMachine := machines[vm.Metadata[metadataMachine]]
		if !madeByClass || hasMachine || c.owner().isStandby(vm.ID, vm.Metadata) {
			continue
		}
		// The listing may lag behind a deletion.
		if _, err := c.vcd.VM(ctx, vm.ID); errors.Is(err, spi.ErrForbidden) {
			continue
		} else if err != nil {
			return fmt.Errorf("read VM %q, which has no Machine: %w", vm.Name, err)
		}
		at.VApp = vm.VAppName
		return fmt.Errorf("%s still holds VM %q of this cluster", at, vm.Name)
	}
	return nil
}
