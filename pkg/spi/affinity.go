package spi

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	mimeAffinityRule  = "application/vnd.vmware.vcloud.vmaffinityrule+xml"
	mimeAffinityRules = "application/vnd.vmware.vcloud.vmaffinityrules+xml"
)

// AntiAffinityRule keeps VMs on different hosts.
type AntiAffinityRule struct {
	VDCID string
	Name  string
	// Mandatory keeps a VM off rather than let it share a host.
	Mandatory bool
	VMIDs     []string
}

// SetAntiAffinity makes the VDC have exactly one rule of that name or, since
// VCD takes none of fewer than two VMs, none. A change replaces all members, so
// each rule must have one caller at a time. It calls intend before it makes or
// changes a rule, and reports whether it has changed anything.
func (c *Client) SetAntiAffinity(ctx context.Context, want AntiAffinityRule, intend func() error) (changed bool, err error) {
	set := func() error {
		vdc, err := c.vdc(ctx, want.VDCID, lookupTTL)
		if err != nil {
			return err
		}
		if vdc.rulesPath == "" {
			c.vdcs.ForgetAll()
			return rest.Errorf(ErrForbidden, "VCD offers this user no affinity rules in VDC %q", vdc.Name)
		}
		all, err := rest.Read[types.VmAffinityRules](ctx, c.rest, rest.Get(vdc.rulesPath), "VmAffinityRules")
		if err != nil {
			return err
		}
		if len(want.VMIDs) >= 2 {
			if err := intend(); err != nil {
				return err
			}
		}
		for _, r := range ruleChanges(vdc, want, all.VmAffinityRule) {
			if err := c.rest.Run(ctx, r); err != nil {
				return err
			}
			changed = true
		}
		return nil
	}
	if err = rest.RetryVoid(ctx, set); errors.Is(err, ErrRejected) && rest.IsTaskFailure(err) {
		// A list does not show a rule that is still being made, as after a lost reply.
		err = rest.RetryVoid(ctx, set)
	}
	return changed, err
}

// ruleChanges removes doubles first, since a VM can be in one such rule only.
func ruleChanges(vdc *VDC, want AntiAffinityRule, rules []*types.VmAffinityRule) (changes []rest.Request) {
	var kept *types.VmAffinityRule
	for _, rule := range rules {
		switch {
		case rule.Name != want.Name:
		case kept == nil && len(want.VMIDs) >= 2:
			kept = rule
		default:
			changes = append(changes, rest.Request{Method: http.MethodDelete, Path: rest.PathOf(rule.HREF)})
		}
	}
	if len(want.VMIDs) < 2 || kept != nil && want.matches(kept) {
		return changes
	}

	// Members are named at the address that VCD gives itself.
	origin := vdc.href[:len(vdc.href)-len(rest.PathOf(vdc.href))]
	members := &types.VMs{}
	for _, id := range want.VMIDs {
		members.VMReference = append(members.VMReference, &types.Reference{HREF: origin + vmPath(id)})
	}
	method, path := http.MethodPost, vdc.rulesPath
	if kept != nil {
		method, path = http.MethodPut, rest.PathOf(kept.HREF)
	}
	return append(changes, rest.WithXML(method, path, mimeAffinityRule, types.VmAffinityRule{
		Xmlns: types.XMLNamespaceVCloud, Name: want.Name, IsEnabled: new(true), IsMandatory: &want.Mandatory,
		Polarity: types.PolarityAntiAffinity, VmReferences: []*types.VMs{members},
	}))
}

func (r AntiAffinityRule) matches(rule *types.VmAffinityRule) bool {
	var members []string
	for _, group := range rule.VmReferences {
		for _, vm := range group.VMReference {
			members = append(members, rest.UUIDOf(vm.HREF))
		}
	}
	slices.Sort(members)
	return slices.Equal(members, slices.Sorted(slices.Values(r.VMIDs))) &&
		ptr.Deref(rule.IsEnabled, true) && ptr.Deref(rule.IsMandatory, false) == r.Mandatory && rule.Polarity == types.PolarityAntiAffinity
}
