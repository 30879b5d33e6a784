// Package rest is what all routes of VCD's API share. It finds the route of a request, applies faults, checks
// the API version, the session, the body and the rights, and gives the handlers the means to answer.
package rest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/fault"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// travelTime is how long a request takes to reach VCD, and its reply to come back. Since both take
// time, a client that gives up cannot know whether its request has had an effect.
const travelTime = 50 * time.Millisecond

// unknownRoute is the name under which the statistics count the requests that match no route.
const unknownRoute = "unknown"

var tokenPath = regexp.MustCompile(`^/oauth/tenant/([^/]+)/token$`)

// Exchange is one VCD request and its reply.
type Exchange struct {
	// Login is the user name that opened the request's session, spelt as the client spelt it, so that
	// two clients of one user can be told apart. It is empty after a login by token, and without a session.
	Login  string
	Method string
	// Path includes the query string, if there is one.
	Path string
	// Route is the request's key in the statistics.
	Route       string
	RequestBody []byte
	// Status is zero if a fault kept the request from being answered at all.
	Status      int
	ContentType string
	ReplyBody   []byte
}

// Server answers the requests for one World.
type Server struct {
	world *model.World
	// routes is keyed by the name without a trailing slash, because go-vcloud-director sends both forms.
	routes  map[string]Route
	observe func(Exchange)
	// Audit, if set, checks each exchange that is not a violation already, and that no fault has kept from its route.
	// What it finds is a violation.
	Audit func(Exchange) error
	// violations is guarded by the world's lock.
	violations []string
}

// NewServer returns a server for the routes. It shows each exchange to observe, which may be nil.
func NewServer(world *model.World, routes []Route, observe func(Exchange)) *Server {
	s := &Server{world: world, routes: map[string]Route{}, observe: observe}
	for _, route := range routes {
		s.routes[strings.TrimSuffix(route.Name, "/")] = route
	}
	return s
}

// Routes returns the server's routes, in no order.
func (s *Server) Routes() []Route { return slices.Collect(maps.Values(s.routes)) }

// Violations describes each request so far that no correct client would send.
func (s *Server) Violations() []string {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	return slices.Clone(s.violations)
}

// Respond answers one request. It returns the zero Reply if the connection is to be cut.
func (s *Server) Respond(r *http.Request) Reply {
	ctx, clock := r.Context(), s.world.Clock
	body, err := io.ReadAll(io.LimitReader(r.Body, request.MaxBody+1))
	if err != nil {
		return Reply{}
	}
	if arrived := clock.Sleep(ctx, travelTime); !arrived {
		return Reply{}
	}

	c := &Call{Request: r, World: s.world, BaseURL: baseURL(r), Content: body}
	answer, effect := s.process(c)
	if s.observe != nil {
		s.observe(c.exchange(answer))
	}

	if effect == fault.Stall {
		select {
		case <-ctx.Done():
		case <-c.stallEnd:
		case <-clock.Stopped():
		}
	}
	if effect == fault.LoseReply {
		return Reply{}
	}
	if arrived := clock.Sleep(ctx, travelTime); !arrived {
		return Reply{}
	}
	answer.Truncated = effect == fault.TruncateReply
	return answer
}

func (c *Call) exchange(answer Reply) Exchange {
	return Exchange{
		Login: c.login(), Method: c.Method, Path: c.URL.RequestURI(), Route: c.routeName(), RequestBody: c.Content,
		Status: answer.Status, ContentType: answer.Header.Get("Content-Type"), ReplyBody: answer.Body,
	}
}

func baseURL(r *http.Request) string {
	scheme := cmp.Or(r.URL.Scheme, "http")
	if r.TLS != nil {
		scheme = "https"
	}
	return scheme + "://" + cmp.Or(r.Host, r.URL.Host)
}

// process counts and answers a call. It also returns the effect of the fault that has hit the call, if one has.
func (s *Server) process(c *Call) (Reply, fault.Effect) {
	w := s.world
	w.Clock.Lock()
	defer w.Clock.Unlock()
	c.RequestID, c.stallEnd = w.NewID(), w.Faults.NextCut()
	c.route = s.lookUp(c)
	w.Stats.Requests++
	w.Stats.ByRoute[c.routeName()]++

	hit := w.Faults.ForRequest(fault.Request{Method: c.Method, URI: c.URL.RequestURI(), VMNames: c.vmNames})
	if hit.Effect == fault.Drop || hit.Effect == fault.Stall {
		return Reply{}, hit.Effect
	}
	if hit.Effect == fault.Refuse {
		return faultReply(hit, c), hit.Effect
	}
	answer, refused := c.dispatch()
	if refused != nil {
		answer = c.refuse(refused)
	}
	if refused != nil && refused.Violation {
		s.record(c, refused.Message)
	} else if s.Audit != nil {
		if err := s.Audit(c.exchange(answer)); err != nil {
			s.record(c, err.Error())
		}
	}
	answer.Header.Set(requestIDHeader, c.RequestID)
	return answer, hit.Effect
}

func (s *Server) record(c *Call, violation string) {
	s.violations = append(s.violations, fmt.Sprintf("%s %s: %s", c.Method, c.URL.RequestURI(), violation))
}

// lookUp returns the route of a call, and notes in the call what its path names.
func (s *Server) lookUp(c *Call) Route {
	path := strings.TrimSuffix(c.URL.Path, "/")
	pattern := path
	if match := tokenPath.FindStringSubmatch(path); match != nil {
		pattern, c.Target = "/oauth/tenant/{org}/token", match[1]
	} else if c.Target = xmldoc.FindUUID(path); c.Target != "" {
		pattern = strings.Replace(pattern, c.Target, "{id}", 1)
		if c.Child = xmldoc.FindUUID(pattern); c.Child != "" {
			pattern = strings.Replace(pattern, c.Child, "{id}", 1)
		}
	}
	if route, known := s.routes[c.Method+" "+pattern]; known {
		return route
	}
	for _, name := range slices.Sorted(maps.Keys(s.routes)) {
		if c.matchWildcards(name, c.Method+" "+pattern, path) {
			return s.routes[name]
		}
	}
	c.Target, c.Child = "", ""
	return Route{Name: unknownRoute}
}

// matchWildcards reports whether a route's name differs from the call's pattern only in segments such as {key}. If so,
// it notes their values.
func (c *Call) matchWildcards(name, pattern, path string) bool {
	wanted, given := strings.Split(name, "/"), strings.Split(pattern, "/")
	isWildcard := func(segment string) bool { return strings.HasPrefix(segment, "{") && segment != "{id}" }
	if !slices.EqualFunc(wanted, given, func(w, g string) bool { return w == g || isWildcard(w) }) {
		return false
	}
	for i, value := range strings.Split(path, "/") {
		if isWildcard(wanted[i]) {
			c.SetPathValue(strings.Trim(wanted[i], "{}"), value)
		}
	}
	return true
}

// dispatch makes the checks that all routes share, and then calls the route's handler.
func (c *Call) dispatch() (Reply, *refusal.Refusal) {
	route := c.route
	if route.Name == unknownRoute {
		return Reply{}, refusal.Invalid("Resource not found: the simulator has no such route.").WithStatus(http.StatusNotFound, "RESOURCE_NOT_FOUND")
	}
	// A proxy in front of VCD refuses this (vmware/cloud-provider-for-cloud-director#37).
	if len(c.Header.Values("Authorization")) > 1 {
		return Reply{}, refusal.Invalid("The request has more than one Authorization header.")
	}
	if route.Unchecked {
		return route.Handle(c)
	}
	if refused := c.negotiateVersion(); refused != nil {
		return Reply{}, refused
	}
	if c.Version < route.Since {
		return Reply{}, refusal.Invalid("Resource not found: the route needs API version %s.", route.Since).WithStatus(http.StatusNotFound, "RESOURCE_NOT_FOUND")
	}
	if !route.NoSession {
		c.Session = c.resumeSession()
		if c.Session == nil {
			return c.unauthenticated(), nil
		}
	}
	if c.URL.RawQuery != "" && !route.TakesQuery {
		return Reply{}, refusal.Invalid("This route takes no query parameters.")
	}
	if refused := c.checkBody(); refused != nil {
		return Reply{}, refused
	}
	for _, right := range []model.Right{route.Right, route.AlsoNeeds} {
		if c.World.Revoked[right] {
			return Reply{}, refusal.Forbidden(string(right), c.Target)
		}
	}
	return route.Handle(c)
}

// resumeSession returns the session of the call's bearer token, or nil.
func (c *Call) resumeSession() *model.Session {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return nil
	}
	return c.World.ResumeSession(token)
}

// negotiateVersion takes the API version from the Accept header, where the VCD API
// Programming Guide (on API versions) requires it.
func (c *Call) negotiateVersion() *refusal.Refusal {
	offered, format := c.World.APIVersions(), "xml"
	if c.expectsJSON() {
		format = "json"
	}
	for accepted := range strings.SplitSeq(strings.Join(c.Header.Values("Accept"), ","), ",") {
		media, params, _ := strings.Cut(strings.ReplaceAll(accepted, " ", ""), ";")
		// The generated client of vmware/cloud-provider-for-cloud-director garbles */* in this way on every write.
		takesAny := strings.HasSuffix(media, "/*") || media == "*_/_*"
		if !takesAny && !strings.HasSuffix(media, format) {
			continue
		}
		for param := range strings.SplitSeq(params, ";") {
			if version, ok := strings.CutPrefix(param, "version="); ok && slices.Contains(offered, version) {
				c.Version = version
				return nil
			}
		}
	}
	return refusal.Invalid("The request has invalid accept header: Invalid API version or media type requested. "+
		"Supported API versions are: %v", offered).WithStatus(http.StatusNotAcceptable, "NOT_ACCEPTABLE")
}
