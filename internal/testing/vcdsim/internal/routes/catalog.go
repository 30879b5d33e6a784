package routes

import (
	"strconv"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

func getCatalog(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	cat := model.Find(c.World.Catalogs, func(cat *model.Catalog) bool { return cat.ID == c.Target })
	if cat == nil {
		return rest.Reply{}, refusal.Forbidden("CATALOG_VIEW", c.Target)
	}
	return c.OK("catalog", c.Resource("Catalog", cat.Ref()).Add(
		c.Link("up", cat.Org.Ref()),
		xmldoc.Leaf("IsPublished", cat.Org != c.World.Org),
	))
}

func getTemplate(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	for t := range c.World.Templates() {
		if t.ID == c.Target {
			state, _ := t.Statuses()
			children := xmldoc.New("Children")
			if t.State != model.TemplateEmpty {
				children.Add(templateVM(c, "Vm", t))
			}
			return c.OK("vAppTemplate", c.Resource("VAppTemplate", t.Ref()).With("status", strconv.Itoa(int(state)), "goldMaster", "false").Add(
				c.Link("up", t.Catalog.VDC.Ref()),
				xmldoc.Leaf("Description", model.TemplateDescription),
				children.UnlessEmpty(),
				templateLeaseSection(c, t),
				xmldoc.Leaf("DateCreated", xmldoc.Timestamp(t.Created)),
			))
		}
	}
	return rest.Reply{}, refusal.Forbidden("VAPP_TEMPLATE_VIEW", c.Target)
}

// getTemplateVM answers with a VAppTemplate, the type of a template's children
// in the VCD 9.1 schema (VAppTemplateChildrenType).
func getTemplateVM(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	t, refused := c.World.TemplateOfVM(c.Target)
	if refused != nil {
		return rest.Reply{}, refused
	}
	return c.OK("vAppTemplate", templateVM(c, "VAppTemplate", t))
}

// getTemplateProperties answers with the OVF properties of a template's VM (GET /vAppTemplate/{id}/productSections in
// the VCD API reference).
func getTemplateProperties(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	t, refused := c.World.TemplateOfVM(c.Target)
	if refused != nil {
		return rest.Reply{}, refused
	}
	self := t.VMRef().Below("/productSections/", "productSections")
	return c.OK("productSections", c.Resource("ProductSectionList", self).Add(productSection(&model.VM{Settings: model.TemplateSettings(t.Name, nil)})))
}

func templateVM(c *rest.Call, name string, t *model.Template) *xmldoc.Element {
	v := &model.VM{Settings: model.TemplateSettings(t.Name, nil)}
	v.ID, v.Name, v.Self = t.VMID, model.TemplateComputerName, t.VMRef()
	return c.Resource(name, t.VMRef()).With("status", "8").Add(
		c.Link("up", t.Ref()),
		xmldoc.Leaf("Description", model.TemplateDescription),
		connectionSection(c, v),
		customizationSection(c, v),
		hardwareSection(c, v, nil),
		xmldoc.New("VmSpecSection", "Modified", "false").Add(xmldoc.Leaf("ovf:Info", "The configuration parameters of the virtual machine"), firmwareElement(c, v),
			xmldoc.Leaf("HardwareVersion", hardwareVersion)),
		xmldoc.Leaf("DateCreated", xmldoc.Timestamp(t.Created)),
		finalPoliciesElement(t.Final, c),
	)
}

func templateLeaseSection(c *rest.Call, t *model.Template) *xmldoc.Element {
	return c.Section("LeaseSettingsSection", t.Ref().Below("/leaseSettingsSection/", "leaseSettingsSection"), "Lease settings section").Add(
		xmldoc.Leaf("StorageLeaseInSeconds", xmldoc.Seconds(t.Lease)),
		xmldoc.Leaf("StorageLeaseExpiration", xmldoc.Timestamp(t.LeaseEnds)),
	)
}

func finalPoliciesElement(f model.FinalPolicies, c *rest.Call) *xmldoc.Element {
	policies := xmldoc.New("ComputePolicy")
	if f.Placement != nil {
		policies.Add(policyReference(f.Placement, c, "VmPlacementPolicy"), xmldoc.Leaf("VmPlacementPolicyFinal", true))
	}
	if f.Sizing != nil {
		policies.Add(policyReference(f.Sizing, c, "VmSizingPolicy"), xmldoc.Leaf("VmSizingPolicyFinal", true))
	}
	return policies.UnlessEmpty()
}
