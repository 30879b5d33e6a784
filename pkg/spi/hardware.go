package spi

import (
	"cmp"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Hardware is the size of a VM. As a wish, a zero field leaves the VM as it is.
type Hardware struct {
	CPUs           int
	CoresPerSocket int
	MemoryMiB      int64
	// DiskMiB is the size of the root disk.
	DiskMiB int64
}

// Over returns the hardware that results from applying the wish to current.
func (h Hardware) Over(current Hardware) Hardware {
	return Hardware{
		CPUs:           cmp.Or(h.CPUs, current.CPUs),
		CoresPerSocket: cmp.Or(h.CoresPerSocket, current.CoresPerSocket),
		MemoryMiB:      cmp.Or(h.MemoryMiB, current.MemoryMiB),
		DiskMiB:        cmp.Or(h.DiskMiB, current.DiskMiB),
	}
}

// Fits returns an error if current cannot be changed into h.
func (h Hardware) Fits(current Hardware) error {
	if h.DiskMiB != 0 && h.DiskMiB < current.DiskMiB {
		return rest.Errorf(ErrInvalid, "a root disk of %d MiB is smaller than the template's %d MiB, and the controller cannot shrink a disk without cutting off its file system", h.DiskMiB, current.DiskMiB)
	}
	if cpus := h.Over(current).CPUs; h.CoresPerSocket != 0 && cpus%h.CoresPerSocket != 0 {
		return rest.Errorf(ErrInvalid, "%d cores per socket do not divide %d CPUs", h.CoresPerSocket, cpus)
	}
	return nil
}

func hardwareItems(vm *types.Vm) []*types.VirtualHardwareItem {
	if vm.VirtualHardwareSection == nil {
		return nil
	}
	return vm.VirtualHardwareSection.Item
}

func hardwareOf(vm *types.Vm) Hardware {
	var h Hardware
	for _, item := range hardwareItems(vm) {
		switch item.ResourceType {
		case types.ResourceTypeProcessor:
			h.CPUs = int(item.VirtualQuantity)
		case types.ResourceTypeMemory:
			h.MemoryMiB = item.VirtualQuantity
		case types.ResourceTypeDisk:
			if h.DiskMiB == 0 && len(item.HostResource) > 0 && item.HostResource[0].Disk == "" {
				h.DiskMiB = int64(item.HostResource[0].Capacity)
			}
		}
	}
	if spec := vm.VmSpecSection; spec != nil {
		h.CoresPerSocket = ptr.Deref(spec.NumCoresPerSocket, 0)
	}
	return h
}
