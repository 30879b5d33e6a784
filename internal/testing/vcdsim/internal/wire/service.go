package wire

import (
	"cmp"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
)

// ServiceFields is what a virtual service and its summary share.
type ServiceFields struct {
	Header
	Status                string          `json:"status"`
	Enabled               *bool           `json:"enabled"`
	Address               string          `json:"virtualIpAddress"`
	IPv6Address           string          `json:"ipv6VirtualIpAddress,omitempty" since:"37.0"`
	PoolRef               *rest.Reference `json:"loadBalancerPoolRef"`
	GatewayRef            *rest.Reference `json:"gatewayRef"`
	EngineGroupRef        *rest.Reference `json:"serviceEngineGroupRef"`
	CertificateRef        *rest.Reference `json:"certificateRef"`
	Ports                 []ServicePort   `json:"servicePorts"`
	HealthStatus          string          `json:"healthStatus"`
	HealthMessage         *string         `json:"healthMessage"`
	DetailedHealthMessage *string         `json:"detailedHealthMessage"`
	TransparentMode       bool            `json:"transparentModeEnabled,omitempty" since:"37.1"`
}

// ServiceSummary is an EdgeLoadBalancerVirtualServiceSummary.
type ServiceSummary struct {
	ServiceFields
	ProfileType string `json:"applicationProfileType"`
}

// VirtualService is an EdgeLoadBalancerVirtualService.
type VirtualService struct {
	ServiceFields
	Profile Profile `json:"applicationProfile"`
}

// ServicePort is an EdgeLoadBalancerServicePort.
type ServicePort struct {
	Profile    *Profile `json:"tcpUdpProfile"`
	Start      *int     `json:"portStart"`
	End        *int     `json:"portEnd"`
	SSLEnabled bool     `json:"sslEnabled"`
}

// These are the types of the TCP/UDP profile that carry each protocol.
const (
	TCPProxy    = "TCP_PROXY"
	UDPFastPath = "UDP_FAST_PATH"
)

var (
	// The names are those that vmware/cloud-provider-for-cloud-director sends.
	applicationNames = map[string]string{"L4": "System-L4-Application", "L4_TLS": "System-SSL-Application", "HTTP": "System-HTTP", "HTTPS": "System-Secure-HTTP"}
	transportNames   = map[string]string{TCPProxy: "System-TCP-Proxy", "TCP_FAST_PATH": "System-TCP-Fast-Path", UDPFastPath: "System-UDP-Fast-Path"}
)

func (v *VirtualService) Uses() []*rest.Reference {
	return []*rest.Reference{v.PoolRef, v.CertificateRef}
}

func (v *VirtualService) Complete() *refusal.Refusal {
	takesTLS := v.Profile.Type == "L4_TLS" || v.Profile.Type == "HTTPS"
	hasTLSPort := slices.ContainsFunc(v.Ports, func(p ServicePort) bool { return p.SSLEnabled })
	return cmp.Or(
		required("enabled", v.Enabled != nil),
		required("gatewayRef", v.GatewayRef.URN() != ""),
		required("loadBalancerPoolRef", v.PoolRef.URN() != ""),
		required("serviceEngineGroupRef", v.EngineGroupRef.URN() != ""),
		oneAddress("virtualIpAddress", v.Address),
		v.Profile.complete("application profile", applicationNames),
		between("the number of servicePorts", len(v.Ports), 1, 10),
		all(v.Ports, v.completePort),
		refusal.Unless(takesTLS == hasTLSPort && takesTLS == (v.CertificateRef != nil),
			refusal.Invalid("Bad request: L4_TLS and HTTPS need a certificateRef and a port with sslEnabled, and no other profile takes either.")),
	)
}

func (v *VirtualService) completePort(p *ServicePort) *refusal.Refusal {
	if p.Start == nil {
		return required("portStart", false)
	}
	orDefault(&p.Profile, Profile{Type: TCPProxy})
	return cmp.Or(
		between("portStart", *p.Start, 0, 65535),
		between("portEnd", orDefault(&p.End, *p.Start), max(*p.Start, 1), 65535),
		p.Profile.complete("TCP/UDP profile", transportNames),
		refusal.Unless(p.Profile.Type == TCPProxy || v.Profile.Type == "L4", refusal.Invalid("Bad request: only the profile L4 takes %s.", p.Profile.Type)),
	)
}

// PortRanges returns the ports of a complete virtual service.
func (v *VirtualService) PortRanges() []traffic.Ports {
	var ranges []traffic.Ports
	for _, p := range v.Ports {
		ports := traffic.Ports{Protocol: traffic.TCP, First: *p.Start, Last: *p.End}
		if p.Profile.Type == UDPFastPath {
			ports.Protocol = traffic.UDP
		}
		ranges = append(ranges, ports)
	}
	return ranges
}
