package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	// reuseListingAge lets the Machines of one scale-up share a listing.
	reuseListingAge = time.Second
	// reuseTimeout is how long a query service in trouble may keep a Machine from its clone.
	reuseTimeout = 10 * time.Second
)

// ListForReuse lists the VDC, to look for a VM that the Machine can take instead of a clone.
// If VCD's queries fail and the Machine can safely do without, ok is false.
func (s *Scope) ListForReuse(ctx context.Context, vdcID string) (listed []spi.ListedVM, ok bool, _ error) {
	brief, cancel := context.WithTimeout(ctx, reuseTimeout)
	defer cancel()
	listed, err := s.Class.ListVMs(brief, vdcID, reuseListingAge)
	if err == nil {
		return listed, true, nil
	}
	if metav1.GetControllerOf(s.Machine) != nil {
		klog.FromContext(ctx).Error(err, "Cannot look for a spare VM, so one is cloned", "machine", s.Machine.Name)
		return nil, false, ctx.Err()
	}

	// A MachineSet never repeats a name, but a person does, and then the earlier Machine's VM may still run.
	if listed, err = s.Class.ListVMs(ctx, vdcID, reuseListingAge); err != nil {
		return nil, false, problem.New(codes.Unavailable, "cannot list VCD's VMs to see whether an earlier Machine of this name has left one: %w", err)
	}
	return listed, true, nil
}

// TakeOverEarlierVM finds the VM of an earlier Machine of this name that was lost, where the class would not put
// it now, and saves the placement. Without this, two VMs of one name would run. It returns nil if there is none.
func (s *Scope) TakeOverEarlierVM(ctx context.Context, at record.Placement) (*VM, error) {
	brief, cancel := context.WithTimeout(ctx, reuseTimeout)
	defer cancel()
	for _, vdc := range s.vdcsOfEarlierVM(at.Site) {
		// ListForReuse has just read the first VDC. A former one that cannot be listed must not hold up every Machine.
		listed, _ := s.Class.ListVMs(brief, vdc.VDCID, reuseListingAge)
		for _, candidate := range listed {
			if !s.Owner().Tagged(candidate.ID, candidate.Metadata) || candidate.Metadata[owner.KeyMachine] != s.Machine.Name {
				continue
			}
			vm, err := s.Class.VCD.VM(ctx, candidate.ID)
			if errors.Is(err, spi.ErrForbidden) {
				continue // The listing lags behind a deletion.
			} else if err != nil {
				return nil, fmt.Errorf("read VM %q (%s), which an earlier Machine of this name has left: %w", candidate.Name, candidate.ID, err)
			}
			_, single := s.Owner().MachineOfSingleVApp(candidate.VAppName)
			at.VDC, at.VDCID, at.VApp, at.Shared, at.VMID = vdc.VDC, vdc.VDCID, candidate.VAppName, !single, vm.ID
			if err := s.SavePlacement(ctx, &at); err != nil {
				return nil, err
			}
			s.RecordEvent("VMClaimed", "Took over VM %q (%s) in vApp %q, which an earlier Machine of this name has left", vm.Name, vm.ID, at.VApp)
			return &VM{VM: vm, Tagged: true}, nil
		}
	}
	return nil, ctx.Err()
}

// vdcsOfEarlierVM returns one site in each VDC that any class has used, since the earlier Machine may have had another class.
func (s *Scope) vdcsOfEarlierVM(first record.Site) []record.Site {
	view, sites := s.manager.Cluster, []record.Site{first}
	for _, other := range slices.Concat(s.Class.SweptSites(view), record.VAppsOfAll(view.CachedClasses())) {
		known := slices.ContainsFunc(sites, func(at record.Site) bool { return at.VDCID == other.VDCID })
		if s.Class.Sweeps(other) && !known {
			sites = append(sites, other)
		}
	}
	return sites
}
