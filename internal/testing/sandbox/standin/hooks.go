package standin

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	batchlisters "k8s.io/client-go/listers/batch/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
)

// lookAgain is the wait for what no informer reports.
const lookAgain = 200 * time.Millisecond

// Hooks completes the Jobs that Helm waits for. It runs no pod, and leaves other Jobs alone.
type Hooks struct {
	client kubernetes.Interface
	jobs   batchlisters.JobLister
	loop   *loop.Loop[cache.ObjectName]
	holds  atomic.Int32
}

// NewHooks returns the stand-in for the Job controller.
func NewHooks(client kubernetes.Interface, factory informers.SharedInformerFactory, log *slog.Logger) (*Hooks, error) {
	jobs := factory.Batch().V1().Jobs()
	h := &Hooks{client: client, jobs: jobs.Lister()}
	h.loop = loop.New(log.With("loop", "hooks"), h.reconcile)
	return h, loop.Watch(jobs.Informer(), func(job *batchv1.Job) { h.loop.Add(cache.MetaObjectToName(job)) })
}

// Run works until ctx ends.
func (h *Hooks) Run(ctx context.Context) { h.loop.Run(ctx, 1) }

// Hold keeps every hook running, and so Helm in mid-install, until release is called.
func (h *Hooks) Hold() (release func()) {
	h.holds.Add(1)
	return sync.OnceFunc(func() { h.holds.Add(-1) })
}

func (h *Hooks) reconcile(ctx context.Context, name cache.ObjectName) error {
	job, err := h.jobs.Jobs(name.Namespace).Get(name.Name)
	if err != nil || job.Annotations["helm.sh/hook"] == "" || len(job.Status.Conditions) > 0 {
		return err
	}
	if h.holds.Load() > 0 {
		h.loop.AddAfter(name, lookAgain)
		return nil
	}
	job, now := job.DeepCopy(), metav1.Now()
	// The API server accepts Complete only together with SuccessCriteriaMet.
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: now},
	}}
	_, err = h.client.BatchV1().Jobs(job.Namespace).UpdateStatus(ctx, job, metav1.UpdateOptions{})
	return err
}
