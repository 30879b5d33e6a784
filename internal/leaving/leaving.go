// Package leaving holds what the two controllers agree on about a Node that leaves the load balancers of Services.
//
// The cloud controller annotates a Node before it puts it into any pool, and removes the annotation once the
// Node is out of all of them. The machine controller says that a Node is leaving, and stops its VM only when
// the annotation has gone. So the machine controller needs to know nothing of Services, or of the gateway.
package leaving

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// conditionTerminating is set by MCM before it drains a Node.
	conditionTerminating corev1.NodeConditionType = "Terminating"
	// taintScaleDown is set by the cluster autoscaler on a Node that it is about to remove.
	taintScaleDown = "ToBeDeletedByClusterAutoscaler"
)

// Is reports whether the Node is leaving the load balancers, or must stay out of them.
func Is(node *corev1.Node) bool {
	terminating := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == conditionTerminating && c.Status == corev1.ConditionTrue
	})
	scaledDown := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taintScaleDown })
	return Excluded(node) || terminating || scaledDown || node.DeletionTimestamp != nil
}

// Excluded reports whether the Node has the label that keeps it out of all load balancers. As in Kubernetes'
// own service controller, any value counts but one that means false.
func Excluded(node *corev1.Node) bool {
	value, present := node.Labels[corev1.LabelNodeExcludeBalancers]
	excluded, err := strconv.ParseBool(value)
	return present && (excluded || err != nil)
}

// LoadBalanced reports whether a load balancer may still lead to the Node, which may be nil.
func LoadBalanced(node *corev1.Node) bool {
	return node != nil && node.Annotations[api.AnnotationLoadBalanced] != ""
}

// WaitOf returns the wait of the Node's Machine for the load balancers, or nil if there is none. The Node may be nil.
func WaitOf(node *corev1.Node, timeout time.Duration) *waiting.Wait {
	if !LoadBalanced(node) {
		return nil
	}
	since, begun := waitingSince(node)
	if !begun || time.Since(since) >= timeout {
		return nil
	}
	return &waiting.Wait{
		For: waiting.LoadBalancer, Since: since, Deadline: since.Add(timeout),
		Message: "Waiting for the cloud controller to take the Node out of the load balancers before its VM is stopped; the Events of the Node say if that fails",
	}
}

// waitingSince returns when the wait for the Node began, and whether it has. A time that lies ahead does not count,
// since it would put the deadline off.
func waitingSince(node *corev1.Node) (since time.Time, begun bool) {
	since, err := time.Parse(time.RFC3339, node.Annotations[api.AnnotationLeavingSince])
	return since, err == nil && !since.After(time.Now())
}
