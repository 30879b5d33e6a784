package gpu

import (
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

type layoutStep string

const (
	layoutWaiting  layoutStep = "waiting"
	layoutDraining layoutStep = "draining"
	layoutApplying layoutStep = "applying"
)

// layoutChange is the value of api.AnnotationMIGChange. HoldLayouts writes an empty one.
type layoutChange struct {
	Step layoutStep `json:"step,omitempty"`
	// Cordoned is true if we cordoned the Node, and so have to uncordon it.
	Cordoned bool `json:"cordoned,omitempty"`
	// BlockedBy is the last pod whose eviction was refused, so that this is reported only once.
	BlockedBy string `json:"blockedBy,omitempty"`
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
		if err := l.recordChange(ctx, n.DeepCopy(), layoutChange{Step: layoutWaiting}); err != nil {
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
	if err := l.recordChange(ctx, node, layoutChange{Step: layoutDraining, Cordoned: !n.Spec.Unschedulable}); err != nil {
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
		return l.recordChange(ctx, node, layoutChange{Step: layoutApplying, Cordoned: change.Cordoned})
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
	change.BlockedBy = blocked
	if err := l.recordChange(ctx, n.DeepCopy(), change); err != nil {
		return err
	}
	l.Store.Eventf(n.machine, corev1.EventTypeWarning, "MIGDrainBlocked",
		"No Node gets a new MIG layout until pod %s can be evicted from this one, or is deleted: %s", blocked, withCauses(refusal))
	return nil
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
