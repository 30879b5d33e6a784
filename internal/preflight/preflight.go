// Package preflight checks a class before a Machine depends on it, by the look-ups that a create makes. It changes nothing.
package preflight

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
)

// checker is one run of checks. It skips the checks that an earlier failure makes impossible.
type checker struct {
	finding.List
	class *machineclass.Class
	// cluster is nil in a run that asks nothing of VCD.
	cluster *cluster.View
	// hintAge is how old a listing may be.
	hintAge time.Duration
}

// Offline checks a class, and its Secret unless that is nil, without asking VCD.
func Offline(object *v1alpha1.MachineClass, secret *corev1.Secret) []finding.Finding {
	c := &checker{class: machineclass.Read(object, cmp.Or(secret, &corev1.Secret{}))}
	c.checkSpec()
	if secret != nil {
		c.checkSecret()
	}
	c.checkLayout(nil)
	return c.List
}

// Run checks all that a create depends on, and whether that many machines would fit.
func Run(ctx context.Context, classes machineclass.Opener, object *v1alpha1.MachineClass, secret *corev1.Secret, machines int, hintAge time.Duration) []finding.Finding {
	c := &checker{class: machineclass.Read(object, secret), cluster: classes.Cluster, hintAge: hintAge}
	c.checkSpec()
	c.checkSecret()
	if opened, err := classes.Open(object, secret); err == nil {
		c.class = opened
		c.checkVCD(ctx, machines)
	}
	c.checkEndpoint(c.cluster.CachedClasses())
	c.checkLayout(c.cluster.CachedClasses())
	return c.List
}

func (c *checker) checkSpec() {
	c.Review("spec", c.class.SpecErr, c.class.Spec.Warnings, "edit the class; docs/reference/machine-class.md lists every key", "the providerSpec is valid")
}

func (c *checker) checkSecret() {
	class := c.class
	c.Review("secret", class.SecretErr, class.SecretWarnings, "edit the Secret; docs/reference/machine-class.md lists every key", class.Secret.String())
	if warnings := class.ReviewUserData(); class.UserDataErr != nil || len(class.UserData) > 0 || len(warnings) > 0 {
		c.Review("user data", class.UserDataErr, warnings, "edit the Secret's userData or the class; see docs/guests.md",
			fmt.Sprintf("%d bytes, in a form that a guest can read", len(class.UserData)))
	}
}

func (c *checker) checkVCD(ctx context.Context, machines int) {
	if !CheckAccess(ctx, &c.List, c.class.VCD, c.class.Secret) {
		return
	}
	vdcID := c.checkVDC(ctx)
	r := c.class.NewResolver(vdcID)
	c.checkTemplate(ctx, r)
	if vdcID != "" {
		c.checkNetworks(ctx, r)
		c.checkPolicies(ctx, r, vdcID)
		c.checkSize(ctx, r)
	}
	c.checkFirmware(ctx, r.Template)
	if vdcID != "" {
		c.checkRoom(ctx, vdcID, &r.Resolved, machines)
		c.checkOwner(ctx, vdcID)
		c.checkLease(ctx, vdcID)
	}
	channel := c.checkGuest(ctx, r.Template)
	c.checkRights(ctx, channel)
	if vdcID != "" {
		c.checkGateway(ctx)
	}
}
