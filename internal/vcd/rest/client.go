package rest

import (
	"bytes"
	"context"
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
	wire        *wire

	sessions  readcache.Cache[struct{}, *session]
	pings     readcache.Cache[struct{}, User]
	loginHold loginHold
	tasks     poller
}

// request is one call of VCD's API. It has a path and no URL, since links
// name whatever address VCD believes it has.
type Request struct {
	Method      string
	Path        string
	Query       url.Values
	ContentType string
	Body        []byte
}

func Get(path string) Request {
	return Request{Method: http.MethodGet, Path: path}
}

// withXML returns a request whose body is the payload.
func WithXML[T any](method, path, contentType string, payload T) Request {
	return Request{Method: method, Path: path, ContentType: contentType, Body: append([]byte(xml.Header), Marshal(payload)...)}
}

func Marshal[T any](payload T) []byte {
	body, err := xml.Marshal(payload)
	if err != nil {
		// Marshal fails on types, never on values, so the first test of a payload finds it.
		panic(err)
	}
	return body
}

// send makes one attempt at a request. A 401 means that the login has expired
// and that nothing was done, so even a change can be sent again after it.
func (c *Client) Send(ctx context.Context, r Request) ([]byte, error) {
	for renewed := false; ; renewed = true {
		s, err := c.session(ctx)
		if err != nil {
			return nil, err
		}
		body, err := c.sendAs(ctx, s, r)
		if !errors.Is(err, ErrUnauthenticated) {
			return body, err
		}
		c.sessions.ForgetIf(struct{}{}, func(current *session) bool { return current == s })
		if renewed {
			return nil, Errorf(ErrUnavailable, "VCD refused a login that it had just granted, as cells do that share no sessions: %v", err)
		}
	}
}

func (c *Client) sendAs(ctx context.Context, s *session, r Request) ([]byte, error) {
	var body io.Reader
	if r.Body != nil {
		body = bytes.NewReader(r.Body)
	}
	req := s.sdk.NewRequest(nil, r.Method, *c.wire.origin.JoinPath(r.Path), body).WithContext(ctx)
	req.URL.RawQuery = r.Query.Encode()
	if r.ContentType != "" {
		req.Header.Set("Content-Type", r.ContentType)
	}
	if strings.HasPrefix(r.Path, "/cloudapi/") {
		req.Header.Set("Accept", "application/json;version="+s.sdk.APIVersion)
	}
	return c.wire.fetch(req)
}

// read sends a request and decodes its reply, which must be a root element.
func Read[T any](ctx context.Context, c *Client, r Request, root string) (*T, error) {
	body, err := c.Send(ctx, r)
	if err != nil {
		return nil, err
	}
	return Decode[T](body, root)
}

// decode insists on the root element. The SDK's types accept any document, and
// a maintenance page would then read as a vApp without VMs.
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

// run sends a change and waits for its task.
func (c *Client) Run(ctx context.Context, r Request) error {
	task, err := Read[types.Task](ctx, c, r, "Task")
	if err != nil {
		return err
	}
	return c.Await(ctx, task)
}
