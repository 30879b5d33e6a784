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

// secretRefs returns the references to Secrets that a class has.
func secretRefs(class *v1alpha1.MachineClass) []*corev1.SecretReference {
	refs := []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef}
	return slices.DeleteFunc(refs, func(ref *corev1.SecretReference) bool { return ref == nil })
}

// checkSecretRefs finds the references that the controller cannot follow, even if the Secret exists.
func checkSecretRefs(class *v1alpha1.MachineClass) (findings []driver.Finding) {
	if class.SecretRef == nil {
		findings = append(findings, finding("secretRef", driver.Fail, "add secretRef, with the Secret's name and namespace", "the class has none"))
	}
	for _, ref := range secretRefs(class) {
		if ref.Namespace != class.Namespace {
			findings = append(findings, finding("secretRef", driver.Fail,
				"put the Secret beside the class, and give that namespace in the reference (or with -n, for a class that has none)",
				"Secret %q is named in namespace %q, but the controller reads only the class's, %q", ref.Name, ref.Namespace, class.Namespace))
		}
	}
	return findings
}

// secretOf returns the merged data of the class's Secrets, and a finding for each Secret that is missing.
// The data is nil if too little of it is there to be checked.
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
	// An offline check may be given only one of two Secrets. It would then wrongly report the keys of the other as missing.
	if in.offline || len(secret.Data) == 0 {
		return nil, findings
	}
	return secret, findings
}

// usableSecretOf returns the class's data for a command that only needs to log in. It also fails if a reference
// names another namespace: the class's own may then be wrong, and the command would look for another cluster's VMs.
func (in *input) usableSecretOf(class *v1alpha1.MachineClass) (*corev1.Secret, error) {
	secret, missing := in.secretOf(class)
	problems := checkSecretRefs(class)
	if secret == nil {
		problems = append(problems, missing...)
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("%s: %s; %s", problems[0].Check, problems[0].Message, problems[0].Advice)
	}
	return secret, nil
}

// waitForVCD notes that the command now asks the VCD of a class.
func (in *input) waitForVCD(ctx context.Context, class *v1alpha1.MachineClass, secret *corev1.Secret) {
	access, _ := api.DecodeSecret(secret.Data) // The driver reports the mistakes.
	in.progress.WaitFor(ctx, "VCD at %s, for class %q", access.URL, class.Name)
}
