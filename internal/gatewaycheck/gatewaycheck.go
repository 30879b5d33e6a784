// Package gatewaycheck checks whether an edge gateway can give the cluster a load balancer. It changes nothing.
// The check commands of the machine controller and of the cloud controller both show its findings.
package gatewaycheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// maxAge lets the checks of one run share their reads.
const maxAge = time.Minute

// Needs is what the gateway is checked for.
type Needs struct {
	// FindGateway looks the gateway up. Its error becomes a finding.
	FindGateway func(context.Context) (*edge.Gateway, error)
	Owner       owner.Owner
	Settings    loadbalancer.Settings
	// Spec is the load balancer that is wanted, whose members do not matter. What it has in VCD already counts as there.
	// If it is nil, the gateway is checked for one more load balancer of one TCP port, as any Service may ask for.
	Spec *loadbalancer.Spec
	// FirewallSetting is the user's key for Settings.ReplaceFirewallList, for the advice.
	FirewallSetting string
}

// checker is one run of checks.
type checker struct {
	finding.List
	Needs
	gateway *edge.Gateway
	spec    loadbalancer.Spec
	// existing is what the load balancer has in VCD. It is zero if there is none.
	existing loadbalancer.LoadBalancer
}

// Run returns the findings "gateway", "load balancer", "engine group", "public address", "firewall" and
// "gateway rights". It skips those that an earlier failure makes impossible.
func Run(ctx context.Context, needs Needs) []finding.Finding {
	c := &checker{Needs: needs}
	if c.Spec != nil {
		c.spec = *c.Spec
	} else {
		c.spec = loadbalancer.Spec{Purpose: owner.Purpose{Use: owner.UseService, Key: "check"}, Ports: []loadbalancer.Port{{Protocol: loadbalancer.TCP, Port: 443}}}
	}
	if c.Settings.InternalRange == (loadbalancer.Range{}) {
		c.Settings.InternalRange = loadbalancer.DefaultInternalRange()
	}

	var err error
	if c.gateway, err = needs.FindGateway(ctx); err != nil {
		c.FailLookup("gateway", err, "use a routed network behind an NSX-T edge gateway")
		return c.List
	}
	source := "its own ranges"
	if c.gateway.UsesIPSpaces {
		source = "IP Spaces"
	}
	c.Pass("gateway", "edge gateway %q, with addresses from %s", c.gateway.Name, source)

	if c.checkLoadBalancer(ctx) {
		c.checkEngineGroups(ctx)
		c.checkAddress(ctx)
		c.checkFirewall(ctx)
	}
	c.checkRights(ctx)
	return c.List
}

// checkLoadBalancer reports whether the gateway has load balancers that the user can see.
func (c *checker) checkLoadBalancer(ctx context.Context) bool {
	const check = "load balancer"
	state, err := c.gateway.LoadBalancer(ctx, maxAge)
	if err == nil && !state.Enabled {
		c.Fail(check, fmt.Sprintf("load balancing is not enabled on edge gateway %q", c.gateway.Name),
			"ask the provider to enable the NSX Advanced Load Balancer on the gateway, and to assign a service engine group")
		return false
	}
	var existing *loadbalancer.LoadBalancer
	if err == nil {
		existing, err = loadbalancer.New(c.gateway, c.Owner, c.Settings).Get(ctx, c.spec)
	}
	if err != nil {
		c.FailLookup(check, err, "ask the provider whether the gateway has the NSX Advanced Load Balancer")
		return false
	}
	if existing != nil {
		c.existing = *existing
	}

	var warnings []string
	isUDP := func(port loadbalancer.Port) bool { return port.Protocol == loadbalancer.UDP }
	if state.FeatureSet != "PREMIUM" && slices.ContainsFunc(c.spec.Ports, isUDP) {
		warnings = append(warnings, fmt.Sprintf("the feature set is %s, with which VCD may refuse a UDP port", state.FeatureSet))
	}
	c.Review(check, nil, warnings, "if it does, ask the provider for the feature set PREMIUM", "enabled, with the feature set "+state.FeatureSet)
	return true
}

// lackingPorts counts the virtual services that must still be made.
func (c *checker) lackingPorts() (count int) {
	for _, port := range c.spec.Ports {
		if !slices.ContainsFunc(c.existing.Ports, func(has loadbalancer.PortStatus) bool { return has.Port == port.Port && has.Protocol == port.Protocol }) {
			count++
		}
	}
	return count
}

func (c *checker) checkEngineGroups(ctx context.Context) {
	const check = "engine group"
	groups, err := c.gateway.EngineGroups(ctx, maxAge)
	if err != nil {
		c.FailLookup(check, err, "ask the provider which service engine groups the gateway has")
		return
	}
	if len(groups) == 0 {
		c.Fail(check, "the gateway has no service engine group", "ask the provider to assign one")
		return
	}
	usable := groups
	if name := c.Settings.ServiceEngineGroup; name != "" {
		usable = slices.DeleteFunc(slices.Clone(groups), func(group edge.EngineGroup) bool {
			return !strings.EqualFold(group.Ref.Name, name) && group.Ref.ID != name
		})
		if len(usable) == 0 {
			c.Fail(check, fmt.Sprintf("the gateway has no service engine group %q; it has %s", name, describeGroups(groups)), "name one of those, or none")
			return
		}
	}
	needed := c.lackingPorts()
	if needed == 0 || slices.ContainsFunc(usable, func(group edge.EngineGroup) bool { return group.HasRoom(needed) }) {
		c.Pass(check, "%s", describeGroups(usable))
		return
	}
	c.Fail(check, fmt.Sprintf("no group has room for %d more virtual services, one for each port: %s", needed, describeGroups(usable)),
		"delete virtual services that nobody uses, or ask the provider to allow more")
}

func describeGroups(groups []edge.EngineGroup) string {
	var parts []string
	for _, group := range groups {
		if group.Max == nil {
			parts = append(parts, fmt.Sprintf("%q, which sets no limit", group.Ref.Name))
		} else {
			parts = append(parts, fmt.Sprintf("%q, with %d of %d virtual services in use", group.Ref.Name, group.Deployed, *group.Max))
		}
	}
	return strings.Join(parts, "; ")
}

// internal reports whether the load balancer takes no external address.
func (c *checker) internal() bool {
	return c.spec.Internal || c.Settings.InternalRange.Contains(c.spec.Address)
}
