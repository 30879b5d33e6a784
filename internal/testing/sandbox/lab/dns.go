package lab

import (
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// serveDNS answers at one address. That other names do not exist must be said at once, because
// cloud-init looks up the guest's own name and would wait seconds for a silent server.
func (l *Lab) serveDNS(address netip.Addr) error {
	return l.Do(func() error {
		socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, 53)))
		if err == nil {
			l.answer(socket, func(packet []byte, from net.Addr) ([]byte, net.Addr) { return dnsReply(packet), from })
		}
		return err
	})
}

// dnsReply returns nil for a packet that is no query.
func dnsReply(packet []byte) []byte {
	var query dnsmessage.Message
	if query.Unpack(packet) != nil || len(query.Questions) != 1 {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true},
		Questions: query.Questions,
	}
	switch question := query.Questions[0]; {
	case !strings.EqualFold(question.Name.String(), MirrorName+"."):
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: netip.MustParseAddr(Gateway).As4()},
		}}
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}
