package services

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/annotationpatch"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
)

// tracker holds what the process remembers of each Service. A restart loses nothing that it needs.
type tracker struct {
	kube kubernetes.Interface

	mu    sync.Mutex
	byUID map[types.UID]*tracked
}

// tracked is what is remembered of one Service.
type tracked struct {
	turn *semaphore.Weighted
	note *note

	mu      sync.Mutex
	outcome outcome
}

// outcome is how the last work on a load balancer has ended. The zero value means that there has been none.
type outcome struct {
	ready bool
	// failure is the reason of a Problem, or "other".
	failure   string
	portsDown int
}

func newTracker(kube kubernetes.Interface) *tracker {
	return &tracker{kube: kube, byUID: map[types.UID]*tracked{}}
}

func (t *tracker) track(service *corev1.Service) *tracked {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byUID[service.UID] == nil {
		t.byUID[service.UID] = &tracked{turn: semaphore.NewWeighted(1), note: noteOf(t.kube, service)}
	}
	return t.byUID[service.UID]
}

func (t *tracker) forget(service *corev1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byUID, service.UID)
}

func (t *tracker) outcomeOf(service *corev1.Service) outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.byUID[service.UID]; known != nil {
		return known.lastOutcome()
	}
	return outcome{}
}

func (t *tracked) setOutcome(o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outcome = o
}

func (t *tracked) lastOutcome() outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcome
}

// note is the loadbalancer.Note of a Service, in its annotation. It is read only once, since the cache may not show the latest write.
type note struct {
	client typedcorev1.ServiceInterface
	name   string
	uid    types.UID

	mu   sync.Mutex
	text string
}

func noteOf(kube kubernetes.Interface, service *corev1.Service) *note {
	return &note{client: kube.CoreV1().Services(service.Namespace), name: service.Name, uid: service.UID, text: service.Annotations[servicespec.KeyAllocation]}
}

func (n *note) Load() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text
}

func (n *note) Store(ctx context.Context, text string) error {
	if text == n.Load() {
		return nil
	}
	patch, err := annotationpatch.Of(metav1.Preconditions{UID: &n.uid}, servicespec.KeyAllocation, text)
	if err != nil {
		return err
	}
	_, err = n.client.Patch(ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
	if alreadyGone := text == "" && apierrors.IsNotFound(err); err != nil && !alreadyGone {
		return fmt.Errorf("write annotation %s: %w", servicespec.KeyAllocation, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.text = text
	return nil
}
