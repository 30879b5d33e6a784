package firewall

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Direction says which way traffic crosses the gateway.
type Direction string

// In is from the outside to the gateway's networks and load balancers. Out is the other way.
const (
	In  Direction = "IN"
	Out Direction = "OUT"
)

// Port is a destination port.
type Port struct {
	// Protocol is TCP or UDP.
	Protocol string
	Number   int
}

func (p Port) String() string { return fmt.Sprintf("%s/%d", p.Protocol, p.Number) }

// Traffic is some IPv4 connections. A list that is empty stands for any.
type Traffic struct {
	Direction Direction
	// Sources and Destinations are the addresses that the firewall sees. For traffic that a NAT rule translates,
	// that is the internal one, unless the rule says otherwise.
	Sources, Destinations []netip.Prefix
	Ports                 []Port
}

// Host returns the prefix that holds only the address.
func Host(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

func (t Traffic) validate() error {
	if t.Direction != In && t.Direction != Out {
		return rest.Errorf(rest.ErrInvalid, "a firewall rule needs the direction IN or OUT, not %q", t.Direction)
	}
	for _, prefix := range slices.Concat(t.Sources, t.Destinations) {
		if !prefix.IsValid() || !prefix.Addr().Is4() {
			return rest.Errorf(rest.ErrInvalid, "%s is no range of IPv4 addresses, and only those are supported", prefix)
		}
	}
	for _, port := range t.Ports {
		if (port.Protocol != "TCP" && port.Protocol != "UDP") || port.Number < 1 || port.Number > maxPort {
			return rest.Errorf(rest.ErrInvalid, "%s is no port of TCP or UDP", port)
		}
	}
	return nil
}

// String words the traffic for a message.
func (t Traffic) String() string {
	var ports []string
	for _, port := range t.Ports {
		ports = append(ports, port.String())
	}
	return fmt.Sprintf("direction %s, source %s, destination %s, ports %s",
		t.Direction, listOrAny(addressTexts(t.Sources)), listOrAny(addressTexts(t.Destinations)), listOrAny(ports))
}

func listOrAny(texts []string) string {
	if len(texts) == 0 {
		return "any"
	}
	return strings.Join(texts, " and ")
}

// addressTexts returns the prefixes as VCD takes them. It returns none if they include every address, which is how a rule says any.
func addressTexts(prefixes []netip.Prefix) []string {
	var texts []string
	for _, prefix := range slices.SortedFunc(slices.Values(prefixes), netip.Prefix.Compare) {
		switch {
		case prefix.Bits() == 0:
			return nil
		case prefix.IsSingleIP():
			texts = append(texts, prefix.Addr().String())
		default:
			texts = append(texts, prefix.Masked().String())
		}
	}
	return slices.Compact(texts)
}

// portsByProtocol returns the ports as VCD takes them.
func portsByProtocol(ports []Port) []edge.ProtocolPorts {
	var all []edge.ProtocolPorts
	for _, protocol := range []string{"TCP", "UDP"} {
		group := edge.ProtocolPorts{Protocol: protocol}
		for _, port := range ports {
			if text := strconv.Itoa(port.Number); port.Protocol == protocol && !slices.Contains(group.Ports, text) {
				group.Ports = append(group.Ports, text)
			}
		}
		if len(group.Ports) > 0 {
			all = append(all, group)
		}
	}
	return all
}
