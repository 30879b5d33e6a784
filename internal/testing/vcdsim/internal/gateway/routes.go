package gateway

import (
	"net/http"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

const (
	v1 = "/cloudapi/1.0.0/"
	// These API versions are those of VCD 10.4.1 and 10.5.1.
	ipSpacesSince, singleRuleSince = "37.1", "38.1"
)

// Routes returns the routes of this package.
func (s *State) Routes() []rest.Route {
	const (
		edge       = v1 + "edgeGateways/urn:vcloud:gateway:{id}"
		nat        = edge + "/nat/rules"
		firewall   = edge + "/firewall/rules"
		firewall2  = "/cloudapi/2.0.0/edgeGateways/urn:vcloud:gateway:{id}/firewall/rules"
		space      = v1 + "ipSpaces/urn:vcloud:ipSpace:{id}"
		allocation = space + "/allocations/urn:vcloud:ipSpaceIpAllocation:{id}"
	)
	var routes []rest.Route
	add := func(right model.Right, since string, more ...rest.Route) {
		for _, route := range more {
			route.Right, route.Since = right, since
			routes = append(routes, route)
		}
	}
	get := func(path string, h rest.Handler) rest.Route { return rest.Route{Name: "GET " + path, Handle: h} }
	list := func(path string, h rest.Handler) rest.Route {
		return rest.Route{Name: "GET " + path, Handle: h, TakesQuery: true}
	}
	post := func(path string, h rest.Handler) rest.Route {
		return rest.Route{Name: "POST " + path, Handle: h, JSON: true}
	}
	put := func(path string, h rest.Handler) rest.Route {
		return rest.Route{Name: "PUT " + path, Handle: h, JSON: true}
	}
	del := func(path string, h rest.Handler) rest.Route { return rest.Route{Name: "DELETE " + path, Handle: h} }
	deleting := func(k *kind) rest.Handler { return rest.On(s.finder(k), s.delete) }

	add(model.RightViewGateway, "",
		list(v1+"edgeGateways", s.listGateways),
		// go-vcloud-director sends a filter with this read too.
		list(edge, rest.On(s.findGateway, s.getGateway)),
		list(edge+"/usedIpAddresses", rest.On(s.findGateway, s.listUsedAddresses)),
		get(v1+"vdcGroups/urn:vcloud:vdcGroup:{id}", s.getGroup),
		list(v1+portProfiles.collection, s.listProfiles),
		get(portProfiles.path(), rest.On(s.finder(portProfiles), s.getProfile)))
	add("", "",
		post(v1+portProfiles.collection, needsNATOrFirewall(rest.WithJSON(s.createProfile))),
		put(portProfiles.path(), needsNATOrFirewall(rest.OnWithJSON(s.finder(portProfiles), s.updateProfile))),
		del(portProfiles.path(), needsNATOrFirewall(deleting(portProfiles))))

	add(model.RightViewNAT, "",
		list(nat, rest.On(s.findGateway, s.listNATRules)),
		get(nat+"/{id}", rest.On(s.finder(natRules), getNATRule)))
	add(model.RightNAT, "",
		post(nat, rest.OnWithJSON(s.findGateway, s.createNATRule)),
		put(nat+"/{id}", rest.OnWithJSON(s.finder(natRules), s.updateNATRule)),
		del(nat+"/{id}", deleting(natRules)))

	add(model.RightViewFirewall, "",
		get(firewall, rest.On(s.findGateway, s.getOldFirewall)),
		get(firewall+"/{id}", rest.On(s.finder(firewallRules), getOldFirewallRule)),
		list(v1+"firewallGroups/summaries", s.listIPSets),
		get(ipSets.path(), rest.On(s.finder(ipSets), s.getIPSet)))
	add(model.RightFirewall, "",
		put(firewall, rest.OnWithJSON(s.findGateway, s.replaceFirewall)),
		put(firewall+"/{id}", rest.OnWithJSON(s.finder(firewallRules), s.updateOldFirewallRule)),
		del(firewall+"/{id}", deleting(firewallRules)),
		post(v1+ipSets.collection, rest.WithJSON(s.createIPSet)),
		put(ipSets.path(), rest.OnWithJSON(s.finder(ipSets), s.updateIPSet)),
		del(ipSets.path(), deleting(ipSets)))
	add(model.RightViewFirewall, singleRuleSince,
		get(firewall2, rest.On(s.findGateway, s.getFirewall)),
		get(firewall2+"/{id}", rest.On(s.finder(firewallRules), getFirewallRule)))
	add(model.RightFirewall, singleRuleSince,
		post(firewall2, rest.OnWithJSON(s.findGateway, s.createFirewallRule)),
		put(firewall2+"/{id}", rest.OnWithJSON(s.finder(firewallRules), s.updateFirewallRule)),
		del(firewall2+"/{id}", deleting(firewallRules)))

	add(model.RightViewLoadBalancer, "",
		get(edge+"/loadBalancer", rest.On(s.findGateway, s.getSettings)),
		list(v1+"loadBalancer/serviceEngineGroups/assignments", s.listAssignments),
		list(edge+"/loadBalancer/poolSummaries", rest.On(s.findGateway, s.listPools)),
		get(pools.path(), rest.On(s.finder(pools), s.getPool)),
		list(edge+"/loadBalancer/virtualServiceSummaries", rest.On(s.findGateway, s.listVirtualServices)),
		get(virtualServices.path(), rest.On(s.finder(virtualServices), s.getVirtualService)))
	add(model.RightLoadBalancer, "",
		post(v1+pools.collection, rest.WithJSON(s.createPool)),
		put(pools.path(), rest.OnWithJSON(s.finder(pools), s.updatePool)),
		del(pools.path(), deleting(pools)),
		post(v1+virtualServices.collection, rest.WithJSON(s.createVirtualService)),
		put(virtualServices.path(), rest.OnWithJSON(s.finder(virtualServices), s.updateVirtualService)),
		del(virtualServices.path(), deleting(virtualServices)))
	add(model.RightViewCertificates, "", list(v1+"ssl/certificateLibrary", s.listCertificates))

	add(model.RightViewIPSpaces, ipSpacesSince,
		list(v1+"ipSpaces/floatingIpSuggestions", s.listSuggestions),
		list(v1+"ipSpaces/summaries", s.listSpaces),
		list(v1+"ipSpaces/orgAssignments", s.listQuotas),
		get(space, rest.On(s.findSpace, getSpace)),
		list(space+"/allocations", rest.On(s.findSpace, s.listAllocations)),
		get(allocation, rest.On(s.findAllocation, s.getAllocation)))
	add(model.RightAllocate, ipSpacesSince,
		post(space+"/allocate", rest.OnWithJSON(s.findSpace, s.allocate)),
		del(allocation, rest.On(s.findAllocation, s.release)))
	add(model.RightManageIPSpaces, ipSpacesSince, put(allocation, rest.OnWithJSON(s.findAllocation, s.mark)))
	return routes
}

func needsNATOrFirewall(handle rest.Handler) rest.Handler {
	return func(c *rest.Call) (rest.Reply, *refusal.Refusal) {
		if c.World.Revoked[model.RightNAT] && c.World.Revoked[model.RightFirewall] {
			return rest.Reply{}, refusal.Forbidden(string(model.RightNAT), c.Target)
		}
		return handle(c)
	}
}

func ok[Body any](body Body) (rest.Reply, *refusal.Refusal) {
	return rest.JSONReply(http.StatusOK, body), nil
}
