// Package vapp removes the vApps that the provider has made, once nothing needs them.
//
// Each class keeps a ledger of the vApps that its Machines have used, and a finalizer keeps the class while the ledger has
// an entry. That is because, without the class and its Secret, nothing could find an empty vApp or the VM of a lost Machine.
package vapp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// SyncLedger returns the value that the class's api.AnnotationVApps should have, also after an error. It adds the
// sites that the class is responsible for, and cleans up and drops those that no class or Machine uses any more.
func SyncLedger(ctx context.Context, classes machineclass.Opener, object *v1alpha1.MachineClass, secret *corev1.Secret) (string, error) {
	view := classes.Cluster
	sites, err := record.VAppsOf(object)
	if err == nil {
		err = view.Identify(ctx)
	}
	if err != nil {
		return object.Annotations[api.AnnotationVApps], err
	}
	// The ledger is updated even if the class cannot reach VCD. Only the clean-up of a site needs VCD.
	class, openErr := classes.Open(object, secret)

	// Entries that came with a copy of the class are dropped, and never acted on.
	copied := func(at record.Site) bool { return !view.OwnsSite(at, object.Namespace) }
	sites = slices.DeleteFunc(sites, func(at record.Site) bool {
		if !copied(at) {
			return false
		}
		return openErr != nil || !classIsOlderThanVApp(ctx, class, at)
	})

	used := usageOf(view, object)
	for _, at := range used.occupied {
		// A placement follows a new address of its VCD, and the ledger follows the placement.
		if i := slices.IndexFunc(sites, at.Is); i >= 0 {
			sites[i].Host, sites[i].Org = at.Host, at.Org
		}
	}
	others := slices.DeleteFunc(view.CachedClasses(), func(other *v1alpha1.MachineClass) bool { return other.Name == object.Name })
	for _, at := range slices.Concat(used.occupied, record.VAppsOfAll(others)) {
		if !slices.ContainsFunc(sites, at.Is) && used.includes(at) && !copied(at) {
			sites = append(sites, at)
		}
	}

	var (
		kept     []record.Site
		failures error
	)
	for _, at := range sites {
		if used.includes(at) {
			kept = append(kept, at)
			continue
		}
		otherUsers := slices.DeleteFunc(slices.Clone(others), func(other *v1alpha1.MachineClass) bool { return !usageOf(view, other).includes(at) })
		if len(otherUsers) > 0 {
			// The entry stays until another class has taken it into its own ledger. No class takes one that looks copied, so that is not waited for.
			if handedOn := slices.ContainsFunc(record.VAppsOfAll(otherUsers), at.Is); !handedOn && !copied(at) {
				kept = append(kept, at)
			}
			continue
		}
		err := openErr
		if err == nil {
			err = release(ctx, view, class, at)
		}
		if err != nil {
			kept = append(kept, at)
			failures = problem.Join(failures, err)
		}
	}
	return record.EncodeVApps(kept), failures
}

// classIsOlderThanVApp reports whether the class has itself written an entry that has no cluster ID. A cluster that was upgraded
// without a Machine has inherited nothing, so its own entries look copied. But a copy of a class is younger than the vApp,
// while the original is older. While VCD does not answer, the result is true, so that the entry is kept.
func classIsOlderThanVApp(ctx context.Context, class *machineclass.Class, at record.Site) bool {
	if at.Identity != "" || at.WholeVDC() || !class.Reaches(at) {
		return false
	}
	vApp, err := class.VCD.VApp(ctx, at.Place())
	if err != nil {
		return !errors.Is(err, spi.ErrForbidden)
	}
	return vApp != nil && madeWithoutID(class, vApp, at)
}

// madeWithoutID reports whether the class has made the vApp at a time when marks had no cluster ID.
func madeWithoutID(class *machineclass.Class, vApp *spi.VApp, at record.Site) bool {
	name, id := owner.ParseMark(vApp.Description)
	unidentified := at.Identity == "" && id == "" && name == class.OwnerAt(at).String()
	return unidentified && !vApp.Created.Before(class.Object.CreationTimestamp.Time)
}

// usage is the sites that a class uses: the one that it names, and those that its VMs are in.
type usage struct {
	// spec is nil once the class is being deleted.
	spec     *api.ProviderSpec
	occupied []record.Site
}

func usageOf(view *cluster.View, object *v1alpha1.MachineClass) usage {
	used := usage{occupied: entriesFor(view.PlacementsOf(object.Name))}
	if object.DeletionTimestamp == nil {
		used.spec, _ = api.DecodeProviderSpecFromMachineClass(object)
	}
	return used
}

// includes reports whether the class uses the site. The Secret is not read, so a class that names no
// VDC itself counts as using its vApp in every VDC. At worst, that keeps an empty vApp for longer.
func (u usage) includes(at record.Site) bool {
	switch {
	case slices.ContainsFunc(u.occupied, at.Is):
		return true
	case u.spec == nil || !strings.EqualFold(u.spec.VAppName, at.VApp):
		return false
	case at.WholeVDC() && u.spec.Cluster != at.Cluster:
		return false
	}
	return u.spec.VDC == "" || at.InVDC(u.spec.VDC)
}

// entriesFor returns the entries of a ledger that cover the placements.
func entriesFor(placements []*record.Placement) (sites []record.Site) {
	for _, placement := range placements {
		at := placement.Site
		if !placement.Shared {
			at.VApp = ""
		}
		if !slices.ContainsFunc(sites, at.Is) {
			sites = append(sites, at)
		}
	}
	return sites
}
