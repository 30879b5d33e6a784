package model

import (
	"net/http"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// Quota limits each VDC. Zero means unlimited.
type Quota struct {
	// VMs bites at a clone.
	VMs int
	// RunningVMs, CPUs and MemoryMiB count running VMs, and bite at power-on.
	RunningVMs, CPUs int
	MemoryMiB        int64
	// StorageMiB counts the VMs' own disks, and bites at a clone or resize.
	StorageMiB int64
}

// usageBeside sums up the other VMs in v's VDC, if there is a quota to hold them against.
func (w *World) usageBeside(v *VM) Quota {
	if w.Quota == (Quota{}) {
		return Quota{}
	}
	return w.Usage(v.VApp.VDC, v)
}

// Usage counts a VM that is being powered on as running.
func (w *World) Usage(in *VDC, except *VM) (used Quota) {
	for _, other := range w.VMs {
		if other == except || other.VApp.VDC != in {
			continue
		}
		used.VMs++
		used.StorageMiB += other.storageMiB()
		if other.IsOn() || other.blocker(func(op Operation) bool { return op == opPowerOn }) != nil {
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
	used, isNew := w.usageBeside(v), w.VMs[v.ID] == nil
	switch {
	case isNew && exceeds(used.VMs+1, w.Quota.VMs):
		return w.overQuota("VM")
	case (isNew || next.storageMiB() > v.storageMiB()) && exceeds(used.StorageMiB+next.storageMiB(), w.Quota.StorageMiB):
		return w.overQuota("storage")
	}
	return nil
}

func (w *World) refuseToRun(v *VM) *refusal.Refusal {
	switch used := w.usageBeside(v); {
	case exceeds(used.RunningVMs+1, w.Quota.RunningVMs):
		return w.overQuota("running VM")
	case exceeds(used.CPUs+v.CPUs, w.Quota.CPUs):
		return w.overQuota("CPU")
	case exceeds(used.MemoryMiB+v.MemoryMiB, w.Quota.MemoryMiB):
		return w.overQuota("memory")
	}
	return nil
}

// overQuota words every resource as the recordings of astratto/vcloud-rest word
// storage. The late wording has no source: it stands for "some other words".
func (w *World) overQuota(resource string) *refusal.Refusal {
	if w.Switches.LateQuotaErrors {
		return refusal.BadRequest("The operation failed because the %s limit of the organization VDC has been reached.", resource).
			WithStatus(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR")
	}
	return refusal.BadRequest("The requested operation will exceed the VDC's %s quota.", resource)
}

// unlessLate drops a quota refusal that only the task is to find.
func (w *World) unlessLate(no *refusal.Refusal) *refusal.Refusal {
	if w.Switches.LateQuotaErrors {
		return nil
	}
	return no
}
