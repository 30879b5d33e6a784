package standin

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// realDriverTime is an assumption: how long the GPU operator's pods take to start on a Node.
const realDriverTime = time.Minute

// GPUs does on each Node with a vGPU what the pods of NVIDIA's GPU operator would: it advertises the
// GPU, and applies a MIG configuration. A DaemonSet with "device-plugin" in its name stands for all
// those pods, and must tolerate the Node's taints.
type GPUs struct {
	client     kubernetes.Interface
	vms        func() []vcdsim.VM
	driverTime time.Duration
	nodes      corelisters.NodeLister
	daemonSets appslisters.DaemonSetLister
	podsOn     func(node string) []*corev1.Pod
	loop       *loop.Loop[string]

	// hosts holds the Nodes on which the operator's pods run. Only the loop's one worker uses it.
	hosts map[string]*gpuHost

	mu          sync.Mutex
	withheld    func(node string) bool
	migFailures int
}

// gpuHost is the operator's pods on one Node.
type gpuHost struct {
	node      types.UID
	scheduled time.Time
	mig       migRun
	// slice is the MIG profile behind the Node's vGPU, if it has one.
	slice string
}

// NewGPUs returns the stand-in for the GPU operator's pods. speed divides the time that they take.
func NewGPUs(client kubernetes.Interface, factory informers.SharedInformerFactory, vms func() []vcdsim.VM, speed float64, log *slog.Logger) (*GPUs, error) {
	nodes, pods, daemonSets := factory.Core().V1().Nodes(), factory.Core().V1().Pods(), factory.Apps().V1().DaemonSets()
	podsOn, err := state.PodsByNode(pods.Informer())
	if err != nil {
		return nil, err
	}
	g := &GPUs{
		client: client, vms: vms, driverTime: time.Duration(float64(realDriverTime) / speed),
		nodes: nodes.Lister(), daemonSets: daemonSets.Lister(), podsOn: podsOn, hosts: map[string]*gpuHost{},
	}
	g.loop = loop.New(log.With("loop", "gpus"), g.reconcile)
	return g, errors.Join(
		loop.Watch(nodes.Informer(), func(node *corev1.Node) { g.loop.Add(node.Name) }),
		loop.Watch(daemonSets.Informer(), func(*appsv1.DaemonSet) { g.wakeAll() }),
		loop.Watch(pods.Informer(), func(pod *corev1.Pod) {
			if isMIGManager(pod) {
				g.loop.Add(pod.Spec.NodeName)
			}
		}),
	)
}

// Run works until ctx ends.
func (g *GPUs) Run(ctx context.Context) { g.loop.Run(ctx, 1) }

// Withhold breaks the driver on the Nodes that match, now or later: they get no GPU, or lose it.
// It replaces the earlier call, and nil mends all.
func (g *GPUs) Withhold(match func(node string) bool) {
	g.mu.Lock()
	g.withheld = match
	g.mu.Unlock()
	g.wakeAll()
}

// AllNodes is for [GPUs.Withhold].
func AllNodes(string) bool { return true }

func (g *GPUs) isWithheld(node string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.withheld != nil && g.withheld(node)
}

func (g *GPUs) wakeAll() {
	nodes, _ := g.nodes.List(labels.Everything()) // A cache does not fail.
	for _, node := range nodes {
		g.loop.Add(node.Name)
	}
}

func (g *GPUs) reconcile(ctx context.Context, name string) error {
	node, err := g.nodes.Get(name)
	if apierrors.IsNotFound(err) {
		delete(g.hosts, name)
		return g.removeMIGManager(ctx, name)
	}
	if err != nil || state.NodeReadiness(node) != corev1.ConditionTrue {
		return err
	}
	host, plugin := g.schedule(ctx, node)
	if host == nil {
		return g.leave(ctx, node)
	}
	if wait := g.driverTime - time.Since(host.scheduled); wait > 0 {
		g.loop.AddAfter(name, wait)
		return nil
	}
	offer := corev1.ResourceName(wholeGPU)
	// Nothing watches the ClusterPolicy, whose CRD comes and goes, so Nodes with MIG are looked at again.
	switch {
	case node.Labels[migConfigLabel] != "" && node.Labels[migDeployLabel] == "true":
		g.loop.AddAfter(name, lookAgain)
		offer, err = g.manageMIG(ctx, node, &host.mig, plugin)
	case host.slice != "":
		g.loop.AddAfter(name, lookAgain)
		offer, err = g.migResource(ctx, host.slice)
	}
	if err != nil {
		return err
	}
	if g.isWithheld(name) {
		offer = ""
	}
	return g.advertise(ctx, node, offer)
}

// schedule returns the operator's pods on a Node, or nil. A taint keeps them off, but evicts none.
func (g *GPUs) schedule(ctx context.Context, node *corev1.Node) (*gpuHost, *appsv1.DaemonSet) {
	daemonSets, _ := g.daemonSets.List(labels.Everything())
	for _, set := range daemonSets {
		if !strings.Contains(set.Name, "device-plugin") {
			continue
		}
		if host := g.hosts[node.Name]; host != nil && host.node == node.UID {
			return host, set
		}
		if vm, found := g.vGPUOf(node); found && tolerates(set.Spec.Template.Spec.Tolerations, node) && g.admitted(ctx, node, set) {
			g.hosts[node.Name] = &gpuHost{node: node.UID, scheduled: time.Now(), slice: vm.MIGProfile}
			return g.hosts[node.Name], set
		}
	}
	return nil, nil
}

// admitted asks the API server whether it would take a privileged pod of the DaemonSet, as the driver's
// is. After a refusal the Node is looked at again, as the DaemonSet controller would try again.
func (g *GPUs) admitted(ctx context.Context, node *corev1.Node, set *appsv1.DaemonSet) bool {
	// Sharing the host's processes takes the same Pod Security level as a privileged container.
	_, err := g.client.CoreV1().Pods(set.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: set.Name + "-"},
		Spec:       corev1.PodSpec{HostPID: true, Containers: []corev1.Container{{Name: "driver", Image: "sandbox.invalid/driver"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		g.loop.AddAfter(node.Name, lookAgain)
	}
	return err == nil
}

// leave undoes the work on a Node that had the operator's pods, and touches no other.
func (g *GPUs) leave(ctx context.Context, node *corev1.Node) error {
	if g.hosts[node.Name] == nil {
		return nil
	}
	if err := errors.Join(g.removeMIGManager(ctx, node.Name), g.advertise(ctx, node, "")); err != nil {
		return err
	}
	delete(g.hosts, node.Name)
	return nil
}

func tolerates(tolerations []corev1.Toleration, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(klog.Background(), &taint, false)
		})
	})
}

// vGPUOf returns the Node's VM, if that has a vGPU.
func (g *GPUs) vGPUOf(node *corev1.Node) (vcdsim.VM, bool) {
	for _, vm := range g.vms() {
		if vm.GPUPolicy != "" && strings.HasSuffix(node.Spec.ProviderID, vm.ID) {
			return vm, true
		}
	}
	return vcdsim.VM{}, false
}

// advertise offers one of a resource, or nothing. As with a kubelet, what was once offered stays at zero.
func (g *GPUs) advertise(ctx context.Context, node *corev1.Node, offer corev1.ResourceName) error {
	next := node.DeepCopy()
	for _, list := range []*corev1.ResourceList{&next.Status.Capacity, &next.Status.Allocatable} {
		changes := corev1.ResourceList{}
		for name := range *list {
			if strings.HasPrefix(string(name), nvidiaPrefix) {
				changes[name] = resource.MustParse("0")
			}
		}
		if offer != "" {
			changes[offer] = resource.MustParse("1")
		}
		if *list == nil {
			*list = changes
		}
		maps.Copy(*list, changes)
	}
	if equality.Semantic.DeepEqual(next.Status, node.Status) {
		return nil
	}
	_, err := g.client.CoreV1().Nodes().UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}
