package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// ReadJSON makes one attempt at a request of the OpenAPI, and decodes the object in the reply. It also returns the reply's ETag, if any.
func ReadJSON[T any](ctx context.Context, c *Client, r Request) (_ *T, etag string, _ error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, "", err
	}
	out, err := decodeJSON[T](r, response.body)
	return out, response.header.Get("ETag"), err
}

func decodeJSON[T any](r Request, body []byte) (*T, error) {
	out := new(T)
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || json.Unmarshal(body, out) != nil {
		return nil, Errorf(ErrUnavailable, "%s %s: expected JSON from VCD, but got %s", r.Method, r.Path, Excerpt(body))
	}
	return out, nil
}

// Start makes one attempt at a change through the OpenAPI, and returns the ID of its task without waiting for it.
//
// Unlike the XML API's, the reply holds no task. The OpenAPI either answers with a 202 whose Location
// header is a link to the task, or makes the change at once. The ID is then empty.
func (c *Client) Start(ctx context.Context, r Request) (taskID string, _ error) {
	response, err := c.send(ctx, r)
	switch {
	case err != nil:
		return "", err
	case response.status == http.StatusAccepted:
		if taskID = UUIDOf(response.header.Get("Location")); taskID == "" {
			return "", Errorf(ErrUnavailable, "VCD answered with a task that has no ID")
		}
	case len(response.body) > 0 && !json.Valid(response.body):
		return "", Errorf(ErrUnavailable, "%s %s: expected JSON from VCD, but got %s", r.Method, r.Path, Excerpt(response.body))
	}
	return taskID, nil
}

// AwaitID is Await for the result of Start. The operation is that of the Request.
func (c *Client) AwaitID(ctx context.Context, taskID, operation string) error {
	if taskID == "" {
		return nil
	}
	return c.Await(ctx, &types.Task{HREF: taskID, OperationName: operation})
}

// Outcome is what a task that has succeeded says about its work. Either field may be empty.
type Outcome struct {
	// OwnerID is the URN of the entity that the task has made or changed.
	OwnerID string
	// Result is the text that some tasks leave behind, such as the JSON list of allocated addresses.
	Result string
}

// Outcome makes one attempt at reading a task. It returns the error of a task that has failed, and an ErrBusy for one that still runs.
func (c *Client) Outcome(ctx context.Context, taskID string) (Outcome, error) {
	task, err := Read[types.Task](ctx, c, Get("/api/task/"+taskID), "Task")
	if err != nil {
		return Outcome{}, err
	}
	if !taskEnded(task.Status) {
		return Outcome{}, CheckIdle([]*types.Task{task})
	}
	var outcome Outcome
	if task.Owner != nil {
		outcome.OwnerID = task.Owner.ID
	}
	if task.Result != nil {
		outcome.Result = task.Result.ResultContent.Text
	}
	return outcome, taskError(task, c.conn.secrets)
}

// Values returns the values of all pages of a list in VCD's OpenAPI, or an error. The request may have a filter in its Query.
func Values[V any](ctx context.Context, c *Client, r Request) (all []V, _ error) {
	r.Query = pagedQuery(r)
	for page, pages := 1, 1; page <= min(pages, maxPages); page++ {
		r.Query.Set("page", strconv.Itoa(page))
		body, err := c.Send(ctx, r)
		if err != nil {
			return nil, err
		}
		var reply struct {
			ResultTotal *int `json:"resultTotal"`
			PageCount   int  `json:"pageCount"`
			Values      []V  `json:"values"`
		}
		err = json.Unmarshal(body, &reply)
		// An empty list may have null for its values.
		countsNone := reply.ResultTotal != nil && *reply.ResultTotal == 0
		if err != nil || (reply.Values == nil && !countsNone) {
			return nil, Errorf(ErrUnavailable, "expected a list from VCD at %s, but got %s", r.Path, Excerpt(body))
		}
		pages, all = reply.PageCount, append(all, reply.Values...)
	}
	return all, nil
}

// CursorPages returns all pages of a list whose replies name the next page by a cursor in their Link header, or an error.
func CursorPages[Page any](ctx context.Context, c *Client, r Request) (pages []*Page, _ error) {
	r.Query = pagedQuery(r)
	for range maxPages {
		response, err := c.send(ctx, r)
		if err != nil {
			return nil, err
		}
		page, err := decodeJSON[Page](r, response.body)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)

		cursor := nextCursor(response.header)
		if cursor == "" {
			return pages, nil
		}
		if cursor == r.Query.Get("cursor") {
			return nil, Errorf(ErrUnavailable, "the list at %s names the same page as the next one; check any cache or proxy in front of VCD", r.Path)
		}
		r.Query.Set("cursor", cursor)
	}
	return nil, Errorf(ErrRejected, "the list at %s has more than the limit of %d pages", r.Path, maxPages)
}

// pagedQuery returns a copy of the request's query that has a page size.
func pagedQuery(r Request) url.Values {
	query := url.Values{}
	maps.Copy(query, r.Query)
	query.Set("pageSize", strconv.Itoa(cmp.Or(r.PageSize, pageSize)))
	return query
}

// linkPattern matches the address and the relations of one link. VCD may give a link several, such as "lastPage nextPage".
var linkPattern = regexp.MustCompile(`<([^>]*)>[^<]*?\brel="?([^";,]*)`)

// nextCursor takes only the cursor from the link, whose host may not be the one at which VCD is reached.
func nextCursor(header http.Header) string {
	for _, link := range linkPattern.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		address, err := url.Parse(link[1])
		if err == nil && slices.Contains(strings.Fields(link[2]), "nextPage") {
			return address.Query().Get("cursor")
		}
	}
	return ""
}
