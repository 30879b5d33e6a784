// Package standin does what a journey needs of the shoot's kube-controller-manager, CSI driver and
// GPU operator. Each stand-in is made before the informers start, and run once they have synced.
package standin

import (
	"context"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
)

// Taints keeps the not-ready and unreachable taints in step with each Node's Ready condition.
// It evicts nothing.
type Taints struct {
	client kubernetes.Interface
	nodes  corelisters.NodeLister
	loop   *loop.Loop[string]
}

// NewTaints returns the stand-in for the node lifecycle controller's taints.
func NewTaints(client kubernetes.Interface, factory informers.SharedInformerFactory, log *slog.Logger) (*Taints, error) {
	nodes := factory.Core().V1().Nodes()
	t := &Taints{client: client, nodes: nodes.Lister()}
	t.loop = loop.New(log.With("loop", "taints"), t.reconcile)
	return t, loop.Watch(nodes.Informer(), func(node *corev1.Node) { t.loop.Add(node.Name) })
}

// Run works until ctx ends.
func (t *Taints) Run(ctx context.Context) { t.loop.Run(ctx, 4) }

func (t *Taints) reconcile(ctx context.Context, name string) error {
	node, err := t.nodes.Get(name)
	if err != nil {
		return err
	}
	taints := wantedTaints(node)
	if slices.EqualFunc(taints, node.Spec.Taints, func(a, b corev1.Taint) bool { return a.MatchTaint(&b) }) {
		return nil
	}
	node = node.DeepCopy()
	node.Spec.Taints = taints
	_, err = t.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

func wantedTaints(node *corev1.Node) []corev1.Taint {
	key := map[corev1.ConditionStatus]string{
		corev1.ConditionFalse:   corev1.TaintNodeNotReady,
		corev1.ConditionUnknown: corev1.TaintNodeUnreachable,
	}[state.NodeReadiness(node)]

	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Key != key && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
	})
	if key == "" || slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == key }) {
		return taints
	}
	return append(taints,
		corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Now())},
	)
}
