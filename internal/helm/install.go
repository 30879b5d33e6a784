package helm

import (
	"context"
	"fmt"

	"helm.sh/helm/v3/pkg/action"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (op *operation) install(ctx context.Context, next *draft) error {
	if err := op.createNamespace(ctx); err != nil {
		return err
	}
	install := action.NewInstall(op.helm)
	install.ReleaseName = op.name
	install.Namespace = op.namespace
	install.Labels = labelsFor(next.revision, next.digest)
	install.Timeout = op.client.hookTimeout
	install.SkipCRDs = true
	install.Replace = true // Helm then goes on from a failed or an uninstalled revision.
	// RunWithContext would return while its work goes on. Ours ends with its requests.
	_, err := install.Run(next.chart, next.values)
	return err
}

func (op *operation) createNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: op.namespace}}
	_, err := op.client.kube.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: manager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create the namespace: %w", err)
	}
	return nil
}
