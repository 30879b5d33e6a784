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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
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

// TakeOverVMOfNode finds the VM of an earlier Machine of this name by the Node that it has left, and saves the
// placement. It needs no query, so it works while those lag or fail, and in any VDC. It returns nil if there is none.
func (s *Scope) TakeOverVMOfNode(ctx context.Context) (*VM, error) {
	if metav1.GetControllerOf(s.Machine) != nil {
		return nil, nil // A MachineSet never repeats a name.
	}
	node, err := s.manager.Cluster.Node(ctx, s.Machine.Name)
	if err != nil {
		return nil, problem.New(codes.Unavailable, "cannot read Node %q to see whether an earlier Machine of this name has left a VM: %w", s.Machine.Name, err)
	} else if node == nil {
		return nil, nil
	}
	id, ourScheme := api.ParseProviderID(node.Spec.ProviderID)
	if !ourScheme {
		return nil, nil
	}
	vm, err := s.Class.VCD.VM(ctx, id)
	switch {
	case errors.Is(err, spi.ErrForbidden) && cluster.NodeReady(node):
		return nil, problem.New(codes.Unavailable, "the Node %q is Ready on VM %s, which VCD does not show, so no second VM is made; if that VM is gone, delete the Node: %w", node.Name, id, err)
	case errors.Is(err, spi.ErrForbidden):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read VM %s, which the Node %q names: %w", id, node.Name, err)
	}
	metadata, err := s.metadataOf(ctx, vm)
	if err != nil || !s.taggedForMachine(id, metadata) {
		return nil, err
	}
	return s.takeOver(ctx, vm)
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
			if !s.taggedForMachine(candidate.ID, candidate.Metadata) {
				continue
			}
			vm, err := s.Class.VCD.VM(ctx, candidate.ID)
			if err == nil {
				return s.takeOver(ctx, vm)
			}
			if errors.Is(err, spi.ErrForbidden) {
				// The listing may lag behind a deletion.
				err = absence.CheckNotInVApp(ctx, s.Class.VCD, candidate.VAppID, candidate.ID, err)
			}
			if err != nil {
				return nil, fmt.Errorf("read VM %q (%s), which an earlier Machine of this name has left: %w", candidate.Name, candidate.ID, err)
			}
		}
	}
	return nil, ctx.Err()
}

func (s *Scope) taggedForMachine(vmID string, metadata map[string]string) bool {
	return s.Owner().Tagged(vmID, metadata) && metadata[owner.KeyMachine] == s.Machine.Name
}

// takeOver saves a placement that names the VM.
func (s *Scope) takeOver(ctx context.Context, vm *spi.VM) (*VM, error) {
	at, err := s.placementInVApp(ctx, vm.VAppID, false)
	if err != nil {
		return nil, err
	}
	// A VM that was a standby has a vApp of its own under the standby's name.
	_, single := s.Owner().MachineOfSingleVApp(at.VApp)
	at.Shared, at.VMID = !single, vm.ID
	if err := s.SavePlacement(ctx, at); err != nil {
		return nil, err
	}
	s.RecordEvent("VMClaimed", "Took over VM %q (%s) in vApp %q, which an earlier Machine of this name has left", vm.Name, vm.ID, at.VApp)
	return &VM{VM: vm, Tagged: true}, nil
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
