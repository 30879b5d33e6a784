// Package placement writes on each Node where its VM runs: labels, and the provider ID if the Node lacks one.
package placement

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Name is the loop's name in --controllers.
const Name = "placement"

const (
	// gather lets the Nodes of one wave share a query.
	gather = 2 * time.Second
	// periodsPerLook keeps this query, which returns whole records, much rarer than the inventory's.
	periodsPerLook = 10
	// all is the only key, so that the classes of one VDC share each query.
	all = ""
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

// Loop keeps the labels current, as VMs move between hosts.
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

// NodeChanged labels a new Node, and one that has lost a label.
func (l *Loop) NodeChanged(before, after *corev1.Node) {
	if after == nil {
		return
	}
	lost := before == nil
	for key := range labelsOf(spi.Location{}) {
		lost = lost || before.Labels[key] != "" && before.Labels[key] != after.Labels[key]
	}
	if lost {
		l.AddAfter(all, gather)
	}
}

// MachineChanged covers a Node that has joined before its Machine had a provider ID.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after != nil && (before == nil || before.Spec.ProviderID != after.Spec.ProviderID) && l.node(after) != nil {
		l.AddAfter(all, gather)
	}
}

func (l *Loop) node(machine *v1alpha1.Machine) *corev1.Node {
	if machine.DeletionTimestamp != nil || machine.Spec.ProviderID == "" {
		return nil
	}
	node, _ := l.Nodes.Get(machine.Name) // absence is the only error
	return node
}

func (l *Loop) reconcile(ctx context.Context, _ string) (time.Duration, error) {
	nodes := map[string][]*corev1.Node{}
	for _, machine := range l.Store.CachedMachines() {
		if node := l.node(machine); node != nil {
			nodes[machine.Spec.Class.Name] = append(nodes[machine.Spec.Class.Name], node)
		}
	}

	again := periodsPerLook * l.InventoryPeriod
	var failures error
	for name, ofClass := range nodes {
		complete, err := l.label(ctx, l.Store.CachedClass(name), ofClass)
		if failures = errors.Join(failures, err); !complete {
			again = l.InventoryPeriod
		}
	}
	return wait.Jitter(again, 0.1), failures
}

// label reports whether all Nodes have labels now. One whose VM the query lacks keeps those that it has.
func (l *Loop) label(ctx context.Context, class *v1alpha1.MachineClass, nodes []*corev1.Node) (complete bool, err error) {
	if class == nil || !api.Serves(class) {
		return true, nil
	}
	if l.Frozen(class.Name) != nil {
		return false, nil //nolint:nilerr // A freeze is announced by the safety loop.
	}
	for _, node := range nodes {
		err = errors.Join(err, l.setProviderID(ctx, node))
	}
	locations, unread := l.Driver.Locations(ctx, class, l.Store.SecretOf(class))
	if unread != nil {
		return false, errors.Join(err, unread)
	}
	complete = true
	for _, node := range nodes {
		if at, found := locations[node.Name]; found {
			err = errors.Join(err, l.patch(ctx, node, at))
		} else if node.Labels[api.LabelVDC] == "" && store.Ready(node) {
			complete = false
		}
	}
	return complete, err
}

// nodePatch is a JSON merge patch, in which a nil label is removed.
type nodePatch struct {
	Metadata struct {
		UID    types.UID          `json:"uid"`
		Labels map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec,omitzero"`
}

// send changes only this Node, and not a later one of its name.
func (l *Loop) send(ctx context.Context, node *corev1.Node, patch nodePatch) error {
	patch.Metadata.UID = node.UID
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = l.Store.Target.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
