package placement

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// uninitializedTaint is on a Node whose kubelet waits for a cloud controller.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

const newNodeAge = time.Hour

// setProviderID gives the Machine's provider ID to a Node that nothing else will give
// one, as after a kubeadm join in the user data. The autoscaler and CSI drivers go by it.
func (l *Loop) setProviderID(ctx context.Context, node *corev1.Node) error {
	machine := l.Store.CachedMachine(node.Name)
	awaitsCloudController := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == uninitializedTaint })
	if node.Spec.ProviderID != "" || awaitsCloudController || machine == nil {
		return nil
	}
	// The ID can be set only once. So it must not go to the Node of an earlier Machine of this
	// name, nor to one that has long run without it and that an upgrade should leave as it is.
	if node.CreationTimestamp.Before(&machine.CreationTimestamp) || time.Since(node.CreationTimestamp.Time) > newNodeAge {
		return nil
	}

	var patch nodePatch
	patch.Spec.ProviderID = machine.Spec.ProviderID
	return l.send(ctx, node, patch)
}
