package driver

import (
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// nodeTemplateWarnings compares what the autoscaler assumes of a pool at zero with what a VM will have.
func (c *class) nodeTemplateWarnings(size spi.Hardware) (warnings []string) {
	if c.object.NodeTemplate == nil {
		return nil
	}
	capacity := c.object.NodeTemplate.Capacity
	warn := func(key, claimed, has string) {
		warnings = append(warnings, fmt.Sprintf("nodeTemplate.capacity.%s is %s, but a VM has %s; the autoscaler trusts it when it scales from zero", key, claimed, has))
	}
	if cpu, set := capacity["cpu"]; set && size.CPUs != 0 && cpu.Value() != int64(size.CPUs) {
		warn("cpu", cpu.String(), fmt.Sprint(size.CPUs))
	}
	// A Node reports somewhat less than its VM has, and people copy that.
	if memory, set := capacity["memory"]; set && size.MemoryMiB != 0 {
		if claimed := memory.Value() >> 20; claimed > size.MemoryMiB || claimed < size.MemoryMiB*9/10 {
			warn("memory", memory.String(), fmt.Sprintf("%d MiB", size.MemoryMiB))
		}
	}
	if disk, set := capacity["ephemeral-storage"]; set && size.DiskMiB != 0 && disk.Value()>>20 > size.DiskMiB && len(c.spec.DataDisks) == 0 {
		warn("ephemeral-storage", disk.String(), fmt.Sprintf("a disk of %d MiB", size.DiskMiB))
	}
	if gpu, set := capacity["gpu"]; set && c.spec.GPU && gpu.IsZero() {
		warn("gpu", "0", "a vGPU")
	}
	return warnings
}
