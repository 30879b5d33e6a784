package store

import corev1 "k8s.io/api/core/v1"

// Readiness returns the Node's Ready condition, or the zero value if the Node has none or is nil.
func Readiness(node *corev1.Node) corev1.NodeCondition {
	if node != nil {
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				return condition
			}
		}
	}
	return corev1.NodeCondition{}
}

// Ready reports whether there is a Node, and it is Ready.
func Ready(node *corev1.Node) bool { return Readiness(node).Status == corev1.ConditionTrue }
