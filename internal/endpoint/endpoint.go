// Package endpoint keeps the load balancer that the key endpoint asks for, in front of the Machines of all classes that give its name.
//
// The API server of the target cluster may be behind an endpoint, so nothing here depends on that cluster. The members
// come from the Machines, their addresses from VCD, and the cluster's identity, if need be, from the classes' ledgers.
package endpoint

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// Manager makes, changes and removes endpoints. It decides by what VCD and the ledgers show. Only one caller at a time may work on each endpoint.
type Manager struct {
	Opener machineclass.Opener
	// HintAge is how old the listing with the VMs' addresses may be.
	HintAge time.Duration

	makeGateways sync.Once
	gateways     *edge.Gateways
}

// Request is what Sync needs to know and to store.
type Request struct {
	Name string
	// Classes are all classes, as the API server has them. A cache could still lack what the last call has stored.
	Classes  []*v1alpha1.MachineClass
	SecretOf func(*v1alpha1.MachineClass) *corev1.Secret
	// Frozen says why the login of a class must not be used now.
	Frozen func(class string) error
	// TargetDown says that no Machine can become Running now, since the target cluster cannot be reached.
	TargetDown bool
	// EditLedger stores, as a class's api.AnnotationEndpoints, what edit returns for the current class.
	EditLedger func(ctx context.Context, class string, edit func(*v1alpha1.MachineClass) (string, error)) error
	// Waiting is told, in a sentence, about a wait that may be long.
	Waiting func(what string)
}

// Result says how far Sync has come, also if it returns an error.
type Result struct {
	// Address is zero unless the endpoint exists.
	Address netip.AddrPort
	// Gateway is the name of its edge gateway.
	Gateway string
	// Served names the classes to whose Machines it leads.
	Served []string
	// Members is the number of addresses that it leads to.
	Members int
	// Left holds the Machines that are being deleted, and to which it is known to lead no more.
	Left []types.UID
	// AddressMissing says that a Machine should be a member, but that VCD shows no address for it yet.
	AddressMissing bool
	// Ready says that all is as the classes ask.
	Ready bool
	// Removing says that no class wants the endpoint any more, and Removed that this call has removed it.
	Removing, Removed bool

	// Conflict says how the classes disagree, and what follows from that.
	Conflict string
	// Refusals says, by the name of a class, why the endpoint cannot be as that class asks.
	Refusals map[string]error
	// Warnings are what the user should know about an endpoint that works.
	Warnings []string
}

func purposeOf(name string) owner.Purpose { return owner.Purpose{Use: owner.UseEndpoint, Key: name} }
