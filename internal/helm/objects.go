package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/chartfile"
)

// Helm marks each object with its release.
const (
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// objects wraps Helm's client for the objects of a release. It overrides the methods that count on a person to clean up
// after a failure.
type objects struct {
	*kube.Client
	// ctx is the operation's context. It is a field because the methods of Helm's interface take none.
	ctx     context.Context
	release string
	// unsettled has the manifests of revisions that may have been applied in part.
	unsettled []string
	// refusal is why deleting has failed. Helm's uninstall does not pass that on.
	refusal error
}

// Build parses a manifest. Helm sets toApply for a manifest that it is about to apply, and not for that of an earlier
// revision. An earlier one may hold a kind that is no longer served. Such a kind has no objects left, and must not
// block the release for good. Validation is left to the API server, which saves downloading megabytes of OpenAPI.
func (o *objects) Build(manifest io.Reader, toApply bool) (kube.ResourceList, error) {
	built, err := o.Client.Build(manifest, false)
	if !toApply {
		err = utilerrors.FilterOut(err, meta.IsNoMatchError)
	}
	return built, err
}

// Update makes the cluster match target. Helm's own Update patches a custom resource with the difference between two
// manifests, and so misses whatever a failed revision has changed in between. So this first makes a pass for each
// unsettled revision, which removes the objects and fields that only that revision had.
func (o *objects) Update(original, target kube.ResourceList, force bool) (*kube.Result, error) {
	for _, manifest := range o.unsettled {
		applied, err := o.ownedOf(manifest)
		if err != nil {
			return &kube.Result{}, err
		}
		// These passes create nothing: Helm would strip an object that the last one does not expect.
		if result, err := o.UpdateThreeWayMerge(applied, deepCopy(target.Intersect(applied)), force); err != nil {
			return result, err
		}
	}
	return o.UpdateThreeWayMerge(original, target, force)
}

// DeleteWithPropagationPolicy is how Helm's uninstall deletes the objects of the latest revision.
func (o *objects) DeleteWithPropagationPolicy(latest kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	toDelete, err := o.toDelete(latest)
	if err == nil && len(toDelete) > 0 {
		_, errs := o.Client.DeleteWithPropagationPolicy(toDelete, policy)
		err = errors.Join(errs...)
	}
	o.refusal = err
	if err != nil {
		return nil, []error{err}
	}
	return &kube.Result{Deleted: toDelete}, nil
}

// toDelete returns the objects that an uninstall deletes: those of the latest revision and of the unsettled ones, if
// they are still ours.
func (o *objects) toDelete(latest kube.ResourceList) (kube.ResourceList, error) {
	toDelete, err := o.owned(latest)
	if err != nil {
		return nil, err
	}
	for _, manifest := range o.unsettled {
		applied, err := o.ownedOf(manifest)
		if err != nil {
			return nil, err
		}
		toDelete = append(toDelete, applied.Difference(toDelete)...)
	}
	return slices.DeleteFunc(toDelete, outlivesRelease), nil
}

// outlivesRelease reports whether an uninstall keeps the object. Deleting a CRD or a namespace would delete other
// people's objects too, and an object can ask to be kept.
func outlivesRelease(object *resource.Info) bool {
	kind := object.Mapping.GroupVersionKind.Kind
	annotations, _ := meta.NewAccessor().Annotations(object.Object)
	return kind == chartfile.CRDKind || kind == "Namespace" || annotations[kube.ResourcePolicyAnno] == kube.KeepPolicy
}

func (o *objects) ownedOf(manifest string) (kube.ResourceList, error) {
	built, err := o.Build(strings.NewReader(manifest), false)
	if err != nil {
		return nil, err
	}
	return o.owned(built)
}

// owned returns those of the objects that exist and are marked as this release's. A failed revision also lists some
// that it never made, and whose names somebody else may have taken since.
func (o *objects) owned(listed kube.ResourceList) (kube.ResourceList, error) {
	var owned kube.ResourceList
	for _, object := range listed {
		live, err := resource.NewHelper(object.Client, object.Mapping).Get(object.Namespace, object.Name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		marks, _ := meta.NewAccessor().Annotations(live)
		if marks[releaseNameAnnotation] == o.release && marks[releaseNamespaceAnnotation] == o.Namespace {
			owned = append(owned, object)
		}
	}
	return owned, nil
}

// deepCopy returns a copy of a list to hand to Helm, which overwrites each object with the API server's answer.
func deepCopy(list kube.ResourceList) kube.ResourceList {
	copies := make(kube.ResourceList, len(list))
	for i, object := range list {
		copies[i] = new(*object)
		copies[i].Object = object.Object.DeepCopyObject()
	}
	return copies
}

const hookPollInterval = 500 * time.Millisecond

// WatchUntilReady waits for the Jobs and Pods of a hook to end. Helm's own wait cannot be
// cancelled, and would hold up the next operation until its timeout.
func (o *objects) WatchUntilReady(hook kube.ResourceList, timeout time.Duration) error {
	for _, object := range hook {
		if kind := object.Mapping.GroupVersionKind.Kind; kind != "Job" && kind != "Pod" {
			continue
		}
		err := wait.PollUntilContextTimeout(o.ctx, hookPollInterval, timeout, true, func(context.Context) (bool, error) {
			return hasEnded(object)
		})
		if wait.Interrupted(err) {
			err = fmt.Errorf("it did not end within %s", timeout)
		}
		if err != nil {
			return fmt.Errorf("hook %s: %w", object.ObjectName(), err)
		}
	}
	return nil
}

func hasEnded(object *resource.Info) (bool, error) {
	if err := object.Get(); err != nil {
		// A Job may remove itself when it is done. Any other error may pass before the timeout.
		return apierrors.IsNotFound(err), nil
	}
	switch live := kube.AsVersioned(object).(type) {
	case *batchv1.Job:
		return jobHasEnded(live)
	case *corev1.Pod:
		if live.Status.Phase == corev1.PodFailed {
			return true, errors.New("it failed")
		}
		return live.Status.Phase == corev1.PodSucceeded, nil
	}
	return true, nil
}

func jobHasEnded(job *batchv1.Job) (bool, error) {
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return true, nil
		case condition.Type == batchv1.JobFailed:
			return true, fmt.Errorf("it failed: %s", condition.Reason)
		}
	}
	return false, nil
}
