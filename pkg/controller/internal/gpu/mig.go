package gpu

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	migStateLabel   = "nvidia.com/mig.config.state"
	migManagerLabel = "app=nvidia-mig-manager"
)

// migRetries is the value of api.AnnotationMIGRetries.
type migRetries struct {
	// Config is the layout that failed. Another one gets retries of its own.
	Config string    `json:"config"`
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
	GaveUp bool      `json:"gaveUp,omitempty"`
}

// tendMIG restarts the MIG manager of a Node whose layout has failed, as it does
// while something still holds the GPU. The manager never tries again by itself.
func (l *Loop) tendMIG(ctx context.Context, n gpuNode) (time.Duration, error) {
	recorded, exists := n.Annotations[api.AnnotationMIGRetries]
	switch state := n.Labels[migStateLabel]; {
	case state == "success" && exists:
		return 0, l.recordMIG(ctx, n, nil)
	case state != "failed":
		return 0, nil
	}

	var retries migRetries
	if json.Unmarshal([]byte(recorded), &retries) != nil || retries.Config != n.Labels[migConfigLabel] {
		retries = migRetries{Config: n.Labels[migConfigLabel]}
	}
	if left := n.settings.MIGRetryAfter.Duration - time.Since(retries.Last); left > 0 {
		return left, nil
	}
	if retries.Count < n.settings.MIGRetries {
		return n.settings.MIGRetryAfter.Duration, l.retryMIG(ctx, n, retries)
	}
	if retries.GaveUp {
		return 0, nil
	}

	retries.GaveUp = true
	if err := l.recordMIG(ctx, n, &retries); err != nil {
		return 0, err
	}
	l.Store.Eventf(n.machine, corev1.EventTypeWarning, "MIGFailed",
		"MIG layout %q still fails after %d restarts of the MIG manager; see its log, and check that the GPU supports the layout", retries.Config, retries.Count)
	return 0, nil
}

func (l *Loop) retryMIG(ctx context.Context, n gpuNode, retries migRetries) error {
	pods := l.Store.Target.CoreV1().Pods
	managers, err := pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		LabelSelector: migManagerLabel,
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String(),
	})
	if err != nil || len(managers.Items) == 0 {
		return err // without a pod, a new one is on its way
	}

	// Recording comes first, and fails on a stale Node, so that the limit holds across crashes.
	retries.Count, retries.Last, retries.GaveUp = retries.Count+1, time.Now().UTC(), false
	if err := l.recordMIG(ctx, n, &retries); err != nil {
		return err
	}
	for _, pod := range managers.Items {
		if err := pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID))); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	l.Store.Eventf(n.machine, corev1.EventTypeWarning, "MIGRetry",
		"MIG layout %q has failed, so the Node's MIG manager is restarted (%d of %d)", retries.Config, retries.Count, n.settings.MIGRetries)
	return nil
}

// recordMIG writes the retries on the Node, or removes them for nil.
func (l *Loop) recordMIG(ctx context.Context, n gpuNode, retries *migRetries) error {
	node := n.DeepCopy()
	if retries != nil {
		return l.annotateNode(ctx, node, api.AnnotationMIGRetries, retries)
	}
	delete(node.Annotations, api.AnnotationMIGRetries)
	_, err := l.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// annotateNode writes the Node, with a record as JSON in one of its annotations.
func (l *Loop) annotateNode(ctx context.Context, node *corev1.Node, key string, record any) error {
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, string(value))
	_, err = l.Store.Target.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}
