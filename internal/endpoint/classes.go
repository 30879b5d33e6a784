package endpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// NamesOf returns the endpoints that a class has to do with: the one that it names, and those that its ledger lists.
func NamesOf(class *v1alpha1.MachineClass) (names []string) {
	if spec, _ := api.DecodeProviderSpecFromMachineClass(class); spec.Endpoint != nil && api.Serves(class) {
		names = append(names, spec.Endpoint.Name)
	}
	entries, _ := record.EndpointsOf(class) // Sync reports a ledger that cannot be read.
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Unclear returns a mistake in the class that may hide the name of an endpoint, or nil. A misspelt key reads like no key.
func Unclear(class *v1alpha1.MachineClass) error {
	if _, err := record.EndpointsOf(class); err != nil {
		return err
	}
	spec, err := api.DecodeProviderSpecFromMachineClass(class)
	if spec.Endpoint != nil && api.Serves(class) {
		return nil
	}
	return err
}

// mayAskForInternal reads endpoint.internal from a class that has a mistake. It also counts a misspelt key, and a value that cannot be read.
func mayAskForInternal(class *v1alpha1.MachineClass) bool {
	var spec map[string]json.RawMessage
	_ = json.Unmarshal(class.ProviderSpec.Raw, &spec) // What is no object asks for nothing.
	for name, value := range spec {
		var keys map[string]json.RawMessage
		if !usertext.SameOrResembles(name, "endpoint") || json.Unmarshal(value, &keys) != nil {
			continue
		}
		for key, value := range keys {
			if usertext.SameOrResembles(key, "internal") && !strings.EqualFold(key, "external") && string(value) != "null" && usertext.MayBeTrue(strings.Trim(string(value), `"`)) {
				return true
			}
		}
	}
	return false
}

// AddressOf returns the address of the class's endpoint, as far as its ledger knows it. It is zero for a copied ledger.
func AddressOf(class *v1alpha1.MachineClass) netip.AddrPort {
	if names := NamesOf(class); len(names) > 0 {
		if entry := record.EndpointOf(class, names[0]); entry != nil && entry.WrittenOn(class) {
			return entry.Address
		}
	}
	return netip.AddrPort{}
}

// Conflict says how the classes disagree about the endpoint. It is empty if they do not.
func Conflict(name string, classes []*v1alpha1.MachineClass) string {
	_, conflict := agreedSpec(partiesTo(name, classes, nil))
	return conflict
}

// party is a class that has to do with one endpoint.
type party struct {
	object *v1alpha1.MachineClass
	// spec is nil unless the class names the endpoint.
	spec *api.Endpoint
	// entry is nil unless its ledger lists the endpoint.
	entry *record.Endpoint
	// unclear is the mistake that keeps it from saying whether it wants the endpoint.
	unclear  error
	machines []*v1alpha1.Machine

	// login is the class with a client of VCD. If it is nil, loginErr says why.
	login    *machineclass.Class
	loginErr error
}

// partiesTo returns the classes that have to do with the endpoint, oldest first.
func partiesTo(name string, classes []*v1alpha1.MachineClass, machines []*v1alpha1.Machine) (parties []*party) {
	for _, class := range classes {
		if !slices.Contains(NamesOf(class), name) {
			continue
		}
		p := &party{object: class, entry: record.EndpointOf(class, name), unclear: Unclear(class)}
		if spec, _ := api.DecodeProviderSpecFromMachineClass(class); p.unclear == nil && spec.Endpoint != nil && spec.Endpoint.Name == name {
			p.spec = spec.Endpoint
		}
		p.machines = slices.DeleteFunc(slices.Clone(machines), func(m *v1alpha1.Machine) bool { return m.Spec.Class.Name != class.Name })
		parties = append(parties, p)
	}
	slices.SortFunc(parties, func(a, b *party) int {
		return cmp.Or(a.object.CreationTimestamp.Compare(b.object.CreationTimestamp.Time), cmp.Compare(a.name(), b.name()))
	})
	return parties
}

func (p *party) name() string   { return p.object.Name }
func (p *party) holds() bool    { return p.entry != nil }
func (p *party) deleting() bool { return p.object.DeletionTimestamp != nil }

// wants reports whether the endpoint must stay for this class. It stays while the Machines of a deleted class are
// drained, since a drain needs the API server.
func (p *party) wants() bool {
	if p.deleting() && len(p.machines) == 0 {
		return false
	}
	return p.spec != nil || p.unclear != nil
}

func those(parties []*party, keep func(*party) bool) []*party {
	return slices.DeleteFunc(slices.Clone(parties), func(p *party) bool { return !keep(p) })
}

// agreedSpec returns what the classes ask for or, if they disagree, a description of that. It returns neither if none of them can
// be read. A class that is being deleted has a say only if all are, so deleting the old class ends the disagreement of a roll.
func agreedSpec(parties []*party) (spec *api.Endpoint, conflict string) {
	voters := those(parties, func(p *party) bool { return p.spec != nil })
	if staying := those(voters, func(p *party) bool { return !p.deleting() }); len(staying) > 0 {
		voters = staying
	}
	if len(voters) == 0 {
		return nil, ""
	}
	first := voters[0]
	for _, other := range voters[1:] {
		if keys := differingKeys(first.spec, other.spec); len(keys) > 0 {
			return nil, fmt.Sprintf("classes %q and %q differ in %s", first.name(), other.name(), strings.Join(keys, ", "))
		}
	}
	return first.spec, ""
}

func differingKeys(a, b *api.Endpoint) (keys []string) {
	lacks := func(ports []api.EndpointPort) func(api.EndpointPort) bool {
		return func(port api.EndpointPort) bool { return !slices.Contains(ports, port) }
	}
	for _, key := range []struct {
		name string
		same bool
	}{
		{"port", a.Port == b.Port},
		{"targetPort", a.TargetPort == b.TargetPort},
		{"protocol", a.Protocol == b.Protocol},
		{"additionalPorts", len(a.AdditionalPorts) == len(b.AdditionalPorts) && !slices.ContainsFunc(a.AdditionalPorts, lacks(b.AdditionalPorts))},
		{"address", a.Address == b.Address},
		{"internal", a.Internal == b.Internal},
		{"internalRange", a.InternalRange == b.InternalRange},
		{"sourceRanges", slices.Equal(a.SourceRanges, b.SourceRanges)},
		{"serviceEngineGroup", strings.EqualFold(a.ServiceEngineGroup, b.ServiceEngineGroup)},
		{"ipSpace", strings.EqualFold(a.IPSpace, b.IPSpace)},
		{"replaceFirewallRules", a.ReplaceFirewallRules == b.ReplaceFirewallRules},
	} {
		if !key.same {
			keys = append(keys, "endpoint."+key.name)
		}
	}
	return keys
}

// canStandInFor reports whether the Machines of this class listen at all the ports at which the other's do.
func (p *party) canStandInFor(other *party) bool {
	if p.spec == nil || other.spec == nil {
		return false
	}
	for _, needed := range other.spec.Ports() {
		listens := func(port api.EndpointPort) bool {
			return port.TargetPort == needed.TargetPort && port.Protocol == needed.Protocol
		}
		if !slices.ContainsFunc(p.spec.Ports(), listens) {
			return false
		}
	}
	return true
}
