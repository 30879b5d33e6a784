package mig

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
)

// HoldLayouts returns a client of the shoot for MCM's library. The library copies a pool's labels to all its Nodes at
// once, but a new MIG layout takes a Node's GPUs out of service. So when the library updates such a Node, this client
// keeps the old layout and marks the Node instead. ChangeLayout then changes the marked Nodes one at a time.
func HoldLayouts(shoot kubernetes.Interface) kubernetes.Interface { return holdingClientset{shoot} }

type holdingClientset struct{ kubernetes.Interface }

func (c holdingClientset) CoreV1() typedcorev1.CoreV1Interface {
	return holdingCore{c.Interface.CoreV1()}
}

type holdingCore struct{ typedcorev1.CoreV1Interface }

func (c holdingCore) Nodes() typedcorev1.NodeInterface {
	return holdingNodes{c.CoreV1Interface.Nodes()}
}

type holdingNodes struct{ typedcorev1.NodeInterface }

func (h holdingNodes) Update(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (*corev1.Node, error) {
	// A Node that has never had a GPU has nothing in service, and gets its first layout at once.
	if !hasMIGManager(node) || !metav1.HasAnnotation(node.ObjectMeta, api.AnnotationGPUSeen) {
		return h.NodeInterface.Update(ctx, node, options)
	}
	current, err := h.Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if layout := pools.LayoutIn(current.Labels); layout != pools.LayoutIn(node.Labels) {
		node = node.DeepCopy()
		node.Labels[pools.MIGConfigLabel] = layout
		node.Annotations[api.AnnotationMIGChange] = cmp.Or(node.Annotations[api.AnnotationMIGChange], record.MIGChange{}.Encode())
	}
	return h.NodeInterface.Update(ctx, node, options)
}

// hasMIGManager reports whether the Node runs a MIG manager. That includes one that the operator has paused, which it
// shows by other values of the label than "true".
func hasMIGManager(node *corev1.Node) bool {
	deploy := node.Labels[pools.MIGDeployLabel]
	return deploy != "" && deploy != "false"
}
