package edge

import (
	"context"
	"iter"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Description is what the provider has set up for a gateway.
type Description struct {
	// ID is the gateway's URN.
	ID, Name string
	// Owner is the VDC or the VDC group that the gateway belongs to.
	Owner, Org Ref
	// UsesIPSpaces is true if external addresses come from IP Spaces. Otherwise they come from Ranges.
	UsesIPSpaces bool
	// Ranges hold the external IPv4 addresses that the provider has sub-allocated to the gateway.
	Ranges []Range
}

// Range is the addresses from First to Last, both included.
type Range struct{ First, Last netip.Addr }

// ParseRange reads an address, a CIDR, or two addresses with a hyphen between them, which are the forms that VCD takes.
func ParseRange(text string) (_ Range, ok bool) {
	if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
		return RangeOf(prefix), true
	}
	from, to, isPair := strings.Cut(text, "-")
	if !isPair {
		to = from
	}
	first, firstErr := netip.ParseAddr(strings.TrimSpace(from))
	last, lastErr := netip.ParseAddr(strings.TrimSpace(to))
	return Range{first, last}, firstErr == nil && lastErr == nil && first.Is4() == last.Is4() && !last.Less(first)
}

// RangeOf returns all addresses of a prefix.
func RangeOf(prefix netip.Prefix) Range {
	first := prefix.Masked().Addr()
	bytes := first.AsSlice()
	for bit := prefix.Bits(); bit < first.BitLen(); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return Range{first, last}
}

// Contains reports whether the address is in the range.
func (r Range) Contains(address netip.Addr) bool {
	return address.IsValid() && !address.Less(r.First) && !r.Last.Less(address)
}

// All yields the addresses in rising order.
func (r Range) All() iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for address := r.First; r.Contains(address) && yield(address); {
			address = address.Next()
		}
	}
}

func (r Range) String() string {
	if r.First == r.Last {
		return r.First.String()
	}
	return r.First.String() + "-" + r.Last.String()
}

// appendIPv4 leaves out a range of IPv6 addresses, and one that cannot be read.
func appendIPv4(ranges []Range, first, last string) []Range {
	if r, ok := ParseRange(first + "-" + last); ok && r.First.Is4() {
		return append(ranges, r)
	}
	return ranges
}

type gatewayReply struct {
	Ref
	Owner   Ref `json:"ownerRef"`
	Org     Ref `json:"orgRef"`
	Uplinks []struct {
		UsingIPSpace bool `json:"usingIpSpace"`
		// Subnets is null where the uplink uses IP Spaces.
		Subnets struct {
			Values []struct {
				IPRanges struct {
					Values []struct {
						Start string `json:"startAddress"`
						End   string `json:"endAddress"`
					} `json:"values"`
				} `json:"ipRanges"`
			} `json:"values"`
		} `json:"subnets"`
	} `json:"edgeGatewayUplinks"`
	Backing struct {
		Type string `json:"gatewayType"`
	} `json:"gatewayBacking"`
}

func readDescription(ctx context.Context, client *rest.Client, id string) (Description, error) {
	reply, _, err := rest.ReadJSON[gatewayReply](ctx, client, rest.Get(root+"/edgeGateways/"+id))
	if err != nil {
		return Description{}, err
	}
	if err := rest.CheckSameEntity(rest.UUIDOf(id), reply.ID); err != nil {
		return Description{}, err
	}
	if reply.Backing.Type == "NSXV_BACKED" {
		return Description{}, rest.Errorf(rest.ErrInvalid, "edge gateway %q is backed by NSX-V; only gateways of NSX-T are supported", reply.Name)
	}
	d := Description{ID: reply.ID, Name: reply.Name, Owner: reply.Owner, Org: reply.Org}
	for _, uplink := range reply.Uplinks {
		d.UsesIPSpaces = d.UsesIPSpaces || uplink.UsingIPSpace
		for _, subnet := range uplink.Subnets.Values {
			for _, r := range subnet.IPRanges.Values {
				d.Ranges = appendIPv4(d.Ranges, r.Start, r.End)
			}
		}
	}
	return d, nil
}

// UsedAddress is one use of an external address. An address can have several.
type UsedAddress struct {
	Address netip.Addr `json:"ipAddress"`
	// Category is PRIMARY_IP, SNAT, DNAT, Load_Balancer, or a kind of VPN.
	Category string `json:"category"`
}

// UsedAddresses lists the external addresses that the gateway's rules and services use.
func (g *Gateway) UsedAddresses(ctx context.Context, maxAge time.Duration) ([]UsedAddress, error) {
	return sharedList(ctx, g, &g.state.usedAddresses, maxAge, "used addresses", rest.Get(g.path("/usedIpAddresses")))
}

// claimTime is how long a claim lasts. It outlasts the wait in a long queue, after which the address is in use.
const claimTime = time.Hour

type claims struct {
	mu        sync.Mutex
	byAddress map[netip.Addr]claim
}

type claim struct {
	holder string
	made   time.Time
}

// Claim returns the first of the candidates that nobody else in this process has claimed, and claims it for the holder.
// VCD counts an address as used only once an object has it, so two callers would otherwise pick the same one.
//
// If the holder has claimed one of the candidates before, it gets that again. A claim lasts for an hour, or until Unclaim.
func (g *Gateway) Claim(holder string, candidates []netip.Addr) (_ netip.Addr, ok bool) {
	c := &g.state.claims
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAddress == nil {
		c.byAddress = map[netip.Addr]claim{}
	}
	maps.DeleteFunc(c.byAddress, func(_ netip.Addr, old claim) bool { return time.Since(old.made) > claimTime })

	var chosen netip.Addr
	for _, address := range candidates {
		old, claimed := c.byAddress[address]
		if claimed && old.holder == holder {
			chosen = address
			break
		}
		if !claimed && !chosen.IsValid() {
			chosen = address
		}
	}
	if chosen.IsValid() {
		c.byAddress[chosen] = claim{holder: holder, made: time.Now()}
	}
	return chosen, chosen.IsValid()
}

// Unclaim ends all claims of the holder.
func (g *Gateway) Unclaim(holder string) {
	c := &g.state.claims
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byAddress, func(_ netip.Addr, old claim) bool { return old.holder == holder })
}
