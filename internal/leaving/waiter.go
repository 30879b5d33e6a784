package leaving

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// pollPeriod is short, since a poll reads only the cache.
	pollPeriod = 500 * time.Millisecond
	// askRetry is how long the API server has to take the label, and how soon it is asked again if it fails.
	askRetry = 5 * time.Second
)

// ErrTimedOut means that a load balancer may still lead to the Node, although the wait is over.
var ErrTimedOut = errors.New("the cloud controller has not taken the Node out of the load balancers")

// Waiter is the machine controller's side. Its zero value never waits.
type Waiter struct {
	Client kubernetes.Interface
	// Nodes is a cache, so that a Node which is in no load balancer costs no request.
	Nodes   corelisters.NodeLister
	Timeout time.Duration
}

// Await asks for the Node to be taken out of the load balancers, and returns once it is, or with ErrTimedOut.
// It leaves alone a Node of that name that belongs to another VM.
//
// The start of the wait is stored on the Node, so neither a repeated call nor a restart waits anew.
func (w Waiter) Await(ctx context.Context, nodeName, vmID string) error {
	if w.Client == nil || w.Nodes == nil || w.Timeout <= 0 {
		return nil
	}
	since := time.Now().Truncate(time.Second)
	var asked bool
	var askErr error
	for {
		node, _ := w.Nodes.Get(nodeName) // Absence is the only error.
		if !LoadBalanced(node) || belongsToAnother(node, vmID) {
			return nil
		}
		if stored, begun := waitingSince(node); begun {
			since = stored
			asked = asked || Excluded(node)
		}
		if time.Since(since) >= w.Timeout {
			if askErr != nil {
				return fmt.Errorf("%w within %s, and the Node could not be labelled: %w", ErrTimedOut, w.Timeout, askErr)
			}
			return fmt.Errorf("%w within %s", ErrTimedOut, w.Timeout)
		}

		pause := pollPeriod
		if !asked {
			askErr = w.ask(ctx, node, since)
			if asked = askErr == nil; !asked {
				pause = askRetry
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for Node %q to leave the load balancers: %w", nodeName, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// ask sets Kubernetes' own label for the purpose. MCM has usually marked the Node as terminating before its drain,
// but it skips that for some Machines, and a failure to do so does not stop a forced deletion.
func (w Waiter) ask(ctx context.Context, node *corev1.Node, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, askRetry)
	defer cancel()
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		UID:         node.UID, // The UID keeps the patch off a later Node of the same name.
		Labels:      map[string]string{corev1.LabelNodeExcludeBalancers: "true"},
		Annotations: map[string]string{api.AnnotationLeavingSince: since.UTC().Format(time.RFC3339)},
	}})
	if err != nil {
		return err
	}
	_, err = w.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func belongsToAnother(node *corev1.Node, vmID string) bool {
	id, ourScheme := api.ParseProviderID(node.Spec.ProviderID)
	return ourScheme && id != vmID
}
