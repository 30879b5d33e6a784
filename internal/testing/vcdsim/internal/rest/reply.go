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

func (c *Call) XMLReply(status int, kind string, root *xmldoc.Element) Reply {
	contentType := xmldoc.MediaType(kind)
	if c.Version != "" {
		contentType += ";version=" + c.Version
	}
	return NewReply(status, contentType, root.WithNamespaces().Document())
}

// OK answers a read.
func (c *Call) OK(kind string, root *xmldoc.Element) (Reply, *refusal.Refusal) {
	return c.XMLReply(http.StatusOK, kind, root), nil
}

func (c *Call) refuse(no *refusal.Refusal) Reply {
	if c.speaksJSON() {
		return JSONReply(no.Status, map[string]any{"minorErrorCode": no.MinorCode, "message": no.Text(c.RequestID), "stackTrace": nil})
	}
	return c.XMLReply(no.Status, "error", no.Element(c.RequestID))
}

// unauthenticated has no body under /api (vmware/terraform-provider-vcd#482)
// and JSON under /cloudapi (vmware/terraform-provider-vcd#1298).
func (c *Call) unauthenticated() Reply {
	if c.speaksJSON() {
		return c.refuse(refusal.BadRequest("This operation is denied.").WithStatus(http.StatusUnauthorized, "NOT_AUTHENTICATED"))
	}
	return NewReply(http.StatusUnauthorized, "", nil)
}

func faultReply(f fault.Fault, c *Call) Reply {
	no := f.Refusal()
	answer := NewReply(no.Status, f.ContentType, []byte(f.Body))
	if f.Body == "" && f.ContentType == "" {
		answer = c.refuse(no)
		answer.Header.Set(requestIDHeader, c.RequestID)
	}
	for key, value := range f.Header {
		answer.Header.Set(key, value)
	}
	return answer
}

// JSONPage answers with one of the OpenApiPages of go-vcloud-director. It sends no
// Link header, as some of VCD's routes do not (openApiGetAllPages there).
func JSONPage(c *Call, all []map[string]any) (Reply, *refusal.Refusal) {
	q, no := query.ParsePaging(c.URL.RawQuery, c.World.MaxPageSize)
	if no != nil {
		return Reply{}, no
	}
	pages := (len(all) + q.PageSize - 1) / q.PageSize
	first := min(min(q.Page-1, pages)*q.PageSize, len(all))
	return JSONReply(http.StatusOK, map[string]any{
		"resultTotal": len(all), "pageCount": pages, "page": q.Page, "pageSize": q.PageSize,
		"associations": nil, "values": all[first:min(first+q.PageSize, len(all))],
	}), nil
}
