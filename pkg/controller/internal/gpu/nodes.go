package gpu

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
)

const (
	nodeWorkers = 4
	// youth is the age up to which a Node can be tainted. An older one may be running pods that need no GPU.
	youth = 5 * time.Minute
)

// nodeFacts decide whether a Node should carry the taint.
type nodeFacts struct {
	inGPUPool bool
	// hadGPU includes having one now.
	hadGPU   bool
	tainted  bool
	age      time.Duration
	mode     taintMode
	operator operatorState
	// overdue is true from the timeout until the first GPU.
	overdue bool
	// stranded is an overdue Node in a cluster where no Node is open to other pods.
	stranded bool
}

// wantsTaint lifts the taint, also one that the kubelet has set, wherever it
// could keep away the very pods that bring the GPU.
func (f nodeFacts) wantsTaint() bool {
	switch {
	case !f.inGPUPool, f.hadGPU, f.mode == taintNever:
		return false
	case f.mode == taintAuto && f.overdue && (f.stranded || !f.tainted):
		// The driver may be waiting for cluster DNS, which needs a Node without the taint.
		return false
	case f.mode == taintAlways, f.operator == operatorOurs:
		return f.tainted || f.age < youth
	}
	return f.tainted && f.operator == operatorUnknown
}

func hasGPU(node *corev1.Node) bool {
	for name, amount := range node.Status.Allocatable {
		// nvidia.com/gpu.shared is a time-sliced GPU, and nvidia.com/mig-* a slice under the mixed strategy.
		if (strings.HasPrefix(string(name), "nvidia.com/gpu") || strings.HasPrefix(string(name), "nvidia.com/mig-")) && amount.Sign() > 0 {
			return true
		}
	}
	return false
}

func isOurTaint(taint corev1.Taint) bool { return taint.Key == api.TaintGPUPending }

// isOpen tells whether pods that do not tolerate our taint can run on the Node.
func isOpen(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, isOurTaint) && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (l *Loop) anyNodeOpen() bool {
	nodes, _ := l.Nodes.List(labels.Everything()) // a cache cannot fail
	return slices.ContainsFunc(nodes, isOpen)
}

// gpuNode is a Node with its Machine, and the settings that apply to it.
type gpuNode struct {
	*corev1.Node
	machine  *v1alpha1.Machine
	settings nodeSettings
}

func (l *Loop) reconcileNode(ctx context.Context, name string) (time.Duration, error) {
	node, _ := l.Nodes.Get(name) // absence is the only error
	machine := l.Store.CachedMachine(name)
	if node == nil || machine == nil || machine.DeletionTimestamp != nil {
		l.metrics.setOverdue(name, false)
		return 0, nil
	}
	if l.ShootFrozen("") != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure.
	}

	return l.tendNode(ctx, gpuNode{Node: node, machine: machine, settings: l.nodeSettings()})
}

func (l *Loop) nodeSettings() nodeSettings {
	if s, _ := l.settings.current(); s != nil {
		return s.Nodes
	}
	return defaultSettings().Nodes
}

func (l *Loop) tendNode(ctx context.Context, n gpuNode) (time.Duration, error) {
	_, seen := n.Annotations[api.AnnotationGPUSeen]
	facts := nodeFacts{
		inGPUPool: isGPUClass(l.Store.CachedClass(n.machine.Spec.Class.Name)),
		hadGPU:    seen || hasGPU(n.Node),
		tainted:   slices.ContainsFunc(n.Spec.Taints, isOurTaint),
		age:       time.Since(n.CreationTimestamp.Time),
		mode:      n.settings.Taint,
		operator:  l.currentOperator().state,
	}
	facts.overdue = !facts.hadGPU && facts.age >= n.settings.Timeout.Duration
	facts.stranded = facts.overdue && facts.tainted && !l.anyNodeOpen()
	firstGPU := facts.inGPUPool && facts.hadGPU && !seen
	if firstGPU || facts.wantsTaint() != facts.tainted {
		// The write brings the Node back here.
		return 0, l.writeNode(ctx, n, facts.wantsTaint(), firstGPU)
	}
	layoutAgain, layoutErr := l.tendLayout(ctx, n)
	if !facts.inGPUPool {
		l.metrics.setOverdue(n.Name, false)
		return layoutAgain, layoutErr
	}

	migAgain, migErr := l.tendMIG(ctx, n)
	waitAgain, waitErr := l.tendWait(ctx, n, facts)
	return soonest(layoutAgain, soonest(migAgain, waitAgain)), errors.Join(layoutErr, migErr, waitErr)
}

func (l *Loop) writeNode(ctx context.Context, n gpuNode, tainted, firstGPU bool) error {
	node := n.DeepCopy()
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOurTaint)
	if tainted {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: api.TaintGPUPending, Effect: corev1.TaintEffectNoSchedule})
	}
	// The pool is forgiven first, since the annotation says that it has been. If that fails the taint still goes.
	var forgiving error
	if firstGPU {
		if forgiving = l.forgivePool(ctx, n.machine); forgiving == nil {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationGPUSeen, time.Now().UTC().Format(time.RFC3339))
		}
	}
	if _, err := l.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil || forgiving != nil {
		return errors.Join(err, forgiving)
	}
	if firstGPU {
		l.Store.Event(n.machine, corev1.EventTypeNormal, "GPUReady", "The Node has an allocatable GPU")
	}
	return nil
}

// soonest treats zero as never.
func soonest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
