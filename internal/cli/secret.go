package cli

import (
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// secretOf returns the class's data, and what is wrong with the way in which it names its Secrets.
func (in *input) secretOf(class *v1alpha1.MachineClass) (secret *corev1.Secret, findings []driver.Finding) {
	found := func(result driver.Result, advice, format string, args ...any) {
		findings = append(findings, driver.Finding{Check: "secretRef", Result: result, Message: fmt.Sprintf(format, args...), Advice: advice})
	}
	if class.SecretRef == nil {
		found(driver.Fail, "add secretRef, with the Secret's name and namespace", "the class has none")
	}
	for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
		if ref != nil && ref.Namespace != class.Namespace {
			found(driver.Fail, "put the Secret beside the class, and give that namespace in the reference (or with -n, for a class that has none)",
				"Secret %q is named in namespace %q, but the controller reads only the class's, %q", ref.Name, ref.Namespace, class.Namespace)
		}
	}

	secret, missing := in.SecretOf(class)
	if len(secret.Data) == 0 && len(in.Secrets) == 1 && !in.fromCluster {
		found(driver.Warn, "make the names agree before you apply them", "the class does not name the one Secret given, %q, which is used all the same", in.Secrets[0].Name)
		return manifest.Merge(in.Secrets...), findings
	}
	for _, ref := range missing {
		if in.fromCluster && !in.offline {
			found(driver.Fail, "create it", "there is no Secret %q", ref.Name)
		} else if !in.offline {
			found(driver.Fail, "give it with another -f, or add --kubeconfig", "Secret %q is in none of the files", ref.Name)
		}
	}
	// Half of the data would only be found wanting.
	if in.offline && len(missing) > 0 {
		secret = manifest.Merge()
	}
	return secret, findings
}

// usableSecretOf is for the commands that need only a login.
func (in *input) usableSecretOf(class *v1alpha1.MachineClass) (*corev1.Secret, error) {
	secret, findings := in.secretOf(class)
	if len(secret.Data) == 0 && len(findings) > 0 {
		last := findings[len(findings)-1]
		return nil, fmt.Errorf("%s: %s; %s", last.Check, last.Message, last.Advice)
	}
	return secret, nil
}
