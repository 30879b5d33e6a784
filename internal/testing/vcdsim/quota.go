package vcdsim

import "net/http"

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

// SetQuota sets the limits. What already exceeds them stays.
func (s *Simulator) SetQuota(quota Quota) {
	s.mu.Lock()
	defer s.unlock()
	s.quota = quota
}

// vCPUMHz is what a virtual CPU counts for.
const vCPUMHz = 2000

// computeCapacity is as in the recordings of astratto/vcloud-rest.
func (s *Simulator) computeCapacity(in *vdc) *element {
	capacity := func(name, units string, limit, used int64) *element {
		return el(name).add(leaf("Units", units), leaf("Allocated", 0), leaf("Limit", limit), leaf("Reserved", 0), leaf("Used", used))
	}
	used := s.usage(in, nil)
	return el("ComputeCapacity").add(
		capacity("Cpu", "MHz", int64(s.quota.CPUs)*vCPUMHz, int64(used.CPUs)*vCPUMHz),
		capacity("Memory", "MB", s.quota.MemoryMiB, used.MemoryMiB),
	)
}

// usageBeside sums up the other VMs in v's VDC, if there is a quota to hold them against.
func (s *Simulator) usageBeside(v *vm) Quota {
	if s.quota == (Quota{}) {
		return Quota{}
	}
	return s.usage(v.vApp.vdc, v)
}

// usage counts a VM that is being powered on as running.
func (s *Simulator) usage(in *vdc, except *vm) (used Quota) {
	for _, other := range s.vms {
		if other == except || other.vApp.vdc != in {
			continue
		}
		used.VMs++
		used.StorageMiB += other.storageMiB()
		if other.isOn() || other.blocker(func(op operation) bool { return op == opPowerOn }) != nil {
			used.RunningVMs++
			used.CPUs += other.cpus
			used.MemoryMiB += other.memoryMiB
		}
	}
	return used
}

func exceeds[T int | int64](wanted, limit T) bool { return limit > 0 && wanted > limit }

// refuseToStore checks whether a new VM, or the growth of an old one, fits.
func (s *Simulator) refuseToStore(v *vm, next settings) *refusal {
	used, isNew := s.usageBeside(v), s.vms[v.id] == nil
	switch {
	case isNew && exceeds(used.VMs+1, s.quota.VMs):
		return s.overQuota("VM")
	case (isNew || next.storageMiB() > v.storageMiB()) && exceeds(used.StorageMiB+next.storageMiB(), s.quota.StorageMiB):
		return s.overQuota("storage")
	}
	return nil
}

func (s *Simulator) refuseToRun(v *vm) *refusal {
	switch used := s.usageBeside(v); {
	case exceeds(used.RunningVMs+1, s.quota.RunningVMs):
		return s.overQuota("running VM")
	case exceeds(used.CPUs+v.cpus, s.quota.CPUs):
		return s.overQuota("CPU")
	case exceeds(used.MemoryMiB+v.memoryMiB, s.quota.MemoryMiB):
		return s.overQuota("memory")
	}
	return nil
}

// overQuota words every resource as the recordings of astratto/vcloud-rest word
// storage. The late wording has no source: it stands for "some other words".
func (s *Simulator) overQuota(resource string) *refusal {
	if s.config.Switches.LateQuotaErrors {
		return badRequest("The operation failed because the %s limit of the organization VDC has been reached.", resource).
			as(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR")
	}
	return badRequest("The requested operation will exceed the VDC's %s quota.", resource)
}

// unlessLate drops a quota refusal that only the task is to find.
func (s *Simulator) unlessLate(no *refusal) *refusal {
	if s.config.Switches.LateQuotaErrors {
		return nil
	}
	return no
}
