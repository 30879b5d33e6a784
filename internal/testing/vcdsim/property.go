package vcdsim

import (
	"cmp"
	"slices"
)

// property is an OVF property. It reaches the guest only inside guestinfo.ovfEnv,
// and is no ExtraConfig key (vmware/terraform-provider-vcd#822).
type property struct {
	Key     string `xml:"key,attr"`
	Default string `xml:"value,attr"`
	Value   struct {
		Text string `xml:"value,attr"`
	} `xml:"Value"`
}

func (p property) effective() string { return cmp.Or(p.Value.Text, p.Default) }

func getProperties(c *call, v *vm) (reply, *refusal) {
	self := v.ref().below("/productSections/", "productSections")
	return c.ok("productSections", c.resource("ProductSectionList", self).add(c.link("edit", self), productSection(v)))
}

// getTemplateProperties is GET /vAppTemplate/{id}/productSections in the VCD API reference.
func (s *Simulator) getTemplateProperties(c *call) (reply, *refusal) {
	t, no := s.templateOfVM(c.target)
	if no != nil {
		return reply{}, no
	}
	self := t.vmRef().below("/productSections/", "productSections")
	return c.ok("productSections", c.resource("ProductSectionList", self).add(productSection(&vm{settings: templateSettings(t.name, nil)})))
}

// putProperties replaces all properties (SetProductSectionList in go-vcloud-director).
func (s *Simulator) putProperties(c *call, v *vm) (reply, *refusal) {
	list, no := decode[struct {
		Properties []property `xml:"ProductSection>Property"`
	}](c)
	for i, p := range list.Properties {
		if slices.ContainsFunc(list.Properties[:i], func(earlier property) bool { return earlier.Key == p.Key }) {
			no = invalid("The property %q is listed twice.", p.Key)
		}
	}
	return s.startOnVM(c, v, opUpdateVM, func() *refusal {
		v.properties = list.Properties
		return nil
	}, no)
}

func productSection(v *vm) *element {
	section := el("ovf:ProductSection", "ovf:required", "true").add(leaf("ovf:Info", "Information about the installed software"))
	for _, p := range v.properties {
		e := el("ovf:Property", "ovf:key", p.Key, "ovf:type", "string", "ovf:userConfigurable", "true", "ovf:value", p.Default)
		if p.Value.Text != "" {
			e.add(el("ovf:Value", "ovf:value", p.Value.Text))
		}
		section.add(e)
	}
	return section
}
