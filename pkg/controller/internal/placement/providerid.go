package placement

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
)

// maxNodeAge is the age after which a Node is no longer given a provider ID.
const maxNodeAge = time.Hour

// setProviderID gives the Machine's provider ID to a Node that would get none otherwise, as after
// a kubeadm join in the user data. The autoscaler and CSI drivers find a Node's VM by that ID.
func (l *Loop) setProviderID(ctx context.Context, node *corev1.Node) error {
	machine := l.Store.CachedMachine(node.Name)
	awaitsCloudController := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == cluster.TaintUninitialized })
	if node.Spec.ProviderID != "" || awaitsCloudController || machine == nil {
		return nil
	}
	// The ID can be set only once. So it must not go to the Node of an earlier Machine of this name,
	// nor to a Node that has long run without it, which an upgrade of the provider should not change.
	olderThanMachine := node.CreationTimestamp.Before(&machine.CreationTimestamp)
	if olderThanMachine || time.Since(node.CreationTimestamp.Time) > maxNodeAge {
		return nil
	}

	var patch nodePatch
	patch.Spec.ProviderID = machine.Spec.ProviderID
	return l.patchNode(ctx, node, patch)
}
