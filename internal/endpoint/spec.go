package endpoint

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// FirewallSetting is the key by which a user lets the gateway's list of firewall rules be replaced.
const FirewallSetting = "endpoint.replaceFirewallRules"

// SettingsOf returns the settings of an endpoint's load balancer, or the defaults for a nil endpoint.
func SettingsOf(spec *api.Endpoint) loadbalancer.Settings {
	if spec == nil {
		return loadbalancer.Settings{}
	}
	return loadbalancer.Settings{
		ServiceEngineGroup:     spec.ServiceEngineGroup,
		IPSpace:                spec.IPSpace,
		InternalRange:          loadbalancer.Range(spec.InternalRange),
		ReplaceFirewallList:    spec.ReplaceFirewallRules,
		ReplaceFirewallListKey: FirewallSetting,
	}
}

// SpecOf returns the load balancer that an endpoint asks for, without its members.
func SpecOf(spec *api.Endpoint) loadbalancer.Spec {
	wanted := loadbalancer.Spec{Purpose: purposeOf(spec.Name), Address: spec.Address, Internal: spec.Internal, SourceRanges: spec.SourceRanges}
	for _, port := range spec.Ports() {
		//nolint:gosec // pkg/api allows no port above 65535.
		wanted.Ports = append(wanted.Ports, loadbalancer.Port{Protocol: loadbalancer.Protocol(port.Protocol), Port: int32(port.Port), MemberPort: int32(port.TargetPort)})
	}
	return wanted
}
