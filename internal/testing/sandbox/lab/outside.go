package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

const (
	// OutsideRange holds the addresses of the outside host, which may send from any of them.
	OutsideRange = "198.51.100.0/24"
	// OutsideAddress is the one that it sends from unless it is told otherwise.
	OutsideAddress = "198.51.100.2"

	uplinkAddress = "198.51.100.1"
)

// addOutside cables a new namespace to the lab.
func (l *Lab) addOutside() (*Namespace, error) {
	namespace, err := newNamespace()
	if err != nil {
		return nil, err
	}
	network := netip.MustParsePrefix(OutsideRange)
	on := func(address string) *netlink.Addr {
		return &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(netip.MustParseAddr(address), network.Bits()))}
	}
	uplink := netlink.NewVeth(netlink.NewLinkAttrs())
	uplink.Name, uplink.PeerName, uplink.PeerNamespace = "uplink", "eth0", netlink.NsFd(namespace.handle)
	device := named(uplink.PeerName)
	errs := []error{
		l.links.LinkAdd(uplink), l.links.AddrAdd(uplink, on(uplinkAddress)), l.links.LinkSetUp(uplink),
		namespace.links.AddrAdd(device, on(OutsideAddress)), namespace.links.LinkSetUp(device),
		namespace.links.RouteAdd(&netlink.Route{Gw: net.ParseIP(uplinkAddress)}),
	}
	for address := netip.MustParseAddr(OutsideAddress).Next(); network.Contains(address.Next()); address = address.Next() {
		errs = append(errs, namespace.links.AddrAdd(device, on(address.String())))
	}
	if err := errors.Join(errs...); err != nil {
		namespace.close()
		return nil, fmt.Errorf("add the outside host: %w", err)
	}
	return namespace, nil
}
