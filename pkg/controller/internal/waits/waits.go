// Package waits says what each Machine that is held up waits for, and until when:
// in an Event, in an annotation and in metrics. It reads only caches.
package waits

import (
	"context"
	"encoding/json"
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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Name is the loop's name in --controllers.
const Name = "waits"

const (
	workers = 2
	// period is how often a waiting Machine is looked at, since its cause can change without it.
	period = 5 * time.Second
	// budgetAfter is shorter than the usual threshold, since only a person may be able to end that wait.
	budgetAfter = 10 * time.Second
)

// Config is what the loop runs on.
type Config struct {
	Store *store.Store
	// After is how long a wait must have lasted to be reported.
	After time.Duration
	// Timeouts are those of a Machine that has none of its own.
	Timeouts     options.SafetyOptions
	JoinDeadline func(*v1alpha1.Machine) time.Time
	// VCDFrozen says whether a class's VCD cannot be reached.
	VCDFrozen queue.Gate
	// ShootFrozen says the same of the target cluster.
	ShootFrozen queue.Gate
	Metrics     prometheus.Registerer

	// Pods and Budgets are nil without a target cluster.
	Pods    corelisters.PodLister
	Budgets policylisters.PodDisruptionBudgetLister
	// BootProgress returns what was last seen of a Pending Machine's VM. It is nil if the boot loop does not run.
	BootProgress func(machine string) (description string, toolsMissing bool)
	// Held returns why a Machine's replacement is held, or "". It is nil if the repair loop does not run.
	Held func(machine string) string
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

// MachineChanged looks at the Machine.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		after = before
	}
	l.Add(after.Name)
}

// NodeChanged looks at the Machine of a Node that is new or annotated, since its wait for a GPU or a MIG layout begins there.
func (l *Loop) NodeChanged(before, after *corev1.Node) {
	if after != nil && (before == nil || !maps.Equal(before.Annotations, after.Annotations)) {
		l.Add(after.Name)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (again time.Duration, err error) {
	machine := l.Store.CachedMachine(name)
	if machine == nil {
		l.gauges.remove(name)
		return 0, nil
	}
	wait := l.waitOf(machine)
	if wait != nil {
		again = min(period, l.After)
	}
	if wait == nil || !l.due(wait) {
		l.gauges.remove(name)
		return again, l.annotate(ctx, machine, "")
	}

	l.gauges.set(machine, wait)
	text, err := wait.Encode()
	if err != nil {
		return 0, err
	}
	if err := l.annotate(ctx, machine, text); err != nil {
		return 0, err
	}
	// Other details change too often for an Event each: the recorder would begin to drop the Machine's Events.
	before := waiting.Decode(machine.Annotations[api.AnnotationWaiting])
	if before == nil || before.For != wait.For || wait.For == waiting.Budget && before.Message != wait.Message {
		l.Store.Event(machine, eventType(wait.For), "Waiting", wait.String())
	}
	return again, nil
}

func (l *Loop) due(wait *waiting.Wait) bool {
	return time.Since(wait.Since) >= l.After || wait.For == waiting.Budget && time.Since(wait.Since) >= budgetAfter
}

// eventType is Normal for work that is merely slow, or that has Events of its own when it fails.
func eventType(reason waiting.Reason) string {
	if reason == waiting.Creation || reason == waiting.Drain || reason == waiting.Deletion || reason == waiting.Hold || reason.WhileRunning() {
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}

// annotate removes the annotation if the text is empty. It fails if the cached Machine is
// not the latest, so that a stale cache cannot repeat an Event.
func (l *Loop) annotate(ctx context.Context, machine *v1alpha1.Machine, text string) error {
	if machine.Annotations[api.AnnotationWaiting] == text {
		return nil
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = machine.ResourceVersion
	patch.Metadata.Annotations = map[string]*string{api.AnnotationWaiting: nil}
	if text != "" {
		patch.Metadata.Annotations[api.AnnotationWaiting] = &text
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = l.Store.API.Machines(machine.Namespace).Patch(ctx, machine.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
