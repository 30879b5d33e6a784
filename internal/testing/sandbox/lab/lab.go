// Package lab is the network of the real guests: a bridge for each of the simulator's networks,
// with a gateway, DNS and DHCP. It lives in a network namespace that has no way out.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"

	"github.com/vishvananda/netlink"
)

const (
	// Gateway is the lab's address on the simulator's default network. Its servers listen there.
	Gateway = "10.20.0.1"
	// Domain is the DNS suffix of the simulator's networks.
	Domain = "acme.example"
	// MirrorName is the one name that the lab's DNS knows. It resolves to Gateway.
	MirrorName = "mirror." + Domain

	defaultNetwork = Gateway + "/16"
)

// Lab is a running lab network.
type Lab struct {
	*Namespace
	// Outside is a host on the far side of the gateway, where a load balancer's clients are. It has
	// no way to anywhere but the lab.
	Outside *Namespace

	mu sync.Mutex
	// bridges holds each network's device, by its gateway's address.
	bridges map[netip.Prefix]netlink.Link
	// leases holds the address that DHCP offers, by MAC address.
	leases  map[string]netip.Addr
	ports   int
	sockets []io.Closer
	servers sync.WaitGroup
}

// New returns a lab that has the simulator's default network. The others follow when a guest is
// plugged into them.
func New() (*Lab, error) {
	namespace, err := newNamespace()
	if err != nil {
		return nil, err
	}
	l := &Lab{Namespace: namespace, bridges: map[netip.Prefix]netlink.Link{}, leases: map[string]netip.Addr{}}
	// The gateway routes between the networks, and between the pods of different guests.
	err = l.Do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600) })
	if err == nil {
		_, err = l.bridge(netip.MustParsePrefix(defaultNetwork))
	}
	if err == nil {
		l.Outside, err = l.addOutside()
	}
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("set up the guests' network: %w", err)
	}
	return l, nil
}

// Close stops DNS and DHCP, and lets go of the namespace.
func (l *Lab) Close() {
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
	l.servers.Wait()
	if l.Outside != nil {
		l.Outside.close()
	}
	l.close()
}

// Claim has the lab answer for an address, on every network, until Release.
func (l *Lab) Claim(address netip.Addr) error {
	return l.links.AddrReplace(named("lo"), alone(address))
}

// Release undoes Claim.
func (l *Lab) Release(address netip.Addr) error { return l.links.AddrDel(named("lo"), alone(address)) }

func alone(address netip.Addr) *netlink.Addr {
	return &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(address, address.BitLen()))}
}

// Dial connects to a host in the lab. It asks no DNS server of the machine, and reaches nothing else.
func (l *Lab) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == MirrorName {
		host = Gateway
	}
	if net.ParseIP(host) == nil {
		return nil, fmt.Errorf("the guests' network has no host named %s", host)
	}
	err = l.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
		return err
	})
	return conn, err
}

// bridge returns the device of the network with this gateway, which it makes on first use.
func (l *Lab) bridge(gateway netip.Prefix) (netlink.Link, error) {
	if bridge, exists := l.bridges[gateway]; exists {
		return bridge, nil
	}
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name = fmt.Sprint("br", len(l.bridges))
	// Without a MAC address of its own, a bridge changes it as guests come and go.
	bridge.HardwareAddr = append(net.HardwareAddr{2, 0}, gateway.Addr().AsSlice()...)
	if err := l.links.LinkAdd(bridge); err != nil {
		return nil, fmt.Errorf("add a bridge for %s: %w", gateway.Masked(), err)
	}
	errs := []error{l.links.LinkSetUp(bridge)}
	for _, address := range append([]netip.Addr{gateway.Addr()}, nameServers(gateway)...) {
		errs = append(errs, l.links.AddrAdd(bridge, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(address, gateway.Bits()))}))
	}
	for _, address := range nameServers(gateway) {
		errs = append(errs, l.serveDNS(address))
	}
	errs = append(errs, l.serveDHCP(bridge.Name, gateway))
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("set up the network %s: %w", gateway.Masked(), err)
	}
	l.bridges[gateway] = bridge
	return bridge, nil
}

// nameServers returns the two addresses after the gateway's, as the simulator reports them.
func nameServers(gateway netip.Prefix) []netip.Addr {
	first := gateway.Addr().Next()
	return []netip.Addr{first, first.Next()}
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
