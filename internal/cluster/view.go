// Package cluster answers what the work on VMs needs to know of Kubernetes: which Machines and
// standbys there are, where they are placed, and which marks in VCD are this cluster's.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/deadnode"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Client is what the driver needs of Kubernetes.
type Client interface {
	// Machine reads a Machine from the API server. It returns nil if there is none.
	Machine(ctx context.Context, name string) (*v1alpha1.Machine, error)
	// CachedMachines and CachedClasses return, in a new slice, what is known without asking.
	CachedMachines() []*v1alpha1.Machine
	CachedClasses() []*v1alpha1.MachineClass
	// Annotate sets one annotation on the Machine of a request.
	Annotate(ctx context.Context, machine *v1alpha1.Machine, key, value string) error
	// Node reads a Node from the API server. It returns nil if there is none.
	Node(ctx context.Context, name string) (*corev1.Node, error)
	// Eventf records an Event.
	Eventf(object runtime.Object, eventType, reason, format string, args ...any)
}

// View is a Client that also knows the cluster's identity. It is safe for concurrent use.
type View struct {
	Client
	// target and keeper are nil without a target cluster.
	target kubernetes.Interface
	keeper *identity.Keeper
	// inheritanceKnown is set once it has been worked out which marks of the first release are this cluster's.
	inheritanceKnown atomic.Bool
}

// NewView returns a View. The target is the cluster that nodes join, or nil.
func NewView(client Client, target kubernetes.Interface) *View {
	view := &View{Client: client, target: target}
	if target != nil {
		view.keeper = identity.NewKeeper(target.CoreV1())
	}
	return view
}

// DeadNode returns the Node of a VM that is being deleted. Its Events go to the object.
func (v *View) DeadNode(name, providerID string, object runtime.Object) deadnode.Node {
	return deadnode.Node{
		Client: v.target, Name: name, ProviderID: providerID,
		Eventf: func(eventType, reason, format string, args ...any) {
			v.Eventf(object, eventType, reason, format, args...)
		},
	}
}

// TaintUninitialized is on a Node whose kubelet waits for a cloud controller, which will set the provider ID.
// It is repeated here so that the machine controller need not link k8s.io/cloud-provider.
const TaintUninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// NodeName returns the name of the Machine's Node, which may not exist.
func NodeName(machine *v1alpha1.Machine) string {
	return cmp.Or(machine.Labels[v1alpha1.NodeLabelKey], machine.Name)
}

// ProviderIDs maps the name of each cached Machine to its provider ID, which may be empty.
func (v *View) ProviderIDs() map[string]string {
	ids := map[string]string{}
	for _, machine := range v.CachedMachines() {
		ids[machine.Name] = machine.Spec.ProviderID
	}
	return ids
}

// Standbys returns the entries of all classes' ledgers. It skips a ledger that cannot be read, which the standby loop reports.
func (v *View) Standbys() (all []record.Standby) {
	for _, class := range v.CachedClasses() {
		entries, _ := record.StandbysOf(class)
		all = append(all, entries...)
	}
	return all
}

// Placements returns those of all cached Machines and standbys, but for those that were copied from another cluster.
func (v *View) Placements() []*record.Placement {
	return v.placements(func(string) bool { return true })
}

// PlacementsOf is Placements for the Machines and standbys of one class.
func (v *View) PlacementsOf(className string) []*record.Placement {
	return v.placements(func(name string) bool { return name == className })
}

func (v *View) placements(wanted func(className string) bool) (all []*record.Placement) {
	add := func(p *record.Placement, namespace string) {
		// The commands have no identity, and must still see where their cluster's VMs are.
		if !v.HasIdentity() || v.OwnsSite(p.Site, namespace) {
			all = append(all, p)
		}
	}
	for _, machine := range v.CachedMachines() {
		if !wanted(machine.Spec.Class.Name) {
			continue
		}
		if p, _ := record.PlacementOf(machine); p != nil {
			add(p, machine.Namespace)
		}
	}
	for _, class := range v.CachedClasses() {
		if !wanted(class.Name) {
			continue
		}
		entries, _ := record.StandbysOf(class)
		for _, entry := range entries {
			add(&entry.Placement, class.Namespace)
		}
	}
	return all
}

// NodeAgrees reports whether the Machine and its Node name the same VM.
func (v *View) NodeAgrees(ctx context.Context, machine *v1alpha1.Machine) (bool, error) {
	vmID, _ := api.ParseProviderID(machine.Spec.ProviderID)
	if vmID == "" {
		return false, nil
	}
	node, err := v.Node(ctx, machine.Name)
	if err != nil {
		return false, fmt.Errorf("read Node %q, to see whether its VM is this cluster's: %w", machine.Name, err)
	}
	if node == nil {
		return false, nil
	}
	nodeVMID, _ := api.ParseProviderID(node.Spec.ProviderID)
	return nodeVMID == vmID, nil
}
