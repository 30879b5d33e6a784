package gatewaycheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
)

// checkFirewall fails only for source ranges, since a load balancer that has some is not exposed without its
// rules. Any other is made whatever the firewall says, and an operator can then open that by hand.
func (c *checker) checkFirewall(ctx context.Context) {
	const check = "firewall"
	restricted := len(c.spec.SourceRanges) > 0
	switch {
	case c.internal() && restricted:
		c.Fail(check, "the firewall does not see traffic to an internal address, so it cannot enforce the source ranges", "remove the ranges, or use an external address")
		return
	case c.internal():
		c.Pass(check, "an internal address needs no rule")
		return
	}
	rules := firewall.New(c.gateway, c.Owner, firewall.Options{ReplaceList: c.Settings.ReplaceFirewallList, Setting: c.FirewallSetting, MaxAge: maxAge})
	policy := c.policy()
	// A rule that drops traffic must name its destination, so one of the gateway's addresses stands in for that.
	standIn := restricted && len(policy.Destinations) == 0
	if standIn {
		policy.Destinations = []netip.Prefix{firewall.Host(c.someAddress(ctx))}
	}
	err := rules.Possible(ctx, c.spec.Purpose, policy)

	advice := "compare the user's role with docs/rights.md"
	if _, needed := errors.AsType[*firewall.NeededError](err); needed {
		advice = fmt.Sprintf("add the rules by hand, or set %s", c.FirewallSetting)
		if standIn {
			advice += "; the rules' address is only an example until the load balancer asks for one, or has one"
		}
	} else if err != nil && !errors.Is(err, firewall.ErrUnreadable) {
		c.FailLookup(check, err, "run the check again")
		return
	}
	switch {
	case err == nil:
		c.Pass(check, "it lets the traffic through, or the rules for that can be added")
	case restricted:
		c.Fail(check, "the source ranges cannot be enforced, so nothing would be exposed: "+err.Error(), advice)
	default:
		c.Warn(check, "it may drop the load balancer's traffic: "+err.Error(), advice)
	}
}

// policy returns what the load balancer needs of the firewall.
func (c *checker) policy() firewall.Policy {
	policy := firewall.Policy{Traffic: firewall.Traffic{Direction: firewall.In, Sources: c.spec.SourceRanges}, DropOthers: len(c.spec.SourceRanges) > 0}
	for _, port := range c.spec.Ports {
		policy.Ports = append(policy.Ports, firewall.Port{Protocol: string(port.Protocol), Number: int(port.Port)})
	}
	// Until an address is chosen, only a rule for any destination is sure to cover it.
	if address := cmp.Or(c.spec.Address, c.existing.Address); address.IsValid() {
		policy.Destinations = []netip.Prefix{firewall.Host(address)}
	}
	return policy
}

// someAddress returns an external address of the gateway or, if VCD shows none, one that is reserved for examples.
func (c *checker) someAddress(ctx context.Context) netip.Addr {
	if ranges, _ := c.externalRanges(ctx); len(ranges) > 0 { // checkAddress reports the error.
		return ranges[0].Last
	}
	return netip.AddrFrom4([4]byte{192, 0, 2, 1})
}
