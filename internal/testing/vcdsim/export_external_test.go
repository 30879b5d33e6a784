//go:build external

package vcdsim

import "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"

// RouteNames lists the routes, so that a spec notices one that it does not walk.
func (s *Simulator) RouteNames() []string {
	var names []string
	for _, r := range s.api.Routes() {
		if r.Name != rest.QueryRoute {
			names = append(names, r.Name)
		}
	}
	for kind := range s.world.Tables {
		names = append(names, rest.QueryRoute+"?type="+kind)
	}
	return names
}
