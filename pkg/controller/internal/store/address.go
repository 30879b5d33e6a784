package store

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// HasVCDAddress reports whether the class's Secret says where VCD is. If it does
// not, Driver.Ping returns nil without having asked anyone.
func (s *Store) HasVCDAddress(class *v1alpha1.MachineClass) bool {
	secret, _ := api.DecodeSecret(s.SecretOf(class).Data) // the class loop reports mistakes
	return secret.URL != ""
}
