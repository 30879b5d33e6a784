package rest

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

const (
	pageSize = 128 // VCD's maximum
	// maxPages bounds a listing at 128,000 records.
	maxPages = 1000
)

// query is a question to VCD's query service.
type Query struct {
	Type   string
	Filter string
	Fields []string
}

// records returns every page of a query, or an error. Pages are no snapshot: a
// record can be missing or doubled when others come and go meanwhile.
func Records[R any](ctx context.Context, c *Client, q Query, pick func(*types.QueryResultRecordsType) []*R) ([]*R, error) {
	r := Get("/api/query")
	r.Query = url.Values{"type": {q.Type}, "format": {"records"}, "pageSize": {strconv.Itoa(pageSize)}, "sortAsc": {"name"}}
	if q.Filter != "" {
		r.Query.Set("filter", q.Filter)
	}
	if len(q.Fields) > 0 {
		r.Query.Set("fields", strings.Join(q.Fields, ","))
	}

	var all []*R
	for page := 1; page <= maxPages; page++ {
		r.Query.Set("page", strconv.Itoa(page))
		result, err := Read[types.QueryResultRecordsType](ctx, c, r, "QueryResultRecords")
		if page > 1 && errors.Is(err, ErrRejected) {
			// The list has shrunk, and VCD refuses a page past its end.
			return nil, Errorf(ErrUnavailable, "%v", err)
		} else if err != nil {
			return nil, err
		}
		all = append(all, pick(result)...)

		// The reply's page size counts, since VCD may cap it below the one asked for.
		if page*result.PageSize >= int(result.Total) {
			return all, nil
		}
		if len(pick(result)) == 0 {
			return nil, Errorf(ErrUnavailable, "page %d of the %s query is empty, though VCD counts %d records", page, q.Type, int(result.Total))
		}
	}
	return nil, Errorf(ErrRejected, "the %s query has more than the limit of %d pages", q.Type, maxPages)
}

// values returns every page of a list in VCD's OpenAPI, or an error.
func Values[V any](ctx context.Context, c *Client, path string) (all []V, _ error) {
	r := Get(path)
	for page, pages := 1, 1; page <= min(pages, maxPages); page++ {
		r.Query = url.Values{"page": {strconv.Itoa(page)}, "pageSize": {strconv.Itoa(pageSize)}}
		body, err := c.Send(ctx, r)
		if err != nil {
			return nil, err
		}
		var reply struct {
			PageCount int `json:"pageCount"`
			Values    []V `json:"values"`
		}
		if json.Unmarshal(body, &reply) != nil || reply.Values == nil {
			return nil, Errorf(ErrUnavailable, "expected a list from VCD at %s, but got %s", path, Excerpt(body))
		}
		pages, all = reply.PageCount, append(all, reply.Values...)
	}
	return all, nil
}

// filterValue returns a pattern that matches at least the given name; callers
// compare names themselves. It cuts the name at its first special character and
// ends it with a wildcard, because VCD's releases disagree about escaping and
// none can escape the wildcard itself.
func FilterValue(name string) string {
	special := strings.IndexFunc(name, func(r rune) bool {
		plain := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '_' || r == '.'
		return !plain
	})
	if special < 0 && name != "" {
		return name
	}
	return name[:max(special, 0)] + "*"
}
