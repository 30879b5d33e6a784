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

// minVMsInRule is the fewest VMs that VCD accepts in a rule.
const minVMsInRule = 2

// AntiAffinityRule keeps VMs on different hosts.
type AntiAffinityRule struct {
	VDCID string
	Name  string
	// Mandatory makes VCD leave a VM switched off rather than let it share a host.
	Mandatory bool
	VMIDs     []string
}

// SetAntiAffinity makes the VDC have exactly one rule of that name, or none if the rule has fewer than two VMs,
// which VCD does not allow. It reports whether it has changed anything.
//
// Unless the rule is to be removed, it first calls beforeChange, and gives up if that returns an error.
// A change replaces all VMs of a rule, so only one caller at a time may set each rule.
func (c *Client) SetAntiAffinity(ctx context.Context, want AntiAffinityRule, beforeChange func() error) (changed bool, err error) {
	set := func() error {
		vdc, all, err := c.readRules(ctx, want.VDCID)
		if err != nil {
			return err
		}
		if len(want.VMIDs) >= minVMsInRule {
			if err := beforeChange(); err != nil {
				return err
			}
		}
		for _, r := range ruleChanges(vdc, want, all) {
			if err := c.rest.Run(ctx, r); err != nil {
				return err
			}
			changed = true
		}
		return nil
	}
	err = rest.RetryVoid(ctx, set)
	if errors.Is(err, ErrRejected) && rest.IsTaskFailure(err) {
		// The list does not show a rule that is still being made. So after a lost reply the
		// rule may have been sent twice, and the second task has failed. Look once more.
		err = rest.RetryVoid(ctx, set)
	}
	return changed, err
}

// AntiAffinityRules returns all anti-affinity rules of a VDC, whoever has made them.
func (c *Client) AntiAffinityRules(ctx context.Context, vdcID string) ([]AntiAffinityRule, error) {
	return rest.Retry(ctx, func() (rules []AntiAffinityRule, _ error) {
		_, all, err := c.readRules(ctx, vdcID)
		for _, rule := range all {
			if rule.Polarity == types.PolarityAntiAffinity {
				rules = append(rules, AntiAffinityRule{VDCID: vdcID, Name: rule.Name, Mandatory: ptr.Deref(rule.IsMandatory, false), VMIDs: vmIDsOf(rule)})
			}
		}
		return rules, err
	})
}

func (c *Client) readRules(ctx context.Context, vdcID string) (*VDC, []*types.VmAffinityRule, error) {
	vdc, err := c.vdc(ctx, vdcID, lookupTTL)
	if err != nil {
		return nil, nil, err
	}
	if vdc.rulesPath == "" {
		c.vdcs.ForgetAll()
		return nil, nil, rest.Errorf(ErrForbidden, "VCD offers this user no affinity rules in VDC %q", vdc.Name)
	}
	all, err := rest.Read[types.VmAffinityRules](ctx, c.rest, rest.Get(vdc.rulesPath), "VmAffinityRules")
	if err != nil {
		return nil, nil, err
	}
	return vdc, all.VmAffinityRule, nil
}

// vmIDsOf returns the sorted IDs of a rule's VMs.
func vmIDsOf(rule *types.VmAffinityRule) (ids []string) {
	for _, group := range rule.VmReferences {
		for _, vm := range group.VMReference {
			ids = append(ids, rest.UUIDOf(vm.HREF))
		}
	}
	slices.Sort(ids)
	return ids
}

// ruleChanges returns the requests that turn the VDC's rules into the wanted one.
// Duplicates are deleted first, since a VM can be in only one anti-affinity rule.
func ruleChanges(vdc *VDC, want AntiAffinityRule, rules []*types.VmAffinityRule) (changes []rest.Request) {
	var kept *types.VmAffinityRule
	for _, rule := range rules {
		switch {
		case rule.Name != want.Name: // This is another rule, which is left alone.
		case kept == nil && len(want.VMIDs) >= minVMsInRule:
			kept = rule
		default:
			changes = append(changes, rest.Request{Method: http.MethodDelete, Path: rest.PathOf(rule.HREF)})
		}
	}
	upToDate := kept != nil && want.matches(kept)
	if upToDate || len(want.VMIDs) < minVMsInRule {
		return changes
	}

	// The links to the VMs must have the address that VCD uses in its own links, not the one at which it is reached.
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

// matches reports whether a rule in VCD is as wanted.
func (r AntiAffinityRule) matches(rule *types.VmAffinityRule) bool {
	sameVMs := slices.Equal(vmIDsOf(rule), slices.Sorted(slices.Values(r.VMIDs)))
	return sameVMs && ptr.Deref(rule.IsEnabled, true) && ptr.Deref(rule.IsMandatory, false) == r.Mandatory && rule.Polarity == types.PolarityAntiAffinity
}
