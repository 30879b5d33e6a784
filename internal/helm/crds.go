package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	crdPollInterval = 100 * time.Millisecond
	crdTimeout      = time.Minute
)

var crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// reconcilerMarks are labels or annotations of other tools that manage a CRD, and that would undo our change to it.
var reconcilerMarks = []string{
	"resources.gardener.cloud/origin",
	"argocd.argoproj.io/tracking-id",
	"kustomize.toolkit.fluxcd.io/name",
	"olm.managed",
}

// applyCRDs creates or upgrades the chart's CRDs, and waits until they are served. Helm would only create them. It uses
// server-side apply, since some CRDs are too large for the annotation that client-side apply needs.
func (op *operation) applyCRDs(ctx context.Context, next *draft, others []*history) error {
	for _, crd := range next.crds {
		if err := op.applyCRD(ctx, crd, others); err != nil {
			return fmt.Errorf("apply CRD %s: %w", crd.GetName(), err)
		}
	}
	for _, crd := range next.crds {
		if err := op.awaitCRD(ctx, crd); err != nil {
			return fmt.Errorf("wait for CRD %s to be served: %w", crd.GetName(), err)
		}
	}
	return nil
}

func (op *operation) applyCRD(ctx context.Context, crd *unstructured.Unstructured, others []*history) error {
	client := op.client.metadata.Resource(crdResource)
	live, err := client.Get(ctx, crd.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case op.isSomebodyElses(live, others), isNewer(live, crd):
		return nil
	}
	body, err := crd.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, crd.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: manager, Force: new(true)})
	return err
}

// isSomebodyElses reports whether another tool or a live release of somebody else relies on the CRD. A CRD that was
// merely left behind is not somebody else's.
func (op *operation) isSomebodyElses(crd metav1.Object, others []*history) bool {
	marks := marksOf(crd)
	owner := types.NamespacedName{Namespace: marks[releaseNamespaceAnnotation], Name: marks[releaseNameAnnotation]}
	return slices.ContainsFunc(reconcilerMarks, marks.Has) || slices.ContainsFunc(others, func(h *history) bool {
		return h.NamespacedName == owner || h.content.chart == op.name || slices.Contains(h.content.crds, crd.GetName())
	})
}

// isNewer reports whether the cluster's CRD is newer than the chart's, by a label or annotation such as
// operator.prometheus.io/version. Such a CRD must stay, since an older schema would drop fields from existing objects.
func isNewer(live, wanted metav1.Object) bool {
	liveMarks := marksOf(live)
	for key, value := range marksOf(wanted) {
		ours, ourErr := semver.NewVersion(value)
		theirs, theirErr := semver.NewVersion(liveMarks[key])
		if strings.HasSuffix(key, "/version") && ourErr == nil && theirErr == nil && theirs.GreaterThan(ours) {
			return true
		}
	}
	return false
}

func marksOf(object metav1.Object) labels.Set {
	return labels.Merge(object.GetLabels(), object.GetAnnotations())
}

// awaitCRD waits until discovery lists the CRD. Discovery does so only once the CRD is established, and it is where
// Helm looks up kinds.
func (op *operation) awaitCRD(ctx context.Context, crd *unstructured.Unstructured) error {
	var kind schema.GroupKind
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return wait.PollUntilContextTimeout(ctx, crdPollInterval, crdTimeout, true, func(context.Context) (bool, error) {
		_, err := op.access.mapper.RESTMapping(kind)
		if err != nil {
			op.access.mapper.Reset()
		}
		return err == nil, nil
	})
}
