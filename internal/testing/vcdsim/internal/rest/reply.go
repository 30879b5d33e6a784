package rest

import (
	"encoding/json"
	"net/http"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/fault"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

const requestIDHeader = "X-VMWARE-VCLOUD-REQUEST-ID"

// Reply is the answer to a call. The zero value cuts the connection.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Truncated cuts the connection after half of the body.
	Truncated bool
}

// Delivered is as much of the body as reaches the client.
func (r Reply) Delivered() []byte {
	if r.Truncated {
		return r.Body[:len(r.Body)/2]
	}
	return r.Body
}

// NewReply returns a reply. The content type may be empty.
func NewReply(status int, contentType string, body []byte) Reply {
	r := Reply{Status: status, Header: http.Header{}, Body: body}
	if contentType != "" {
		r.Header.Set("Content-Type", contentType)
	}
	return r
}

func JSONReply(status int, value any) Reply {
	body, err := json.Marshal(value)
	if err != nil {
		return NewReply(http.StatusInternalServerError, "text/plain", []byte(err.Error()))
	}
	return NewReply(status, "application/json", body)
}

// XMLReply returns a reply whose media type is that of the kind of resource.
func (c *Call) XMLReply(status int, kind string, root *xmldoc.Element) Reply {
	contentType := xmldoc.MediaType(kind)
	if c.Version != "" {
		contentType += ";version=" + c.Version
	}
	return NewReply(status, contentType, root.WithNamespaces().Document())
}

// OK answers a read with status 200.
func (c *Call) OK(kind string, root *xmldoc.Element) (Reply, *refusal.Refusal) {
	return c.XMLReply(http.StatusOK, kind, root), nil
}

func (c *Call) refuse(refused *refusal.Refusal) Reply {
	if c.expectsJSON() {
		return JSONReply(refused.Status, map[string]any{"minorErrorCode": refused.MinorCode, "message": refused.Text(c.RequestID), "stackTrace": nil})
	}
	return c.XMLReply(refused.Status, "error", refused.Element(c.RequestID))
}

// unauthenticated returns the 401 for a call without a session. It has no body under /api
// (vmware/terraform-provider-vcd#482), and JSON under /cloudapi (vmware/terraform-provider-vcd#1298).
func (c *Call) unauthenticated() Reply {
	if c.expectsJSON() {
		return c.refuse(refusal.BadRequest("This operation is denied.").WithStatus(http.StatusUnauthorized, "NOT_AUTHENTICATED"))
	}
	return NewReply(http.StatusUnauthorized, "", nil)
}

func faultReply(f fault.Fault, c *Call) Reply {
	refused := f.Refusal()
	answer := NewReply(refused.Status, f.ContentType, []byte(f.Body))
	if f.Body == "" && f.ContentType == "" {
		answer = c.refuse(refused)
		answer.Header.Set(requestIDHeader, c.RequestID)
	}
	for key, value := range f.Header {
		answer.Header.Set(key, value)
	}
	return answer
}

// JSONPage answers with one page of a list, in the form of OpenApiPages in go-vcloud-director. It sends no Link header,
// since some of VCD's routes send none (openApiGetAllPages there).
func JSONPage(c *Call, all []map[string]any) (Reply, *refusal.Refusal) {
	q, refused := query.ParsePaging(c.URL.RawQuery, c.World.MaxPageSize)
	if refused != nil {
		return Reply{}, refused
	}
	return pageOf(q, all), nil
}
