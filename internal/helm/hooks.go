package helm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"
)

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
