package model

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
)

const (
	computePolicyURN  = "urn:vcloud:vdcComputePolicy:"
	ComputePolicyPath = "/cloudapi/2.0.0/vdcComputePolicies/"
)

// PolicyConfig describes a compute policy.
type PolicyConfig struct {
	Name string
	// The sizes, unless zero, are fixed by the policy: a clone gets them, and a change is refused.
	CPUs, CoresPerSocket int
	MemoryMiB            int64
	// MIGProfile, such as 1g.5gb, is the slice behind a MIG-backed vGPU.
	MIGProfile string
	// MMIOGiB, unless zero, is the 64-bit MMIO space without which, or without EFI, a VM with the vGPU cannot start.
	MMIOGiB int
}

// PolicyKind tells sizing, placement and vGPU policies apart.
type PolicyKind int

const (
	SizingKind PolicyKind = iota
	PlacementKind
	GPUKind
)

// ComputePolicy is a compute policy. Only the main VDC has any but the default one.
type ComputePolicy struct {
	PolicyConfig
	ID   string
	Kind PolicyKind
	// GPUs is how many VMs with the policy can run.
	GPUs int
}

func (p *ComputePolicy) URN() string { return computePolicyURN + p.ID }

// PoliciesOf returns the compute policies of a VDC, the default one first.
func (w *World) PoliciesOf(in *VDC) []*ComputePolicy {
	if in.Name != MainVDCName {
		return w.ComputePolicies[:1]
	}
	return w.ComputePolicies
}

// namesPolicy reports whether a reference names the policy of that ID. It accepts a URL, which go-vcloud-director
// sends, and a bare URN, which kubermatic/machine-controller sends.
func namesPolicy(r *request.Reference, id string) bool {
	urn := computePolicyURN + id
	return r.HREF == urn || strings.HasSuffix(r.HREF, ComputePolicyPath+urn)
}

// applyComputePolicies replaces both policies, so a request that names only the
// sizing policy takes the vGPU away (UpdateComputePolicyV2 in go-vcloud-director).
func (w *World) applyComputePolicies(next *Settings, wanted *request.ComputePolicies, in *VDC) *refusal.Refusal {
	if wanted == nil {
		return nil
	}
	assigned := func(r *request.Reference, sizing bool) *ComputePolicy {
		return Find(w.PoliciesOf(in), func(p *ComputePolicy) bool {
			return r != nil && namesPolicy(r, p.ID) && (p.Kind == SizingKind) == sizing
		})
	}
	sizing, placement := assigned(wanted.Sizing, true), assigned(wanted.Placement, false)
	switch {
	case wanted.Sizing != nil && sizing == nil:
		return policyNotAssigned("sizing", wanted.Sizing, in)
	case wanted.Placement != nil && placement == nil:
		return policyNotAssigned("placement", wanted.Placement, in)
	}
	if sizing != next.Sizing {
		sizing.applySizes(next)
	}
	if placement != next.Placement {
		placement.applySizes(next)
	}
	next.Sizing, next.Placement = sizing, placement
	return nil
}

// applySizes gives a VM the sizes that the policy fixes. The policy may be nil.
func (p *ComputePolicy) applySizes(next *Settings) {
	if p != nil {
		next.CPUs, next.MemoryMiB = cmp.Or(p.CPUs, next.CPUs), cmp.Or(p.MemoryMiB, next.MemoryMiB)
		next.CoresPerSocket = cmp.Or(p.CoresPerSocket, p.CPUs, next.CoresPerSocket)
	}
}

// policyNotAssigned refuses a policy that the VDC does not have (the vcd_vapp_vm
// resource of vmware/terraform-provider-vcd). Its words have no source.
func policyNotAssigned(kind string, r *request.Reference, in *VDC) *refusal.Refusal {
	return refusal.BadRequest(`The compute policy %s is not assigned to VDC "%s" as a %s policy.`, r.HREF, in.Name, kind)
}

// refuseSizes keeps a VM to what its policy fixes (vmware/terraform-provider-vcd#883). The words have no source.
func (p *ComputePolicy) refuseSizes(next Settings) *refusal.Refusal {
	if p == nil {
		return nil
	}
	// A size that the policy leaves at zero is free.
	complies := cmp.Or(p.CPUs, next.CPUs) == next.CPUs &&
		cmp.Or(p.MemoryMiB, next.MemoryMiB) == next.MemoryMiB &&
		cmp.Or(p.CoresPerSocket, next.CoresPerSocket) == next.CoresPerSocket
	return refusal.Unless(complies, refusal.BadRequest("The CPUs and memory of the VM do not comply with its compute policy."))
}

// refusePlacement refuses to start a VM for which no GPU is free. Only the task finds that out, since the placement
// engine runs when a VM starts (VCD Service Provider Admin Guide, on the placement engine). No public source confirms
// the words.
func (w *World) refusePlacement(v *VM) *refusal.Refusal {
	if v.Placement == nil {
		return nil
	}
	taken := 0
	for _, other := range w.VMs {
		if other != v && other.Placement == v.Placement && other.IsOn() {
			taken++
		}
	}
	return refusal.Unless(taken < v.Placement.GPUs,
		refusal.BadRequest("The operation failed because no suitable resource was found. PlacementException NO_FEASIBLE_PLACEMENT_SOLUTION").
			WithStatus(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR"))
}

// FinalPolicies are those that a template keeps from the vApp it was made of, and that its clones
// cannot change (VCD Service Provider Admin Guide, on compute policies). Either may be nil.
type FinalPolicies struct {
	Sizing, Placement *ComputePolicy
}

// inheritPolicies gives a new VM the final policies of its template, or else its VDC's default vGPU. The
// words of the refusal have no source.
func (v *VM) inheritPolicies(final FinalPolicies) *refusal.Refusal {
	overrides := func(chosen, fixed *ComputePolicy) bool { return fixed != nil && chosen != nil && chosen != fixed }
	if overrides(v.Sizing, final.Sizing) || overrides(v.Placement, final.Placement) {
		return refusal.BadRequest(`The compute policy of VM "%s" is final, and cannot be changed.`, v.Name)
	}
	v.Sizing, v.Placement = cmp.Or(v.Sizing, final.Sizing), cmp.Or(v.Placement, final.Placement, v.VApp.VDC.DefaultGPU)
	v.Sizing.applySizes(&v.Settings)
	v.Placement.applySizes(&v.Settings)
	return nil
}
