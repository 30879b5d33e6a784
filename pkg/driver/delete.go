package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// DeleteMachine removes the Machine's VM, at whatever step it stands, and the
// vApp that was made for it alone. It succeeds only once the VM is proved gone.
// Named disks are detached, never deleted.
//
// MCM also calls it for orphans, with a Machine that it has made up.
func (d *Driver) DeleteMachine(ctx context.Context, req *mcm.DeleteMachineRequest) (*mcm.DeleteMachineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	remove := d.deleteMachine
	if req.Machine.DeletionTimestamp == nil {
		remove = d.deleteOrphan
	}
	err := remove(ctx, req)
	if err != nil && !errors.As(err, &problem{}) {
		// With any other code MCM would wait 10 minutes, and nothing tells it when VCD is mended.
		err = problemf(codes.Unavailable, "%w%s", err, advice(err))
	}
	if err != nil {
		return nil, forMCM(err)
	}
	return &mcm.DeleteMachineResponse{}, nil
}

func (d *Driver) deleteMachine(ctx context.Context, req *mcm.DeleteMachineRequest) error {
	machine := req.Machine
	if neverCloned(machine) {
		// Only the API server knows for sure that no placement has been recorded.
		current, err := d.cluster.Machine(ctx, machine.Name)
		if err != nil {
			return fmt.Errorf("read the Machine: %w", err)
		}
		if current == nil || neverCloned(current) {
			return nil
		}
		machine = current
	}

	s, err := d.subject(ctx, machine, req.MachineClass, req.Secret)
	var vms []*held
	recorded := err == nil && s.placement != nil
	if err == nil {
		vms, err = s.findAll(ctx)
	}
	if err != nil && vouchedGone(machine) {
		d.cluster.Eventf(machine, corev1.EventTypeWarning, "VMNotChecked", "The Machine goes on the word of annotation %s: %v", api.AnnotationVMGone, err)
		return nil
	} else if err != nil {
		return err
	}

	if s.placement == nil && len(vms) > 0 {
		if s.placement, err = s.placementAround(ctx, vms[0].VAppID, vms[0].fromFork); err != nil {
			return err
		}
	}
	if recorded && len(vms) > 0 {
		if err := d.followAddress(ctx, s, req.Machine); err != nil {
			return err
		}
	}
	if s.placement != nil && !recorded {
		// Without a placement, a repeat of this call could not prove that the VM is gone.
		if err := d.record(ctx, req.Machine, s.placement); err != nil {
			return err
		}
	}
	return d.remove(ctx, s, vms)
}

func vouchedGone(machine *v1alpha1.Machine) bool {
	return strings.EqualFold(machine.Annotations[api.AnnotationVMGone], "true")
}

// findAll returns every VM of the Machine. That there is none is proved.
func (s *subject) findAll(ctx context.Context) ([]*held, error) {
	if s.machine.Spec.ProviderID != "" || s.placement == nil || s.placement.VMID != "" {
		vm, err := s.find(ctx)
		if errors.Is(err, errGone) {
			return nil, nil
		}
		return []*held{vm}, err
	}
	vApp, err := s.witness(ctx, s.placement.site)
	if err != nil {
		return nil, err
	}
	own, _, err := s.sortOut(ctx, vApp.Named(s.machine.Name))
	if err == nil && len(own) == 0 {
		err = s.sameVCD(s.placement.site)
	}
	return own, err
}

// placementAround describes where a VM was found.
func (s *subject) placementAround(ctx context.Context, vAppID string, fromFork bool) (*placement, error) {
	vApp, err := s.vcd.VAppByID(ctx, vAppID)
	if err != nil {
		return nil, fmt.Errorf("read the vApp of VM %q: %w", s.machine.Name, err)
	}
	p, err := s.newPlacement(ctx, s.machine.Name)
	if err != nil {
		return nil, err
	}
	if p.VDCID != vApp.VDCID {
		p.VDC, p.VDCID = vApp.VDCID, vApp.VDCID
	}
	p.VApp = vApp.Name
	p.Shared = vApp.Name != s.owner().ownVApp(s.machine.Name) && (!fromFork || vApp.Name != s.machine.Name)
	return p, nil
}

func (d *Driver) removeAll(ctx context.Context, s *subject) error {
	if s.placement == nil {
		return nil
	}
	vms, err := s.findAll(ctx)
	if err != nil {
		return err
	}
	return d.remove(ctx, s, vms)
}

// remove deletes VMs of the Machine, and then its own vApp.
func (d *Driver) remove(ctx context.Context, s *subject, vms []*held) error {
	for _, vm := range vms {
		began := time.Now()
		err := s.vcd.DeleteVM(ctx, vm.VM, d.options.DiskDetachWait)
		if errors.Is(err, spi.ErrForbidden) {
			// The reply to a delete may have been lost, or somebody else was quicker.
			err = s.proveDeleted(ctx, vm.VM, err)
		}
		if err != nil && !errors.Is(err, errGone) {
			return fmt.Errorf("delete VM %q (%s): %w", vm.Name, vm.ID, err)
		}
		d.tell(s, "VMDeleted", "Deleted VM %s in %s", vm.ID, since(began))
	}
	if s.placement == nil || s.placement.Shared {
		return nil
	}

	// The fork's vApps carry no mark; they are named after their Machine.
	_, ourScheme := api.ParseProviderID(s.machine.Spec.ProviderID)
	fromFork := s.machine.Spec.ProviderID != "" && !ourScheme
	_, err := s.vcd.DeleteEmptyVApp(ctx, s.placement.place(), func(vApp *spi.VApp) bool {
		return s.owner().made(vApp) || fromFork && vApp.Name == s.machine.Name
	})
	return err
}
