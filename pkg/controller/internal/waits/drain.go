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

// maxNamed is how many objects a message names at most, so that it fits into an Event.
const maxNamed = 3

// describeDrain names the pods that are still on the Node, and the budgets that keep them there.
func (l *Loop) describeDrain(node string) (waiting.Reason, string) {
	var remaining, blocked []string
	for _, pod := range l.podsToEvict(node) {
		name := pod.Namespace + "/" + pod.Name
		remaining = append(remaining, "pod "+name)
		if pod.DeletionTimestamp != nil {
			continue // The pod has been evicted already, and is stopping.
		}
		budgets, _ := l.Budgets.GetPodPodDisruptionBudgets(pod) // The only possible error is that the pod has no budget.
		for _, budget := range budgets {
			// The API server also refuses to evict a pod that has more than one budget.
			if budget.Status.DisruptionsAllowed <= 0 || len(budgets) > 1 {
				blocked = append(blocked, fmt.Sprintf("PodDisruptionBudget %s/%s keeps pod %s", budget.Namespace, budget.Name, name))
			}
		}
	}
	switch {
	case len(blocked) > 0:
		return waiting.Budget, "Waiting for the drain: " + firstFew(blocked) +
			". Add a replica, relax the budget, or label the Machine force-deletion=True; at the deadline the pods are deleted regardless"
	case len(remaining) > 0:
		return waiting.Drain, "Waiting for the drain to remove " + firstFew(remaining)
	}
	return waiting.Drain, "Waiting for the drain to end; no pod is left, but volumes may still be moving to another node"
}

// podsToEvict returns the Node's pods, without those that a drain does not wait for.
func (l *Loop) podsToEvict(node string) []*corev1.Pod {
	if l.Pods == nil || node == "" {
		return nil
	}
	pods, _ := l.Pods.List(labels.Everything()) // Listing a cache cannot fail.
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		if pod.Spec.NodeName != node {
			return true
		}
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		owner := metav1.GetControllerOf(pod)
		ofDaemonSet := owner != nil && owner.Kind == "DaemonSet"
		static := metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
		return finished || ofDaemonSet || static
	})
}

// firstFew lists up to maxNamed of the items. It sorts them, so that the same items always give the same message.
func firstFew(items []string) string {
	slices.Sort(items)
	if len(items) > maxNamed {
		return fmt.Sprintf("%s, and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}
