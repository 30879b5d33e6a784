// Package mig changes the MIG layout of running Nodes, one Node at a time, and restarts the MIG manager of a Node whose
// layout has failed. A layout says how a GPU is cut into slices. The operator's MIG manager applies the one that a
// label of the Node names.
package mig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// layoutPeriod is how often a Node checks whether its turn has come, or whether its pods have gone.
const layoutPeriod = 3 * time.Second

// minDrainTime is the shortest drain. It is long enough to check on the pods a few times.
const minDrainTime = 3 * layoutPeriod

// Manager changes and retries layouts. Several workers may call it at once, each for another Node.
type Manager struct {
	Store *store.Store
	Nodes corelisters.NodeLister
	// DrainTimeout bounds the drain for a new layout, unless the Machine has a timeout of its own.
	DrainTimeout time.Duration

	// changingLayout keeps two workers from starting a change of layout on two Nodes at once.
	changingLayout sync.Mutex
}

// nextStep returns the record of a change at the start of another step.
func nextStep(c record.MIGChange, step record.MIGStep) record.MIGChange {
	return record.MIGChange{Step: step, Since: cmp.Or(c.Since, time.Now().UTC().Truncate(time.Second)), Cordoned: c.Cordoned}
}

// hasTurn reports whether the Node is the one that is out of service for a new layout. Only one Node may be.
func hasTurn(node *corev1.Node) bool {
	change := record.MIGChangeOf(node)
	return change != nil && (change.Step == record.MIGDraining || change.Step == record.MIGApplying)
}

// ChangeLayout takes a Node one step towards the layout of its pool: it waits for its turn, is drained, gets the new
// label, and is put back into service. A Node keeps its turn until its MIG manager reports success, so a layout that
// fails reaches no other Node. Each step writes the Node, which causes the next call.
func (m *Manager) ChangeLayout(ctx context.Context, n pools.Node) (time.Duration, error) {
	change := record.MIGChangeOf(n.Node)
	if change == nil {
		return 0, nil
	}
	wanted := pools.LayoutIn(n.Machine.Spec.NodeTemplateSpec.Labels)
	labelled, state := pools.LayoutIn(n.Labels) == wanted, n.Labels[migStateLabel]
	applying := change.Step == record.MIGApplying
	awaitsManager := applying && state != stateSuccess
	done := labelled && !awaitsManager

	switch {
	case done || !hasMIGManager(n.Node):
		return 0, m.endChange(ctx, n, *change)
	case applying && labelled, applying && state == statePending:
		// The MIG manager is at work, or has failed. Its next report causes another call.
		return 0, nil
	case applying, change.Step == record.MIGDraining:
		// A Node that is applying gets here if its pool has since asked for yet another layout.
		return layoutPeriod, m.drainAndApply(ctx, n, *change, wanted)
	case change.Step == record.MIGPostponed && time.Now().Before(change.Until):
		return time.Until(change.Until), nil
	}
	return layoutPeriod, m.takeTurn(ctx, n, *change, wanted)
}

// takeTurn cordons the Node, unless another Node has the turn. It first asks the cache, which rules out most calls. It
// then asks the API server under a lock, so that two workers cannot each take the turn.
func (m *Manager) takeTurn(ctx context.Context, n pools.Node, change record.MIGChange, wanted string) error {
	cached, _ := m.Nodes.List(labels.Everything()) // Listing a cache cannot fail.
	if i := slices.IndexFunc(cached, hasTurn); i >= 0 {
		if change.Step == record.MIGWaiting {
			return nil
		}
		if err := m.recordChange(ctx, n.DeepCopy(), nextStep(change, record.MIGWaiting)); err != nil {
			return err
		}
		m.Store.Eventf(n.Machine, corev1.EventTypeNormal, "MIGWaiting", "The Node gets MIG layout %q in its turn; Node %s has the turn now", wanted, cached[i].Name)
		return nil
	}

	m.changingLayout.Lock()
	defer m.changingLayout.Unlock()
	nodes, err := m.Store.Target.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: pools.MIGDeployLabel})
	if err != nil || slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return hasTurn(&node) }) {
		return err
	}
	node := n.DeepCopy()
	node.Spec.Unschedulable = true
	change = nextStep(change, record.MIGDraining)
	change.Cordoned, change.Until = !n.Spec.Unschedulable, m.afterDrainTimeout(n)
	if err := m.recordChange(ctx, node, change); err != nil {
		return err
	}
	m.Store.Eventf(n.Machine, corev1.EventTypeNormal, "MIGChanging", "The Node is drained, to change its MIG layout from %q to %q", pools.LayoutIn(n.Labels), wanted)
	return nil
}

// drainAndApply evicts the Node's pods, and sets the label once they have gone.
func (m *Manager) drainAndApply(ctx context.Context, n pools.Node, change record.MIGChange, wanted string) error {
	pods := m.Store.Target.CoreV1().Pods
	list, err := pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()})
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(list.Items, outlastsDrain)
	if len(left) == 0 {
		node := n.DeepCopy()
		// The state is reset too, or the success of the old layout would pass for that of the new one.
		node.Labels[pools.MIGConfigLabel], node.Labels[migStateLabel] = wanted, statePending
		return m.recordChange(ctx, node, nextStep(change, record.MIGApplying))
	}
	// Only a first drain is postponed. A Node whose last layout has failed has no usable GPU, so it keeps its turn.
	if change.Step == record.MIGDraining && time.Now().After(change.Until) {
		return m.postpone(ctx, n, change, left[0].Namespace+"/"+left[0].Name)
	}

	var (
		blocked string
		refusal error
	)
	for _, pod := range left {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
		})
		if err != nil && !apierrors.IsNotFound(err) {
			blocked, refusal = pod.Namespace+"/"+pod.Name, err
		}
	}
	if refusal == nil || blocked == change.BlockedBy {
		return nil
	}
	change.BlockedBy, change.Refusal = blocked, withCauses(refusal)
	if err := m.recordChange(ctx, n.DeepCopy(), change); err != nil {
		return err
	}
	m.Store.Eventf(n.Machine, corev1.EventTypeWarning, "MIGDrainBlocked",
		"The Node does not get its new MIG layout until pod %s can be evicted, or is deleted: %s", blocked, change.Refusal)
	return nil
}

// postpone ends a drain that has run out of time, without forcing it. Otherwise one pod could keep its Node cordoned,
// and the other Nodes waiting, for ever.
func (m *Manager) postpone(ctx context.Context, n pools.Node, change record.MIGChange, podLeft string) error {
	node := n.DeepCopy()
	node.Spec.Unschedulable = node.Spec.Unschedulable && !change.Cordoned
	change.Step, change.Cordoned = record.MIGPostponed, false
	change.Until, change.BlockedBy = m.afterDrainTimeout(n), cmp.Or(change.BlockedBy, podLeft)
	if err := m.recordChange(ctx, node, change); err != nil {
		return err
	}
	m.Store.Eventf(n.Machine, corev1.EventTypeWarning, "MIGPostponed",
		"Pod %s has not left within the drain timeout, so the Node keeps MIG layout %q and is drained again from %s; "+
			"delete the pod, or relax its PodDisruptionBudget",
		change.BlockedBy, pools.LayoutIn(n.Labels), change.Until.Format(time.RFC3339))
	return nil
}

// afterDrainTimeout returns when a drain that begins now runs out of time.
func (m *Manager) afterDrainTimeout(n pools.Node) time.Time {
	timeout := m.DrainTimeout
	if own := n.Machine.Spec.MachineConfiguration; own != nil && own.MachineDrainTimeout != nil {
		timeout = own.MachineDrainTimeout.Duration
	}
	// A pool may set a timeout of zero to have its Machines deleted at once. Here no pod is forced out, so pods need time to stop.
	return time.Now().UTC().Add(max(timeout, minDrainTime))
}

// withCauses adds what the API server puts beside its message, such as the name of a PodDisruptionBudget.
func withCauses(err error) string {
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return fmt.Sprintf("%v %s", err, cause.Message)
	}
	return err.Error()
}

// outlastsDrain reports whether a drain leaves the pod alone, because it has ended or would only come back to the same Node.
func outlastsDrain(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	ofDaemonSet := owner != nil && owner.Kind == "DaemonSet"
	static := metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return ofDaemonSet || static || ended
}

// endChange removes the record of the change, and uncordons the Node if it was we who cordoned it.
func (m *Manager) endChange(ctx context.Context, n pools.Node, change record.MIGChange) error {
	node := n.DeepCopy()
	delete(node.Annotations, api.AnnotationMIGChange)
	node.Spec.Unschedulable = node.Spec.Unschedulable && !change.Cordoned
	if _, err := m.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil {
		return err
	}
	if change.Step == record.MIGApplying && n.Labels[migStateLabel] == stateSuccess {
		m.Store.Eventf(n.Machine, corev1.EventTypeNormal, "MIGChanged", "The Node has MIG layout %q", pools.LayoutIn(n.Labels))
	}
	return nil
}

// recordChange writes the Node, with the change in its annotation.
func (m *Manager) recordChange(ctx context.Context, node *corev1.Node, change record.MIGChange) error {
	return m.annotateNode(ctx, node, api.AnnotationMIGChange, change.Encode())
}

// WaitOf returns the Node's wait for a new layout, or nil if it is not waiting for one.
func (m *Manager) WaitOf(n pools.Node) *waiting.Wait {
	change := record.MIGChangeOf(n.Node)
	if change == nil || change.Since.IsZero() {
		return nil
	}
	wanted := pools.LayoutIn(n.Machine.Spec.NodeTemplateSpec.Labels)
	message := fmt.Sprintf("Waiting for MIG layout %q: %s", wanted, m.describeStep(*change, n.Labels[migStateLabel]))
	return &waiting.Wait{For: waiting.MIGLayout, Since: change.Since, Deadline: change.Until, Message: message}
}

// describeStep says what a change is waiting for, as the end of a sentence.
func (m *Manager) describeStep(change record.MIGChange, migState string) string {
	var blocked string
	if change.BlockedBy != "" {
		blocked = fmt.Sprintf(". Pod %s holds the drain up. %s", change.BlockedBy, change.Refusal)
	}
	switch change.Step {
	case record.MIGDraining:
		return "the Node is being drained, and at the deadline gives up its turn" + blocked
	case record.MIGPostponed:
		return "the drain has run out of time, and is tried again from the deadline on" + blocked
	case record.MIGApplying:
		return fmt.Sprintf("the Node's MIG manager reports %q, and no other Node is changed until it succeeds; see its log, or change the layout again", migState) + blocked
	case record.MIGWaiting:
	}
	nodes, _ := m.Nodes.List(labels.Everything()) // Listing a cache cannot fail.
	if i := slices.IndexFunc(nodes, hasTurn); i >= 0 {
		return "Node " + nodes[i].Name + " has the turn"
	}
	return "the Node's turn is about to come"
}
