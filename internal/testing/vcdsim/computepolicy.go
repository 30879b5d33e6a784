package vcdsim

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strings"
)

const (
	computePolicyURN  = "urn:vcloud:vdcComputePolicy:"
	computePolicyPath = "/cloudapi/2.0.0/vdcComputePolicies/"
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

type policyKind int

const (
	sizingKind policyKind = iota
	placementKind
	gpuKind
)

// computePolicy is assigned to VDC alone, but for the default one.
type computePolicy struct {
	PolicyConfig
	id   string
	kind policyKind
	// gpus is how many VMs with the policy can run.
	gpus int
}

// AddSizingPolicy assigns a sizing policy to [VDC], and returns its URN.
func (s *Simulator) AddSizingPolicy(config PolicyConfig) (urn string) {
	return s.addComputePolicy(config, sizingKind)
}

// AddPlacementPolicy assigns a placement policy to [VDC], and returns its URN.
func (s *Simulator) AddPlacementPolicy(name string) (urn string) {
	return s.addComputePolicy(PolicyConfig{Name: name}, placementKind)
}

// AddGPUPolicy assigns a vGPU policy with unlimited GPUs to [VDC], and returns its URN.
func (s *Simulator) AddGPUPolicy(config PolicyConfig) (urn string) {
	return s.addComputePolicy(config, gpuKind)
}

func (s *Simulator) addComputePolicy(config PolicyConfig, kind policyKind) string {
	s.mu.Lock()
	defer s.unlock()
	p := &computePolicy{PolicyConfig: config, id: s.newID(), kind: kind, gpus: math.MaxInt}
	s.computePolicies = append(s.computePolicies, p)
	return p.urn()
}

func (p *computePolicy) urn() string { return computePolicyURN + p.id }

// SetFreeGPUs says how many VMs with a vGPU policy can run, those that already
// do included. A negative number lifts the limit. It panics at an unknown policy.
func (s *Simulator) SetFreeGPUs(policy string, n int) {
	s.mu.Lock()
	defer s.unlock()
	p := s.mustHavePolicy(gpuKind, policy)
	if p.gpus = n; n < 0 {
		p.gpus = math.MaxInt
	}
}

// SetDefaultSizingPolicy makes a sizing policy that of every clone in [VDC] whose request names
// none (the vcd_vapp_vm resource of vmware/terraform-provider-vcd). It panics at an unknown policy.
func (s *Simulator) SetDefaultSizingPolicy(policy string) {
	s.mu.Lock()
	defer s.unlock()
	find(s.vdcs, func(v *vdc) bool { return v.name == VDC }).defaultSizing = s.mustHavePolicy(sizingKind, policy)
}

func (s *Simulator) mustHavePolicy(kind policyKind, name string) *computePolicy {
	p := find(s.computePolicies, func(p *computePolicy) bool { return p.kind == kind && p.Name == name })
	if p == nil {
		panic(fmt.Sprintf("vcdsim: no policy of that kind is named %q", name))
	}
	return p
}

// policiesOf begins with the default policy.
func (s *Simulator) policiesOf(in *vdc) []*computePolicy {
	if in.name != VDC {
		return s.computePolicies[:1]
	}
	return s.computePolicies
}

// getComputePolicies answers with pages of VdcComputePolicyV2 (types/v56 in go-vcloud-director).
func (s *Simulator) getComputePolicies(c *call) (reply, *refusal) {
	in, no := s.targetVDC(c)
	if no != nil {
		return reply{}, no
	}
	var all []map[string]any
	for _, p := range s.policiesOf(in) {
		all = append(all, p.record())
	}
	return s.jsonPage(c, all)
}

func (p *computePolicy) record() map[string]any {
	record := map[string]any{
		"id": p.urn(), "name": p.Name, "description": nil, "policyType": "VdcVmPolicy",
		"isVgpuPolicy": p.kind == gpuKind, "isSizingOnly": p.kind == sizingKind,
	}
	for key, size := range map[string]int64{"cpuCount": int64(p.CPUs), "coresPerSocket": int64(p.CoresPerSocket), "memory": p.MemoryMiB} {
		if record[key] = nil; size != 0 {
			record[key] = size
		}
	}
	return record
}

// computePolicies is the ComputePolicy of a request. A vGPU policy takes the
// place of the placement policy (the vcd_vapp_vm resource of
// vmware/terraform-provider-vcd).
type computePolicies struct {
	Placement *reference `xml:"VmPlacementPolicy"`
	Sizing    *reference `xml:"VmSizingPolicy"`
}

// namesPolicy accepts a URL, which go-vcloud-director sends, and a bare URN,
// which kubermatic/machine-controller does.
func (r reference) namesPolicy(id string) bool {
	urn := computePolicyURN + id
	return r.HREF == urn || strings.HasSuffix(r.HREF, computePolicyPath+urn)
}

// applyComputePolicies replaces both policies, so a request that names only the
// sizing policy takes the vGPU away (UpdateComputePolicyV2 in go-vcloud-director).
func (s *Simulator) applyComputePolicies(next *settings, wanted *computePolicies, in *vdc) *refusal {
	if wanted == nil {
		return nil
	}
	assigned := func(r *reference, sizing bool) *computePolicy {
		return find(s.policiesOf(in), func(p *computePolicy) bool {
			return r != nil && r.namesPolicy(p.id) && (p.kind == sizingKind) == sizing
		})
	}
	sizing, placement := assigned(wanted.Sizing, true), assigned(wanted.Placement, false)
	switch {
	case wanted.Sizing != nil && sizing == nil:
		return unassigned("sizing", wanted.Sizing, in)
	case wanted.Placement != nil && placement == nil:
		return unassigned("placement", wanted.Placement, in)
	}
	if sizing != next.sizing {
		sizing.impose(next)
	}
	if placement != next.placement {
		placement.impose(next)
	}
	next.sizing, next.placement = sizing, placement
	return nil
}

func (p *computePolicy) impose(next *settings) {
	if p != nil {
		next.cpus, next.memoryMiB = cmp.Or(p.CPUs, next.cpus), cmp.Or(p.MemoryMiB, next.memoryMiB)
		next.coresPerSocket = cmp.Or(p.CoresPerSocket, p.CPUs, next.coresPerSocket)
	}
}

// unassigned refuses a policy that the VDC does not have (the vcd_vapp_vm
// resource of vmware/terraform-provider-vcd). Its words have no source.
func unassigned(kind string, r *reference, in *vdc) *refusal {
	return badRequest(`The compute policy %s is not assigned to VDC "%s" as a %s policy.`, r.HREF, in.name, kind)
}

// refuseSizes keeps a VM to what its policy fixes (vmware/terraform-provider-vcd#883). The words have no source.
func (p *computePolicy) refuseSizes(next settings) *refusal {
	return require(p == nil || (cmp.Or(p.CPUs, next.cpus) == next.cpus && cmp.Or(p.MemoryMiB, next.memoryMiB) == next.memoryMiB &&
		cmp.Or(p.CoresPerSocket, next.coresPerSocket) == next.coresPerSocket),
		badRequest("The CPUs and memory of the VM do not comply with its compute policy."))
}

// refusePlacement is found only by the task, as the placement engine runs when a
// VM starts (VCD Service Provider Admin Guide, on the placement engine). No
// public source confirms the words.
func (s *Simulator) refusePlacement(v *vm) *refusal {
	if v.placement == nil {
		return nil
	}
	taken := 0
	for _, other := range s.vms {
		if other != v && other.placement == v.placement && other.isOn() {
			taken++
		}
	}
	return require(taken < v.placement.gpus,
		badRequest("The operation failed because no suitable resource was found. PlacementException NO_FEASIBLE_PLACEMENT_SOLUTION").
			as(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR"))
}

// computePolicy has the VDC's default as the sizing policy of a VM that was given
// none (the vcd_vapp_vm resource of vmware/terraform-provider-vcd).
func (s *Simulator) computePolicy(c *call, v *vm) *element {
	policies := el("ComputePolicy")
	if v.placement != nil {
		policies.add(v.placement.resource(c, "VmPlacementPolicy"), leaf("VmPlacementPolicyFinal", false))
	}
	return policies.add(cmp.Or(v.sizing, s.computePolicies[0]).resource(c, "VmSizingPolicy"), leaf("VmSizingPolicyFinal", false))
}

func (p *computePolicy) resource(c *call, tag string) *element {
	return c.resource(tag, ref{path: computePolicyPath + p.urn(), urn: p.urn(), name: p.Name}).with("type", "application/json")
}
