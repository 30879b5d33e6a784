// Package drift finds how the VM of a Machine differs from what its class would make now. It changes nothing.
//
// Only what the class asks for is compared. Whatever it leaves to the template or to the VDC's defaults is no drift.
package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Of reads the Machine's VM, and returns how it differs from the class.
func Of(ctx context.Context, s *instance.Scope) ([]record.Difference, error) {
	if s.Class.ValidationErr != nil {
		return nil, s.Class.ValidationErr
	}
	vm, err := s.FindByProviderID(ctx)
	if err != nil {
		return nil, err
	}
	at, err := s.Site(ctx)
	if err != nil {
		return nil, err
	}
	wanted, err := s.Class.Resolve(ctx, at.VDCID)
	if errors.Is(err, spi.ErrInvalid) && !at.InVDC(s.Class.VDCName()) {
		// The class has moved to another VDC, and names something that the VM's own does not have.
		_, wanted, err = s.Class.ResolveInCurrentVDC(ctx)
	}
	if err != nil {
		return nil, err
	}

	var found differences
	found.compareSize(vm.Hardware, wanted.WantedHardware)
	found.compareDataDisks(vm.DataDisks(), wanted.DataDisks)
	found.compareNICs(machineclass.NICNamesOf(vm.VM), wanted.NICNames())
	found.comparePolicies(vm.VM, wanted)
	if hasOtherTemplate(s.Placement, vm.Created, wanted.Template) {
		found.add(record.AspectTemplate, "it was not cloned from the template that is now named %q", s.Class.Spec.VAppTemplateName)
	}
	return found, nil
}

type differences []record.Difference

func (d *differences) add(aspect record.Aspect, format string, args ...any) {
	*d = append(*d, record.Difference{Aspect: aspect, Message: fmt.Sprintf(format, args...)})
}

// compareSize passes over a size that is zero on either side: the class does not ask for it, or VCD does not say.
func (d *differences) compareSize(has, wanted spi.Hardware) {
	for _, size := range []struct {
		aspect      record.Aspect
		unit        string
		has, wanted int64
	}{
		{record.AspectCPUs, "CPUs", int64(has.CPUs), int64(wanted.CPUs)},
		{record.AspectCPUs, "cores per socket", int64(has.CoresPerSocket), int64(wanted.CoresPerSocket)},
		{record.AspectMemory, "MiB of memory", has.MemoryMiB, wanted.MemoryMiB},
		{record.AspectDisks, "MiB on its root disk", has.DiskMiB, wanted.DiskMiB},
	} {
		if size.has != 0 && size.wanted != 0 && size.has != size.wanted {
			d.add(size.aspect, "it has %d %s, not %d", size.has, size.unit, size.wanted)
		}
	}
}

func (d *differences) compareDataDisks(has []spi.OwnDisk, wanted []spi.DataDisk) {
	if len(has) != len(wanted) {
		d.add(record.AspectDisks, "it has %d data disks, not %d", len(has), len(wanted))
		return
	}
	for i, disk := range wanted {
		if has[i].SizeMiB != disk.SizeMiB {
			d.add(record.AspectDisks, "it has %d MiB on data disk %d, not %d", has[i].SizeMiB, i+1, disk.SizeMiB)
		}
		if policy := disk.StoragePolicy; policy != nil && has[i].StoragePolicyID != policy.ID {
			d.add(record.AspectPolicies, "its data disk %d lacks the class's storage policy", i+1)
		}
	}
}

func (d *differences) compareNICs(has, wanted []string) {
	if !slices.Equal(has, wanted) {
		d.add(record.AspectNICs, "its NICs are on (%s), not on (%s)", strings.Join(has, ", "), strings.Join(wanted, ", "))
	}
}

func (d *differences) comparePolicies(vm *spi.VM, wanted *machineclass.Resolved) {
	if policy := wanted.Storage; policy != nil && vm.StoragePolicyID != policy.ID {
		d.add(record.AspectPolicies, "it lacks the class's storage policy")
	}
	if policy := wanted.Sizing; policy != nil && vm.SizingPolicyID != policy.ID {
		d.add(record.AspectPolicies, "it lacks %s %q", policy.Kind(), policy.Name)
	}
	if policy := wanted.Placement; policy != nil && vm.PlacementPolicyID != policy.ID {
		d.add(record.AspectPolicies, "it lacks %s %q", policy.Kind(), policy.Name)
	}
}

// hasOtherTemplate goes by the placement, which may be nil, since VCD does not remember what a VM was cloned from.
// The first release recorded no template. Of its VMs it is only known that they cannot stem from one that is younger.
func hasOtherTemplate(at *record.Placement, vmCreated time.Time, template *spi.Template) bool {
	switch {
	case at != nil && at.HandedOver:
		return false
	case at != nil && at.TemplateID != "":
		return at.TemplateID != template.ID
	}
	return !vmCreated.IsZero() && template.Created.After(vmCreated)
}
