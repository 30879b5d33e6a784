package gatewaycheck

import (
	"context"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
)

const gatewayRight = "Organization vDC Gateway: "

// rights returns the rights without which the load balancer cannot be made, and those without which a part of it may not work.
func (c *checker) rights() (needed, useful []string) {
	needed = []string{gatewayRight + "View", gatewayRight + "View Load Balancer", gatewayRight + "Configure Load Balancer", gatewayRight + "View NAT"}
	nat, firewall := []string{gatewayRight + "Configure NAT"}, []string{gatewayRight + "View Firewall", gatewayRight + "Configure Firewall"}
	switch {
	case len(c.spec.SourceRanges) > 0:
		needed = slices.Concat(needed, nat, firewall)
	case c.Settings.AlwaysDNAT:
		needed, useful = slices.Concat(needed, nat), firewall
	case c.Spec == nil: // Some Service may have source ranges.
		useful = slices.Concat(nat, firewall)
	case !c.internal():
		useful = firewall
	}
	if c.gateway.UsesIPSpaces && !c.internal() {
		needed = append(needed, "IP Spaces: Allocate", "Private IP Spaces: View", "Private IP Spaces: Manage")
	}
	return needed, useful
}

func (c *checker) checkRights(ctx context.Context) {
	has, err := c.gateway.Client().Rights(ctx)
	needed, useful := c.rights()
	c.ReviewRights("gateway rights", finding.Rights{Has: has, Err: err, Needed: needed, Useful: useful}, "load balancers can be made, but may need", "the user has all that a load balancer needs")
}
