package vcdsim

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type handler func(*call) (reply, *refusal)

// route is one method and path of VCD's API.
type route struct {
	name   string
	handle handler
	// body is the root element of the XML body. Empty means that there is none.
	body  string
	right Right
}

const (
	versionsRoute  = "GET /api/versions"
	loginRoute     = "POST /cloudapi/1.0.0/sessions"
	tokenRoute     = "POST /oauth/tenant/{org}/token" //nolint:gosec // A path, not a token.
	queryRoute     = "GET /api/query"
	policiesRoute  = "GET /cloudapi/2.0.0/vdcs/urn:vcloud:vdc:{id}/computePolicies"
	rightsRoute    = "GET /cloudapi/1.0.0/roles/urn:vcloud:role:{id}/rights"
	composeRoute   = "POST /api/vdc/{id}/action/composeVApp"
	recomposeRoute = "POST /api/vApp/vapp-{id}/action/recomposeVApp"
	unknownRoute   = "unknown"
)

func (s *Simulator) routeTable() map[string]route {
	const vAppPath, vmPath, rulePath = " /api/vApp/vapp-{id}", " /api/vApp/vm-{id}", " /api/vdc/vmAffinityRule/{id}"
	table := map[string]route{}
	for _, r := range []route{
		{name: versionsRoute, handle: s.getVersions},
		{name: loginRoute, handle: s.logIn},
		{name: tokenRoute, handle: s.exchangeToken},
		{name: "GET /cloudapi/1.0.0/sessions/current", handle: s.getSession},
		{name: "DELETE /cloudapi/1.0.0/sessions/current", handle: s.logOut},
		{name: queryRoute, handle: s.query},
		{name: "GET /api/task/{id}", handle: s.getTask},

		{name: "GET /api/org", handle: s.getOrgs, right: RightViewOrg},
		{name: "GET /api/org/{id}", handle: s.getOrg, right: RightViewOrg},
		{name: "GET /api/vdc/{id}", handle: s.getVDC},
		{name: policiesRoute, handle: s.getComputePolicies, right: RightViewPolicies},
		{name: "GET /api/network/{id}", handle: s.getNetwork, right: RightViewNetworks},
		{name: "GET /cloudapi/1.0.0/orgVdcNetworks/urn:vcloud:network:{id}", handle: s.getNetworkUsage, right: RightViewNetworks},
		{name: "GET /api/vdcStorageProfile/{id}", handle: s.getStoragePolicy},
		{name: rightsRoute, handle: s.getRights, right: RightViewRoles},
		{name: "GET /api/catalog/{id}", handle: s.getCatalog, right: RightViewCatalogs},
		{name: "GET /api/vAppTemplate/vappTemplate-{id}", handle: s.getTemplate},
		{name: "GET /api/vAppTemplate/vm-{id}", handle: s.getTemplateVM},
		{name: "GET /api/vAppTemplate/vm-{id}/productSections/", handle: s.getTemplateProperties},

		{name: "GET /api/vdc/{id}/vmAffinityRules/", handle: s.getAffinityRules},
		{name: "POST /api/vdc/{id}/vmAffinityRules/", handle: s.addAffinityRule, body: "VmAffinityRule", right: RightAffinity},
		{name: "GET" + rulePath, handle: s.onAffinityRule(getAffinityRule)},
		{name: "PUT" + rulePath, handle: s.onAffinityRule(s.putAffinityRule), body: "VmAffinityRule", right: RightAffinity},
		{name: "DELETE" + rulePath, handle: s.onAffinityRule(s.deleteAffinityRule), right: RightAffinity},

		{name: composeRoute, handle: s.compose, body: "ComposeVAppParams", right: RightCreate},
		{name: recomposeRoute, handle: s.onVApp(s.recompose), body: "RecomposeVAppParams", right: RightCreate},
		{name: "GET" + vAppPath, handle: s.onVApp(s.getVApp)},
		{name: "DELETE" + vAppPath, handle: s.onVApp(s.deleteVApp), right: RightDelete},
		{name: "POST" + vAppPath + "/action/undeploy", handle: s.onVApp(s.undeployVApp), body: "UndeployVAppParams", right: RightPower},
		{name: "GET" + vAppPath + "/networkConfigSection/", handle: s.onVApp(getVAppNetworks)},
		{name: "PUT" + vAppPath + "/networkConfigSection/", handle: s.onVApp(s.putVAppNetworks), body: "NetworkConfigSection", right: RightEdit},
		{name: "GET" + vAppPath + "/leaseSettingsSection/", handle: s.onVApp(getLease)},
		{name: "PUT" + vAppPath + "/leaseSettingsSection/", handle: s.onVApp(s.putLease), body: "LeaseSettingsSection", right: RightEdit},
		{name: "GET" + vAppPath + "/metadata", handle: s.onVApp(getVAppMetadata)},
		{name: "POST" + vAppPath + "/metadata", handle: s.onVApp(s.mergeVAppMetadata), body: "Metadata", right: RightEdit},

		{name: "GET" + vmPath, handle: s.onVM(s.getVM)},
		{name: "DELETE" + vmPath, handle: s.onVM(s.deleteVM), right: RightDelete},
		{name: "POST" + vmPath + "/action/reconfigureVm", handle: s.onVM(s.reconfigure), body: "Vm", right: RightEdit},
		{name: "GET" + vmPath + "/virtualHardwareSection/", handle: s.onVM(s.getHardware)},
		{name: "PUT" + vmPath + "/virtualHardwareSection/", handle: s.onVM(s.putHardware), body: "ovf:VirtualHardwareSection", right: RightEdit},
		{name: "GET" + vmPath + "/productSections/", handle: s.onVM(getProperties)},
		{name: "PUT" + vmPath + "/productSections/", handle: s.onVM(s.putProperties), body: "ProductSectionList", right: RightEdit},
		{name: "GET" + vmPath + "/metadata", handle: s.onVM(getVMMetadata)},
		{name: "POST" + vmPath + "/metadata", handle: s.onVM(s.mergeVMMetadata), body: "Metadata", right: RightEdit},
		{name: "POST" + vmPath + "/power/action/powerOn", handle: s.onVM(s.powerOn), right: RightPower},
		{name: "POST" + vmPath + "/power/action/powerOff", handle: s.onVM(s.powerOff), right: RightPower},
		{name: "POST" + vmPath + "/power/action/reset", handle: s.onVM(s.reset), right: RightPower},
		{name: "POST" + vmPath + "/action/undeploy", handle: s.onVM(s.undeployVM), body: "UndeployVAppParams", right: RightPower},
		{name: "POST" + vmPath + "/action/consolidate", handle: s.onVM(s.consolidate), right: RightConsolidate},
		{name: "POST" + vmPath + "/disk/action/attach", handle: s.onVM(s.attachDisk), body: "DiskAttachOrDetachParams", right: RightDisks},
		{name: "POST" + vmPath + "/disk/action/detach", handle: s.onVM(s.detachDisk), body: "DiskAttachOrDetachParams", right: RightDisks},
	} {
		table[strings.TrimSuffix(r.name, "/")] = r
	}
	return table
}

var (
	uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	tokenPath   = regexp.MustCompile(`^/oauth/tenant/([^/]+)/token$`)
)

// lookUp returns the route of a request and the UUID, or the org, in its path.
// A trailing slash makes no difference: go-vcloud-director uses both forms.
func (s *Simulator) lookUp(method, path string) (found route, target string) {
	pattern := strings.TrimSuffix(path, "/")
	if match := tokenPath.FindStringSubmatch(pattern); match != nil {
		pattern, target = "/oauth/tenant/{org}/token", match[1]
	} else if target = uuidPattern.FindString(pattern); target != "" {
		pattern = strings.Replace(pattern, target, "{id}", 1)
	}
	found, ok := s.routes[method+" "+pattern]
	if !ok {
		return route{name: unknownRoute}, ""
	}
	return found, target
}

// routeName is the call's key in the statistics.
func (c *call) routeName() string {
	if c.route.name == queryRoute {
		params, _ := queryParams(c.URL.RawQuery)
		return queryRoute + "?type=" + params["type"]
	}
	return c.route.name
}

// dispatch applies the checks that all routes share, then the route's handler.
func (s *Simulator) dispatch(c *call) (reply, *refusal) {
	switch c.route.name {
	case unknownRoute:
		return reply{}, invalid("Resource not found: the simulator has no such route.").as(http.StatusNotFound, "RESOURCE_NOT_FOUND")
	case versionsRoute, tokenRoute:
		return c.route.handle(c)
	}
	if no := s.negotiate(c); no != nil {
		return reply{}, no
	}
	if c.route.name != loginRoute && !s.authenticate(c) {
		return c.unauthenticated(), nil
	}
	if c.URL.RawQuery != "" && !slices.Contains([]string{queryRoute, policiesRoute, rightsRoute}, c.route.name) {
		return reply{}, invalid("This route takes no query parameters.")
	}
	if no := c.checkBody(); no != nil {
		return reply{}, no
	}
	if s.revoked[c.route.right] {
		return reply{}, forbidden(string(c.route.right), c.target)
	}
	if c.route.right == RightDisks && s.revoked[RightViewDisks] {
		return reply{}, forbidden(string(RightViewDisks), c.target)
	}
	return c.route.handle(c)
}

func (s *Simulator) onVApp(handle func(*call, *vApp) (reply, *refusal)) handler {
	return func(c *call) (reply, *refusal) {
		app := s.vApps[c.target]
		if app == nil || !c.session.user.sees(app.owner) {
			return reply{}, forbidden("VAPP_VIEW", c.target)
		}
		return handle(c, app)
	}
}

func (s *Simulator) onVM(handle func(*call, *vm) (reply, *refusal)) handler {
	return func(c *call) (reply, *refusal) {
		v := s.vms[c.target]
		if v == nil || !c.session.user.sees(v.vApp.owner) {
			return reply{}, forbidden("VAPP_VM_VIEW", c.target)
		}
		return handle(c, v)
	}
}
