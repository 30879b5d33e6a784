package waits

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
)

// maxNamed keeps the message about a full node within the size of an Event.
const maxNamed = 3

// describeDrain names the pods that are still on the Node, and the budgets that keep them there.
func (l *Loop) describeDrain(node string) (waiting.Reason, string) {
	var left, guarded []string
	for _, pod := range l.podsToEvict(node) {
		name := pod.Namespace + "/" + pod.Name
		left = append(left, "pod "+name)
		if pod.DeletionTimestamp != nil {
			continue // it has been evicted, and is stopping
		}
		budgets, _ := l.Budgets.GetPodPodDisruptionBudgets(pod) // having none is the only error
		for _, budget := range budgets {
			// The API server also refuses to evict a pod that has more than one budget.
			if budget.Status.DisruptionsAllowed <= 0 || len(budgets) > 1 {
				guarded = append(guarded, fmt.Sprintf("PodDisruptionBudget %s/%s keeps pod %s", budget.Namespace, budget.Name, name))
			}
		}
	}
	switch {
	case len(guarded) > 0:
		return waiting.Budget, "Waiting for the drain: " + firstFew(guarded) +
			". Add a replica, relax the budget, or label the Machine force-deletion=True; at the deadline the pods are deleted regardless"
	case len(left) > 0:
		return waiting.Drain, "Waiting for the drain to remove " + firstFew(left)
	}
	return waiting.Drain, "Waiting for the drain to end; no pod is left, but volumes may still be moving to another node"
}

// podsToEvict leaves out the pods that a drain does not wait for.
func (l *Loop) podsToEvict(node string) []*corev1.Pod {
	if l.Pods == nil || node == "" {
		return nil
	}
	pods, _ := l.Pods.List(labels.Everything()) // a cache cannot fail
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		if pod.Spec.NodeName != node || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return true
		}
		owner := metav1.GetControllerOf(pod)
		return owner != nil && owner.Kind == "DaemonSet" || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
	})
}

// firstFew sorts, so that the message stays the same while the facts do.
func firstFew(items []string) string {
	slices.Sort(items)
	if len(items) > maxNamed {
		return fmt.Sprintf("%s, and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}
