package v1alpha1

// Endpoint is a load balancer on the edge gateway of the class's primary network.
type Endpoint struct {
	// Name is the endpoint's name in the cluster, of at most 32 letters, digits and hyphens. All classes that give it share the endpoint.
	Name string `json:"name"`

	// EndpointPort is the first port. Its keys stand directly in the endpoint.
	EndpointPort `json:",inline"`

	// AdditionalPorts are up to 15 further ports on the same address. Each takes a virtual service.
	// +type=list of objects, or of numbers
	AdditionalPorts EndpointPorts `json:"additionalPorts,omitempty"`

	// Address is the IPv4 address to use: a free one of the gateway's, or one in `internalRange`.
	// +default=any free one
	Address string `json:"address,omitempty"`

	// Internal takes the address from `internalRange`, so that only the networks behind the gateway reach it.
	// +default=`false`
	Internal bool `json:"internal,omitempty"`

	// InternalRange holds internal addresses, and those behind the NAT rules of `sourceRanges`. It must overlap no network.
	// +default=`192.168.8.2-192.168.8.100`
	InternalRange string `json:"internalRange,omitempty"`

	// SourceRanges are the only addresses and ranges from which clients may connect.
	// +default=anybody
	// +right=NAT, firewall
	// +see=[source ranges](../endpoint.md#source-ranges-and-the-firewall)
	SourceRanges Hosts `json:"sourceRanges,omitempty"`

	// ServiceEngineGroup is the name of the service engine group for new virtual services.
	// +default=any that has room
	ServiceEngineGroup string `json:"serviceEngineGroup,omitempty"`

	// IPSpace is the name of the IP Space for a new address.
	// +default=any public one
	// +right=IP Spaces
	IPSpace string `json:"ipSpace,omitempty"`

	// ReplaceFirewallRules lets the controller add a firewall rule by replacing the gateway's whole list, where VCD has no
	// other way. A rule that somebody adds at that moment is lost.
	// +default=`false`
	// +right=firewall
	ReplaceFirewallRules bool `json:"replaceFirewallRules,omitempty"`
}

// EndpointPorts is a list of ports, in which a number may stand for a port.
type EndpointPorts []EndpointPort

// EndpointPort is one port of an endpoint.
// +accepts=object,string,number
type EndpointPort struct {
	// Port is the port that clients connect to.
	Port int32 `json:"port"`

	// TargetPort is the port at which the machines listen.
	// +default=`port`
	TargetPort int32 `json:"targetPort,omitempty"`

	// Protocol is the protocol of the port.
	// +default=`TCP`
	Protocol Protocol `json:"protocol,omitempty"`
}

// Protocol is the protocol of an endpoint's port.
type Protocol string

// The protocols that VCD can balance.
const (
	ProtocolTCP Protocol = "TCP"
	ProtocolUDP Protocol = "UDP"
)
