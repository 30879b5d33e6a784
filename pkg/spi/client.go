package spi

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// lookupTTL is how long the meaning of a name is trusted. A template can be
// replaced under its name, so it must not be long.
const lookupTTL = 5 * time.Minute

// Client is one user's access to one VCD. It is safe for concurrent use.
type Client struct {
	pool          *Pool
	credentials   Credentials
	wire          *wire
	lastHandedOut time.Time // guarded by the pool's mutex

	sessions  shared[struct{}, *session]
	pings     shared[struct{}, User]
	loginHold loginHold
	tasks     poller
	pacer     pacer
	shortages shortages
	activity  activity

	vdcIDs          shared[string, string]
	vdcs            shared[string, *VDC]
	networks        shared[string, *Network]
	policies        shared[string, []*ComputePolicy]
	catalogs        shared[catalogKey, *Catalog]
	templates       shared[templateKey, *Template]
	templateGuests  shared[string, *TemplateGuest]
	vApps           shared[Place, *VApp]
	listings        shared[listingKey, []ListedVM]
	locations       shared[string, map[string]Location]
	recentVMs       shared[string, *VM]
	storageProfiles shared[string, *types.VdcStorageProfile]
	addressQuotas   shared[string, Quota]
	deleted         recentlyDeleted

	// vAppIDs maps a Place to the ID last found there, which saves a read of its VDC.
	vAppIDs sync.Map
	// leaseAsked holds the IDs of vApps for which no expiry has been requested.
	leaseAsked sync.Map
	// hostsWithheld is set once VCD has kept the ESXi hosts from this user, so that a tenant asks only once.
	hostsWithheld atomic.Bool
}

func newClient(pool *Pool, credentials Credentials) (*Client, error) {
	wire, err := newWire(pool, credentials)
	if err != nil {
		return nil, err
	}
	return &Client{pool: pool, credentials: credentials, wire: wire, vApps: shared[Place, *VApp]{transient: true}}, nil
}

// request is one call of VCD's API. It has a path and no URL, since links
// name whatever address VCD believes it has.
type request struct {
	method      string
	path        string
	query       url.Values
	contentType string
	body        []byte
}

func get(path string) request {
	return request{method: http.MethodGet, path: path}
}

// withXML returns a request whose body is the payload.
func withXML[T any](method, path, contentType string, payload T) request {
	return request{method: method, path: path, contentType: contentType, body: append([]byte(xml.Header), marshal(payload)...)}
}

func marshal[T any](payload T) []byte {
	body, err := xml.Marshal(payload)
	if err != nil {
		// Marshal fails on types, never on values, so the first test of a payload finds it.
		panic(err)
	}
	return body
}

// send makes one attempt at a request. A 401 means that the login has expired
// and that nothing was done, so even a change can be sent again after it.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	for renewed := false; ; renewed = true {
		s, err := c.session(ctx)
		if err != nil {
			return nil, err
		}
		body, err := c.sendAs(ctx, s, r)
		if !errors.Is(err, ErrUnauthenticated) {
			return body, err
		}
		c.sessions.forgetIf(struct{}{}, func(current *session) bool { return current == s })
		if renewed {
			return nil, newFault(ErrUnavailable, "VCD refused a login that it had just granted, as cells do that share no sessions: %v", err)
		}
	}
}

func (c *Client) sendAs(ctx context.Context, s *session, r request) ([]byte, error) {
	var body io.Reader
	if r.body != nil {
		body = bytes.NewReader(r.body)
	}
	req := s.sdk.NewRequest(nil, r.method, *c.wire.origin.JoinPath(r.path), body).WithContext(ctx)
	req.URL.RawQuery = r.query.Encode()
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if strings.HasPrefix(r.path, "/cloudapi/") {
		req.Header.Set("Accept", "application/json;version="+s.sdk.APIVersion)
	}
	return c.wire.fetch(req)
}

// read sends a request and decodes its reply, which must be a root element.
func read[T any](ctx context.Context, c *Client, r request, root string) (*T, error) {
	body, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return decode[T](body, root)
}

// decode insists on the root element. The SDK's types accept any document, and
// a maintenance page would then read as a vApp without VMs.
func decode[T any](body []byte, root string) (*T, error) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	start, err := rootElement(decoder)
	if err != nil || start.Name.Local != root {
		return nil, newFault(ErrUnavailable, "expected a %s from VCD, but something else answered, such as a proxy or a maintenance page: %s", root, excerpt(body))
	}
	out := new(T)
	if err := decoder.DecodeElement(out, &start); err != nil {
		return nil, newFault(ErrUnavailable, "VCD's %s is malformed or cut short: %s", root, scrub(err.Error()))
	}
	return out, nil
}

func rootElement(decoder *xml.Decoder) (xml.StartElement, error) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return xml.StartElement{}, err
		}
		if start, ok := token.(xml.StartElement); ok {
			return start, nil
		}
	}
}

// run sends a change and waits for its task.
func (c *Client) run(ctx context.Context, r request) error {
	task, err := read[types.Task](ctx, c, r, "Task")
	if err != nil {
		return err
	}
	return c.await(ctx, task)
}

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// uuidOf returns the UUID in an href or a URN. IDs in this package are bare UUIDs.
func uuidOf(reference string) string {
	found := uuidPattern.FindAllString(strings.ToLower(reference), -1)
	if len(found) == 0 {
		return ""
	}
	return found[len(found)-1]
}

// pathOf returns the path of a link into the XML API, or "".
func pathOf(href string) string {
	if _, rest, found := strings.Cut(href, "/api/"); found {
		return "/api/" + rest
	}
	return ""
}

// sameEntity guards against a reply about something else, as from a confused cache.
func sameEntity(asked, href string) error {
	if uuidOf(href) != asked {
		return newFault(ErrUnavailable, "asked VCD for %s and got a reply about %q", asked, scrub(href))
	}
	return nil
}

// describe wraps an error with what was being done.
func describe(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
