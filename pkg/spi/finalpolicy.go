package spi

import (
	"cmp"
	"context"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// FinalPolicies returns the policies that every clone of the template keeps, whatever it is asked
// to have. It leaves out those that the VDC does not show to this user.
func (c *Client) FinalPolicies(ctx context.Context, vdcID string, template *Template) ([]*ComputePolicy, error) {
	if len(template.finalPolicyIDs) == 0 {
		return nil, nil
	}
	return rest.Retry(ctx, func() ([]*ComputePolicy, error) {
		policies, err := c.computePolicies(ctx, vdcID, lookupTTL)
		if err != nil && !rest.IsWithheld(err) {
			return nil, err
		}
		return slices.DeleteFunc(slices.Clone(policies), func(p *ComputePolicy) bool { return !slices.Contains(template.finalPolicyIDs, p.ID) }), nil
	})
}

// Kind returns what the policy is for.
func (p *ComputePolicy) Kind() PolicyKind { return p.kind }

// Permits returns an ErrInvalid if a clone that must keep this policy cannot have the other one of
// the same slot, which may be nil, or the size.
func (p *ComputePolicy) Permits(other *ComputePolicy, wish Hardware) error {
	if other != nil && other.ID != p.ID {
		return rest.Errorf(ErrInvalid, "%s %q cannot be replaced by %s %q", p.kind, p.Name, other.kind, other.Name)
	}
	_, err := p.Apply(wish)
	return err
}

func finalPolicyIDs(policies *types.ComputePolicy) (ids []string) {
	if policies == nil {
		return nil
	}
	add := func(policy *types.Reference, final *bool) {
		if policy != nil && ptr.Deref(final, false) {
			ids = append(ids, rest.UUIDOf(cmp.Or(policy.ID, policy.HREF)))
		}
	}
	add(policies.VmSizingPolicy, policies.VmSizingPolicyFinal)
	add(policies.VmPlacementPolicy, policies.VmPlacementPolicyFinal)
	return ids
}
