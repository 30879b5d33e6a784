package gatewaycheck

import (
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
	if c.internal() && !restricted {
		c.Pass(check, "an internal address needs no rule")
		return
	}
	policy, err := c.policy(ctx)
	rules := firewall.New(c.gateway, c.Owner, firewall.Options{ReplaceList: c.Settings.ReplaceFirewallList, Setting: c.FirewallSetting, MaxAge: maxAge})
	if err == nil {
		err = rules.Possible(ctx, c.spec.Purpose, policy)
	}

	advice := "compare the user's role with docs/rights.md"
	if needed := new(*firewall.NeededError); errors.As(err, needed) {
		advice = fmt.Sprintf("add the rules by hand, or set %s", c.FirewallSetting)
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

// policy returns what the load balancer needs of the firewall. The firewall sees the address of the virtual services.
func (c *checker) policy(ctx context.Context) (firewall.Policy, error) {
	policy := firewall.Policy{Traffic: firewall.Traffic{Direction: firewall.In, Sources: c.spec.SourceRanges}, DropOthers: len(c.spec.SourceRanges) > 0}
	for _, port := range c.spec.Ports {
		policy.Ports = append(policy.Ports, firewall.Port{Protocol: string(port.Protocol), Number: int(port.Port)})
	}
	addresses, _, err := c.virtualServices(ctx)
	// Until an address is chosen, only a rule for any destination is sure to cover it.
	direct := c.internal() || (!policy.DropOthers && !c.Settings.AlwaysDNAT)
	if len(addresses) == 0 && direct && c.spec.Address.IsValid() {
		addresses = []netip.Addr{c.spec.Address}
	}
	for _, address := range addresses {
		policy.Destinations = append(policy.Destinations, firewall.Host(address))
	}
	return policy, err
}
