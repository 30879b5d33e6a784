package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
)

// Report describes a class that can make VMs.
type Report struct {
	// Summary says as whom and where.
	Summary string
	// Warnings describe input that is accepted but may not do what its author meant.
	Warnings []string
}

// Check is the controller's short form of Run. It returns one error with every mistake, or else a
// report. The target is the cluster that nodes join, or nil.
func Check(ctx context.Context, classes machineclass.Opener, target *join.Target, object *v1alpha1.MachineClass, secret *corev1.Secret) (Report, error) {
	// A class can be checked while the target cluster is down. Only the look at its vApp needs the identity.
	identified := classes.Cluster.Identify(ctx) == nil
	class, err := classes.Open(object, secret)
	if err != nil {
		return Report{}, err
	}
	report := Report{Warnings: slices.Concat(class.Spec.Warnings, class.SecretWarnings, class.ReviewUserData())}
	if class.Secret.Insecure {
		report.Warnings = append(report.Warnings, "secret.insecure is set, so VCD's certificate is not verified; prefer caBundle")
	}

	if err := class.Diagnose(ctx); err != nil {
		return report, err
	}
	user, err := class.VCD.Login(ctx)
	if err != nil {
		return report, err
	}
	vdc, resolved, err := class.ResolveInCurrentVDC(ctx)
	if err != nil {
		return report, err
	}
	guestWarnings, err := class.CheckGuest(ctx, resolved.Template, target)
	if err != nil {
		return report, err
	}
	for _, warning := range slices.Concat(guestWarnings, networkWarnings(resolved.NICs), templateWarnings(class.Spec, resolved.Template), nodeTemplateWarnings(class, resolved.Size())) {
		if !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	}
	if identified {
		report.Warnings = append(report.Warnings, class.ForeignVAppWarnings(ctx, vdc.ID)...)
	}
	report.Summary = fmt.Sprintf("The class and its Secret are valid; logged in to %s as %q, and found what the class names in VDC %q", class.Secret, user.Name, vdc.Name)
	return report, nil
}
