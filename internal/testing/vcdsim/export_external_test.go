//go:build external

package vcdsim

// RouteNames lists the routes, so that a spec notices one that it does not walk.
func (s *Simulator) RouteNames() []string {
	var names []string
	for _, r := range s.routes {
		if r.name != queryRoute {
			names = append(names, r.name)
		}
	}
	for kind := range s.tables {
		names = append(names, queryRoute+"?type="+kind)
	}
	return names
}
