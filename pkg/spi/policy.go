package spi

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
	"k8s.io/utils/ptr"
)

// GPUPolicy is a compute policy that gives a VM a vGPU.
type GPUPolicy struct {
	Name string
	// fixed holds the sizes that the policy prescribes; the others are zero.
	fixed Hardware
	urn   string
}

// GPUPolicy returns the VDC's vGPU policy with that name, UUID or URN. For an
// empty one it returns the VDC's only vGPU policy.
func (c *Client) GPUPolicy(ctx context.Context, vdcID, nameOrID string) (*GPUPolicy, error) {
	return retry(ctx, func() (policy *GPUPolicy, err error) {
		// A policy that was just assigned is not in the kept list.
		for _, maxAge := range []time.Duration{lookupTTL, fresh} {
			var policies []*GPUPolicy
			if policies, err = c.gpuPolicies.get(ctx, c.pool, vdcID, maxAge, func(ctx context.Context) ([]*GPUPolicy, error) {
				return c.readGPUPolicies(ctx, vdcID)
			}); err != nil {
				return nil, err
			}
			if policy, err = pickGPUPolicy(nameOrID, policies); !errors.Is(err, ErrInvalid) {
				break
			}
		}
		return policy, err
	})
}

func pickGPUPolicy(nameOrID string, policies []*GPUPolicy) (*GPUPolicy, error) {
	var candidates []reference
	for _, policy := range policies {
		id := uuidOf(policy.urn)
		if strings.EqualFold(nameOrID, id) || strings.EqualFold(nameOrID, policy.urn) || nameOrID == "" && len(policies) == 1 {
			return policy, nil
		}
		candidates = append(candidates, reference{name: policy.Name, href: policy.urn, detail: "(" + id + ")"})
	}
	switch {
	case len(policies) == 0:
		return nil, newFault(ErrInvalid, "the VDC has no vGPU policy; its provider must assign one")
	case nameOrID == "":
		return nil, newFault(ErrInvalid, "the VDC has several vGPU policies, so name one of %s", list(candidates))
	}
	match, err := pick("vGPU policy", nameOrID, candidates)
	if err != nil {
		return nil, err
	}
	return policies[slices.Index(candidates, match)], nil
}

func (c *Client) readGPUPolicies(ctx context.Context, vdcID string) (policies []*GPUPolicy, err error) {
	r := get("/cloudapi/2.0.0/vdcs/urn:vcloud:vdc:" + vdcID + "/computePolicies")
	for page, pages := 1, 1; page <= min(pages, maxPages); page++ {
		r.query = url.Values{"page": {strconv.Itoa(page)}, "pageSize": {strconv.Itoa(pageSize)}}
		body, err := c.send(ctx, r)
		if err != nil {
			return nil, err
		}
		var reply struct {
			PageCount int                        `json:"pageCount"`
			Values    []types.VdcComputePolicyV2 `json:"values"`
		}
		if json.Unmarshal(body, &reply) != nil || reply.Values == nil {
			return nil, newFault(ErrUnavailable, "expected compute policies from VCD, but got %s", excerpt(body))
		}
		pages = reply.PageCount
		for _, policy := range reply.Values {
			if policy.IsVgpuPolicy {
				fixed := Hardware{CPUs: ptr.Deref(policy.CPUCount, 0), MemoryMiB: int64(ptr.Deref(policy.Memory, 0))}
				policies = append(policies, &GPUPolicy{Name: policy.Name, fixed: fixed, urn: policy.ID})
			}
		}
	}
	return policies, nil
}

// Allows returns an error if the policy prescribes a size other than the one wished for.
func (p *GPUPolicy) Allows(wish Hardware) error {
	switch fixed := p.fixed.over(wish); {
	case wish.CPUs != 0 && wish.CPUs != fixed.CPUs:
		return newFault(ErrInvalid, "vGPU policy %q fixes %d CPUs, not %d", p.Name, fixed.CPUs, wish.CPUs)
	case wish.MemoryMiB != 0 && wish.MemoryMiB != fixed.MemoryMiB:
		return newFault(ErrInvalid, "vGPU policy %q fixes %d MiB of memory, not %d", p.Name, fixed.MemoryMiB, wish.MemoryMiB)
	}
	return nil
}

// policiesOf returns what a reconfiguration must repeat, lest the VDC's default policy take their place.
func policiesOf(vm *types.Vm) *types.ComputePolicy {
	if vm.ComputePolicy == nil {
		return nil
	}
	return &types.ComputePolicy{VmPlacementPolicy: vm.ComputePolicy.VmPlacementPolicy, VmSizingPolicy: vm.ComputePolicy.VmSizingPolicy}
}
