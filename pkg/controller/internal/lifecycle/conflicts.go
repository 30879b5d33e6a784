package lifecycle

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// The library tries again 200 ms after a conflict, from its cache. While a slow watch keeps that
// cache behind, each try is bound to fail, and adds to the load that slows the watch. So the
// library gets a conflict only once its cache has a newer object than the one that it sent.

const (
	// cachePeriod can be short, since a look at the cache reads only memory.
	cachePeriod = 50 * time.Millisecond
	// maxCacheWait frees the worker even if the cache never moves.
	maxCacheWait = 10 * time.Second
)

// awaitCacheAfter returns at once unless err is a conflict over the object that was sent.
func awaitCacheAfter(ctx context.Context, err error, sent metav1.Object, cached cache.KeyGetter) {
	if !apierrors.IsConflict(err) {
		return
	}
	// The library gets the conflict whether the cache has moved or the time is up.
	_ = wait.PollUntilContextTimeout(ctx, cachePeriod, wait.Jitter(maxCacheWait, 1), true, func(context.Context) (bool, error) {
		object, exists, err := cached.GetByKey(cache.MetaObjectToName(sent).String())
		if err != nil || !exists {
			return true, err
		}
		order, err := resourceversion.CompareResourceVersion(object.(metav1.Object).GetResourceVersion(), sent.GetResourceVersion())
		return order > 0, err
	})
}

// patientNodes is the library's client for Nodes.
type patientNodes struct {
	typedcorev1.NodeInterface
	cached cache.KeyGetter
}

func (c tokenCore) Nodes() typedcorev1.NodeInterface {
	return patientNodes{c.CoreV1Interface.Nodes(), c.lifecycle.config.TargetInformers.Core().V1().Nodes().Informer().GetStore()}
}

func (p patientNodes) Update(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (*corev1.Node, error) {
	written, err := p.NodeInterface.Update(ctx, node, options)
	awaitCacheAfter(ctx, err, node, p.cached)
	return written, err
}

func (p patientNodes) UpdateStatus(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (*corev1.Node, error) {
	written, err := p.NodeInterface.UpdateStatus(ctx, node, options)
	awaitCacheAfter(ctx, err, node, p.cached)
	return written, err
}
