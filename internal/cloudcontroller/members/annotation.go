package members

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/annotationpatch"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// annotator writes api.AnnotationLoadBalanced, and reads Nodes so that its own writes show at once. It is for one goroutine at a time.
type annotator struct {
	kube  kubernetes.Interface
	cache corelisters.NodeLister
	// unseen holds, by the Node's name, the writes that the cache does not show yet.
	unseen map[string]write
}

// write is a Node as the cache had it, and as the API server has had it since.
type write struct{ before, after *corev1.Node }

func (a *annotator) nodes() []*corev1.Node {
	nodes, _ := a.cache.List(labels.Everything()) // A cache cannot fail.
	unseen := map[string]write{}
	for i, node := range nodes {
		// A write needs the cache's version of the Node, so any other object in the cache includes it.
		if w := a.unseen[node.Name]; w.before == node {
			nodes[i], unseen[node.Name] = w.after, w
		}
	}
	a.unseen = unseen
	return nodes
}

// set writes the addresses to a Node that nodes has returned, and reports whether the Node has them now.
// It does not if the Node has changed meanwhile, since it may have begun to leave. The cache's news of that brings another try.
func (a *annotator) set(ctx context.Context, node *corev1.Node, addresses []netip.Addr) (done bool, err error) {
	if _, cacheIsBehind := a.unseen[node.Name]; cacheIsBehind {
		return false, nil
	}
	body, err := annotationpatch.Of(metav1.Preconditions{ResourceVersion: &node.ResourceVersion}, api.AnnotationLoadBalanced, encode(addresses))
	if err != nil {
		return false, err
	}
	written, err := a.kube.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{})
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("write annotation %s to Node %q: %w", api.AnnotationLoadBalanced, node.Name, err)
	}
	a.unseen[node.Name] = write{before: node, after: written}
	return true, nil
}

func encode(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ",")
}
