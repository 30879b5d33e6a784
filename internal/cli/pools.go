package cli

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// checkPools notices a mistyped class in a pool, and a new class whose roll has not been described.
func (in *input) checkPools(class *v1alpha1.MachineClass) []driver.Finding {
	if len(in.machinesOf(class)) > 0 || len(in.Deployments) == 0 || len(in.poolsOf(class)) > 0 {
		return nil
	}
	return []driver.Finding{finding("pools", driver.Warn, "give the MachineDeployment that is to use it with -f, with the class's name and namespace",
		"no MachineDeployment names the class, so room is checked for only one machine")}
}

// machinesToCome is how many more VMs the class's pools may need at once: those that they lack, and a roll's surge.
func (in *input) machinesToCome(class *v1alpha1.MachineClass) (count int) {
	for _, pool := range in.poolsOf(class) {
		wanted := int(pool.Spec.Replicas)
		if rolling := pool.Spec.Strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
			surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, wanted, true) // MCM reports a bad one
			count += surge
		}
		count += max(wanted-in.vmsByPool[objectName{pool.Namespace, pool.Name}], 0)
	}
	return max(count, 1)
}
