package helm

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// PodSecurityLabel sets the Pod Security level that a namespace enforces.
	PodSecurityLabel = "pod-security.kubernetes.io/enforce"
	privileged       = "privileged"
)

// AdmitPrivileged labels a namespace so that Pod Security admits privileged pods to it, whatever
// the cluster's default is. A stricter level that somebody has set there is kept, and is an error.
func (c *Client) AdmitPrivileged(ctx context.Context, name string) error {
	namespaces := c.kube.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the namespace: %w", err)
	}
	switch level, labelled := namespace.Labels[PodSecurityLabel]; {
	case level == privileged:
		return nil
	case labelled:
		return fmt.Errorf("the namespace enforces the Pod Security level %q, which is left as it is", level)
	}
	// The resource version keeps us from overwriting a level that was set since we looked.
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "labels": {%q: %q}}}`, namespace.ResourceVersion, PodSecurityLabel, privileged)
	if _, err := namespaces.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager}); err != nil {
		return fmt.Errorf("label the namespace: %w", err)
	}
	return nil
}
