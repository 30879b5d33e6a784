package mig

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
)

// The MIG manager reports how a layout has gone in this label of the Node, with these values.
const (
	migStateLabel = "nvidia.com/mig.config.state"
	statePending  = "pending"
	stateSuccess  = "success"
	stateFailed   = "failed"
)

// migManagerLabel selects the pods of the MIG manager.
const migManagerLabel = "app=nvidia-mig-manager"

// RetryFailedLayout restarts the MIG manager of a Node whose layout has failed, since the manager never tries again by
// itself. A layout fails, for example, while some process still holds the GPU.
func (m *Manager) RetryFailedLayout(ctx context.Context, n pools.Node) (time.Duration, error) {
	_, exists := n.Annotations[api.AnnotationMIGRetries]
	switch state := n.Labels[migStateLabel]; {
	case state == stateSuccess && exists:
		return 0, m.recordRetries(ctx, n, nil)
	case state != stateFailed:
		return 0, nil
	}

	retries := record.MIGRetriesOf(n.Node, n.Labels[pools.MIGConfigLabel])
	if left := n.Settings.MIGRetryAfter.Duration - time.Since(retries.Last); left > 0 {
		return left, nil
	}
	if retries.Count < n.Settings.MIGRetries {
		return n.Settings.MIGRetryAfter.Duration, m.restartManager(ctx, n, retries)
	}
	if retries.GaveUp {
		return 0, nil
	}

	retries.GaveUp = true
	if err := m.recordRetries(ctx, n, &retries); err != nil {
		return 0, err
	}
	m.Store.Eventf(n.Machine, corev1.EventTypeWarning, "MIGFailed",
		"MIG layout %q still fails after %d restarts of the MIG manager; see its log, and check that the GPU supports the layout", retries.Config, retries.Count)
	return 0, nil
}

func (m *Manager) restartManager(ctx context.Context, n pools.Node, retries record.MIGRetries) error {
	pods := m.Store.Target.CoreV1().Pods
	managers, err := pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		LabelSelector: migManagerLabel,
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String(),
	})
	if err != nil || len(managers.Items) == 0 {
		return err // If there is no pod, its DaemonSet is about to start a new one.
	}

	// The retry is recorded before the restart, so that the limit holds even across a crash. The write fails if our copy of the Node is stale.
	retries.Count, retries.Last, retries.GaveUp = retries.Count+1, time.Now().UTC(), false
	if err := m.recordRetries(ctx, n, &retries); err != nil {
		return err
	}
	for _, pod := range managers.Items {
		if err := pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID))); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	m.Store.Eventf(n.Machine, corev1.EventTypeWarning, "MIGRetry",
		"MIG layout %q has failed, so the Node's MIG manager is restarted (%d of %d)", retries.Config, retries.Count, n.Settings.MIGRetries)
	return nil
}

// recordRetries writes the retries on the Node, or removes them for nil.
func (m *Manager) recordRetries(ctx context.Context, n pools.Node, retries *record.MIGRetries) error {
	node := n.DeepCopy()
	if retries != nil {
		return m.annotateNode(ctx, node, api.AnnotationMIGRetries, retries.Encode())
	}
	delete(node.Annotations, api.AnnotationMIGRetries)
	_, err := m.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// annotateNode writes the Node, with one more annotation.
func (m *Manager) annotateNode(ctx context.Context, node *corev1.Node, key, value string) error {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	_, err := m.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}
