package driver

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// Validate returns the mistakes that keep a class and its Secret from making a VM,
// as far as they show without asking VCD. Driver.Check finds the others too.
func Validate(machineClass *v1alpha1.MachineClass, secret *corev1.Secret) error {
	return readClass(machineClass, secret).mistakes
}
