package driver

import (
	"cmp"
	"context"
	"encoding/json"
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

func (s site) is(other site) bool {
	return s.VDCID == other.VDCID && strings.EqualFold(s.VApp, other.VApp)
}

// sharedSites returns the shared vApps that Machines and standbys are placed in, of one class or, for "", of all.
func (d *Driver) sharedSites(className string) []site {
	var sites []site
	for _, p := range d.placements(className) {
		if p.Shared && !slices.ContainsFunc(sites, p.is) {
			sites = append(sites, p.site)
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
	sites = slices.DeleteFunc(sites, copied)
	others := slices.DeleteFunc(d.cluster.CachedClasses(), func(other *v1alpha1.MachineClass) bool { return other.Name == machineClass.Name })
	uses := d.usedBy(machineClass)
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
			// The entry is dropped only once it stands in another ledger.
			return slices.ContainsFunc(ledgersOf(heirs), at.is)
		}
		err := d.releaseVApp(ctx, machineClass, secret, at)
		failures = joined(failures, err)
		return err == nil
	})
	return encodeLedger(sites), failures
}

func ledgersOf(classes []*v1alpha1.MachineClass) (all []site) {
	for _, machineClass := range classes {
		sites, _ := ledgerOf(machineClass) // that class reports its own error
		all = append(all, sites...)
	}
	return all
}

// usage is the shared vApps that a class uses: the one that it names, and those that its VMs are in.
type usage struct {
	vApp, vdc string
	occupied  []site
}

func (d *Driver) usedBy(machineClass *v1alpha1.MachineClass) usage {
	u := usage{occupied: d.sharedSites(machineClass.Name)}
	if machineClass.DeletionTimestamp == nil {
		spec, _ := api.DecodeProviderSpecFromMachineClass(machineClass)
		u.vApp, u.vdc = spec.VAppName, spec.VDC
	}
	return u
}

// includes errs towards yes: it ignores the VDC unless the class itself names one.
func (u usage) includes(at site) bool {
	return strings.EqualFold(u.vApp, at.VApp) && (u.vdc == "" || at.inVDC(u.vdc)) || slices.ContainsFunc(u.occupied, at.is)
}

// releaseVApp returns nil once the vApp is gone, or is not ours to delete.
func (d *Driver) releaseVApp(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, at site) error {
	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil {
		return err
	}
	cluster := c.ownerAt(at)
	// A shared vApp is never undeployed, and so one that is deployed cannot go.
	seen := false
	left, err := c.vcd.DeleteEmptyVApp(ctx, at.place(), func(vApp *spi.VApp) bool {
		seen = true
		return cluster.made(vApp) && !vApp.Deployed && !slices.ContainsFunc(d.sharedSites(""), at.is)
	})
	switch {
	case err != nil:
		return fmt.Errorf("remove %s: %w", at, err)
	case left == nil && !seen:
		return cmp.Or(c.sameVCD(at), c.wouldSee(ctx, at))
	case left == nil || !cluster.made(left):
		return nil
	}
	for _, vm := range left.VMs {
		if c.sweeps(at) && cluster.describes(vm, vm.Name) {
			// The orphan sweep needs a class to find it.
			return fmt.Errorf("%s still holds VM %q of this cluster", at, vm.Name)
		}
	}
	d.cluster.Eventf(machineClass, corev1.EventTypeWarning, "VAppLeft", "%s is left in VCD, since it is running or holds VMs that the class does not own", at)
	return nil
}
