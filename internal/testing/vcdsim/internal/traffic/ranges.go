package traffic

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
)

// ParseAddresses reads one address, two with a hyphen between them, or a CIDR.
func ParseAddresses(text string) (model.Range, bool) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		last := prefix.Addr().AsSlice()
		for bit := prefix.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		end, _ := netip.AddrFromSlice(last)
		return model.Range{First: prefix.Masked().Addr(), Last: end}, true
	}
	from, to := ends(text)
	first, firstErr := netip.ParseAddr(from)
	last, lastErr := netip.ParseAddr(to)
	if firstErr != nil || lastErr != nil || first.Is4() != last.Is4() || last.Less(first) {
		return model.Range{}, false
	}
	return model.Range{First: first, Last: last}, true
}

func ends(text string) (first, last string) {
	if first, last, isRange := strings.Cut(text, "-"); isRange {
		return first, last
	}
	return text, text
}

// Covers reports whether an address, a range or a CIDR in text form holds the address.
func Covers(text string, address netip.Addr) bool {
	r, _ := ParseAddresses(text)
	return r.Contains(address)
}

// anyCovers is Covers for a list in a firewall rule, where nil means any.
func anyCovers(list []string, address netip.Addr) bool {
	return list == nil || slices.ContainsFunc(list, func(text string) bool { return Covers(text, address) })
}

// Ports is a range of ports of one protocol, with both ends.
type Ports struct {
	Protocol string `json:"protocol"`
	First    int    `json:"first"`
	Last     int    `json:"last"`
}

// Port returns a range of one port.
func Port(protocol string, port int) Ports { return Ports{protocol, port, port} }

// AllPorts returns the range of all ports.
func AllPorts(protocol string) Ports { return Ports{protocol, 1, 65535} }

// ParsePorts reads one port, or two with a hyphen between them.
func ParsePorts(protocol, text string) (Ports, bool) {
	from, to := ends(text)
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	return Ports{protocol, first, last}, firstErr == nil && lastErr == nil && 1 <= first && first <= last && last <= 65535
}

// Text returns the range as VCD writes it, without the protocol.
func (p Ports) Text() string {
	if p.First == p.Last {
		return strconv.Itoa(p.First)
	}
	return strconv.Itoa(p.First) + "-" + strconv.Itoa(p.Last)
}

func anyHolds(list []Ports, protocol string, port int) bool {
	return slices.ContainsFunc(list, func(p Ports) bool { return p.Protocol == protocol && p.First <= port && port <= p.Last })
}
