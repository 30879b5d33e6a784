package vcdsim

import (
	"cmp"
	"maps"
	"slices"
)

type org struct{ id, name string }

func (o *org) ref() ref {
	return ref{kind: "org", path: "/api/org/" + o.id, name: o.name, urn: "urn:vcloud:org:" + o.id}
}

type vdc struct {
	id, name string
	// defaultSizing is nil for DefaultComputePolicy.
	defaultSizing *computePolicy
	// defaultGPU is nil unless the default policy is a vGPU policy.
	defaultGPU *computePolicy
	disabled   bool
}

func (v *vdc) ref() ref {
	return ref{kind: "vdc", path: "/api/vdc/" + v.id, name: v.name, urn: "urn:vcloud:vdc:" + v.id}
}

func (s *Simulator) addVDC(name string) {
	v := &vdc{id: s.newID(), name: name}
	s.vdcs = append(s.vdcs, v)
	s.tables[vdcQuery].put(v.id, v.row())
}

func (s *Simulator) getOrgs(c *call) (reply, *refusal) {
	return c.ok("orgList", c.resource("OrgList", ref{kind: "orgList", path: "/api/org/"}).add(
		el("Org", "href", c.base+s.org.ref().path, "name", Org, "type", mediaType("org")),
	))
}

// getOrg has no links to VDCs and catalogs: clients query for them, as
// GetVDCByName in go-vcloud-director does.
func (s *Simulator) getOrg(c *call) (reply, *refusal) {
	if c.target != s.org.id {
		return reply{}, forbidden("ORGANIZATION_VIEW", c.target)
	}
	return c.ok("org", c.resource("Org", s.org.ref()).add(leaf("FullName", Org), leaf("IsEnabled", true)))
}

func (s *Simulator) targetVDC(c *call) (*vdc, *refusal) {
	if v := find(s.vdcs, func(v *vdc) bool { return v.id == c.target }); v != nil {
		return v, nil
	}
	return nil, forbidden("ORG_VDC_VIEW", c.target)
}

func (s *Simulator) getVDC(c *call) (reply, *refusal) {
	v, no := s.targetVDC(c)
	if no != nil {
		return reply{}, no
	}
	networks, policies := el("AvailableNetworks"), el("VdcStorageProfiles")
	for _, n := range s.networks {
		networks.add(c.resource("Network", n.ref()))
	}
	for _, p := range s.policies {
		policies.add(c.resource("VdcStorageProfile", p.ref(v)))
	}
	return c.ok("vdc", c.resource("Vdc", v.ref()).with("status", "1").add(
		c.link("up", s.org.ref()),
		c.link("add", v.ref().below("/action/composeVApp", "composeVAppParams")),
		c.link("down", v.rulesRef("vmaffinityrules")),
		c.link("add", v.rulesRef("vmaffinityrule")),
		leaf("AllocationModel", "AllocationVApp"),
		s.computeCapacity(v),
		s.resourceEntities(c, v),
		networks,
		leaf("VmQuota", s.quota.VMs),
		leaf("IsEnabled", !v.disabled),
		policies,
		cmp.Or(v.defaultGPU, v.defaultSizing, s.computePolicies[0]).resource(c, "DefaultComputePolicy"),
		leaf("VCpuInMhz2", vCPUMHz),
	))
}

func (s *Simulator) resourceEntities(c *call, v *vdc) *element {
	entities := el("ResourceEntities")
	for _, app := range s.sortedVApps() {
		if app.vdc == v && c.session.user.sees(app.owner) {
			entities.add(c.resource("ResourceEntity", app.ref()))
		}
	}
	// Templates and disks are listed too, so a client must look at the type.
	for t := range s.templates() {
		if t.catalog.vdc == v {
			entities.add(c.resource("ResourceEntity", t.ref()))
		}
	}
	if v.name == VDC {
		for _, d := range s.disks {
			entities.add(c.resource("ResourceEntity", d.ref()))
		}
	}
	return entities
}

func (s *Simulator) sortedVApps() []*vApp {
	return slices.SortedFunc(maps.Values(s.vApps), func(a, b *vApp) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.id, b.id))
	})
}
