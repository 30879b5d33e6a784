// Package waits reports what each delayed Machine is waiting for, and until when: in an Event,
// in an annotation and in metrics. It reads only caches, so it also works while VCD is down.
package waits

import (
	"context"
	"maps"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/options"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/annotationpatch"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Name is the loop's name in --controllers.
const Name = "waits"

const (
	workers = 2
	// period is how often a waiting Machine is checked, since what it waits for can change while the Machine does not.
	period = 5 * time.Second
	// reportBudgetAfter is how soon a wait for a PodDisruptionBudget is reported. It is
	// shorter than the default of Config.After, since that wait may not end unless somebody acts.
	reportBudgetAfter = 10 * time.Second
	// reportLoadBalancerAfter is shorter too, since that wait usually takes one change on the gateway.
	reportLoadBalancerAfter = 30 * time.Second
)

// Config is what the loop needs.
type Config struct {
	Store *store.Store
	// After is how long a wait must have lasted to be reported.
	After time.Duration
	// Timeouts are MCM's flags, which apply to a Machine that has no timeouts of its own.
	Timeouts options.SafetyOptions
	// JoinDeadline says when a Machine times out unless it has joined.
	JoinDeadline func(*v1alpha1.Machine) time.Time
	// LoadBalancerWait is how long a deletion waits for the Node to leave the load balancers.
	LoadBalancerWait time.Duration
	// VCDFrozen says whether a class's VCD cannot be reached.
	VCDFrozen queue.Gate
	// ShootFrozen says whether the target cluster cannot be reached.
	ShootFrozen queue.Gate
	Metrics     prometheus.Registerer

	// Nodes, Pods and Budgets are nil without a target cluster.
	Nodes   corelisters.NodeLister
	Pods    corelisters.PodLister
	Budgets policylisters.PodDisruptionBudgetLister
	// BootProgress returns what was last seen of a Pending Machine's VM. It is nil if the boot loop does not run.
	BootProgress func(machine string) (description string, toolsMissing bool)
	// Held returns why a Machine's replacement is held, or "". It is nil if the repair loop does not run.
	Held func(machine string) string
	// EndpointWait returns the wait of a deleted Machine that has not left its endpoint, or nil. It is nil if the endpoint loop does not run.
	EndpointWait func(*v1alpha1.Machine) *waiting.Wait
	// GPUWait returns what a Running Machine's Node waits for, or nil. It is nil if the gpu loop does not run.
	GPUWait func(*v1alpha1.Machine) *waiting.Wait
}

// Loop follows each Machine that is waiting.
type Loop struct {
	*queue.Runner[string]
	Config
	gauges *gauges
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, gauges: newGauges(config.Metrics)}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// MachineChanged queues the Machine.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		after = before
	}
	l.Add(after.Name)
}

// NodeChanged queues the Machine of a Node that is new or whose annotations have changed. A wait for a GPU or a MIG layout begins that way.
func (l *Loop) NodeChanged(before, after *corev1.Node) {
	if after == nil {
		return
	}
	if before == nil || !maps.Equal(before.Annotations, after.Annotations) {
		l.Add(after.Name)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	machine := l.Store.CachedMachine(name)
	if machine == nil {
		l.gauges.remove(name)
		return 0, nil
	}
	wait := l.waitOf(machine)
	if wait == nil {
		return 0, l.clearReport(ctx, machine)
	}
	again := min(period, l.After)
	if time.Since(wait.Since) < l.reportAfter(wait.For) {
		return again, l.clearReport(ctx, machine)
	}

	l.gauges.set(machine, wait)
	text, err := wait.Encode()
	if err != nil {
		return 0, err
	}
	if err := l.annotate(ctx, machine, text); err != nil {
		return 0, err
	}
	// The annotation tells what was last reported. Unlike an events.Deduper, it does so after a restart too.
	if reported := waiting.Decode(machine.Annotations[api.AnnotationWaiting]); needsEvent(reported, wait) {
		l.Store.Event(machine, eventType(wait.For), "Waiting", wait.String())
	}
	return again, nil
}

func (l *Loop) clearReport(ctx context.Context, machine *v1alpha1.Machine) error {
	l.gauges.remove(machine.Name)
	return l.annotate(ctx, machine, "")
}

// reportAfter returns how long a wait of this kind must have lasted to be reported.
func (l *Loop) reportAfter(reason waiting.Reason) time.Duration {
	switch reason {
	case waiting.Budget:
		return min(l.After, reportBudgetAfter)
	case waiting.LoadBalancer:
		return min(l.After, reportLoadBalancerAfter)
	default:
		return l.After
	}
}

// needsEvent reports whether the Machine waits for something new, or for other budgets. Other details change too
// often for an Event each: client-go's recorder limits the Events of an object, and would begin to drop them.
func needsEvent(reported, current *waiting.Wait) bool {
	if reported == nil || reported.For != current.For {
		return true
	}
	return current.For == waiting.Budget && reported.Message != current.Message
}

// eventType is Normal for work that is merely slow, or that has Events of its own when it fails.
func eventType(reason waiting.Reason) string {
	switch reason {
	case waiting.Creation, waiting.Drain, waiting.LoadBalancer, waiting.Deletion, waiting.Hold, waiting.GPU, waiting.MIGLayout:
		return corev1.EventTypeNormal
	default:
		return corev1.EventTypeWarning
	}
}

// annotate sets api.AnnotationWaiting, or removes it if the text is empty. It fails with a
// conflict if the cached Machine is outdated, so that a stale cache cannot repeat an Event.
func (l *Loop) annotate(ctx context.Context, machine *v1alpha1.Machine, text string) error {
	if machine.Annotations[api.AnnotationWaiting] == text {
		return nil
	}
	body, err := annotationpatch.Of(metav1.Preconditions{ResourceVersion: &machine.ResourceVersion}, api.AnnotationWaiting, text)
	if err != nil {
		return err
	}
	_, err = l.Store.API.Machines(machine.Namespace).Patch(ctx, machine.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
