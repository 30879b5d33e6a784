package gateway

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// Layout is one of the ways in which vmware/cloud-provider-for-cloud-director builds a load balancer.
type Layout int

const (
	// OneArm gives each port an internal address and a DNAT rule. It is what VMware's sample configuration asks for.
	OneArm Layout = iota
	// SharedOneArm does the same with one internal address for all ports.
	SharedOneArm
	// SharedAddress puts all ports on the external address, without NAT.
	SharedAddress
)

// VMwareLoadBalancer describes the load balancer of a Service.
type VMwareLoadBalancer struct {
	Layout Layout
	// ClusterID is the whole id, as in that controller's configuration.
	ClusterID string
	// Namespace and Name are those of the Service.
	Namespace, Name string
	Ports           []VMwarePort
	Members         []string
	// Address is the Service's loadBalancerIP, for which nothing is allocated. Empty takes the first free one.
	Address string
	// Gateway may be empty for the default one.
	Gateway string
}

// VMwarePort is a port of a Service.
type VMwarePort struct {
	Name           string
	Port, NodePort int
	// Protocol is TCP, HTTP or HTTPS. Empty means TCP.
	Protocol string
	// Certificate is the alias of a certificate in the library, with which the port terminates TLS.
	Certificate string
}

// oneArmRange is that of VMware's sample configuration.
var oneArmRange = model.Range{First: netip.MustParseAddr("192.168.8.2"), Last: netip.MustParseAddr("192.168.8.100")}

// names returns how the names of the virtual services and the pools begin, and the description of the allocation.
func (lb VMwareLoadBalancer) names() (service, pool, allocation string) {
	id := strings.TrimPrefix(strings.TrimPrefix(lb.ClusterID, "urn:vcloud:entity:vmware:"), "urn:vcloud:entity:cse:nativeCluster:")
	return "ingress-vs-" + lb.Name + "-" + id, "ingress-pool-" + lb.Name + "-" + id, "cluster-" + id + "-namespace-" + lb.Namespace + "-service-" + lb.Name
}

// AddVMwareLoadBalancer leaves what CreateLoadBalancer of vmware/cloud-provider-for-cloud-director leaves, and returns
// the external address. Like that function, it writes no firewall rule.
func (s *State) AddVMwareLoadBalancer(lb VMwareLoadBalancer) (string, error) {
	g, err := s.gatewayNamed(lb.Gateway)
	if err != nil {
		return "", err
	}
	servicePrefix, poolPrefix, mark := lb.names()
	external := lb.Address
	if external == "" {
		if external, err = s.takeAddress(g, mark); err != nil {
			return "", err
		}
	}
	virtual := external
	for i, port := range lb.Ports {
		if lb.Layout == OneArm || lb.Layout == SharedOneArm && i == 0 {
			if virtual, err = s.freeOneArmAddress(g); err != nil {
				return "", err
			}
		}
		service := port.virtualService(servicePrefix, poolPrefix)
		service.Gateway, service.Address, service.Members = g.Name, virtual, lb.Members
		if lb.Layout != SharedAddress {
			if err := s.addOneArmRule(service, external); err != nil {
				return "", err
			}
		}
		if _, err := s.AddLoadBalancer(service); err != nil {
			return "", err
		}
	}
	return external, nil
}

func (s *State) takeAddress(g *gateway, mark string) (string, error) {
	if s.space != nil {
		allocated, err := s.AddAllocation("", mark)
		return allocated.Address, err
	}
	return firstFree(g.addresses, func(address netip.Addr) bool { return address == g.addresses.First || s.isTaken(address) })
}

func (s *State) freeOneArmAddress(g *gateway) (string, error) {
	taken := map[string]bool{}
	for _, service := range each[*wire.VirtualService](s, g) {
		taken[service.Address] = true
	}
	return firstFree(oneArmRange, func(address netip.Addr) bool { return taken[address.String()] })
}

func (p VMwarePort) virtualService(servicePrefix, poolPrefix string) traffic.LoadBalancer {
	service := traffic.LoadBalancer{
		Name: servicePrefix + "-" + p.Name, Port: p.Port, Profile: cmp.Or(p.Protocol, traffic.TCP), Certificate: traffic.Certificate{Alias: p.Certificate},
		Pool: traffic.Pool{Name: poolPrefix + "-" + p.Name, DefaultPort: cmp.Or(p.NodePort, p.Port), Algorithm: "ROUND_ROBIN"},
	}
	if service.Profile == traffic.TCP {
		service.Profile, service.Pool.Monitors = "L4", []string{traffic.TCP}
		if p.Certificate != "" {
			service.Profile = "L4_TLS"
		}
	}
	return service
}

func (s *State) addOneArmRule(service traffic.LoadBalancer, external string) error {
	rule := "dnat-" + service.Name
	profile, err := s.AddPortProfile(traffic.PortProfile{
		Name: "appPort_" + rule, Description: "App Port Profile [appPort_" + rule + "]", Ports: []traffic.Ports{traffic.Port(traffic.TCP, service.Port)},
	})
	if err != nil {
		return err
	}
	_, err = s.AddNATRule(traffic.NATRule{
		Name: rule, Gateway: service.Gateway, Type: traffic.DNAT, Profile: profile.Name,
		ExternalAddress: external, ExternalPort: strconv.Itoa(service.Port), InternalAddress: service.Address,
	})
	return err
}
