// Package placement writes on each Node where its VM runs: labels for the VDC, vApp,
// placement policy and host, and the provider ID if the Node lacks one.
package placement

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "placement"

const (
	// batchDelay lets the Nodes of one scale-up share a query.
	batchDelay = 2 * time.Second
	// periodsPerRefresh is how many inventory periods pass between two refreshes if no Node changes.
	// This loop's query returns whole records, so it costs VCD much more than the inventory's.
	periodsPerRefresh = 10
	// allNodes is the queue's only key, so that the classes of one VDC can share each query.
	allNodes = ""
)

// Config is what the loop runs on. It needs a target cluster.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Nodes  corelisters.NodeLister
	// InventoryPeriod is how soon a VM that the query did not show is looked for again.
	InventoryPeriod time.Duration
	Frozen          queue.Gate
}

// Loop labels new Nodes, and keeps the labels current as VMs move between hosts.
type Loop struct {
	*queue.Runner[string]
	Config
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config}
	l.Runner = queue.New(Name, 1, l.reconcile)
	return l
}

// NodeChanged asks for a refresh when a Node is new, or when one of its placement labels has been changed or removed.
func (l *Loop) NodeChanged(before, after *corev1.Node) {
	if after == nil {
		return
	}
	if before == nil || lostLabel(before, after) {
		l.AddAfter(allNodes, batchDelay)
	}
}

// MachineChanged asks for a refresh when a Machine gets its provider ID after its Node has already joined.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		return
	}
	newProviderID := before == nil || before.Spec.ProviderID != after.Spec.ProviderID
	if newProviderID && l.nodeToLabel(after) != nil {
		l.AddAfter(allNodes, batchDelay)
	}
}

// nodeToLabel returns nil if the Machine is being deleted, or has no VM or no Node yet.
func (l *Loop) nodeToLabel(machine *v1alpha1.Machine) *corev1.Node {
	if machine.DeletionTimestamp != nil || machine.Spec.ProviderID == "" {
		return nil
	}
	node, _ := l.Nodes.Get(machine.Name) // Absence is the only error.
	return node
}

func (l *Loop) reconcile(ctx context.Context, _ string) (time.Duration, error) {
	nodesByClass := map[string][]*corev1.Node{}
	for _, machine := range l.Store.CachedMachines() {
		if node := l.nodeToLabel(machine); node != nil {
			nodesByClass[machine.Spec.Class.Name] = append(nodesByClass[machine.Spec.Class.Name], node)
		}
	}

	period := l.Store.Stretched(l.InventoryPeriod)
	again := periodsPerRefresh * period
	var (
		classes  sync.WaitGroup
		mu       sync.Mutex
		failures error
	)
	// The classes ask at the same time, so that those of one VDC share a query however long it takes.
	for name, nodes := range nodesByClass {
		classes.Go(func() {
			complete, err := l.updateNodes(ctx, l.Store.CachedClass(name), nodes)
			mu.Lock()
			defer mu.Unlock()
			failures = errors.Join(failures, err)
			if !complete {
				again = period
			}
		})
	}
	classes.Wait()
	return wait.Jitter(again, 0.1), failures
}

// updateNodes updates the Nodes of one class. It reports false if a Node may still be waiting for its labels.
func (l *Loop) updateNodes(ctx context.Context, class *v1alpha1.MachineClass, nodes []*corev1.Node) (complete bool, failures error) {
	if class == nil || !api.Serves(class) {
		return true, nil
	}
	if l.Frozen(class.Name) != nil {
		return false, nil //nolint:nilerr // A freeze is no failure, and the safety loop has reported it.
	}
	for _, node := range nodes {
		failures = errors.Join(failures, l.setProviderID(ctx, node))
	}

	locations, err := l.Driver.Locations(ctx, class, l.Store.SecretOf(class))
	if err != nil {
		return false, errors.Join(failures, err)
	}
	complete = true
	for _, node := range nodes {
		// A query can lag or skip a VM, so a Node whose VM it lacks keeps the labels that it has.
		if at, found := locations[node.Name]; found {
			failures = errors.Join(failures, l.setLabels(ctx, node, at))
		} else if node.Labels[api.LabelVDC] == "" && store.Ready(node) {
			complete = false
		}
	}
	return complete, failures
}

// nodePatch is a JSON merge patch. A label whose value is nil is removed.
type nodePatch struct {
	Metadata struct {
		UID    types.UID          `json:"uid"`
		Labels map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec,omitzero"`
}

// patchNode sends the Node's UID with the patch, so that the API server refuses it for a later Node of the same name.
func (l *Loop) patchNode(ctx context.Context, node *corev1.Node, patch nodePatch) error {
	patch.Metadata.UID = node.UID
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = l.Store.Target.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
