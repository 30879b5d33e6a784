package vcdsim

import (
	"iter"
	"slices"
	"strconv"
	"time"
)

// What the VM of every template is like.
const (
	templateCPUs         = 2
	templateMemoryMiB    = 2048
	templateDiskMiB      = 10240
	templateComputerName = "ubuntu"
	templateDescription  = "Ubuntu cloud image"
)

type catalog struct {
	id, name  string
	org       *org
	vdc       *vdc
	templates []*template
}

func (c *catalog) ref() ref {
	return ref{kind: "catalog", path: "/api/catalog/" + c.id, name: c.name, urn: "urn:vcloud:catalog:" + c.id}
}

// template is a vApp template with one VM.
type template struct {
	id, vmID, name string
	catalog        *catalog
	// rootPolicy is nil unless the root disk is pinned to one.
	rootPolicy *storagePolicy
	// lease is its storage lease. Zero never ends.
	lease     time.Duration
	leaseEnds time.Time
	expired   bool
	created   time.Time
	state     TemplateState
	final     finalPolicies
}

func (t *template) ref() ref {
	return ref{kind: "vAppTemplate", path: "/api/vAppTemplate/vappTemplate-" + t.id, name: t.name, urn: "urn:vcloud:vapptemplate:" + t.id}
}

func (t *template) vmRef() ref {
	return ref{kind: "vm", path: "/api/vAppTemplate/vm-" + t.vmID, name: templateComputerName, urn: "urn:vcloud:vm:" + t.vmID}
}

// AddCatalog adds templates to a catalog, which it makes if need be. The catalog
// of another org is shared with Org, but that org and its VDC answer 403, as in
// vmware/terraform-provider-vcd#961.
func (s *Simulator) AddCatalog(orgName, name string, templates ...string) {
	s.mu.Lock()
	defer s.unlock()
	cat := find(s.catalogs, func(c *catalog) bool { return c.org.name == orgName && c.name == name })
	if cat == nil {
		cat = &catalog{id: s.newID(), name: name}
		cat.org, cat.vdc = s.homeOf(orgName)
		s.catalogs = append(s.catalogs, cat)
	}
	for _, templateName := range templates {
		t := &template{id: s.newID(), vmID: s.newID(), name: templateName, catalog: cat, created: time.Now()}
		cat.templates = append(cat.templates, t)
		s.tables[templateQuery].put(t.id, t.row())
		s.tables[vmQuery].putNow(t.vmID, t.vmRow())
	}
	s.tables[catalogQuery].put(cat.id, cat.row())
}

// RemoveTemplate removes a template from every catalog of that name.
func (s *Simulator) RemoveTemplate(catalogName, name string) {
	s.mu.Lock()
	defer s.unlock()
	for _, t := range slices.Collect(s.templates()) {
		if t.catalog.name == catalogName && t.name == name {
			s.removeTemplate(t)
		}
	}
}

func (s *Simulator) removeTemplate(t *template) {
	cat := t.catalog
	cat.templates, t.leaseEnds = without(cat.templates, t), time.Time{}
	s.tables[templateQuery].put(t.id, nil)
	s.tables[vmQuery].putNow(t.vmID, nil)
	s.tables[catalogQuery].put(cat.id, cat.row())
}

// homeOf returns an org and the VDC that stores its templates.
func (s *Simulator) homeOf(orgName string) (*org, *vdc) {
	if sibling := find(s.catalogs, func(c *catalog) bool { return c.org.name == orgName }); sibling != nil {
		return sibling.org, sibling.vdc
	}
	if orgName == Org {
		return s.org, s.vdcs[0]
	}
	return &org{id: s.newID(), name: orgName}, &vdc{id: s.newID(), name: orgName + "-vdc"}
}

func (s *Simulator) templates() iter.Seq[*template] {
	return func(yield func(*template) bool) {
		for _, cat := range s.catalogs {
			for _, t := range cat.templates {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// templateOfVM returns the template that holds the VM of this UUID.
func (s *Simulator) templateOfVM(id string) (*template, *refusal) {
	for t := range s.templates() {
		if t.vmID == id {
			return t, nil
		}
	}
	return nil, forbidden("VAPP_TEMPLATE_VIEW", id)
}

func (s *Simulator) getCatalog(c *call) (reply, *refusal) {
	cat := find(s.catalogs, func(cat *catalog) bool { return cat.id == c.target })
	if cat == nil {
		return reply{}, forbidden("CATALOG_VIEW", c.target)
	}
	return c.ok("catalog", c.resource("Catalog", cat.ref()).add(
		c.link("up", cat.org.ref()),
		leaf("IsPublished", cat.org != s.org),
	))
}

func (s *Simulator) getTemplate(c *call) (reply, *refusal) {
	for t := range s.templates() {
		if t.id == c.target {
			state, _ := t.statuses()
			children := el("Children")
			if t.state != TemplateEmpty {
				children.add(c.templateVM("Vm", t))
			}
			return c.ok("vAppTemplate", c.resource("VAppTemplate", t.ref()).with("status", strconv.Itoa(int(state)), "goldMaster", "false").add(
				c.link("up", t.catalog.vdc.ref()),
				leaf("Description", templateDescription),
				children.unlessEmpty(),
				c.templateLeaseSection(t),
				leaf("DateCreated", timestamp(t.created)),
			))
		}
	}
	return reply{}, forbidden("VAPP_TEMPLATE_VIEW", c.target)
}

// getTemplateVM answers with a VAppTemplate, the type of a template's children
// in the VCD 9.1 schema (VAppTemplateChildrenType).
func (s *Simulator) getTemplateVM(c *call) (reply, *refusal) {
	t, no := s.templateOfVM(c.target)
	if no != nil {
		return reply{}, no
	}
	return c.ok("vAppTemplate", c.templateVM("VAppTemplate", t))
}

func (c *call) templateVM(name string, t *template) *element {
	model := &vm{settings: templateSettings(t.name, nil)}
	model.id, model.name, model.self = t.vmID, templateComputerName, t.vmRef()
	return c.resource(name, t.vmRef()).with("status", "8").add(
		c.link("up", t.ref()),
		leaf("Description", templateDescription),
		c.connectionSection(model),
		c.customizationSection(model),
		c.hardwareSection(model, nil),
		el("VmSpecSection", "Modified", "false").add(leaf("ovf:Info", "The configuration parameters of the virtual machine"), c.firmware(model),
			leaf("HardwareVersion", hardwareVersion)),
		leaf("DateCreated", timestamp(t.created)),
		t.final.element(c),
	)
}

func (c *catalog) row() *row {
	shared := strconv.FormatBool(c.org.name != Org)
	return &row{ref: c.ref(), fields: map[string]string{
		"name": c.name, "orgName": c.org.name, "isPublished": shared, "isShared": shared,
		"numberOfVAppTemplates": strconv.Itoa(len(c.templates)),
	}}
}

func (t *template) row() *row {
	_, state := t.statuses()
	return &row{ref: t.ref(), fields: map[string]string{
		"name": t.name, "description": templateDescription, "creationDate": timestamp(t.created),
		"catalogName": t.catalog.name, "catalog": t.catalog.ref().path, "org": t.catalog.org.ref().path,
		"vdc": t.catalog.vdc.ref().path, "vdcName": t.catalog.vdc.name,
		"status": state.String(), "isBusy": "false", "isEnabled": "true", "isExpired": strconv.FormatBool(t.expired),
	}}
}

func (t *template) vmRow() *row {
	return &row{ref: t.vmRef(), fields: map[string]string{
		"name": templateComputerName, "isVAppTemplate": "true", "catalogName": t.catalog.name, "guestOs": imageOf(t.name).osName,
		"container": t.ref().path, "containerName": t.name, "vdc": t.catalog.vdc.ref().path,
		"status": poweredOff.String(), "isDeployed": "false", "isBusy": "false", "isDeleted": "false",
		"numberOfCpus": strconv.Itoa(templateCPUs), "memoryMB": strconv.Itoa(templateMemoryMiB),
	}}
}
