package rest

import (
	"errors"
	"maps"
	"mime"
	"net/http"
	"slices"

	strictjson "sigs.k8s.io/json"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// Reference is an EntityReference of VMware's OpenAPI description.
type Reference struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Refer returns the JSON form of a reference.
func Refer(r xmldoc.Ref) *Reference { return &Reference{Name: r.Name, ID: r.URN} }

// URN returns the ID in a reference, or "" if there is no reference.
func (r *Reference) URN() string {
	if r == nil {
		return ""
	}
	return r.ID
}

func (c *Call) checkBody() *refusal.Refusal {
	contentType := c.Header.Get("Content-Type")
	if !c.route.JSON || len(c.Content) > request.MaxBody {
		return request.Check(c.route.Body, contentType, c.Content)
	}
	if media, _, _ := mime.ParseMediaType(contentType); media != "application/json" {
		return refusal.Invalid("Unsupported media type %q, expected application/json.", media).
			WithStatus(http.StatusUnsupportedMediaType, "UNSUPPORTED_MEDIA_TYPE")
	}
	return nil
}

// DecodeJSON reads the body of a call. A field that Body lacks, that is repeated or that is in the wrong case is a
// violation. So Body must also have the read-only fields, which a client may send back.
func DecodeJSON[Body any](c *Call) (Body, *refusal.Refusal) {
	var body Body
	unknown, err := strictjson.UnmarshalStrict(c.Content, &body)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return body, refusal.Invalid("Bad request: %v.", err)
	}
	return body, nil
}

// WithJSON makes a handler for a route that takes a JSON body.
func WithJSON[Body any](handle func(*Call, Body) (Reply, *refusal.Refusal)) Handler {
	return On(DecodeJSON[Body], handle)
}

// OnWithJSON is On for a route that takes a JSON body.
func OnWithJSON[Object, Body any](find Finder[Object], handle func(*Call, Object, Body) (Reply, *refusal.Refusal)) Handler {
	return WithJSON(func(c *Call, body Body) (Reply, *refusal.Refusal) {
		object, refused := find(c)
		if refused != nil {
			return Reply{}, refused
		}
		return handle(c, object, body)
	})
}

// StartChange starts a change, and answers with the address of its task.
func (c *Call) StartChange(change model.Change) (Reply, *refusal.Refusal) {
	return c.Located(c.World.StartChange(c.Caller(), change))
}

// Located answers as the JSON API does when it has started a task: with 202, no body, and the task in the header
// Location (the preamble of VMware's OpenAPI description).
func (c *Call) Located(t *model.Task, refused *refusal.Refusal) (Reply, *refusal.Refusal) {
	if refused != nil {
		return Reply{}, refused
	}
	answer := NewReply(http.StatusAccepted, "", nil)
	answer.Header.Set("Location", c.BaseURL+t.Ref().Path)
	return answer, nil
}

// Listing describes a list of the JSON API.
type Listing[Item any] struct {
	// Fields gives the value of each field by which a client may filter and sort.
	Fields map[string]func(Item) string
	// Required, if it is not empty, is the field by which a client must filter.
	Required string
	// MaxPageSize is for a route whose pages are smaller than the usual ones.
	MaxPageSize int
}

// Page answers with one page of those items that pass the call's filter. A page past the end is empty, which
// vmware/cloud-provider-for-cloud-director relies on. Like JSONPage, it sends no Link header.
func (l Listing[Item]) Page(c *Call, items []Item) (Reply, *refusal.Refusal) {
	maxPageSize := c.World.MaxPageSize
	if l.MaxPageSize > 0 {
		maxPageSize = min(maxPageSize, l.MaxPageSize)
	}
	q, refused := query.ParseList(c.URL.RawQuery, slices.Collect(maps.Keys(l.Fields)), maxPageSize)
	if refused != nil {
		return Reply{}, refused
	}
	if l.Required != "" && c.FilterValue(l.Required) == "" {
		return Reply{}, refusal.Invalid("The filter %s is required.", l.Required)
	}
	rows, itemOf := make([]*query.Row, len(items)), map[*query.Row]Item{}
	for i, item := range items {
		row := &query.Row{Fields: map[string]string{}}
		for name, value := range l.Fields {
			row.Fields[name] = value(item)
		}
		row.Ref.Path = row.Fields["id"]
		rows[i], itemOf[row] = row, item
	}
	matches := []Item{}
	for _, row := range q.Select(rows) {
		matches = append(matches, itemOf[row])
	}
	return pageOf(q, matches), nil
}

func pageOf[Item any](q *query.Query, all []Item) Reply {
	pages := (len(all) + q.PageSize - 1) / q.PageSize
	first := min(min(q.Page-1, pages)*q.PageSize, len(all))
	return JSONReply(http.StatusOK, map[string]any{
		"resultTotal": len(all), "pageCount": pages, "page": q.Page, "pageSize": q.PageSize,
		"associations": nil, "values": all[first:min(first+q.PageSize, len(all))],
	})
}

// FilterValue returns what the call's filter wants a field to equal, or "". It is for a field such as _context, which
// is an argument rather than a property of the items.
func (c *Call) FilterValue(field string) string { return query.FilterValue(c.URL.RawQuery, field) }
