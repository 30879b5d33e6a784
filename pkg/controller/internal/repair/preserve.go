package repair

import (
	"cmp"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// keptForDiagnosis returns what asks MCM to preserve the Machine should it fail, or "".
// A reset would destroy the evidence, so it takes a class that asks for repair itself.
func (l *Loop) keptForDiagnosis(p *patient, own api.Repair) string {
	if own.Enabled != nil || own.ResetAfter != nil || own.Attempts != nil {
		return ""
	}
	const key = machineutils.PreserveMachineAnnotationKey
	// MCM prefers the Node's annotation too.
	switch cmp.Or(p.nodeAnnotations()[key], p.Annotations[key]) {
	case machineutils.PreserveMachineAnnotationValueFalse:
		return ""
	case machineutils.PreserveMachineAnnotationValueWhenFailed, machineutils.PreserveMachineAnnotationValueNow:
		return "annotation " + key
	}
	pool, err := l.Deployments.MachineDeployments(p.Namespace).Get(machineutils.GetMachineDeploymentName(p.Machine))
	if err == nil && pool.Spec.AutoPreserveFailedMachineMax > 0 {
		return fmt.Sprintf("autoPreserveFailedMachineMax of MachineDeployment %q", pool.Name)
	}
	return ""
}
