package repair

import (
	"cmp"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// preservedBy names the setting that asks MCM to preserve the Machine if it fails, or returns "". A reset would destroy
// what somebody wants to examine, so such a VM is reset only if its class has a repair setting of its own.
func (l *Loop) preservedBy(c *candidate, inClass api.Repair) string {
	if inClass.Enabled != nil || inClass.ResetAfter != nil || inClass.Attempts != nil {
		return ""
	}
	const key = machineutils.PreserveMachineAnnotationKey
	// As in MCM, the Node's annotation counts before the Machine's.
	switch cmp.Or(c.nodeAnnotations()[key], c.machine.Annotations[key]) {
	case machineutils.PreserveMachineAnnotationValueFalse:
		return ""
	case machineutils.PreserveMachineAnnotationValueWhenFailed, machineutils.PreserveMachineAnnotationValueNow:
		return "annotation " + key
	}
	pool, err := l.Deployments.MachineDeployments(c.machine.Namespace).Get(machineutils.GetMachineDeploymentName(c.machine))
	if err == nil && pool.Spec.AutoPreserveFailedMachineMax > 0 {
		return fmt.Sprintf("autoPreserveFailedMachineMax of MachineDeployment %q", pool.Name)
	}
	return ""
}
