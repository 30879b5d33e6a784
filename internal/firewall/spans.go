package firewall

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// span is the numbers from first to last, both included.
type span struct{ first, last int64 }

// spans is a set of IPv4 addresses, or of ports. Its spans are sorted and do not touch, so equal sets are equal slices.
type spans []span

// A port is numbered along with its protocol, so that one set can hold those of TCP and of UDP.
const (
	maxPort  = math.MaxUint16
	tcpPorts = 0
	udpPorts = maxPort + 1
)

var (
	allAddresses = spans{{0, math.MaxUint32}}
	// allPorts leaves out ICMP, which no cluster needs.
	allPorts = spans{{tcpPorts + 1, tcpPorts + maxPort}, {udpPorts + 1, udpPorts + maxPort}}
)

func union(parts ...span) spans {
	var set spans
	for _, s := range slices.SortedFunc(slices.Values(parts), func(a, b span) int { return cmp.Compare(a.first, b.first) }) {
		if n := len(set); n > 0 && s.first <= set[n-1].last+1 {
			set[n-1].last = max(set[n-1].last, s.last)
		} else {
			set = append(set, s)
		}
	}
	return set
}

func (set spans) without(other spans) spans {
	var rest spans
	for _, s := range set {
		for _, cut := range other {
			if cut.last < s.first || cut.first > s.last {
				continue
			}
			if cut.first > s.first {
				rest = append(rest, span{s.first, cut.first - 1})
			}
			s.first = cut.last + 1
		}
		if s.first <= s.last {
			rest = append(rest, s)
		}
	}
	return rest
}

func (set spans) within(other spans) spans { return set.without(set.without(other)) }

func numberOf(address netip.Addr) int64 { return int64(binary.BigEndian.Uint32(address.AsSlice())) }

// parseAddresses leaves out IPv6. It returns false if a text cannot be read.
func parseAddresses(texts []string) (_ spans, ok bool) {
	var parts []span
	for _, text := range texts {
		r, ok := edge.ParseRange(text)
		if !ok {
			return nil, false
		}
		if r.First.Is4() {
			parts = append(parts, span{numberOf(r.First), numberOf(r.Last)})
		}
	}
	return union(parts...), true
}

// parsePorts leaves out ICMP. It returns false if a text cannot be read.
func parsePorts(groups []edge.ProtocolPorts) (_ spans, ok bool) {
	var parts []span
	for _, group := range groups {
		base := int64(tcpPorts)
		switch protocol := strings.ToUpper(group.Protocol); {
		case protocol == "UDP":
			base = udpPorts
		case strings.HasPrefix(protocol, "ICMP"):
			continue
		case protocol != "TCP":
			return nil, false
		}
		if len(group.Ports) == 0 {
			parts = append(parts, span{base + 1, base + maxPort})
		}
		for _, text := range group.Ports {
			from, to, _ := strings.Cut(text, "-")
			first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
			last, lastErr := strconv.ParseUint(strings.TrimSpace(cmp.Or(to, from)), 10, 16)
			if firstErr != nil || lastErr != nil || last < first {
				return nil, false
			}
			parts = append(parts, span{base + int64(first), base + int64(last)})
		}
	}
	return union(parts...), true
}

// These are the dimensions of a region.
const (
	bySource = iota
	byDestination
	byPort
)

// region is the connections from any of some sources to any of some destinations and ports.
type region [3]spans

var everything = region{allAddresses, allAddresses, allPorts}

func regionOf(t Traffic) region {
	r := everything
	if texts := addressTexts(t.Sources); len(texts) > 0 {
		r[bySource], _ = parseAddresses(texts)
	}
	if texts := addressTexts(t.Destinations); len(texts) > 0 {
		r[byDestination], _ = parseAddresses(texts)
	}
	if len(t.Ports) > 0 {
		r[byPort], _ = parsePorts(portsByProtocol(t.Ports))
	}
	return r
}

func (r region) overlaps(other region) bool {
	for d := range r {
		if len(r[d].within(other[d])) == 0 {
			return false
		}
	}
	return true
}

// without returns what is left of the region, in pieces that do not overlap.
func (r region) without(other region) []region {
	if !r.overlaps(other) {
		return []region{r}
	}
	var pieces []region
	for d := range r {
		piece := r
		if piece[d] = r[d].without(other[d]); len(piece[d]) > 0 {
			pieces = append(pieces, piece)
		}
		r[d] = r[d].within(other[d])
	}
	return pieces
}
