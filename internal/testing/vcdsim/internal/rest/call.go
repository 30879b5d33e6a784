package rest

import (
	"net/http"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// Call is one VCD request on its way through the simulator.
type Call struct {
	*http.Request
	World *model.World
	// BaseURL is the scheme and host that links start with.
	BaseURL   string
	Content   []byte
	RequestID string
	route     Route
	// Target is the first UUID in the path, and Child the second.
	Target, Child string
	Version       string
	Session       *model.Session
	// stallEnd is closed when the call, if it is stalled, is to be cut.
	stallEnd <-chan struct{}
}

// Caller describes the call to the model. The call must have a session.
func (c *Call) Caller() model.Caller {
	return model.Caller{User: c.Session.User, RequestID: c.RequestID, APIVersion: c.Version, Method: c.Method, URI: c.URL.RequestURI()}
}

// routeName returns the call's key in the statistics.
func (c *Call) routeName() string {
	if c.route.Name == QueryRoute {
		params, _ := query.Params(c.URL.RawQuery)
		return QueryRoute + "?type=" + params["type"]
	}
	return c.route.Name
}

// vmNames returns the names of the VMs that the call is about.
func (c *Call) vmNames() []string {
	if v := c.World.VMs[c.Target]; v != nil {
		return []string{v.Name}
	}
	if t := c.World.Tasks[c.Target]; t != nil {
		return t.VMNames()
	}
	if c.route.VMsInBody != nil {
		return c.route.VMsInBody(c)
	}
	return nil
}

func (c *Call) login() string {
	if c.Session == nil {
		return ""
	}
	return c.Session.Login
}

// expectsJSON reports whether the call goes to one of the JSON APIs, where errors are JSON too.
func (c *Call) expectsJSON() bool {
	return strings.HasPrefix(c.URL.Path, "/cloudapi/") || strings.HasPrefix(c.URL.Path, "/oauth/")
}

// Resource makes an element that is, or refers to, r.
func (c *Call) Resource(name string, r xmldoc.Ref) *xmldoc.Element {
	e := xmldoc.New(name, "href", c.BaseURL+r.Path, "id", r.URN, "name", r.Name)
	if r.Kind != "" {
		e.With("type", xmldoc.MediaType(r.Kind))
	}
	return e
}

// Link makes a Link element that refers to r.
func (c *Call) Link(rel string, r xmldoc.Ref) *xmldoc.Element {
	return c.Resource("Link", r).With("rel", rel)
}

// Section starts one of the sections that VCD adds to OVF.
func (c *Call) Section(name string, r xmldoc.Ref, info string) *xmldoc.Element {
	return c.Resource(name, r).With("ovf:required", "false").Add(xmldoc.Leaf("ovf:Info", info))
}
