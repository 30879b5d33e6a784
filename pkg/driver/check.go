package driver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// Report describes a class that can make VMs.
type Report struct {
	// Summary says as whom and where.
	Summary string
	// Warnings describe input that is accepted but may not do what its author meant.
	Warnings []string
}

// Check validates a class and its Secret, logs in, and looks up what the class
// names, all as CreateMachine would. It changes nothing. The error holds every
// mistake found, and matches spi's kinds.
func (d *Driver) Check(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (Report, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	// A class can be checked while the target cluster is down; only the look at its vApp needs the identity.
	unidentified := d.Identify(ctx)
	c, err := d.open(machineClass, secret)
	if err != nil {
		return Report{}, err
	}
	report := Report{Warnings: slices.Concat(c.spec.Warnings, c.secretWarnings, c.reviewUserData())}
	if c.secret.Insecure {
		report.Warnings = append(report.Warnings, "secret.insecure is set, so VCD's certificate is not verified; prefer caBundle")
	}

	if err := c.diagnose(ctx); err != nil {
		return report, err
	}
	user, err := c.vcd.Login(ctx)
	if err != nil {
		return report, err
	}
	vdc, b, err := c.resolveHome(ctx)
	if err != nil {
		return report, err
	}
	guestWarnings, err := d.checkGuest(ctx, c, b.template)
	if err != nil {
		return report, err
	}
	for _, warning := range slices.Concat(guestWarnings, b.networkWarnings(), c.templateWarnings(b.template), c.nodeTemplateWarnings(b.size())) {
		if !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	}
	if unidentified == nil {
		report.Warnings = append(report.Warnings, c.foreignVAppWarnings(ctx, vdc.ID)...)
	}
	report.Summary = fmt.Sprintf("The class and its Secret are valid; logged in to %s as %q, and found what the class names in VDC %q", c.secret, user.Name, vdc.Name)
	return report, nil
}

// Ping reports whether VCD has answered the class's user within maxAge. For a
// class whose Secret does not say where VCD is, that is not known, and it returns nil.
func (d *Driver) Ping(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, maxAge time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if c, err := d.open(machineClass, secret); err == nil {
		return c.vcd.Ping(ctx, maxAge)
	}
	return nil
}
