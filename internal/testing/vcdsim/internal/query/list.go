package query

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// ParseList reads the query string of a request for a list of the JSON API, whose filters have the same grammar as
// those of the query service.
func ParseList(rawQuery string, columns []string, maxPageSize int) (*Query, *refusal.Refusal) {
	params, refused := Params(rawQuery)
	if refused != nil {
		return nil, refused
	}
	for _, key := range []string{"type", "format", "fields"} {
		if _, given := params[key]; given {
			return nil, refusal.Invalid("Unknown query parameter %q.", key)
		}
	}
	q := &Query{Table: &Table{columns: columns}}
	q.filter, refused = parseFilter(params["filter"], params["filterEncoded"] == "true", columns)
	return q, cmp.Or(refused, q.setOrder(params), q.setPage(params, maxPageSize))
}

// Select returns those of the rows that pass the filter, in order.
func (q *Query) Select(rows []*Row) []*Row {
	return q.sorted(slices.DeleteFunc(rows, func(r *Row) bool { return !q.filter.match(r) }))
}

// FilterValue returns the value with which the filter in a query string compares a field for equality, or "".
func FilterValue(rawQuery, field string) string {
	params, _ := Params(rawQuery)
	filter, _ := url.QueryUnescape(params["filter"])
	for term := range strings.FieldsFuncSeq(filter, func(r rune) bool { return strings.ContainsRune("();,", r) }) {
		if value, found := strings.CutPrefix(term, field+"=="); found {
			value, _ = url.QueryUnescape(value)
			return value
		}
	}
	return ""
}
