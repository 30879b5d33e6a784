package model

import (
	"net/http"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// Quota limits each VDC. Zero means unlimited.
type Quota struct {
	// VMs is checked at a clone.
	VMs int
	// RunningVMs, CPUs and MemoryMiB count running VMs, and are checked at power-on.
	RunningVMs, CPUs int
	MemoryMiB        int64
	// StorageMiB counts the VMs' own disks, and is checked at a clone or resize.
	StorageMiB int64
}

// usageOfOthers sums up the other VMs in v's VDC. Without a quota nobody needs the sum, so it skips the work.
func (w *World) usageOfOthers(v *VM) Quota {
	if w.Quota == (Quota{}) {
		return Quota{}
	}
	return w.Usage(v.VApp.VDC, v)
}

// Usage sums up what the VMs of a VDC use, apart from one, which may be nil. A VM that is being powered on counts as
// running.
func (w *World) Usage(in *VDC, except *VM) (used Quota) {
	for _, other := range w.VMs {
		if other == except || other.VApp.VDC != in {
			continue
		}
		used.VMs++
		used.StorageMiB += other.storageMiB()
		if other.IsOn() || other.runningTask(func(op Operation) bool { return op == opPowerOn }) != nil {
			used.RunningVMs++
			used.CPUs += other.CPUs
			used.MemoryMiB += other.MemoryMiB
		}
	}
	return used
}

func exceeds[T int | int64](wanted, limit T) bool { return limit > 0 && wanted > limit }

// refuseToStore checks whether a new VM, or the growth of an old one, fits.
func (w *World) refuseToStore(v *VM, next Settings) *refusal.Refusal {
	used, isNew := w.usageOfOthers(v), w.VMs[v.ID] == nil
	grows := isNew || next.storageMiB() > v.storageMiB()
	switch {
	case isNew && exceeds(used.VMs+1, w.Quota.VMs):
		return w.overQuota("VM")
	case grows && exceeds(used.StorageMiB+next.storageMiB(), w.Quota.StorageMiB):
		return w.overQuota("storage")
	}
	return nil
}

func (w *World) refuseToRun(v *VM) *refusal.Refusal {
	switch used := w.usageOfOthers(v); {
	case exceeds(used.RunningVMs+1, w.Quota.RunningVMs):
		return w.overQuota("running VM")
	case exceeds(used.CPUs+v.CPUs, w.Quota.CPUs):
		return w.overQuota("CPU")
	case exceeds(used.MemoryMiB+v.MemoryMiB, w.Quota.MemoryMiB):
		return w.overQuota("memory")
	}
	return nil
}

// overQuota returns the refusal for a quota that is used up. The recordings of astratto/vcloud-rest have the words for
// storage, and the other resources follow them. The words under LateQuotaErrors have no source: they only stand for a
// VCD that says it differently.
func (w *World) overQuota(resource string) *refusal.Refusal {
	if w.Switches.LateQuotaErrors {
		return refusal.BadRequest("The operation failed because the %s limit of the organization VDC has been reached.", resource).
			WithStatus(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR")
	}
	return refusal.BadRequest("The requested operation will exceed the VDC's %s quota.", resource)
}

// dropIfLate returns nil for a quota refusal if, under LateQuotaErrors, only the task is to find it.
func (w *World) dropIfLate(refused *refusal.Refusal) *refusal.Refusal {
	if w.Switches.LateQuotaErrors {
		return nil
	}
	return refused
}
