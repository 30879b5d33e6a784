package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// checkReferences finds what keeps the controller from reading the class's Secrets, wherever they are.
func checkReferences(class *v1alpha1.MachineClass) (findings []driver.Finding) {
	if class.SecretRef == nil {
		findings = append(findings, finding("secretRef", driver.Fail, "add secretRef, with the Secret's name and namespace", "the class has none"))
	}
	for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
		if ref != nil && ref.Namespace != class.Namespace {
			findings = append(findings, finding("secretRef", driver.Fail,
				"put the Secret beside the class, and give that namespace in the reference (or with -n, for a class that has none)",
				"Secret %q is named in namespace %q, but the controller reads only the class's, %q", ref.Name, ref.Namespace, class.Namespace))
		}
	}
	return findings
}

// secretOf returns the class's data, or nil if there is none to go by, and a finding for each Secret that is missing.
func (in *input) secretOf(class *v1alpha1.MachineClass) (secret *corev1.Secret, findings []driver.Finding) {
	found := func(result driver.Result, advice, format string, args ...any) {
		findings = append(findings, finding("secretRef", result, advice, format, args...))
	}
	secret, missing := in.SecretOf(class)
	if len(missing) == 0 && class.SecretRef != nil {
		return secret, nil
	}
	for _, ref := range missing {
		elsewhere := slices.IndexFunc(in.Secrets, func(s *corev1.Secret) bool { return s.Name == ref.Name })
		switch {
		case elsewhere >= 0:
			found(driver.Fail, "put it beside the class", "Secret %q is in namespace %q, not in %q", ref.Name, in.Secrets[elsewhere].Namespace, ref.Namespace)
		case in.offline && len(in.Secrets) == 0:
			found(driver.Pass, "", "Secret %q is not given, and so not checked", ref.Name)
		case in.offline:
			found(driver.Warn, "compare the names", "Secret %q is not among those given, and so not checked", ref.Name)
		case in.fromCluster:
			found(driver.Fail, "create it", "there is no Secret %q", ref.Name)
		default:
			found(driver.Fail, "compare the names, give it with another -f, or add --kubeconfig", "Secret %q is in none of the files", ref.Name)
		}
	}
	// Offline, half of the data would only be found wanting.
	if in.offline || len(secret.Data) == 0 {
		return nil, findings
	}
	return secret, findings
}

// usableSecretOf is for the commands that need only a login. A class whose
// namespace is in doubt would make them look for another cluster's VMs.
func (in *input) usableSecretOf(class *v1alpha1.MachineClass) (*corev1.Secret, error) {
	secret, missing := in.secretOf(class)
	faults := checkReferences(class)
	if secret == nil {
		faults = append(faults, missing...)
	}
	if len(faults) > 0 {
		return nil, fmt.Errorf("%s: %s; %s", faults[0].Check, faults[0].Message, faults[0].Advice)
	}
	return secret, nil
}

// waitForVCD notes that the command now asks the VCD of a class.
func (in *input) waitForVCD(ctx context.Context, class *v1alpha1.MachineClass, secret *corev1.Secret) {
	access, _ := api.DecodeSecret(secret.Data) // The driver reports the mistakes.
	in.progress.waitFor(ctx, "VCD at %s, for class %q", access.URL, class.Name)
}
