// Package query is VCD's query service: tables that may lag behind the objects, and the filters, sorting and paging
// with which a client reads them. It knows no kind of resource.
package query

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// The limits are those of the VCD API Programming Guide, on query parameters.
const (
	defaultPageSize    = 25
	DefaultMaxPageSize = 128
	maxMetadataFields  = 8
)

// Query is a parsed request to the query service.
type Query struct {
	Kind           string
	Table          *Table
	filter         filter
	Columns        []string
	MetadataKeys   []string
	sortBy         string
	descending     bool
	Page, PageSize int
}

// Params splits a query string and leaves the values encoded.
// url.ParseQuery would drop the filters of go-vcloud-director, which hold bare
// semicolons.
func Params(rawQuery string) (map[string]string, *refusal.Refusal) {
	known := []string{"type", "format", "filter", "filterEncoded", "fields", "sortAsc", "sortDesc", "page", "pageSize", "links"}
	params := map[string]string{}
	var refused *refusal.Refusal
	for pair := range strings.SplitSeq(rawQuery, "&") {
		key, value, _ := strings.Cut(pair, "=")
		_, repeated := params[key]
		allowed := !repeated && slices.Contains(known, key)
		if pair != "" && !allowed {
			refused = refusal.Invalid("Unknown or repeated query parameter %q.", key)
		}
		params[key] = value
	}
	return params, refused
}

// Parse reads the query string of a request for one of the tables.
func Parse(rawQuery string, tables map[string]*Table, maxPageSize int) (*Query, *refusal.Refusal) {
	params, refused := Params(rawQuery)
	if refused != nil {
		return nil, refused
	}
	q := &Query{Kind: params["type"], Table: tables[params["type"]]}
	if q.Table == nil {
		return nil, refusal.Invalid("Unknown query type %q.", q.Kind)
	}
	if format := cmp.Or(params["format"], "records"); format != "records" {
		return nil, refusal.Invalid("The query format %q is unknown or not simulated.", format)
	}
	q.filter, refused = parseFilter(params["filter"], params["filterEncoded"] == "true", q.Table.columns)
	return q, cmp.Or(refused, q.setFields(params["fields"]), q.setOrder(params), q.setPage(params, maxPageSize))
}

func (q *Query) setFields(encoded string) *refusal.Refusal {
	fields, err := url.QueryUnescape(encoded)
	if err != nil {
		return refusal.Invalid("Invalid parameter fields: %v.", err)
	}
	if fields == "" {
		q.Columns = q.Table.columns
		return nil
	}
	for field := range strings.SplitSeq(fields, ",") {
		key, isMetadata := strings.CutPrefix(field, "metadata:")
		switch {
		case isMetadata:
			q.MetadataKeys = append(q.MetadataKeys, key)
		case !slices.Contains(q.Table.columns, field):
			return refusal.Invalid("Unknown field %q for query type %s.", field, q.Kind)
		case !slices.Contains(q.Columns, field):
			q.Columns = append(q.Columns, field)
		}
	}
	return refusal.Unless(len(q.MetadataKeys) <= maxMetadataFields, refusal.Invalid("A query can return %d metadata fields at most.", maxMetadataFields))
}

func (q *Query) setOrder(params map[string]string) *refusal.Refusal {
	q.sortBy, q.descending = cmp.Or(params["sortAsc"], params["sortDesc"]), params["sortAsc"] == ""
	return refusal.Unless(q.sortBy == "" || slices.Contains(q.Table.columns, q.sortBy), refusal.Invalid("Unknown sort field %q for query type %s.", q.sortBy, q.Kind))
}

// setPage reads the page and its size. As VCD does, it silently lowers a size above the maximum.
func (q *Query) setPage(params map[string]string, maxPageSize int) *refusal.Refusal {
	page, pageErr := strconv.Atoi(cmp.Or(params["page"], "1"))
	size, sizeErr := strconv.Atoi(cmp.Or(params["pageSize"], strconv.Itoa(defaultPageSize)))
	q.Page, q.PageSize = page, min(size, maxPageSize)
	return refusal.Unless(pageErr == nil && sizeErr == nil && page > 0 && size > 0, refusal.Invalid("The parameters page and pageSize must be positive numbers."))
}

// Matches returns the visible rows that pass the filter, in order. Without a sort field they are ordered by ID, which
// is of no use to a client.
func (q *Query) Matches(visible func(*Row) bool) []*Row {
	q.Table.applyDueRows()
	ids := q.filter.ids
	if ids == nil {
		ids = slices.Collect(maps.Keys(q.Table.rows))
	}
	slices.Sort(ids)
	var rows []*Row
	for _, id := range slices.Compact(ids) {
		if r := q.Table.rows[id]; r != nil && visible(r) && q.filter.match(r) {
			rows = append(rows, r)
		}
	}
	return q.sorted(rows)
}

func (q *Query) sorted(rows []*Row) []*Row {
	if q.sortBy != "" {
		slices.SortStableFunc(rows, func(a, b *Row) int { return compareValues(a.Fields[q.sortBy], b.Fields[q.sortBy]) })
		if q.descending {
			slices.Reverse(rows)
		}
	}
	return rows
}

// compareValues compares two whole numbers by their size, and anything else as text.
func compareValues(a, b string) int {
	if a != "" && b != "" && strings.Trim(a+b, "0123456789") == "" {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

// ParsePaging reads the query string of a request for a JSON list, which may only choose a page.
func ParsePaging(rawQuery string, maxPageSize int) (*Query, *refusal.Refusal) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, refusal.Invalid("Malformed query parameters: %v.", err)
	}
	params := map[string]string{}
	for key, given := range values {
		known := key == "page" || key == "pageSize"
		if !known || len(given) > 1 {
			return nil, refusal.Invalid("The query parameter %q is repeated, unknown or not simulated.", key)
		}
		params[key] = given[0]
	}
	q := new(Query)
	return q, q.setPage(params, maxPageSize)
}
