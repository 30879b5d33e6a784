package manifest

import (
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// SecretOf merges the Secrets that a class names, as MCM does. It also returns the references for which the
// Set has no Secret. A Secret or a reference without a namespace matches any namespace.
func (s *Set) SecretOf(class *v1alpha1.MachineClass) (merged *corev1.Secret, missing []corev1.SecretReference) {
	var found []*corev1.Secret
	for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
		if ref == nil {
			continue
		}
		matches := func(secret *corev1.Secret) bool {
			sameNamespace := secret.Namespace == "" || ref.Namespace == "" || secret.Namespace == ref.Namespace
			return secret.Name == ref.Name && sameNamespace
		}
		if i := slices.IndexFunc(s.Secrets, matches); i >= 0 {
			found = append(found, s.Secrets[i])
		} else {
			missing = append(missing, *ref)
		}
	}
	return Merge(found...), missing
}

// Merge returns the data that the API server would store for the Secrets. A later key wins.
func Merge(secrets ...*corev1.Secret) *corev1.Secret {
	merged := &corev1.Secret{Data: map[string][]byte{}}
	for _, secret := range secrets {
		maps.Copy(merged.Data, secret.Data)
		for key, value := range secret.StringData {
			merged.Data[key] = []byte(value)
		}
	}
	return merged
}
