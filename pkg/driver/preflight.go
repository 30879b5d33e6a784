package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Result is how a check has come out.
type Result string

const (
	// Pass needs nothing done.
	Pass Result = "pass"
	// Warn lets VMs be made, but needs a look.
	Warn Result = "warn"
	// Fail keeps VMs from being made or removed.
	Fail Result = "fail"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	// Advice says what to do. It is empty after a pass.
	Advice string `json:"advice,omitempty"`
}

// preflight is one run of checks. It leaves out those that an earlier failure makes impossible.
type preflight struct {
	*Driver
	class    *class
	findings []Finding
}

// judge records a failure for an error, or else a pass, and reports which.
func (p *preflight) judge(check string, err error, advice string, passed func() string) bool {
	if err != nil {
		p.findings = append(p.findings, Finding{check, Fail, err.Error(), advice})
	} else {
		p.pass(check, "%s", passed())
	}
	return err == nil
}

// judgeLookup is judge for something that VCD was asked for, where the advice fits only a mistake in the input.
func (p *preflight) judgeLookup(check string, err error, advice string, passed func() string) bool {
	switch {
	case errors.Is(err, spi.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		advice = "run the check again once VCD answers"
	case errors.Is(err, spi.ErrForbidden):
		advice = "compare the user's role with docs/rights.md"
	}
	return p.judge(check, err, advice, passed)
}

func (p *preflight) pass(check, format string, args ...any) {
	p.findings = append(p.findings, Finding{Check: check, Result: Pass, Message: fmt.Sprintf(format, args...)})
}

func (p *preflight) warn(check, message, advice string) {
	p.findings = append(p.findings, Finding{check, Warn, message, advice})
}

// review is judge for input that may also have warnings.
func (p *preflight) review(check string, err error, warnings []string, advice, passed string) {
	if err == nil && len(warnings) > 0 {
		p.warn(check, strings.Join(warnings, "; "), advice)
		return
	}
	if len(warnings) > 0 {
		err = fmt.Errorf("%w; %s", err, strings.Join(warnings, "; "))
	}
	p.judge(check, err, advice, func() string { return passed })
}

// PreflightOffline checks a class, and its Secret unless that is nil, without asking VCD.
func PreflightOffline(machineClass *v1alpha1.MachineClass, secret *corev1.Secret) []Finding {
	p := &preflight{class: readClass(machineClass, cmp.Or(secret, &corev1.Secret{}))}
	p.checkInput(secret != nil)
	p.checkLayout(nil)
	return p.findings
}

// Preflight checks all that a create depends on, by the look-ups that a create
// makes, and whether that many machines would fit. It changes nothing.
func (d *Driver) Preflight(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, machines int) []Finding {
	p := &preflight{Driver: d, class: readClass(machineClass, secret)}
	p.checkInput(true)
	if c, err := d.open(machineClass, secret); err == nil {
		p.class = c
		p.checkVCD(ctx, machines)
	}
	p.checkLayout(d.cluster.CachedClasses())
	return p.findings
}

func (p *preflight) checkInput(withSecret bool) {
	c := p.class
	p.review("spec", c.specErr, c.spec.Warnings, "edit the class; docs/machine-class.md lists every key", "the providerSpec is valid")
	if !withSecret {
		return
	}
	p.review("secret", c.secretErr, c.secretWarnings, "edit the Secret; docs/machine-class.md lists every key", c.secret.String())
	if warnings := c.reviewUserData(); c.userDataErr != nil || len(c.userData) > 0 || len(warnings) > 0 {
		p.review("user data", c.userDataErr, warnings, "edit the Secret's userData or the class; see docs/guests.md",
			fmt.Sprintf("%d bytes, in a form that a guest can read", len(c.userData)))
	}
}

func (p *preflight) checkVCD(ctx context.Context, machines int) {
	if !p.checkAccess(ctx) {
		return
	}
	c, vdcID := p.class, ""
	if c.vdcName() != "" {
		vdc, err := c.findVDC(ctx)
		if err == nil {
			vdcID, err = vdc.ID, c.vcd.CheckVDC(ctx, vdc.ID)
		}
		p.judgeLookup("vdc", err, "name a VDC that is enabled, and to which the user has access", func() string { return vdc.Name })
	}
	b := p.checkNames(ctx, vdcID)
	p.checkFirmware(ctx, b.template)
	if vdcID != "" {
		p.checkRoom(ctx, vdcID, b, machines)
		p.checkOwner(ctx, vdcID)
		p.checkLease(ctx, vdcID)
	}
	p.checkRights(ctx, p.checkChannel(ctx, b.template))
}

// checkChannel checks the class against the system in its template, and returns the channel that they will use.
// Only the controller sees the target cluster, so it alone checks a version against that.
func (p *preflight) checkChannel(ctx context.Context, template *spi.Template) api.Channel {
	const check, advice = "guest", "edit the class or the Secret's userData; see docs/guests.md and docs/join.md"
	c := p.class
	if template == nil || c.specErr != nil || c.userDataErr != nil {
		return c.spec.Guest.Channel
	}
	image, err := c.vcd.TemplateGuest(ctx, template)
	if err != nil {
		p.warn(check, "cannot be read: "+err.Error(), "run the check again")
		return c.spec.Guest.Channel
	}
	channel := c.trialGuest().Channel(image.Properties)
	warnings, err := c.checkImage(ctx, template, join.Cluster{})
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(c.userDataWarnings, warning) })
	p.review(check, err, warnings, advice, fmt.Sprintf("the template runs %s, and gets its user data by the channel %s", cmp.Or(image.OS, "a system that VCD does not name"), channel))
	return channel
}

func (p *preflight) checkAccess(ctx context.Context) bool {
	c := p.class
	if err := c.vcd.Reach(ctx); err == nil && c.secret.Insecure {
		p.warn("tls", "VCD answers, but its certificate is not verified", "put its CA into the Secret's caBundle, and remove insecure")
	} else if !p.judge("tls", err, "check the Secret's url, caBundle and proxyURL, and that this machine may reach VCD",
		func() string { return c.secret.URL + " answers, with a trusted certificate" }) {
		return false
	}

	used, newest, err := c.vcd.APIVersions(ctx)
	if !p.judge("api version", err, "ask the provider for VCD 10.4 or later", func() string { return fmt.Sprintf("using %s; VCD offers up to %s", used, newest) }) {
		return false
	}
	user, err := c.vcd.Login(ctx)
	return p.judge("login", err, "correct the Secret's org and credentials before you try again, since failures can lock the account",
		func() string { return fmt.Sprintf("logged in as %q", user.Name) })
}

// checkNames runs a create's look-ups in groups, so that each group has its own finding.
func (p *preflight) checkNames(ctx context.Context, vdcID string) blueprint {
	c := p.class
	b := blueprint{wish: c.hardware()}
	const advice = "name one that VCD has and can use, by name or ID, or ask the provider for what is missing"
	if c.spec.CatalogName != "" && c.spec.VAppTemplateName != "" {
		err := runLookups(c.imageLookups(ctx, &b))
		if warnings := c.templateWarnings(b.template); len(warnings) > 0 {
			p.warn("template", strings.Join(warnings, "; "), "ask the provider to let the org's templates be stored without expiry")
		} else {
			p.judgeLookup("template", err, advice, func() string { return fmt.Sprintf("%q in catalog %q", c.spec.VAppTemplateName, c.spec.CatalogName) })
		}
	}
	if vdcID == "" {
		return b
	}
	if c.spec.NetworkName != "" {
		err := runLookups(slices.Concat(c.networkLookups(ctx, vdcID, &b), c.vAppCheck(ctx, vdcID, &b)))
		if warnings := b.networkWarnings(); err == nil && len(warnings) > 0 {
			p.warn("networks", strings.Join(warnings, "; "), "edit the network in VCD, or the class; see docs/machine-class.md")
		} else {
			p.judgeLookup("networks", err, advice, func() string { return strings.Join(b.nicNames(), ", ") })
		}
	}
	policies := slices.Concat(c.policyLookups(ctx, vdcID, &b), c.storageLookups(ctx, vdcID, &b))
	err := runLookups(policies)
	if err == nil {
		err = runLookups(c.storageChecks(ctx, &b))
	}
	if err != nil {
		p.judgeLookup("policies", err, advice, nil)
	} else {
		p.review("policies", nil, c.defaultPolicyWarnings(ctx, vdcID, b), "name a sizingPolicy that has, or leaves open, the size you want",
			"those that the class names are there, and agree with it")
		p.checkUnnamedGPU(ctx, vdcID, b)
	}
	if b.template != nil {
		size := b.size()
		p.review("size", runLookups(b.sizeLookups()), c.nodeTemplateWarnings(size), "make the class's sizes agree with its template and its nodeTemplate",
			fmt.Sprintf("%d CPUs, %d MiB of memory and a root disk of %d MiB", size.CPUs, size.MemoryMiB, size.DiskMiB))
	}
	return b
}

// defaultPolicyWarnings is no reason to refuse a create, since only VCD knows whether it applies the default.
func (c *class) defaultPolicyWarnings(ctx context.Context, vdcID string, b blueprint) []string {
	if b.sizing != nil || slices.ContainsFunc(b.final, func(p *spi.ComputePolicy) bool { return p.Kind() == spi.SizingPolicy }) {
		return nil
	}
	policy, err := c.vcd.DefaultComputePolicy(ctx, vdcID)
	if err != nil || policy == nil {
		return nil // a class that names no policy needs no right to read them
	}
	if _, err := policy.Apply(b.wish); err != nil {
		return []string{"the VDC's default " + err.Error() + ", so VCD may refuse to size a VM after cloning it"}
	}
	return nil
}

func (p *preflight) checkRoom(ctx context.Context, vdcID string, b blueprint, machines int) {
	if slices.ContainsFunc(b.nics, func(nic spi.NICRequest) bool { return !nic.DHCP }) {
		found, err := p.class.addressLimits(ctx, b)
		p.judgeRoom("addresses", found, err, machines, "enlarge the network's static pool, or use ipMode DHCP")
	}
	if b.template != nil {
		found, err := p.quotaLimits(ctx, p.class, vdcID, b)
		p.judgeRoom("quota", found, err, machines, "free capacity in the VDC, or ask its provider for more")
	}
}

func (p *preflight) judgeRoom(check string, found limits, err error, machines int, advice string) {
	switch {
	case err != nil:
		p.warn(check, "cannot be read: "+err.Error(), "look it up in VCD's portal")
	case len(found) == 0:
		p.pass(check, "VCD shows no limit")
	case found[0].Machines >= int64(machines):
		p.pass(check, "room for %d more machines, limited by %s", found[0].Machines, found[0])
	default:
		message := fmt.Sprintf("room for %d more machines where %d may be needed, limited by %s: %d free, and each takes %d",
			found[0].Machines, machines, found[0], found[0].Free, found[0].PerMachine)
		// Standbys hold room that a Machine can claim.
		result := Warn
		if found[0].Machines == 0 && p.class.spec.Standby == 0 {
			result = Fail
		}
		p.findings = append(p.findings, Finding{check, result, message, advice})
	}
}
