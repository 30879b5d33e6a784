package vcdsim

import (
	"net/http"
	"net/url"
)

// jsonPage answers with one of the OpenApiPages of go-vcloud-director. It sends no
// Link header, as some of VCD's routes do not (openApiGetAllPages there).
func (s *Simulator) jsonPage(c *call, all []map[string]any) (reply, *refusal) {
	q, no := s.parsePaging(c.URL.RawQuery)
	if no != nil {
		return reply{}, no
	}
	pages := (len(all) + q.pageSize - 1) / q.pageSize
	first := min(min(q.page-1, pages)*q.pageSize, len(all))
	return jsonReply(http.StatusOK, map[string]any{
		"resultTotal": len(all), "pageCount": pages, "page": q.page, "pageSize": q.pageSize,
		"associations": nil, "values": all[first:min(first+q.pageSize, len(all))],
	}), nil
}

func (s *Simulator) parsePaging(rawQuery string) (*query, *refusal) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, invalid("Malformed query parameters: %v.", err)
	}
	params := map[string]string{}
	for key, given := range values {
		if len(given) > 1 || (key != "page" && key != "pageSize") {
			return nil, invalid("The query parameter %q is repeated, unknown or not simulated.", key)
		}
		params[key] = given[0]
	}
	q := new(query)
	return q, q.setPage(params, s.maxPageSize)
}
