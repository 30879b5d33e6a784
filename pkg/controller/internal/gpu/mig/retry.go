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

const (
	migStateLabel   = "nvidia.com/mig.config.state"
	migManagerLabel = "app=nvidia-mig-manager"
)

// TendMIG restarts the MIG manager of a Node whose layout has failed, as it does
// while something still holds the GPU. The manager never tries again by itself.
func (m *Manager) TendMIG(ctx context.Context, n pools.Node) (time.Duration, error) {
	_, exists := n.Annotations[api.AnnotationMIGRetries]
	switch state := n.Labels[migStateLabel]; {
	case state == "success" && exists:
		return 0, m.recordMIG(ctx, n, nil)
	case state != "failed":
		return 0, nil
	}

	retries := record.MIGRetriesOf(n.Node, n.Labels[pools.MIGConfigLabel])
	if left := n.Settings.MIGRetryAfter.Duration - time.Since(retries.Last); left > 0 {
		return left, nil
	}
	if retries.Count < n.Settings.MIGRetries {
		return n.Settings.MIGRetryAfter.Duration, m.retryMIG(ctx, n, retries)
	}
	if retries.GaveUp {
		return 0, nil
	}

	retries.GaveUp = true
	if err := m.recordMIG(ctx, n, &retries); err != nil {
		return 0, err
	}
	m.Store.Eventf(n.Machine, corev1.EventTypeWarning, "MIGFailed",
		"MIG layout %q still fails after %d restarts of the MIG manager; see its log, and check that the GPU supports the layout", retries.Config, retries.Count)
	return 0, nil
}

func (m *Manager) retryMIG(ctx context.Context, n pools.Node, retries record.MIGRetries) error {
	pods := m.Store.Target.CoreV1().Pods
	managers, err := pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		LabelSelector: migManagerLabel,
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String(),
	})
	if err != nil || len(managers.Items) == 0 {
		return err // without a pod, a new one is on its way
	}

	// Recording comes first, and fails on a stale Node, so that the limit holds across crashes.
	retries.Count, retries.Last, retries.GaveUp = retries.Count+1, time.Now().UTC(), false
	if err := m.recordMIG(ctx, n, &retries); err != nil {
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

// recordMIG writes the retries on the Node, or removes them for nil.
func (m *Manager) recordMIG(ctx context.Context, n pools.Node, retries *record.MIGRetries) error {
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
