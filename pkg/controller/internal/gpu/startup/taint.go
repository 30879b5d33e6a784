// Package startup looks after a new Node of a GPU pool until it has an allocatable GPU. It keeps pods off the Node with
// a taint, reports a Node that is overdue, and replaces its Machine if the settings ask for that.
package startup

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/operator"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/settings"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// youth is the age up to which a Node can be tainted. An older one may be running pods that need no GPU.
const youth = 5 * time.Minute

// Config is what a Manager works with.
type Config struct {
	Store       *store.Store
	Deployments machinelisters.MachineDeploymentLister
	Nodes       corelisters.NodeLister
	Operator    *operator.Tracker
	// ReplacementFrozen says when no Machine may be deleted.
	ReplacementFrozen queue.Gate
	Metrics           prometheus.Registerer
}

// Manager looks after the new Nodes. Several workers may call it at once, each for another Node.
type Manager struct {
	Config
	// replacing makes the workers take turns at deleting a Machine.
	replacing sync.Mutex

	// mu guards overdue, which holds the names of the Nodes that overdueGauge counts.
	mu           sync.Mutex
	overdue      sets.Set[string]
	overdueGauge prometheus.Gauge
}

// New returns a Manager.
func New(config Config) *Manager {
	return &Manager{Config: config, overdue: sets.New[string](), overdueGauge: promauto.With(config.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "mcm_vcd_gpu_nodes_overdue",
		Help: "Nodes of GPU pools that have not had an allocatable GPU within the timeout.",
	})}
}

// Facts decide whether a Node should carry the taint.
type Facts struct {
	InGPUPool bool
	// hadGPU includes having one now.
	hadGPU   bool
	tainted  bool
	age      time.Duration
	mode     settings.TaintMode
	operator operator.State
	// overdue is true from the timeout until the first GPU.
	overdue bool
	// stranded is an overdue Node in a cluster where no Node is open to other pods.
	stranded bool
	// firstGPU is true from the moment that the Node has a GPU until its annotation says so.
	firstGPU bool
}

// Observe gathers the facts about a Node from the caches.
func (m *Manager) Observe(n pools.Node) Facts {
	_, seen := n.Annotations[api.AnnotationGPUSeen]
	facts := Facts{
		InGPUPool: pools.IsGPUClass(m.Store.CachedClass(n.Machine.Spec.Class.Name)),
		hadGPU:    seen || hasGPU(n.Node),
		tainted:   slices.ContainsFunc(n.Spec.Taints, isOurTaint),
		age:       time.Since(n.CreationTimestamp.Time),
		mode:      n.Settings.Taint,
		operator:  m.Operator.Current().State,
	}
	facts.overdue = !facts.hadGPU && facts.age >= n.Settings.Timeout.Duration
	facts.stranded = facts.overdue && facts.tainted && !m.AnyNodeOpen()
	facts.firstGPU = facts.InGPUPool && facts.hadGPU && !seen
	return facts
}

// NeedsWrite reports whether the Node's taint or its annotation is out of date.
func (f Facts) NeedsWrite() bool { return f.firstGPU || f.wantsTaint() != f.tainted }

// wantsTaint lifts the taint, also one that the kubelet has set, wherever it
// could keep away the very pods that bring the GPU.
func (f Facts) wantsTaint() bool {
	switch {
	case !f.InGPUPool, f.hadGPU, f.mode == settings.TaintNever:
		return false
	case f.mode == settings.TaintAuto && f.overdue && (f.stranded || !f.tainted):
		// The driver may be waiting for cluster DNS, which needs a Node without the taint.
		return false
	case f.mode == settings.TaintAlways, f.operator == operator.Ours:
		return f.tainted || f.age < youth
	}
	return f.tainted && f.operator == operator.Unknown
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

// IsOpen tells whether pods that do not tolerate our taint can run on the Node.
func IsOpen(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, isOurTaint) && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (m *Manager) AnyNodeOpen() bool {
	nodes, _ := m.Nodes.List(labels.Everything()) // a cache cannot fail
	return slices.ContainsFunc(nodes, IsOpen)
}

func (m *Manager) WriteNode(ctx context.Context, n pools.Node, facts Facts) error {
	node := n.DeepCopy()
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOurTaint)
	if facts.wantsTaint() {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: api.TaintGPUPending, Effect: corev1.TaintEffectNoSchedule})
	}
	// The pool is forgiven first, since the annotation says that it has been. If that fails the taint still goes.
	var forgiving error
	if facts.firstGPU {
		if forgiving = m.forgivePool(ctx, n.Machine); forgiving == nil {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationGPUSeen, record.EncodeGPUSeen(time.Now()))
		}
	}
	if _, err := m.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil || forgiving != nil {
		return errors.Join(err, forgiving)
	}
	if facts.firstGPU {
		m.Store.Event(n.Machine, corev1.EventTypeNormal, "GPUReady", "The Node has an allocatable GPU")
	}
	return nil
}
