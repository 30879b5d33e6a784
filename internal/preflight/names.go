package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const nameAdvice = "name one that VCD has and can use, by name or ID, or ask the provider for what is missing"

// checkVDC returns the ID of the class's VDC, or "" if there is none to look in.
func (c *checker) checkVDC(ctx context.Context) (id string) {
	if c.class.VDCName() == "" {
		return ""
	}
	vdc, err := c.class.FindVDC(ctx)
	if err == nil {
		id, err = vdc.ID, c.class.VCD.CheckVDC(ctx, vdc.ID)
	}
	if err != nil {
		c.FailLookup("vdc", err, "name a VDC that is enabled, and to which the user has access")
	} else {
		c.Pass("vdc", "%s", vdc.Name)
	}
	return id
}

func (c *checker) checkTemplate(ctx context.Context, r *machineclass.Resolver) {
	spec := c.class.Spec
	if spec.CatalogName == "" || spec.VAppTemplateName == "" {
		return
	}
	err := r.ImageLookups().Run(ctx)
	switch warnings := templateWarnings(spec, r.Template); {
	case len(warnings) > 0:
		c.Warn("template", strings.Join(warnings, "; "), "ask the provider to let the org's templates be stored without expiry")
	case err != nil:
		c.FailLookup("template", err, nameAdvice)
	default:
		c.Pass("template", "%q in catalog %q", spec.VAppTemplateName, spec.CatalogName)
	}
}

func (c *checker) checkNetworks(ctx context.Context, r *machineclass.Resolver) {
	if c.class.Spec.NetworkName == "" {
		return
	}
	if err := slices.Concat(r.NetworkLookups(), r.VAppLookups()).Run(ctx); err != nil {
		c.FailLookup("networks", err, nameAdvice)
		return
	}
	c.Review("networks", nil, networkWarnings(r.NICs), "edit the network in VCD, or the class; see docs/reference/machine-class.md", strings.Join(r.NICNames(), ", "))
}

func (c *checker) checkPolicies(ctx context.Context, r *machineclass.Resolver, vdcID string) {
	err := slices.Concat(r.PolicyLookups(), r.StorageLookups()).Run(ctx)
	if err == nil {
		err = c.class.StorageChecks(&r.Resolved).Run(ctx)
	}
	if err != nil {
		c.FailLookup("policies", err, nameAdvice)
		return
	}
	c.Review("policies", nil, c.defaultPolicyWarnings(ctx, vdcID, &r.Resolved), "name a sizingPolicy that has, or leaves open, the size you want",
		"the policies that the class names exist, and agree with its sizes")
	c.checkUnnamedGPU(ctx, vdcID, &r.Resolved)
}

// defaultPolicyWarnings warns if the VDC's default policy conflicts with the class's size. That is
// no reason to refuse a create, since only VCD knows whether it applies that policy.
func (c *checker) defaultPolicyWarnings(ctx context.Context, vdcID string, resolved *machineclass.Resolved) []string {
	if resolved.Sizing != nil || slices.ContainsFunc(resolved.Final, func(p *spi.ComputePolicy) bool { return p.Kind() == spi.SizingPolicy }) {
		return nil
	}
	policy, err := c.class.VCD.DefaultComputePolicy(ctx, vdcID)
	if err != nil || policy == nil {
		return nil // A class that names no policy needs no right to read them.
	}
	if _, err := policy.Apply(resolved.WantedHardware); err != nil {
		return []string{"the VDC's default " + err.Error() + ", so VCD may refuse to size a VM after cloning it"}
	}
	return nil
}

func (c *checker) checkSize(ctx context.Context, r *machineclass.Resolver) {
	if r.Template == nil {
		return
	}
	size := r.Size()
	c.Review("size", r.SizeLookups().Run(ctx), nodeTemplateWarnings(c.class, size), "make the class's sizes agree with its template and its nodeTemplate",
		fmt.Sprintf("%d CPUs, %d MiB of memory and a root disk of %d MiB", size.CPUs, size.MemoryMiB, size.DiskMiB))
}

// checkGuest checks the class against the system in its template, and returns the channel by which that gets its user data.
// Only the controller sees the target cluster, so it alone checks a version against that.
func (c *checker) checkGuest(ctx context.Context, template *spi.Template) api.Channel {
	const check, advice = "guest", "edit the class or the Secret's userData; see docs/guests.md and docs/join.md"
	class := c.class
	if template == nil || class.SpecErr != nil || class.UserDataErr != nil {
		return class.Spec.Guest.Channel
	}
	image, err := class.VCD.TemplateGuest(ctx, template)
	if err != nil {
		c.Warn(check, "the template's guest settings cannot be read: "+err.Error(), "run the check again")
		return class.Spec.Guest.Channel
	}
	channel := class.TrialGuest().Channel(image.Properties)
	warnings, err := class.CheckImage(ctx, template, join.Cluster{})
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(class.UserDataWarnings, warning) })
	c.Review(check, err, warnings, advice,
		fmt.Sprintf("the template runs %s, and gets its user data by the channel %s", cmp.Or(image.OS, "a system that VCD does not name"), channel))
	return channel
}
