package vcdsim

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/gateway"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

type (
	// VMwareLoadBalancer describes a load balancer that VMware's controllers have made.
	VMwareLoadBalancer = gateway.VMwareLoadBalancer
	// VMwarePort is one of its ports.
	VMwarePort = gateway.VMwarePort
	// VMwareLayout is the way in which it is built.
	VMwareLayout = gateway.Layout
)

// These are the values of [VMwareLayout].
const (
	OneArm        = gateway.OneArm
	SharedOneArm  = gateway.SharedOneArm
	SharedAddress = gateway.SharedAddress
)

// changeGateways runs a change under the lock, and then tells the watchers.
func (s *Simulator) changeGateways(change func()) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	change()
	s.world.NetworkingChanged()
}

func addByHand[T any](s *Simulator, add func(T) (*rest.Reference, error), object T) (id string, err error) {
	var ref *rest.Reference
	s.changeGateways(func() { ref, err = add(object) })
	return ref.URN(), err
}

// AddLoadBalancer adds somebody's virtual service and its pool, as do the next four methods with their objects: at once,
// under the rules that a request meets, and on [Gateway] unless the object names another. It needs a Name, an Address
// and a Port. The Members listen on Pool.DefaultPort, or else on Port.
func (s *Simulator) AddLoadBalancer(lb LoadBalancer) (id string, err error) {
	return addByHand(s, s.gateways.AddLoadBalancer, lb)
}

// AddNATRule adds a NAT rule. It takes the port profile that the rule names, or makes one for the rule's Ports.
func (s *Simulator) AddNATRule(rule NATRule) (id string, err error) {
	return addByHand(s, s.gateways.AddNATRule, rule)
}

// AddFirewallRule adds a rule at the end of the list, which allows both ways unless it says otherwise. Unless it is
// Plain, it gets IP sets and a port profile of its own. It has comments, and if it is Narrowed also a network context
// profile and an interface. go-vcloud-director's type has none of these three.
func (s *Simulator) AddFirewallRule(rule FirewallRule) (id string, err error) {
	return addByHand(s, s.gateways.AddFirewallRule, rule)
}

// AddIPSet adds an IP set.
func (s *Simulator) AddIPSet(set IPSet) (id string, err error) {
	return addByHand(s, s.gateways.AddIPSet, set)
}

// AddPortProfile adds a port profile.
func (s *Simulator) AddPortProfile(profile PortProfile) (id string, err error) {
	return addByHand(s, s.gateways.AddPortProfile, profile)
}

// AddAllocation allocates an address of the IP Space, or the first free one if address is empty. With a description, the
// allocation is USED_MANUAL.
func (s *Simulator) AddAllocation(address, description string) (added Allocation, err error) {
	s.changeGateways(func() { added, err = s.gateways.AddAllocation(address, description) })
	return added, err
}

// AddVMwareLoadBalancer leaves what VMware's controllers leave, and returns the external address. Like them, it does not
// open the firewall.
func (s *Simulator) AddVMwareLoadBalancer(lb VMwareLoadBalancer) (address string, err error) {
	s.changeGateways(func() { address, err = s.gateways.AddVMwareLoadBalancer(lb) })
	return address, err
}

// AddCertificate adds a new, self-signed certificate to the org's library. Its alias is also its host name.
func (s *Simulator) AddCertificate(alias string) (id string, err error) {
	issued, err := issueCertificate(&x509.Certificate{Subject: pkix.Name{CommonName: alias}, DNSNames: []string{alias}}, nil)
	if err != nil {
		return "", fmt.Errorf("making the certificate %q: %w", alias, err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(issued.PrivateKey)
	if err != nil {
		return "", fmt.Errorf("encoding the key of the certificate %q: %w", alias, err)
	}
	return locked(s, func() string {
		return s.gateways.AddCertificate(Certificate{
			Alias:  alias,
			PEM:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.Certificate[0]})),
			KeyPEM: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		})
	}), nil
}

// RemoveGatewayObject removes a [GatewayObject] or a certificate. As a person would have to, it first removes what uses
// it, except that a pool only loses its IP set.
func (s *Simulator) RemoveGatewayObject(id string) (err error) {
	s.changeGateways(func() { err = s.gateways.Remove(id) })
	return err
}

// SetStatus makes a pool, a virtual service, an IP set or a port profile report a status, such as REALIZATION_FAILED,
// until it is next updated. An empty status ends that.
func (s *Simulator) SetStatus(id, status string) (err error) {
	s.changeGateways(func() { err = s.gateways.SetStatus(id, status) })
	return err
}

// SetFirewallFailed makes the firewall of each gateway report REALIZATION_FAILED, or ends that. VMware's OpenAPI
// description gives EdgeFirewallRules one status for the whole list. The rules go on filtering as they are.
func (s *Simulator) SetFirewallFailed(failed bool) {
	s.changeGateways(func() { s.gateways.FirewallFailed = failed })
}

// SetHealth makes a virtual service report a health status, such as PENDING. An empty one ends that.
func (s *Simulator) SetHealth(id, health string) (err error) {
	s.changeGateways(func() { err = s.gateways.SetHealth(id, health) })
	return err
}

// HoldGateway makes a gateway busy with an administrator's task until release is called. It panics if there is no
// gateway of that name.
func (s *Simulator) HoldGateway(name string) (release func()) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	end, err := s.gateways.Hold(name, s.world.Users[AdminUser])
	if err != nil {
		panic(err)
	}
	return func() { s.changeGateways(end) }
}

// AddGateway adds a gateway beside [Gateway], with the same engine groups. Without an IP Space, it gets twenty external
// addresses of its own, from 203.0.113.100 on.
func (s *Simulator) AddGateway(name string) (err error) {
	s.changeGateways(func() { err = s.gateways.AddGateway(name) })
	return err
}

// AddEngineGroup assigns a shared service engine group to all gateways, with so many virtual services for each.
func (s *Simulator) AddEngineGroup(name string, slots int) {
	s.changeGateways(func() { s.gateways.AddEngineGroup(name, slots) })
}

// LimitEngineGroup gives each gateway so many virtual services in [EngineGroup], which is then a shared one.
func (s *Simulator) LimitEngineGroup(slots int) {
	s.changeGateways(func() { s.gateways.LimitEngineGroup(slots) })
}

// LimitAddresses leaves the org so many external addresses: as its quota in the IP Space, or as the range of [Gateway]
// beside the primary address.
func (s *Simulator) LimitAddresses(count int) {
	s.changeGateways(func() { s.gateways.LimitAddresses(count) })
}

// SetLoadBalancing enables or disables the Advanced Load Balancer on all gateways.
func (s *Simulator) SetLoadBalancing(enabled bool) {
	s.changeGateways(func() { s.gateways.LoadBalancingDisabled = !enabled })
}

// SetPremium gives all gateways the feature set PREMIUM, or STANDARD again.
func (s *Simulator) SetPremium(premium bool) {
	s.changeGateways(func() { s.gateways.Premium = premium })
}
