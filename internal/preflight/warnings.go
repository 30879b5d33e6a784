package preflight

import (
	"fmt"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// templateNotice is how long before a template's storage lease ends the class is warned.
const templateNotice = 7 * 24 * time.Hour

// templateWarnings gives notice of a template's storage lease. The controller does not renew it, since the template is not the cluster's.
func templateWarnings(spec *api.ProviderSpec, template *spi.Template) []string {
	if template == nil || template.LeaseEnds.IsZero() || time.Until(template.LeaseEnds) > templateNotice {
		return nil
	}
	return []string{fmt.Sprintf("the storage lease of template %q ends at %s, and VCD then expires or deletes it; have its owner renew the lease",
		spec.VAppTemplateName, template.LeaseEnds.UTC().Format(time.RFC3339))}
}

// networkWarnings says what the networks leave a guest without.
func networkWarnings(nics []spi.NICRequest) (warnings []string) {
	primary := max(slices.IndexFunc(nics, func(nic spi.NICRequest) bool { return nic.Primary }), 0)
	for i, nic := range nics {
		warnings = append(warnings, nic.Lacks(i == primary)...)
	}
	return warnings
}

// nodeTemplateWarnings compares what the autoscaler assumes of a pool at zero with what a VM will have.
func nodeTemplateWarnings(class *machineclass.Class, size spi.Hardware) (warnings []string) {
	if class.Object.NodeTemplate == nil {
		return nil
	}
	assumed := class.Object.NodeTemplate.Capacity
	warn := func(key, claimed, has string) {
		warnings = append(warnings, fmt.Sprintf("nodeTemplate.capacity.%s is %s, but a VM has %s; the autoscaler trusts it when it scales from zero", key, claimed, has))
	}
	if cpu, set := assumed["cpu"]; set && size.CPUs != 0 && cpu.Value() != int64(size.CPUs) {
		warn("cpu", cpu.String(), fmt.Sprint(size.CPUs))
	}
	// A Node reports somewhat less memory than its VM has, and people copy that figure.
	if memory, set := assumed["memory"]; set && size.MemoryMiB != 0 {
		if claimed := memory.Value() >> 20; claimed > size.MemoryMiB || claimed < size.MemoryMiB*9/10 {
			warn("memory", memory.String(), fmt.Sprintf("%d MiB", size.MemoryMiB))
		}
	}
	onlyRootDisk := size.DiskMiB != 0 && len(class.Spec.DataDisks) == 0
	if disk, set := assumed["ephemeral-storage"]; set && onlyRootDisk && disk.Value()>>20 > size.DiskMiB {
		warn("ephemeral-storage", disk.String(), fmt.Sprintf("a disk of %d MiB", size.DiskMiB))
	}
	if gpu, set := assumed["gpu"]; set && class.Spec.GPU && gpu.IsZero() {
		warn("gpu", "0", "a vGPU")
	}
	return warnings
}
