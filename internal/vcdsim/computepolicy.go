package vcdsim

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
)

const (
	computePolicyURN  = "urn:vcloud:vdcComputePolicy:"
	computePolicyPath = "/cloudapi/2.0.0/vdcComputePolicies/"
)

// GPUPolicyConfig describes a vGPU policy.
type GPUPolicyConfig struct {
	Name string
	// CPUs and MemoryMiB, unless zero, are fixed by the policy: a clone gets
	// them, and a change is refused.
	CPUs      int
	MemoryMiB int64
}

// gpuPolicy is assigned to VDC alone.
type gpuPolicy struct {
	GPUPolicyConfig
	id string
	// gpus is how many VMs with the policy can run.
	gpus int
}

// AddGPUPolicy assigns a vGPU policy with unlimited GPUs to [VDC], and returns its URN.
func (s *Simulator) AddGPUPolicy(config GPUPolicyConfig) (urn string) {
	s.mu.Lock()
	defer s.unlock()
	p := &gpuPolicy{GPUPolicyConfig: config, id: s.newID(), gpus: math.MaxInt}
	s.gpuPolicies = append(s.gpuPolicies, p)
	return computePolicyURN + p.id
}

// SetFreeGPUs says how many VMs with a vGPU policy can run, those that already
// do included. A negative number lifts the limit. It panics at an unknown policy.
func (s *Simulator) SetFreeGPUs(policy string, n int) {
	s.mu.Lock()
	defer s.unlock()
	p := find(s.gpuPolicies, func(p *gpuPolicy) bool { return p.Name == policy })
	if p == nil {
		panic(fmt.Sprintf("vcdsim: no vGPU policy is named %q", policy))
	}
	if p.gpus = n; n < 0 {
		p.gpus = math.MaxInt
	}
}

func (s *Simulator) gpuPoliciesOf(in *vdc) []*gpuPolicy {
	if in.name != VDC {
		return nil
	}
	return s.gpuPolicies
}

// getComputePolicies answers with OpenApiPages of VdcComputePolicyV2 (types/v56
// in go-vcloud-director). It sends no Link header, as some of VCD's routes do
// not (openApiGetAllPages there).
func (s *Simulator) getComputePolicies(c *call) (reply, *refusal) {
	in, no := s.targetVDC(c)
	if no != nil {
		return reply{}, no
	}
	q, no := s.parsePaging(c.URL.RawQuery)
	if no != nil {
		return reply{}, no
	}
	all := []map[string]any{policyRecord(s.defaultPolicyID, GPUPolicyConfig{Name: DefaultComputePolicy}, false)}
	for _, p := range s.gpuPoliciesOf(in) {
		all = append(all, policyRecord(p.id, p.GPUPolicyConfig, true))
	}
	pages := (len(all) + q.pageSize - 1) / q.pageSize
	first := min(min(q.page-1, pages)*q.pageSize, len(all))
	return jsonReply(http.StatusOK, map[string]any{
		"resultTotal": len(all), "pageCount": pages, "page": q.page, "pageSize": q.pageSize,
		"associations": nil, "values": all[first:min(first+q.pageSize, len(all))],
	}), nil
}

func (s *Simulator) parsePaging(rawQuery string) (*query, *refusal) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, invalid("Malformed query parameters: %v.", err)
	}
	params := map[string]string{}
	for key, given := range values {
		if len(given) > 1 || (key != "page" && key != "pageSize") {
			return nil, invalid("The query parameter %q is repeated, unknown or not simulated.", key)
		}
		params[key] = given[0]
	}
	q := new(query)
	return q, q.setPage(params, s.maxPageSize)
}

func policyRecord(id string, config GPUPolicyConfig, vGPU bool) map[string]any {
	record := map[string]any{
		"id": computePolicyURN + id, "name": config.Name, "description": nil, "policyType": "VdcVmPolicy",
		"isVgpuPolicy": vGPU, "isSizingOnly": !vGPU, "cpuCount": nil, "memory": nil,
	}
	if config.CPUs != 0 {
		record["cpuCount"] = config.CPUs
	}
	if config.MemoryMiB != 0 {
		record["memory"] = config.MemoryMiB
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
	if wanted.Sizing != nil && !wanted.Sizing.namesPolicy(s.defaultPolicyID) {
		return unassigned("sizing", wanted.Sizing, in)
	}
	if wanted.Placement == nil {
		next.gpu = nil
		return nil
	}
	p := find(s.gpuPoliciesOf(in), func(p *gpuPolicy) bool { return wanted.Placement.namesPolicy(p.id) })
	if p == nil {
		return unassigned("placement", wanted.Placement, in)
	}
	if p != next.gpu {
		next.gpu, next.memoryMiB = p, cmp.Or(p.MemoryMiB, next.memoryMiB)
		next.cpus, next.coresPerSocket = cmp.Or(p.CPUs, next.cpus), cmp.Or(p.CPUs, next.coresPerSocket)
	}
	return nil
}

// unassigned refuses a policy that the VDC does not have (the vcd_vapp_vm
// resource of vmware/terraform-provider-vcd). Its words have no source.
func unassigned(kind string, r *reference, in *vdc) *refusal {
	return badRequest(`The compute policy %s is not assigned to VDC "%s" as a %s policy.`, r.HREF, in.name, kind)
}

// refuseSizes keeps a VM to what its policy fixes. The words have no source.
func (p *gpuPolicy) refuseSizes(next settings) *refusal {
	return require(p == nil || (cmp.Or(p.CPUs, next.cpus) == next.cpus && cmp.Or(p.MemoryMiB, next.memoryMiB) == next.memoryMiB),
		badRequest("The CPUs and memory of the VM do not comply with its compute policy."))
}

// refusePlacement is found only by the task, as the placement engine runs when a
// VM starts (VCD Service Provider Admin Guide, on the placement engine). No
// public source confirms the words.
func (s *Simulator) refusePlacement(v *vm) *refusal {
	if v.gpu == nil {
		return nil
	}
	taken := 0
	for _, other := range s.vms {
		if other != v && other.gpu == v.gpu && other.isOn() {
			taken++
		}
	}
	return require(taken < v.gpu.gpus,
		badRequest("The operation failed because no suitable resource was found. PlacementException NO_FEASIBLE_PLACEMENT_SOLUTION").
			as(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR"))
}

// computePolicy always has the VDC's default as the sizing policy (the
// vcd_vapp_vm resource of vmware/terraform-provider-vcd).
func (s *Simulator) computePolicy(c *call, v *vm) *element {
	policy := func(tag, id, name string) *element {
		urn := computePolicyURN + id
		return c.resource(tag, ref{path: computePolicyPath + urn, urn: urn, name: name}).with("type", "application/json")
	}
	policies := el("ComputePolicy")
	if v.gpu != nil {
		policies.add(policy("VmPlacementPolicy", v.gpu.id, v.gpu.Name), leaf("VmPlacementPolicyFinal", false))
	}
	return policies.add(policy("VmSizingPolicy", s.defaultPolicyID, DefaultComputePolicy), leaf("VmSizingPolicyFinal", false))
}
