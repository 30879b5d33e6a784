package vcdsim

import "cmp"

// finalPolicies are those that a template keeps from the vApp it was made of, and that its clones
// cannot change (VCD Service Provider Admin Guide, on compute policies). Either may be nil.
type finalPolicies struct {
	sizing, placement *computePolicy
}

// SetFinalPolicy makes a policy of any kind final in the templates of that name. It panics at an unknown policy.
func (s *Simulator) SetFinalPolicy(templateName, policy string) {
	s.mu.Lock()
	defer s.unlock()
	p := find(s.computePolicies, func(p *computePolicy) bool { return p.Name == policy })
	for t := range s.templates() {
		switch {
		case t.name != templateName:
		case p.kind == sizingKind:
			t.final.sizing = p
		default:
			t.final.placement = p
		}
	}
}

// SetDefaultGPUPolicy makes a vGPU policy the default of [VDC], which a clone gets unless it has
// another placement policy. It panics at an unknown policy.
func (s *Simulator) SetDefaultGPUPolicy(policy string) {
	s.mu.Lock()
	defer s.unlock()
	find(s.vdcs, func(v *vdc) bool { return v.name == VDC }).defaultGPU = s.mustHavePolicy(gpuKind, policy)
}

// inherit gives a new VM the final policies of its template, or else its VDC's default vGPU. The
// words of the refusal have no source.
func (v *vm) inherit(final finalPolicies) *refusal {
	if final.sizing != nil && cmp.Or(v.sizing, final.sizing) != final.sizing ||
		final.placement != nil && cmp.Or(v.placement, final.placement) != final.placement {
		return badRequest(`The compute policy of VM "%s" is final, and cannot be changed.`, v.name)
	}
	v.sizing, v.placement = cmp.Or(v.sizing, final.sizing), cmp.Or(v.placement, final.placement, v.vApp.vdc.defaultGPU)
	v.sizing.impose(&v.settings)
	v.placement.impose(&v.settings)
	return nil
}

func (f finalPolicies) element(c *call) *element {
	policies := el("ComputePolicy")
	if f.placement != nil {
		policies.add(f.placement.resource(c, "VmPlacementPolicy"), leaf("VmPlacementPolicyFinal", true))
	}
	if f.sizing != nil {
		policies.add(f.sizing.resource(c, "VmSizingPolicy"), leaf("VmSizingPolicyFinal", true))
	}
	return policies.unlessEmpty()
}
