package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

const (
	// maxEndpointName makes sure that the ownership mark fits into the description of a load balancer's parts.
	maxEndpointName = 32
	// maxEndpointPorts is far above what a pool needs. Each port takes a virtual service, of which a gateway has few.
	maxEndpointPorts = 16
	maxSourceRanges  = 100
	maxPort          = 65535
)

// Protocol is the protocol of an endpoint's port.
type Protocol string

// These are the protocols that VCD can balance.
const (
	ProtocolTCP Protocol = "TCP"
	ProtocolUDP Protocol = "UDP"
)

// Endpoint is the key endpoint of a providerSpec: a load balancer in front of the Machines of all classes that give its name.
type Endpoint struct {
	Name string
	// EndpointPort is the first port, which the endpoint's address is shown with.
	EndpointPort
	AdditionalPorts []EndpointPort

	// Address is zero to leave the choice to the controller.
	Address  netip.Addr
	Internal bool
	// InternalRange is zero for the default range.
	InternalRange AddressRange
	// SourceRanges are sorted, and hold no range twice. If there are none, anybody may connect.
	SourceRanges []netip.Prefix

	ServiceEngineGroup   string
	IPSpace              string
	ReplaceFirewallRules bool
}

// EndpointPort is one port of an endpoint. After decoding, all its fields are set.
type EndpointPort struct {
	Port, TargetPort int
	Protocol         Protocol
}

// String returns the port as Kubernetes shows it, such as 443/TCP.
func (p EndpointPort) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

// AddressRange is a run of addresses that includes both its ends.
type AddressRange struct{ First, Last netip.Addr }

// Ports returns all ports, beginning with the first.
func (e *Endpoint) Ports() []EndpointPort {
	return slices.Concat([]EndpointPort{e.EndpointPort}, e.AdditionalPorts)
}

func (e *Endpoint) reader() reader {
	r := object(slices.Concat([]key{
		{name: "name", required: true, hint: "a name that all classes of the pool give, such as api", read: scalar(&e.Name, parseEndpointName).warnUnlessText()},
	}, e.keys(), []key{
		{name: "additionalPorts", otherToolsWord: "ports", read: listOf(&e.AdditionalPorts, maxEndpointPorts-1, (*EndpointPort).reader)},
		{name: "address", otherToolsWord: "host", read: scalar(&e.Address, parseIPv4)},
		{name: "internal", read: boolean(&e.Internal)},
		{name: "internalRange", otherToolsWord: "onearm", read: scalar(&e.InternalRange, parseAddressRange)},
		{name: "sourceRanges", otherToolsWord: "cidr", read: sourceRanges(&e.SourceRanges)},
		{name: "serviceEngineGroup", read: name(&e.ServiceEngineGroup, maxNameLength)},
		{name: "ipSpace", read: name(&e.IPSpace, maxNameLength)},
		{name: "replaceFirewallRules", read: boolean(&e.ReplaceFirewallRules)},
	}))
	decodeKeys := r.decode
	r.decode = func(v value, path *field.Path) fieldErrors {
		errs := decodeKeys(v, path)
		if e.Internal && len(e.SourceRanges) > 0 {
			errs = append(errs, field.Forbidden(path.Child("sourceRanges"), "the gateway's firewall does not see traffic to an internal address; remove them, or remove internal"))
		}
		return append(errs, e.completePorts(path)...)
	}
	return r
}

func (p *EndpointPort) keys() []key {
	return []key{
		{name: "port", required: true, hint: "the port that clients connect to, such as 6443", read: count(&p.Port, maxPort)},
		{name: "targetPort", otherToolsWord: "nodeport", read: count(&p.TargetPort, maxPort)},
		{name: "protocol", read: oneOf(&p.Protocol, ProtocolTCP, ProtocolUDP)},
	}
}

func (p *EndpointPort) reader() reader {
	return object(p.keys()).orShortForm(count(&p.Port, maxPort))
}

// completePorts fills in the defaults, and refuses a port that is given twice.
func (e *Endpoint) completePorts(path *field.Path) (errs fieldErrors) {
	complete := func(p *EndpointPort) {
		p.TargetPort, p.Protocol = cmp.Or(p.TargetPort, p.Port), cmp.Or(p.Protocol, ProtocolTCP)
	}
	complete(&e.EndpointPort)
	seen := map[string]bool{e.String(): true}
	for i := range e.AdditionalPorts {
		p := &e.AdditionalPorts[i]
		complete(p)
		if p.Port != 0 && seen[p.String()] {
			errs = append(errs, invalid(path.Child("additionalPorts").Index(i), fmt.Sprintf("the endpoint has the port %s already", p))...)
		}
		seen[p.String()] = true
	}
	return errs
}

// parseEndpointName takes any letter case, so that two classes cannot make two endpoints by a slip of the shift key.
func parseEndpointName(text string) (string, error) {
	text = strings.ToLower(text)
	if len(text) > maxEndpointName || len(validation.IsDNS1123Label(text)) > 0 {
		return "", fmt.Errorf("must be at most %d letters, digits and hyphens, with no hyphen at either end; it is not a host name", maxEndpointName)
	}
	return text, nil
}

func parseIPv4(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() || !address.IsGlobalUnicast() {
		return netip.Addr{}, errors.New("must be one IPv4 address without a port, such as 203.0.113.10")
	}
	return address, nil
}

func parseAddressRange(text string) (AddressRange, error) {
	first, last, _ := strings.Cut(text, "-")
	var r AddressRange
	var firstErr, lastErr error
	r.First, firstErr = parseIPv4(strings.TrimSpace(first))
	r.Last, lastErr = parseIPv4(strings.TrimSpace(last))
	if firstErr != nil || lastErr != nil || r.Last.Less(r.First) {
		return AddressRange{}, errors.New("must be a first and a last IPv4 address, such as 192.168.8.2-192.168.8.100")
	}
	return r, nil
}

// sourceRanges reads a list, or text with commas. A single address stands for itself.
func sourceRanges(dst *[]netip.Prefix) reader {
	var items []string
	list := hostList(&items)
	return reader{decode: func(v value, path *field.Path) (errs fieldErrors) {
		// A value that holds no range at all must not open the endpoint to everybody.
		if len(list.decode(v, path)) > 0 || len(items) == 0 {
			return invalid(path, "must be a list of ranges, such as 198.51.100.0/24; leave the key out to let anybody connect")
		}
		if len(items) > maxSourceRanges {
			return fieldErrors{field.TooMany(path, len(items), maxSourceRanges)}
		}
		for _, item := range items {
			text := item
			if !strings.Contains(text, "/") {
				text += "/32"
			}
			prefix, err := netip.ParsePrefix(text)
			if err != nil || !prefix.Addr().Is4() {
				errs = append(errs, invalid(path, fmt.Sprintf("%q: must be an IPv4 address or range, such as 198.51.100.0/24", usertext.Truncate(item)))...)
				continue
			}
			if prefix != prefix.Masked() {
				errs = append(errs, warning(path, fmt.Sprintf("has %s, which is read as the whole range %s", prefix, prefix.Masked()))...)
			}
			*dst = append(*dst, prefix.Masked())
		}
		slices.SortFunc(*dst, netip.Prefix.Compare)
		*dst = slices.Compact(*dst)
		return errs
	}}
}
