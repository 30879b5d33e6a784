// Package deadnode tells Kubernetes that the VM of a Node will not run again, so that its volumes can be used on other Nodes.
//
// Only a kubelet reports that a pod has ended or that a volume is unmounted, and a dead one never does. Kubernetes detaches no volume that
// a pod of the Node still names. It then waits six more minutes if the Node's last status had the volume in use, even if that Node
// has been deleted. So whoever has proof that the VM is off or gone reports both in the kubelet's place.
package deadnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// CSIDriver is the name of the driver for named disks. It is repeated here so that the machine controller need not link the driver.
const CSIDriver = "named-disk.csi.cloud-director.vmware.com"

// apiTimeout keeps an API server that does not answer from holding up the deletion of a VM for long.
const apiTimeout = 20 * time.Second

// Node is a Node whose VM is proved to be off or gone, and will not be started again.
type Node struct {
	// Client is nil without a target cluster. The methods then do nothing.
	Client kubernetes.Interface
	Name   string
	// ProviderID is that of the dead VM. A Node of the same name that has another is left alone.
	ProviderID string
	// Eventf records an Event.
	Eventf func(eventType, reason, format string, args ...any)
	// AfterRelease is told whether each release has succeeded. It may be nil.
	AfterRelease func(succeeded bool)
}

// Release frees the Node's volumes, and can be repeated. It reports a failure as an Event and not as an
// error, since no deletion should stop for it: Kubernetes frees the volumes by itself in the end.
func (n Node) Release(ctx context.Context) {
	if n.Client == nil {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	volumes, pods, err := n.release(bounded)
	if n.AfterRelease != nil {
		n.AfterRelease(err == nil)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		n.Eventf(corev1.EventTypeWarning, "VolumesNotReleased",
			"Cannot tell Kubernetes that Node %q uses no volume any more: %v. If it had any, other Nodes may have to wait up to 8 minutes for them", n.Name, err)
	case volumes > 0 || pods > 0:
		n.Eventf(corev1.EventTypeNormal, "VolumesReleased",
			"The VM of Node %q will not run again, so its volumes are free for other Nodes (volumes released: %d, pods deleted: %d)", n.Name, volumes, pods)
	}
}

func (n Node) release(ctx context.Context) (volumes, pods int, _ error) {
	node, err := n.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		// The pods go first, or Kubernetes would attach their volumes again.
		if pods, err = n.deletePodsWithClaims(ctx); err != nil {
			return 0, pods, err
		}
		volumes, err = n.deleteAttachments(ctx)
		return volumes, pods, err
	case err != nil:
		return 0, 0, fmt.Errorf("read the Node: %w", err)
	case n.isAnother(node):
		return 0, 0, nil
	}
	// Each step shortens the wait even if the other fails.
	statusErr := n.clearVolumesInUse(ctx, node)
	pods, podsErr := n.deletePodsWithClaims(ctx)
	return len(node.Status.VolumesInUse), pods, errors.Join(statusErr, podsErr)
}

// isAnother is false of a Node without a provider ID, which belongs to its Machine by its name alone.
func (n Node) isAnother(node *corev1.Node) bool {
	if node.Spec.ProviderID == "" || node.Spec.ProviderID == n.ProviderID {
		return false
	}
	dead, _ := api.ParseProviderID(n.ProviderID)
	registered, _ := api.ParseProviderID(node.Spec.ProviderID)
	return dead == "" || registered != dead
}

func (n Node) clearVolumesInUse(ctx context.Context, node *corev1.Node) error {
	if len(node.Status.VolumesInUse) == 0 {
		return nil
	}
	// The UID keeps the patch off a later Node of the same name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"volumesInUse":null}}`, node.UID)
	_, err := n.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("clear the Node's volumesInUse: %w", err)
	}
	return nil
}

// deletePodsWithClaims deletes without a grace period, whose end only a kubelet could confirm.
func (n Node) deletePodsWithClaims(ctx context.Context) (deleted int, firstErr error) {
	pods, err := n.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String(),
	})
	if err != nil {
		return 0, fmt.Errorf("list the Node's pods: %w", err)
	}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != n.Name || !holdsClaim(&pod) {
			continue
		}
		// The UID spares a StatefulSet's next pod, which has the same name.
		err := n.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
		switch {
		case err == nil:
			deleted++
		case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		case firstErr == nil:
			firstErr = fmt.Errorf("delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return deleted, firstErr
}

// holdsClaim reports whether the pod keeps a volume attached to its Node, and deleting it can change that.
func holdsClaim(pod *corev1.Pod) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	onlyFinalizersLeft := ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0
	if onlyFinalizersLeft || (ended && pod.DeletionTimestamp == nil) {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// deleteAttachments is for a Node that has been deleted, whose last status cannot be corrected. The CSI drivers
// then detach, and Kubernetes notices that when it next verifies its attachments, which it does every minute.
func (n Node) deleteAttachments(ctx context.Context) (deleted int, _ error) {
	attachments, err := n.attachments(ctx)
	if err != nil {
		return 0, err
	}
	for _, attachment := range attachments {
		if attachment.DeletionTimestamp != nil {
			continue
		}
		err := n.Client.StorageV1().VolumeAttachments().Delete(ctx, attachment.Name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return deleted, fmt.Errorf("delete VolumeAttachment %s: %w", attachment.Name, err)
		}
		deleted++
	}
	return deleted, nil
}

// attachments asks the API server, since a cache may lack the newest, which matters most.
func (n Node) attachments(ctx context.Context) ([]storagev1.VolumeAttachment, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	all, err := n.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the VolumeAttachments: %w", err)
	}
	return slices.DeleteFunc(all.Items, func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName != n.Name }), nil
}
