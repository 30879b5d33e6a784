// Package state answers the questions about Pods, Nodes and Services that several parts of the sandbox ask.
package state

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// NodeReadiness returns the status of a Node's Ready condition; empty if it has none.
func NodeReadiness(node *corev1.Node) corev1.ConditionStatus {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status
		}
	}
	return ""
}

// PodReady reports whether a pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// PodFinished reports whether a pod has run to its end.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodsByNode indexes a Pod informer, and returns the function that lists a node's pods from it.
func PodsByNode(pods cache.SharedIndexInformer) (func(node string) []*corev1.Pod, error) {
	const index = "node"
	list := func(node string) []*corev1.Pod {
		objects, _ := pods.GetIndexer().ByIndex(index, node) // It fails only for an unknown index.
		bound := make([]*corev1.Pod, len(objects))
		for i, object := range objects {
			bound[i] = object.(*corev1.Pod)
		}
		return bound
	}
	if _, indexed := pods.GetIndexer().GetIndexers()[index]; indexed {
		return list, nil
	}
	return list, pods.AddIndexers(cache.Indexers{index: func(object any) ([]string, error) {
		return []string{object.(*corev1.Pod).Spec.NodeName}, nil
	}})
}

// LoadBalancerAddress returns the address in a Service's status. It is not valid while there is none.
func LoadBalancerAddress(service *corev1.Service) (address netip.Addr) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		address, _ = netip.ParseAddr(ingress.IP) // An entry may have a host name instead.
	}
	return address
}
