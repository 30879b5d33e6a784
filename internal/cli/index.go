package cli

import "github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

type objectName struct{ namespace, name string }

// index finds the Machines and MachineDeployments of a class without a search through all of them.
type index struct {
	poolsByClass    map[objectName][]*v1alpha1.MachineDeployment
	machinesByClass map[objectName][]*v1alpha1.Machine
	// vmsByPool counts the Machines that have a VM.
	vmsByPool map[objectName]int
}

func newIndex(pools []*v1alpha1.MachineDeployment, machines []*v1alpha1.Machine) index {
	x := index{map[objectName][]*v1alpha1.MachineDeployment{}, map[objectName][]*v1alpha1.Machine{}, map[objectName]int{}}
	for _, pool := range pools {
		class := objectName{pool.Namespace, pool.Spec.Template.Spec.Class.Name}
		x.poolsByClass[class] = append(x.poolsByClass[class], pool)
	}
	for _, machine := range machines {
		class := objectName{machine.Namespace, machine.Spec.Class.Name}
		x.machinesByClass[class] = append(x.machinesByClass[class], machine)
		if machine.Spec.ProviderID != "" {
			x.vmsByPool[objectName{machine.Namespace, machine.Labels["name"]}]++
		}
	}
	return x
}

func (x index) poolsOf(class *v1alpha1.MachineClass) []*v1alpha1.MachineDeployment {
	return x.poolsByClass[objectName{class.Namespace, class.Name}]
}

func (x index) machinesOf(class *v1alpha1.MachineClass) []*v1alpha1.Machine {
	return x.machinesByClass[objectName{class.Namespace, class.Name}]
}
