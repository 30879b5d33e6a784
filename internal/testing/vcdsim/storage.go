package vcdsim

import "fmt"

type storagePolicy struct {
	name string
	// ids holds its ID in each VDC.
	ids map[*vdc]string
	// iops is what a disk gets by default. Zero means that IOPS are not managed.
	iops     int
	disabled bool
}

func (p *storagePolicy) ref(in *vdc) ref {
	return ref{
		kind: "vdcStorageProfile", path: "/api/vdcStorageProfile/" + p.ids[in],
		name: p.name, urn: "urn:vcloud:vdcstorageProfile:" + p.ids[in],
	}
}

// AddStoragePolicy adds a storage policy to both VDCs.
func (s *Simulator) AddStoragePolicy(name string) {
	s.mu.Lock()
	defer s.unlock()
	p := &storagePolicy{name: name, ids: map[*vdc]string{}}
	for _, in := range s.vdcs {
		p.ids[in] = s.newID()
	}
	s.policies = append(s.policies, p)
}

// storagePolicyOf returns the policy with that ID, and the VDC in which it has it.
func (s *Simulator) storagePolicyOf(id string) (*storagePolicy, *vdc, *refusal) {
	for _, p := range s.policies {
		for in, known := range p.ids {
			if known == id {
				return p, in, nil
			}
		}
	}
	return nil, nil, forbidden("ORG_VDC_STORAGE_POLICY_VIEW", id)
}

// getStoragePolicy shows the VDC's one storage quota under each of its policies.
func (s *Simulator) getStoragePolicy(c *call) (reply, *refusal) {
	p, in, no := s.storagePolicyOf(c.target)
	if no != nil {
		return reply{}, no
	}
	return c.ok("vdcStorageProfile", c.resource("VdcStorageProfile", p.ref(in)).add(
		leaf("Enabled", !p.disabled), leaf("Units", "MB"), leaf("Limit", s.quota.StorageMiB), leaf("Default", p == s.policies[0]),
		leaf("StorageUsedMB", s.usage(in, nil).StorageMiB),
	))
}

// SetDefaultIOPS makes a storage policy manage IOPS. It then refuses a disk that
// asks for zero, as in vmware/terraform-provider-vcd#605.
func (s *Simulator) SetDefaultIOPS(policy string, iops int) error {
	return s.editStoragePolicy(policy, func(p *storagePolicy) { p.iops = iops })
}

func (s *Simulator) editStoragePolicy(policy string, edit func(*storagePolicy)) error {
	s.mu.Lock()
	defer s.unlock()
	p := find(s.policies, func(p *storagePolicy) bool { return p.name == policy })
	if p == nil {
		return fmt.Errorf("no storage policy is named %q", policy)
	}
	edit(p)
	return nil
}

// PinTemplateDisk gives a template's root disk a storage policy of its own, which its clones
// keep whatever policy they are given (vmware/container-service-extension#740).
func (s *Simulator) PinTemplateDisk(name, policy string) error {
	var pinned *storagePolicy
	if err := s.editStoragePolicy(policy, func(p *storagePolicy) { pinned = p }); err != nil {
		return err
	}
	return s.editTemplates(name, func(t *template) { t.rootPolicy = pinned })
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
	p, _, no := s.storagePolicyOf(r.id())
	return p, no
}

func (s *Simulator) consolidate(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opConsolidate, func() *refusal {
		v.linked = false
		return nil
	})
}
