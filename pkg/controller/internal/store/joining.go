package store

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Joining reports whether the Machine's node has yet to join, and so needs its bootstrap token.
func Joining(machine *v1alpha1.Machine) bool {
	phase := machine.Status.CurrentStatus.Phase
	notYetRunning := phase == "" || phase == v1alpha1.MachinePending || phase == v1alpha1.MachineCrashLoopBackOff
	return notYetRunning && machine.DeletionTimestamp == nil
}

// JoinsByKubeadm reports whether the provider joins the class's nodes by kubeadm. The class may be nil.
func JoinsByKubeadm(class *v1alpha1.MachineClass) bool {
	if class == nil || !api.Serves(class) {
		return false
	}
	// A mistake in another key does not change how the class joins.
	spec, _ := api.DecodeProviderSpecFromMachineClass(class)
	return spec.Join != nil && spec.Join.Method == api.JoinKubeadm
}
