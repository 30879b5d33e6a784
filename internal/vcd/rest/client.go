package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

// Client is one user's login at one VCD. It is safe for concurrent use.
type Client struct {
	factory     *Factory
	credentials Credentials
	conn        *connection

	// These caches hold one entry each. They let concurrent callers share one login and one ping.
	sessions readcache.Cache[struct{}, *session]
	pings    readcache.Cache[struct{}, User]

	loginBackoff loginBackoff
	tasks        *poller
}

// Request is one call of VCD's API. It has a path instead of a URL, because the links in VCD's
// replies name the address that VCD believes it has, which may not be the one at which it is reached.
type Request struct {
	Method      string
	Path        string
	Query       url.Values
	ContentType string
	Body        []byte

	// The fields below are for the OpenAPI, and may be empty.

	// APIVersion replaces the login's version, for a route or a field that came later. See Client.Offers.
	APIVersion string
	// IfMatch is the ETag that the entity must still have. See IsStale.
	IfMatch string
	// PageSize is for a list whose pages must be smaller than 128.
	PageSize int
	// Operation names the request's task for the Meter. The poller expects tasks of one name to take equally long.
	Operation string
}

// Get returns a request that reads the path.
func Get(path string) Request {
	return Request{Method: http.MethodGet, Path: path}
}

// WithXML returns a request whose body is the payload as an XML document.
func WithXML[T any](method, path, contentType string, payload T) Request {
	return Request{Method: method, Path: path, ContentType: contentType, Body: append([]byte(xml.Header), Marshal(payload)...)}
}

// WithJSON returns a request for the OpenAPI whose body is the payload.
func WithJSON[T any](method, path string, payload T) (Request, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return Request{}, Errorf(ErrInvalid, "%s %s: the body cannot be written as JSON: %v", method, path, err)
	}
	return Request{Method: method, Path: path, ContentType: types.JSONMime, Body: body}, nil
}

func (r Request) isOpenAPI() bool { return strings.HasPrefix(r.Path, "/cloudapi/") }

// Marshal renders a payload as XML, without a header.
func Marshal[T any](payload T) []byte {
	body, err := xml.Marshal(payload)
	if err != nil {
		// Whether xml.Marshal fails depends on the type and not on the value, so any test that sends the payload finds this.
		panic(err)
	}
	return body
}

// Send makes one attempt at a request, and returns the body of the reply.
//
// If the login has expired, it logs in again and repeats the request once. That is safe
// even for a change, since VCD has done nothing when it answers with a 401.
func (c *Client) Send(ctx context.Context, r Request) ([]byte, error) {
	response, err := c.send(ctx, r)
	return response.body, err
}

func (c *Client) send(ctx context.Context, r Request) (reply, error) {
	for renewed := false; ; renewed = true {
		s, err := c.session(ctx)
		if err != nil {
			return reply{}, err
		}
		response, err := c.sendAs(ctx, s, r)
		if !errors.Is(err, ErrUnauthenticated) {
			return response, err
		}
		// Another caller may have logged in again already, and that login must stay.
		c.sessions.ForgetIf(struct{}{}, func(current *session) bool { return current == s })
		if renewed {
			return reply{}, Errorf(ErrUnavailable, "VCD refused a login that it had just granted: %v; its cells may not share their sessions, so tell its provider if this lasts", err)
		}
	}
}

func (c *Client) sendAs(ctx context.Context, s *session, r Request) (reply, error) {
	var body io.Reader
	if r.Body != nil {
		body = bytes.NewReader(r.Body)
	}
	req := s.sdk.NewRequest(nil, r.Method, *c.conn.origin.JoinPath(r.Path), body).WithContext(ctx)
	req.URL.RawQuery = r.Query.Encode()
	if r.ContentType != "" {
		req.Header.Set("Content-Type", r.ContentType)
	}
	if r.isOpenAPI() {
		req.Header.Set("Accept", "application/json;version="+cmp.Or(r.APIVersion, s.sdk.APIVersion))
	}
	if r.IfMatch != "" {
		req.Header.Set("If-Match", r.IfMatch)
	}
	return c.conn.exchange(req)
}

// Read makes one attempt at a request of the XML API, and decodes the reply, whose root element must be named root.
func Read[T any](ctx context.Context, c *Client, r Request, root string) (*T, error) {
	body, err := c.Send(ctx, r)
	if err != nil {
		return nil, err
	}
	return Decode[T](body, root)
}

// Decode decodes a document whose root element must be named root. Without that check a maintenance
// page would read as a vApp without VMs, because the SDK's types accept any document.
func Decode[T any](body []byte, root string) (*T, error) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	start, err := RootElement(decoder)
	if err != nil || start.Name.Local != root {
		return nil, Errorf(ErrUnavailable, "expected a %s from VCD, but something else answered, such as a proxy or a maintenance page: %s", root, Excerpt(body))
	}
	out := new(T)
	if err := decoder.DecodeElement(out, &start); err != nil {
		return nil, Errorf(ErrUnavailable, "VCD's %s is malformed or cut short: %s", root, Scrub(err.Error()))
	}
	return out, nil
}

// RootElement reads up to and including the start tag of the root element.
func RootElement(decoder *xml.Decoder) (xml.StartElement, error) {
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

// Run makes one attempt at a change, and waits for the task that VCD starts for it.
func (c *Client) Run(ctx context.Context, r Request) error {
	if r.isOpenAPI() {
		taskID, err := c.Start(ctx, r)
		if err != nil {
			return err
		}
		return c.AwaitID(ctx, taskID, r.Operation)
	}
	task, err := Read[types.Task](ctx, c, r, "Task")
	if err != nil {
		return err
	}
	return c.Await(ctx, task)
}
