package store

import (
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// SecretOf merges the class's Secrets as MCM does for the driver. If both have a key,
// credentialsSecretRef wins over secretRef. A Secret that is missing adds nothing.
func (s *Store) SecretOf(class *v1alpha1.MachineClass) *corev1.Secret {
	merged := &corev1.Secret{Data: map[string][]byte{}}
	for _, ref := range secretRefs(class) {
		if secret, err := s.Secrets.Secrets(ref.Namespace).Get(ref.Name); err == nil {
			maps.Copy(merged.Data, secret.Data)
		}
	}
	return merged
}

// ClassesAffectedBy returns the names of the classes whose data differs after a
// change to a Secret. A change to its metadata alone affects none.
func (s *Store) ClassesAffectedBy(before, after *corev1.Secret) []string {
	if before != nil && after != nil && maps.EqualFunc(before.Data, after.Data, slices.Equal) {
		return nil
	}
	if after == nil {
		after = before
	}
	var names []string
	for _, class := range s.ClassesUsing(after) {
		names = append(names, class.Name)
	}
	return names
}

// ClassesUsing returns the cached classes that name the Secret.
func (s *Store) ClassesUsing(secret *corev1.Secret) []*v1alpha1.MachineClass {
	return slices.DeleteFunc(s.CachedClasses(), func(class *v1alpha1.MachineClass) bool {
		return !slices.Contains(secretRefs(class), corev1.SecretReference{Namespace: secret.Namespace, Name: secret.Name})
	})
}

func secretRefs(class *v1alpha1.MachineClass) (refs []corev1.SecretReference) {
	for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
		if ref != nil {
			refs = append(refs, *ref)
		}
	}
	return refs
}

// HasVCDAddress reports whether the class's Secret says where VCD is. If it does
// not, Driver.Ping returns nil without having asked anyone.
func (s *Store) HasVCDAddress(class *v1alpha1.MachineClass) bool {
	secret, _ := api.DecodeSecret(s.SecretOf(class).Data) // The class loop reports mistakes.
	return secret.URL != ""
}
