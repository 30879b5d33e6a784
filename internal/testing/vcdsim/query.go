package vcdsim

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The limits are those of the VCD API Programming Guide, on query parameters.
const (
	defaultPageSize    = 25
	defaultMaxPageSize = 128
	maxMetadataFields  = 8
)

// SetMaxPageSize lowers or raises the cap on a page of a query from 128.
func (s *Simulator) SetMaxPageSize(n int) {
	s.mu.Lock()
	defer s.unlock()
	s.maxPageSize = max(n, 1)
}

type query struct {
	kind           string
	table          *table
	filter         filter
	columns        []string
	metadataKeys   []string
	sortBy         string
	descending     bool
	page, pageSize int
}

// queryParams splits a query string and leaves the values encoded.
// url.ParseQuery would drop the filters of go-vcloud-director, which hold bare
// semicolons.
func queryParams(rawQuery string) (map[string]string, *refusal) {
	known := []string{"type", "format", "filter", "filterEncoded", "fields", "sortAsc", "sortDesc", "page", "pageSize", "links"}
	params := map[string]string{}
	var no *refusal
	for pair := range strings.SplitSeq(rawQuery, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if _, twice := params[key]; pair != "" && (twice || !slices.Contains(known, key)) {
			no = invalid("Unknown or repeated query parameter %q.", key)
		}
		params[key] = value
	}
	return params, no
}

func (s *Simulator) parseQuery(rawQuery string) (*query, *refusal) {
	params, no := queryParams(rawQuery)
	if no != nil {
		return nil, no
	}
	q := &query{kind: params["type"], table: s.tables[params["type"]]}
	if q.table == nil {
		return nil, invalid("Unknown query type %q.", q.kind)
	}
	if format := cmp.Or(params["format"], "records"); format != "records" {
		return nil, invalid("The query format %q is unknown or not simulated.", format)
	}
	q.filter, no = parseFilter(params["filter"], params["filterEncoded"] == "true", q.table.columns)
	return q, cmp.Or(no, q.setFields(params["fields"]), q.setOrder(params), q.setPage(params, s.maxPageSize))
}

func (q *query) setFields(encoded string) *refusal {
	fields, err := url.QueryUnescape(encoded)
	if err != nil {
		return invalid("Invalid parameter fields: %v.", err)
	}
	if fields == "" {
		q.columns = q.table.columns
		return nil
	}
	for field := range strings.SplitSeq(fields, ",") {
		key, isMetadata := strings.CutPrefix(field, "metadata:")
		switch {
		case isMetadata:
			q.metadataKeys = append(q.metadataKeys, key)
		case !slices.Contains(q.table.columns, field):
			return invalid("Unknown field %q for query type %s.", field, q.kind)
		case !slices.Contains(q.columns, field):
			q.columns = append(q.columns, field)
		}
	}
	return require(len(q.metadataKeys) <= maxMetadataFields, invalid("A query can return %d metadata fields at most.", maxMetadataFields))
}

func (q *query) setOrder(params map[string]string) *refusal {
	q.sortBy, q.descending = cmp.Or(params["sortAsc"], params["sortDesc"]), params["sortAsc"] == ""
	return require(q.sortBy == "" || slices.Contains(q.table.columns, q.sortBy), invalid("Unknown sort field %q for query type %s.", q.sortBy, q.kind))
}

// setPage lowers a page size above the maximum without a word.
func (q *query) setPage(params map[string]string, maxPageSize int) *refusal {
	page, pageErr := strconv.Atoi(cmp.Or(params["page"], "1"))
	size, sizeErr := strconv.Atoi(cmp.Or(params["pageSize"], strconv.Itoa(defaultPageSize)))
	q.page, q.pageSize = page, min(size, maxPageSize)
	return require(pageErr == nil && sizeErr == nil && page > 0 && size > 0, invalid("The parameters page and pageSize must be positive numbers."))
}

// matches returns the rows that a user's query finds, in order. Without a sort
// field that order is by ID, and so of no use to a client.
func (q *query) matches(u *user) []*row {
	q.table.catchUp()
	ids := q.filter.ids
	if ids == nil {
		ids = slices.Collect(maps.Keys(q.table.rows))
	}
	slices.Sort(ids)
	var rows []*row
	for _, id := range slices.Compact(ids) {
		if r := q.table.rows[id]; r != nil && u.sees(r.owner) && q.filter.match(r) {
			rows = append(rows, r)
		}
	}
	if q.sortBy != "" {
		slices.SortStableFunc(rows, func(a, b *row) int { return compareValues(a.fields[q.sortBy], b.fields[q.sortBy]) })
		if q.descending {
			slices.Reverse(rows)
		}
	}
	return rows
}

func compareValues(a, b string) int {
	if a != "" && b != "" && strings.Trim(a+b, "0123456789") == "" {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

func (s *Simulator) query(c *call) (reply, *refusal) {
	q, no := s.parseQuery(c.URL.RawQuery)
	if no != nil {
		return reply{}, no
	}
	if q.kind == adminVMQuery && !c.session.user.admin {
		return reply{}, forbidden("ADMIN_VIEW", q.kind)
	}
	rows := q.matches(c.session.user)
	if q.kind == catalogQuery && s.revoked[RightViewCatalogs] {
		rows = nil
	}
	pages := max(1, (len(rows)+q.pageSize-1)/q.pageSize)
	if q.page > pages {
		// Worded as in the fixtures of apache/libcloud.
		return reply{}, badRequest("Invalid parameter page=%d must be less or equal to %d.", q.page, pages)
	}
	root := c.resource("QueryResultRecords", c.pageRef(q.page)).with(
		"name", q.kind, "page", strconv.Itoa(q.page), "pageSize", strconv.Itoa(q.pageSize), "total", strconv.Itoa(len(rows)))
	if q.page < pages {
		root.add(c.link("nextPage", c.pageRef(q.page+1)), c.link("lastPage", c.pageRef(pages)))
	}
	for _, r := range rows[(q.page-1)*q.pageSize : min(q.page*q.pageSize, len(rows))] {
		root.add(c.record(q, r))
	}
	return c.ok("query.records", root)
}

func (c *call) pageRef(page int) ref {
	pairs := slices.DeleteFunc(strings.Split(c.URL.RawQuery, "&"), func(pair string) bool {
		return pair == "" || strings.HasPrefix(pair, "page=")
	})
	return ref{kind: "query.records", path: "/api/query?" + strings.Join(append(pairs, "page="+strconv.Itoa(page)), "&")}
}

// record has an href and no id, which is optional (VCD 9.1 schema,
// QueryResultRecordType), so that no client relies on it.
func (c *call) record(q *query, r *row) *element {
	record := el(q.table.record, "href", c.base+r.ref.path)
	for _, column := range q.columns {
		value := r.fields[column]
		if holdsLink(column) {
			value = c.base + value
		}
		record.with(column, value)
	}
	return record.add(r.metadata.entries(el("Metadata"), q.metadataKeys).unlessEmpty())
}
