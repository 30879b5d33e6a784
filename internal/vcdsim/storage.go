package vcdsim

import "fmt"

type storagePolicy struct {
	id, name string
	// iops is what a disk gets by default. Zero means that IOPS are not managed.
	iops int
}

func (p *storagePolicy) ref() ref {
	return ref{
		kind: "vdcStorageProfile", path: "/api/vdcStorageProfile/" + p.id,
		name: p.name, urn: "urn:vcloud:vdcstorageProfile:" + p.id,
	}
}

// AddStoragePolicy adds a storage policy to both VDCs.
func (s *Simulator) AddStoragePolicy(name string) {
	s.mu.Lock()
	defer s.unlock()
	s.policies = append(s.policies, &storagePolicy{id: s.newID(), name: name})
}

// SetDefaultIOPS makes a storage policy manage IOPS. It then refuses a disk that
// asks for zero, as in vmware/terraform-provider-vcd#605.
func (s *Simulator) SetDefaultIOPS(policy string, iops int) error {
	s.mu.Lock()
	defer s.unlock()
	p := find(s.policies, func(p *storagePolicy) bool { return p.name == policy })
	if p == nil {
		return fmt.Errorf("no storage policy is named %q", policy)
	}
	p.iops = iops
	return nil
}

// SetFastProvisioned makes later clones linked clones, whose root disk grows
// only after they are consolidated (vmware/terraform-provider-vcd#1206).
func (s *Simulator) SetFastProvisioned(on bool) {
	s.mu.Lock()
	defer s.unlock()
	s.fastProvisioned = on
}

// policyAt returns the policy that r refers to, or fallback if r is nil.
func (s *Simulator) policyAt(r *reference, fallback *storagePolicy) (*storagePolicy, *refusal) {
	if r == nil {
		return fallback, nil
	}
	id := r.id()
	if p := find(s.policies, func(p *storagePolicy) bool { return p.id == id }); p != nil {
		return p, nil
	}
	return nil, forbidden("ORG_VDC_STORAGE_POLICY_VIEW", r.HREF)
}

func (s *Simulator) consolidate(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opConsolidate, func() *refusal {
		v.linked = false
		return nil
	})
}
