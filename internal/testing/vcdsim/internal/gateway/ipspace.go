package gateway

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// ipSpace is a public IP Space. It takes one change at a time, which is why vmware/terraform-provider-vcd locks it.
type ipSpace struct {
	model.Entity
	addresses model.Range
	// quota is how many addresses the org may have. It is -1 for any number (vmware/terraform-provider-vcd#1061).
	quota       int
	allocations []*allocation
}

type allocation struct {
	model.Entity
	address netip.Addr
	// manual is the state USED_MANUAL, in which the allocation can have a description.
	manual bool
}

func (p *ipSpace) allocationAt(address netip.Addr) *allocation {
	return model.Find(p.allocations, func(a *allocation) bool { return a.address == address })
}

// pick returns the address that is asked for, or so many free ones. No source has VCD's words for its refusals.
func (p *ipSpace) pick(value string, quantity int) ([]netip.Addr, *refusal.Refusal) {
	if p.quota >= 0 && len(p.allocations)+quantity > p.quota {
		return nil, refusal.BadRequest("The request exceeds the organization's quota of %d floating IPs in the IP Space %s.", p.quota, p.Name)
	}
	free := slices.DeleteFunc(p.addresses.List(), func(a netip.Addr) bool { return p.allocationAt(a) != nil || value != "" && a.String() != value })
	switch {
	case len(free) >= quantity:
		return free[:quantity], nil
	case value != "":
		return nil, refusal.BadRequest("The IP address %s is already allocated, or is not in the IP Space %s.", value, p.Name)
	}
	return nil, refusal.BadRequest("The IP Space %s does not have %d free IP addresses.", p.Name, quantity)
}

func (s *State) addAllocation(address netip.Addr) *allocation {
	a := &allocation{Entity: s.world.NewEntity("ipSpaceIpAllocation", "ipSpaces/"+s.space.Self.URN+"/allocations", address.String()), address: address}
	s.space.allocations = append(s.space.allocations, a)
	return a
}

// settleAllocations does to the allocations what the use of their addresses does under the switches.
func (s *State) settleAllocations() {
	if s.space == nil {
		return
	}
	for _, u := range s.uses(nil) {
		if u.by.making {
			continue
		}
		a := s.space.allocationAt(u.address)
		if a == nil && s.switches.UseAllocates {
			a = s.addAllocation(u.address)
		}
		if a != nil && s.switches.UseClearsManualMark {
			a.manual, a.Description = false, ""
		}
	}
}

func (s *State) findSpace(c *rest.Call) (*ipSpace, *refusal.Refusal) {
	return s.space, refusal.Unless(s.space != nil && s.space.ID == c.Target, s.world.Missing("IP_SPACE_VIEW", c.Target))
}

func (s *State) findAllocation(c *rest.Call) (*allocation, *refusal.Refusal) {
	space, refused := s.findSpace(c)
	if refused != nil {
		return nil, refused
	}
	a := model.Find(space.allocations, func(a *allocation) bool { return a.ID == c.Child })
	return a, refusal.Unless(a != nil, s.world.Missing("IP_SPACE_VIEW", c.Child))
}

func (p *ipSpace) summary() map[string]any {
	// For a user who does not own the space, the total is the org's quota (IpSpaceIpUtilizationCounts in the OpenAPI description).
	counts := map[string]string{"totalCount": strconv.Itoa(p.quota), "allocatedCount": strconv.Itoa(len(p.allocations))}
	return map[string]any{
		"id": p.Self.URN, "name": p.Name, "type": "PUBLIC", "status": realized, "orgRef": nil, "utilization": map[string]any{"floatingIPs": counts},
	}
}

func getSpace(_ *rest.Call, p *ipSpace) (rest.Reply, *refusal.Refusal) {
	space := p.summary()
	space["ipSpaceInternalScope"], space["ipSpaceExternalScope"] = []string{traffic.External.String()}, "0.0.0.0/0"
	space["ipSpaceRanges"] = map[string]any{
		"ipRanges":               []map[string]string{{"id": p.ID, "startIpAddress": p.addresses.First.String(), "endIpAddress": p.addresses.Last.String()}},
		"defaultFloatingIpQuota": p.quota,
	}
	return ok(space)
}

func (s *State) listSpaces(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	var items []map[string]any
	if s.space != nil {
		items = append(items, s.space.summary())
	}
	return rest.Listing[map[string]any]{Fields: map[string]func(map[string]any) string{
		"id":   func(map[string]any) string { return s.space.Self.URN },
		"name": func(map[string]any) string { return s.space.Name },
		"type": func(map[string]any) string { return "PUBLIC" },
	}}.Page(c, items)
}

func (s *State) listQuotas(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	if c.FilterValue("ipSpaceRef.id")+c.FilterValue("orgRef.id") == "" {
		return rest.Reply{}, refusal.Invalid("The filter ipSpaceRef.id or orgRef.id is required.")
	}
	var items []map[string]any
	if s.space != nil {
		items = append(items, map[string]any{
			"id": "urn:vcloud:ipSpaceOrgAssignment:" + s.space.ID, "ipSpaceRef": rest.Refer(s.space.Ref()), "orgRef": rest.Refer(s.world.Org.Ref()),
			"ipSpaceType": "PUBLIC", "defaultQuotas": map[string]int{"floatingIpQuota": s.space.quota}, "customQuotas": nil,
		})
	}
	return rest.Listing[map[string]any]{Fields: map[string]func(map[string]any) string{
		"ipSpaceRef.id": func(map[string]any) string { return s.space.Self.URN },
		"orgRef.id":     func(map[string]any) string { return s.world.Org.Ref().URN },
	}}.Page(c, items)
}

func (s *State) listSuggestions(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	asked := c.FilterValue("gatewayId")
	if _, refused := s.gatewayOf(asked); refused != nil && asked != "" {
		return rest.Reply{}, refused
	}
	var items []wire.Suggestion
	if s.space != nil {
		suggestion := wire.Suggestion{IPSpaceRef: rest.Refer(s.space.Ref()), UnusedValues: []string{}}
		for _, a := range s.space.allocations {
			if s.renderAllocation(a).UsageState == wire.Unused {
				suggestion.UnusedValues = append(suggestion.UnusedValues, a.Name)
			}
		}
		if len(suggestion.UnusedValues) > 0 || !s.switches.SuggestOnlyUnused {
			items = append(items, suggestion)
		}
	}
	return rest.Listing[wire.Suggestion]{Required: "gatewayId", Fields: map[string]func(wire.Suggestion) string{
		"gatewayId":       func(wire.Suggestion) string { return asked },
		"ipType":          func(wire.Suggestion) string { return "IPV4" },
		"ipSpaceRef.name": func(item wire.Suggestion) string { return item.IPSpaceRef.Name },
	}}.Page(c, items)
}

func (s *State) renderAllocation(a *allocation) wire.Allocation {
	rendered := wire.Allocation{
		ID: a.Self.URN, Type: wire.FloatingIP, Value: a.Name, Date: xmldoc.Timestamp(a.Created),
		OrgRef: rest.Refer(s.world.Org.Ref()), UsageState: wire.Unused,
	}
	for _, u := range s.usesOf(a.address) {
		rendered.UsageState, rendered.UsedByRef = wire.Used, rest.Refer(u.by.gateway.Ref())
		if category := strings.ToUpper(u.category); !slices.Contains(rendered.UsageCategories, category) {
			rendered.UsageCategories = append(rendered.UsageCategories, category)
		}
	}
	if a.manual {
		rendered.UsageState, rendered.Description = wire.UsedManual, new(a.Description)
	}
	return rendered
}

func (s *State) getAllocation(_ *rest.Call, a *allocation) (rest.Reply, *refusal.Refusal) {
	return ok(s.renderAllocation(a))
}

func (s *State) listAllocations(c *rest.Call, space *ipSpace) (rest.Reply, *refusal.Refusal) {
	var items []wire.Allocation
	for _, a := range space.allocations {
		if time.Since(a.Created) >= s.switches.ListLag {
			items = append(items, s.renderAllocation(a))
		}
	}
	return rest.Listing[wire.Allocation]{Required: "type", Fields: map[string]func(wire.Allocation) string{
		"type":       func(a wire.Allocation) string { return a.Type },
		"value":      func(a wire.Allocation) string { return a.Value },
		"usageState": func(a wire.Allocation) string { return a.UsageState },
	}}.Page(c, items)
}

func (s *State) changeOfSpace(verb string) model.Change {
	return model.Change{Op: operation("ipSpaceIpAllocation", "IP_SPACE_IP_ALLOCATION", verb), Object: &s.space.Entity}
}

// allocate names the new allocations in its task's result, as IpSpaceAllocateIp in go-vcloud-director expects.
func (s *State) allocate(c *rest.Call, space *ipSpace, request wire.AllocationRequest) (rest.Reply, *refusal.Refusal) {
	if refused := cmp.Or(wire.RefuseNewerFields(c.Version, request), request.Check()); refused != nil {
		return rest.Reply{}, refused
	}
	quantity, change := *cmp.Or(request.Quantity, new(1)), s.changeOfSpace("Create")
	_, change.Refused = space.pick(request.Value, quantity)
	change.Effect = func(t *model.Task) *refusal.Refusal {
		addresses, refused := space.pick(request.Value, quantity)
		if refused != nil {
			return refused
		}
		var results []map[string]string
		for _, address := range addresses {
			a := s.addAllocation(address)
			results = append(results, map[string]string{"id": a.Self.URN, "value": a.Name, "suggestedValue": a.Name})
		}
		t.Result = text(results)
		return nil
	}
	return c.StartChange(change)
}

// text returns the JSON of one of the simulator's own values, none of which can fail to be encoded.
func text[Value any](value Value) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func (s *State) mark(c *rest.Call, a *allocation, body wire.Allocation) (rest.Reply, *refusal.Refusal) {
	if refused := body.Check(); refused != nil {
		return rest.Reply{}, refused
	}
	manual, change := body.UsageState == wire.UsedManual, s.changeOfSpace("Update")
	if !manual || s.switches.UseClearsManualMark {
		change.InUse = s.refuseIfAddressUsed(a)
	}
	change.Effect = func(*model.Task) *refusal.Refusal {
		a.manual, a.Description = manual, *cmp.Or(body.Description, new(""))
		return refusal.Unless(!a.Gone, s.world.Missing(change.Op.Code, a.Self.URN))
	}
	return c.StartChange(change)
}

// release takes only an allocation that is UNUSED, which is why vmware/cloud-provider-for-cloud-director clears the mark first.
func (s *State) release(c *rest.Call, a *allocation) (rest.Reply, *refusal.Refusal) {
	change := s.changeOfSpace("Delete")
	change.InUse = cmp.Or(s.refuseIfAddressUsed(a), refusal.Unless(!a.manual, refusal.BadRequest("The IP address %s cannot be released, because it is marked as in use.", a.Name)))
	change.Effect = func(*model.Task) *refusal.Refusal {
		if refused := s.refuseIfAddressUsed(a); refused != nil {
			return refused
		}
		s.removeAllocation(a)
		return nil
	}
	return c.StartChange(change)
}

func (s *State) removeAllocation(a *allocation) {
	a.Gone, s.space.allocations = true, model.Without(s.space.allocations, a)
}

func (s *State) refuseIfAddressUsed(a *allocation) *refusal.Refusal {
	if uses := s.usesOf(a.address); len(uses) > 0 {
		return refusal.BadRequest("The IP address %s is in use by the %s %s.", a.Name, uses[0].by.kind.name, uses[0].by.Name)
	}
	return nil
}
