package gpu

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// layoutPeriod is how often a Node asks whether its turn has come, or whether its pods have gone.
const layoutPeriod = 3 * time.Second

// minDrainTime lets a drain look at its pods a few times.
const minDrainTime = 3 * layoutPeriod

type layoutStep string

const (
	layoutWaiting  layoutStep = "waiting"
	layoutDraining layoutStep = "draining"
	layoutApplying layoutStep = "applying"
	// layoutPostponed follows a drain that has run out of time. The Node is back in service, and has given up its turn.
	layoutPostponed layoutStep = "postponed"
)

// layoutChange is the value of api.AnnotationMIGChange. HoldLayouts writes an empty one.
type layoutChange struct {
	Step layoutStep `json:"step,omitempty"`
	// Since is when the Node began to wait for the layout, and Until when its drain or its postponement ends.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Cordoned is true if we cordoned the Node, and so have to uncordon it.
	Cordoned bool `json:"cordoned,omitempty"`
	// BlockedBy is the last pod whose eviction was refused, so that this is reported only once.
	BlockedBy string `json:"blockedBy,omitempty"`
	// Refusal is the API server's reason, which names the PodDisruptionBudget.
	Refusal string `json:"refusal,omitempty"`
}

// next returns the change at the start of another step.
func (c layoutChange) next(step layoutStep) layoutChange {
	return layoutChange{Step: step, Since: cmp.Or(c.Since, time.Now().UTC().Truncate(time.Second)), Cordoned: c.Cordoned}
}

// layoutChangeOf returns nil for a Node that has no change ahead. A value that cannot be read starts anew.
func layoutChangeOf(node *corev1.Node) *layoutChange {
	recorded, exists := node.Annotations[api.AnnotationMIGChange]
	if !exists {
		return nil
	}
	var change layoutChange
	if json.Unmarshal([]byte(recorded), &change) != nil {
		return &layoutChange{}
	}
	return &change
}

func hasTurn(node *corev1.Node) bool {
	change := layoutChangeOf(node)
	return change != nil && (change.Step == layoutDraining || change.Step == layoutApplying)
}

// tendLayout takes a Node one step towards the layout of its pool. A Node keeps its turn until its MIG
// manager reports success, so a layout that fails reaches no other Node. Each write brings the Node back here.
func (l *Loop) tendLayout(ctx context.Context, n gpuNode) (time.Duration, error) {
	change := layoutChangeOf(n.Node)
	if change == nil {
		return 0, nil
	}
	wanted := layoutIn(n.machine.Spec.NodeTemplateSpec.Labels)
	labelled, applying := layoutIn(n.Labels) == wanted, change.Step == layoutApplying
	switch state := n.Labels[migStateLabel]; {
	case !hasMIGManager(n.Node), labelled && (!applying || state == "success"):
		return 0, l.endChange(ctx, n, *change)
	case applying && (labelled || state == "pending"):
		return 0, nil
	case applying, change.Step == layoutDraining:
		return layoutPeriod, l.drainAndApply(ctx, n, *change, wanted)
	case change.Step == layoutPostponed && time.Now().Before(change.Until):
		return time.Until(change.Until), nil
	}
	return layoutPeriod, l.takeTurn(ctx, n, *change, wanted)
}

// takeTurn cordons the Node unless another has the turn. The cache rules out most calls; the API
// server decides the rest, one at a time.
func (l *Loop) takeTurn(ctx context.Context, n gpuNode, change layoutChange, wanted string) error {
	cached, _ := l.Nodes.List(labels.Everything()) // a cache cannot fail
	if i := slices.IndexFunc(cached, hasTurn); i >= 0 {
		if change.Step == layoutWaiting {
			return nil
		}
		if err := l.recordChange(ctx, n.DeepCopy(), change.next(layoutWaiting)); err != nil {
			return err
		}
		l.Store.Eventf(n.machine, corev1.EventTypeNormal, "MIGWaiting", "The Node gets MIG layout %q in its turn; Node %s has the turn now", wanted, cached[i].Name)
		return nil
	}

	l.changingLayout.Lock()
	defer l.changingLayout.Unlock()
	nodes, err := l.Store.Target.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: migDeployLabel})
	if err != nil || slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return hasTurn(&node) }) {
		return err
	}
	node := n.DeepCopy()
	node.Spec.Unschedulable = true
	change = change.next(layoutDraining)
	change.Cordoned, change.Until = !n.Spec.Unschedulable, l.afterDrainTimeout(n)
	if err := l.recordChange(ctx, node, change); err != nil {
		return err
	}
	l.Store.Eventf(n.machine, corev1.EventTypeNormal, "MIGChanging", "The Node is drained, to change its MIG layout from %q to %q", layoutIn(n.Labels), wanted)
	return nil
}

// drainAndApply evicts the Node's pods, and sets the label once they have gone.
func (l *Loop) drainAndApply(ctx context.Context, n gpuNode, change layoutChange, wanted string) error {
	pods := l.Store.Target.CoreV1().Pods
	list, err := pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()})
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(list.Items, outlastsDrain)
	if len(left) == 0 {
		node := n.DeepCopy()
		// The state must not go on showing the success of the old layout.
		node.Labels[migConfigLabel], node.Labels[migStateLabel] = wanted, "pending"
		return l.recordChange(ctx, node, change.next(layoutApplying))
	}
	// A Node whose last layout has failed is of no use uncordoned, so it keeps its turn.
	if change.Step == layoutDraining && time.Now().After(change.Until) {
		return l.postpone(ctx, n, change, left[0].Namespace+"/"+left[0].Name)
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
	if err := l.recordChange(ctx, n.DeepCopy(), change); err != nil {
		return err
	}
	l.Store.Eventf(n.machine, corev1.EventTypeWarning, "MIGDrainBlocked",
		"The Node does not get its new MIG layout until pod %s can be evicted, or is deleted: %s", blocked, change.Refusal)
	return nil
}

// postpone ends a drain without forcing it, so that one pod keeps neither its Node cordoned nor the others waiting for ever.
func (l *Loop) postpone(ctx context.Context, n gpuNode, change layoutChange, podLeft string) error {
	node := n.DeepCopy()
	node.Spec.Unschedulable = node.Spec.Unschedulable && !change.Cordoned
	change.Step, change.Cordoned, change.Until, change.BlockedBy = layoutPostponed, false, l.afterDrainTimeout(n), cmp.Or(change.BlockedBy, podLeft)
	if err := l.recordChange(ctx, node, change); err != nil {
		return err
	}
	l.Store.Eventf(n.machine, corev1.EventTypeWarning, "MIGPostponed",
		"Pod %s has not left within the drain timeout, so the Node keeps MIG layout %q and is drained again from %s", change.BlockedBy, layoutIn(n.Labels), change.Until.Format(time.RFC3339))
	return nil
}

func (l *Loop) afterDrainTimeout(n gpuNode) time.Time {
	timeout := l.DrainTimeout
	if own := n.machine.Spec.MachineConfiguration; own != nil && own.MachineDrainTimeout != nil {
		timeout = own.MachineDrainTimeout.Duration
	}
	// A pool may set no time at all for its deletions, but here nothing is forced, so pods need time to stop.
	return time.Now().UTC().Add(max(timeout, minDrainTime))
}

// withCauses adds what the API server puts beside its message, such as the name of a PodDisruptionBudget.
func withCauses(err error) string {
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return fmt.Sprintf("%v %s", err, cause.Message)
	}
	return err.Error()
}

// outlastsDrain is true of a pod that has ended, or that would only come back to the same Node.
func outlastsDrain(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.Kind == "DaemonSet" || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) ||
		pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (l *Loop) endChange(ctx context.Context, n gpuNode, change layoutChange) error {
	node := n.DeepCopy()
	delete(node.Annotations, api.AnnotationMIGChange)
	node.Spec.Unschedulable = node.Spec.Unschedulable && !change.Cordoned
	if _, err := l.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil {
		return err
	}
	if change.Step == layoutApplying && n.Labels[migStateLabel] == "success" {
		l.Store.Eventf(n.machine, corev1.EventTypeNormal, "MIGChanged", "The Node has MIG layout %q", layoutIn(n.Labels))
	}
	return nil
}

// recordChange writes the Node, with the change in its annotation.
func (l *Loop) recordChange(ctx context.Context, node *corev1.Node, change layoutChange) error {
	return l.annotateNode(ctx, node, api.AnnotationMIGChange, change)
}
