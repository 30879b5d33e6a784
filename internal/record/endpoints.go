package record

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Endpoint says where an endpoint is in VCD. Each class that it leads to lists it, from before its first part is made.
type Endpoint struct {
	Name      string `json:"name"`
	Host      string `json:"host"`
	Org       string `json:"org"`
	Gateway   string `json:"gateway"`
	GatewayID string `json:"gatewayID"`
	// Cluster is the providerSpec.cluster in its marks.
	Cluster string `json:"cluster"`
	// Address holds its first port too. It is zero until the endpoint has been complete once.
	Address netip.AddrPort `json:"address,omitzero"`
	// Note is what internal/loadbalancer must remember while it allocates an address.
	Note string `json:"note,omitempty"`

	// These three are the cluster's identity as it was last read. The identity itself is kept in the target
	// cluster, whose API server may be behind this very endpoint.
	Identity  string   `json:"identity,omitempty"`
	Former    []string `json:"former,omitempty"`
	Inherited []string `json:"inherited,omitempty"`
	// ClassUID is that of the class on which the entry was written.
	ClassUID types.UID `json:"classUID"`
}

// WrittenOn reports whether the entry was written on the class, and not copied to it. A copy of a class gets another UID.
func (e Endpoint) WrittenOn(class *v1alpha1.MachineClass) bool {
	return e.ClassUID != "" && e.ClassUID == class.UID
}

// Self returns the identity of the controller that wrote the entry.
func (e Endpoint) Self() identity.Identity {
	return identity.Identity{ID: e.Identity, Former: e.Former, Inherited: e.Inherited, Anonymous: e.Identity == ""}
}

// OwnerName returns the name of the owner that made the endpoint from the namespace.
func (e Endpoint) OwnerName(namespace string) string {
	return owner.Owner{Namespace: namespace, Cluster: e.Cluster}.String()
}

// endpointLedger has more than one entry only after the class has given its endpoint another name, until the former one is gone.
type endpointLedger struct {
	Version   int        `json:"version"`
	Endpoints []Endpoint `json:"endpoints"`
}

// EndpointsOf returns the entries of the class's api.AnnotationEndpoints.
func EndpointsOf(class *v1alpha1.MachineClass) ([]Endpoint, error) {
	text := class.Annotations[api.AnnotationEndpoints]
	if text == "" {
		return nil, nil
	}
	var ledger endpointLedger
	incomplete := func(e Endpoint) bool { return e.Name == "" || e.GatewayID == "" }
	if json.Unmarshal([]byte(text), &ledger) != nil || ledger.Version != version || slices.ContainsFunc(ledger.Endpoints, incomplete) {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it, or remove it so that the controller looks for the endpoint on the gateway of the class's network", api.AnnotationEndpoints)
	}
	return ledger.Endpoints, nil
}

// EndpointOf returns the class's entry of that name. It is nil if there is none, or if the ledger cannot be read.
func EndpointOf(class *v1alpha1.MachineClass, name string) *Endpoint {
	entries, _ := EndpointsOf(class)
	if i := slices.IndexFunc(entries, func(e Endpoint) bool { return e.Name == name }); i >= 0 {
		return &entries[i]
	}
	return nil
}

// EncodeEndpoints returns the value of api.AnnotationEndpoints, which is empty for no endpoints.
func EncodeEndpoints(entries []Endpoint) string {
	if len(entries) == 0 {
		return ""
	}
	return encode(endpointLedger{Version: version, Endpoints: entries})
}
