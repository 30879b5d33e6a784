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

// objects is Helm's client for the objects of a release, mended where it counts on a person to
// clean up after a failure.
type objects struct {
	*kube.Client
	// ctx is the operation's. Helm's interface has no other place for it.
	ctx     context.Context
	release string
	// unsettled has the manifests of revisions that may have been applied in part.
	unsettled []string
	// refusal is why deleting failed, which Helm's uninstall keeps to itself.
	refusal error
}

// Build parses a manifest. Helm asks for validation if it is about to apply it, and otherwise reads
// an earlier one. There, a kind that is no longer served has no objects, and must not block the
// release for good. Validating is left to the API server, which saves megabytes of OpenAPI.
func (o *objects) Build(manifest io.Reader, toApply bool) (kube.ResourceList, error) {
	built, err := o.Client.Build(manifest, false)
	if !toApply {
		err = utilerrors.FilterOut(err, meta.IsNoMatchError)
	}
	return built, err
}

// Update makes the cluster match target. Helm's own patches a custom resource by the difference of
// two manifests, and so misses whatever a failed revision has changed in between. A pass for
// each unsettled revision first removes the objects and fields that only it had.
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
	doomed, err := o.doomed(latest)
	if err == nil && len(doomed) > 0 {
		_, errs := o.Client.DeleteWithPropagationPolicy(doomed, policy)
		err = errors.Join(errs...)
	}
	if o.refusal = err; err != nil {
		return nil, []error{err}
	}
	return &kube.Result{Deleted: doomed}, nil
}

func (o *objects) doomed(latest kube.ResourceList) (kube.ResourceList, error) {
	doomed, err := o.owned(latest)
	if err != nil {
		return nil, err
	}
	for _, manifest := range o.unsettled {
		applied, err := o.ownedOf(manifest)
		if err != nil {
			return nil, err
		}
		doomed = append(doomed, applied.Difference(doomed)...)
	}
	return slices.DeleteFunc(doomed, outlivesRelease), nil
}

// outlivesRelease is true of what would take other people's objects with it, or asks to be kept.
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

// owned keeps the objects that exist and are marked as this release's. A failed revision also
// lists some that it never made, and whose names somebody else may have taken since.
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

// deepCopy protects a list from Helm, which overwrites each object with the API server's answer.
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
