package rest

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

const (
	// pageSize is the largest that VCD allows.
	pageSize = 128
	// maxPages bounds a listing at 128,000 records.
	maxPages = 1000
)

// Query is a question to VCD's query service.
type Query struct {
	// Type is the type of the records, such as "vm".
	Type string
	// Filter is in VCD's syntax. A name in it must have gone through FilterValue.
	Filter string
	// Fields is empty for VCD's default fields.
	Fields []string
}

// Records returns the records of all pages of a query, or an error. recordsOf takes them from a page.
// The pages are not a snapshot: if records come and go meanwhile, others can be missing or appear twice.
func Records[R any](ctx context.Context, c *Client, q Query, recordsOf func(*types.QueryResultRecordsType) []*R) ([]*R, error) {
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
		all = append(all, recordsOf(result)...)

		// Use the page size of the reply, since VCD may allow less than was asked for.
		if page*result.PageSize >= int(result.Total) {
			return all, nil
		}
		if len(recordsOf(result)) == 0 {
			return nil, Errorf(ErrUnavailable, "page %d of the %s query is empty, though VCD counts %d records", page, q.Type, int(result.Total))
		}
	}
	return nil, Errorf(ErrRejected, "the %s query has more than the limit of %d pages", q.Type, maxPages)
}

// FilterValue returns a pattern for a filter that matches the name, and perhaps others,
// so the caller must compare the names of the records itself.
//
// It cuts the name at its first special character and appends a wildcard. Escaping would not
// do, because VCD's releases disagree about it, and none can escape the wildcard itself.
func FilterValue(name string) string {
	prefix := plainPrefix.FindString(name)
	if prefix == name && name != "" {
		return name
	}
	return prefix + "*"
}

var plainPrefix = regexp.MustCompile(`^[A-Za-z0-9._-]*`)
