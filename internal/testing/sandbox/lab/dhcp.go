package lab

import (
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"
)

const leaseTime = 24 * time.Hour

// serveDHCP gives each NIC on a bridge the address that the simulator keeps for its MAC address.
func (l *Lab) serveDHCP(bridge string, gateway netip.Prefix) error {
	var socket *net.UDPConn
	err := l.Do(func() (err error) {
		socket, err = server4.NewIPv4UDPConn(bridge, &net.UDPAddr{Port: dhcpv4.ServerPort})
		return err
	})
	if err != nil {
		return err
	}
	l.answer(socket, func(packet []byte, _ net.Addr) ([]byte, net.Addr) {
		request, err := dhcpv4.FromBytes(packet)
		if err != nil {
			return nil, nil
		}
		l.mu.Lock()
		lease := l.leases[request.ClientHWAddr.String()]
		l.mu.Unlock()
		// The client has no address yet that a reply could go to.
		return dhcpReply(request, lease, gateway), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}
	})
	return nil
}

// dhcpReply returns nil for a request that gets no answer.
func dhcpReply(request *dhcpv4.DHCPv4, lease netip.Addr, gateway netip.Prefix) []byte {
	kind, answered := map[dhcpv4.MessageType]dhcpv4.MessageType{
		dhcpv4.MessageTypeDiscover: dhcpv4.MessageTypeOffer,
		dhcpv4.MessageTypeRequest:  dhcpv4.MessageTypeAck,
	}[request.MessageType()]
	if !answered || !gateway.Contains(lease) {
		return nil
	}
	var servers []net.IP
	for _, server := range nameServers(gateway) {
		servers = append(servers, server.AsSlice())
	}
	network := ipNet(gateway)
	reply, err := dhcpv4.NewReplyFromRequest(request,
		dhcpv4.WithMessageType(kind),
		dhcpv4.WithYourIP(lease.AsSlice()),
		dhcpv4.WithNetmask(network.Mask),
		dhcpv4.WithRouter(network.IP),
		dhcpv4.WithDNS(servers...),
		dhcpv4.WithOption(dhcpv4.OptDomainName(Domain)),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(network.IP)),
		dhcpv4.WithOption(dhcpv4.OptIPAddressLeaseTime(leaseTime)),
	)
	if err != nil {
		return nil
	}
	return reply.ToBytes()
}

// answer replies to the packets on a socket until the lab is closed. A nil reply is not sent.
func (l *Lab) answer(socket net.PacketConn, reply func(packet []byte, from net.Addr) ([]byte, net.Addr)) {
	l.sockets = append(l.sockets, socket)
	l.servers.Go(func() {
		buffer := make([]byte, 4096)
		for {
			size, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			if packet, to := reply(buffer[:size], from); packet != nil {
				_, _ = socket.WriteTo(packet, to) // The client asks again.
			}
		}
	})
}
