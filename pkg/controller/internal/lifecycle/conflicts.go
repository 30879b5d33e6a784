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

// The library tries again 200 ms after a conflict, with the object from its cache. While a slow watch
// keeps that cache behind, each try is bound to fail, and adds to the load that slows the watch. So its
// clients return a conflict only once the cache has a newer object than the one that was sent.

const (
	// cachePeriod can be short, since checking the cache reads only memory.
	cachePeriod = 50 * time.Millisecond
	// maxCacheWait frees the library's worker even if the cache never catches up. A jitter makes it up to twice as long.
	maxCacheWait = 10 * time.Second
)

// awaitCacheOnConflict waits until the cache has a newer object than the one that was sent. It returns at once unless err is a conflict.
func awaitCacheOnConflict(ctx context.Context, err error, sent metav1.Object, cached cache.KeyGetter) {
	if !apierrors.IsConflict(err) {
		return
	}
	// The error does not matter: the library gets the conflict whether the cache has caught up or the time is up.
	_ = wait.PollUntilContextTimeout(ctx, cachePeriod, wait.Jitter(maxCacheWait, 1), true, func(context.Context) (bool, error) {
		object, exists, err := cached.GetByKey(cache.MetaObjectToName(sent).String())
		if err != nil || !exists {
			return true, err
		}
		order, err := resourceversion.CompareResourceVersion(object.(metav1.Object).GetResourceVersion(), sent.GetResourceVersion())
		return order > 0, err
	})
}

// nodeClient is the library's client for Nodes.
type nodeClient struct {
	typedcorev1.NodeInterface
	cached cache.KeyGetter
}

func (c nodeClient) Update(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (*corev1.Node, error) {
	written, err := c.NodeInterface.Update(ctx, node, options)
	awaitCacheOnConflict(ctx, err, node, c.cached)
	return written, err
}

func (c nodeClient) UpdateStatus(ctx context.Context, node *corev1.Node, options metav1.UpdateOptions) (*corev1.Node, error) {
	written, err := c.NodeInterface.UpdateStatus(ctx, node, options)
	awaitCacheOnConflict(ctx, err, node, c.cached)
	return written, err
}
