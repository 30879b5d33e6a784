package standin

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
)

// Budgets writes the status of each PodDisruptionBudget, by which the API server grants evictions.
type Budgets struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	budgets policylisters.PodDisruptionBudgetLister
	loop    *loop.Loop[cache.ObjectName]
}

// NewBudgets returns the stand-in for the disruption controller.
func NewBudgets(client kubernetes.Interface, factory informers.SharedInformerFactory, log *slog.Logger) (*Budgets, error) {
	pods, budgets := factory.Core().V1().Pods(), factory.Policy().V1().PodDisruptionBudgets()
	b := &Budgets{client: client, pods: pods.Lister(), budgets: budgets.Lister()}
	b.loop = loop.New(log.With("loop", "budgets"), b.reconcile)
	return b, errors.Join(loop.Watch(budgets.Informer(), b.budgetChanged), loop.Watch(pods.Informer(), b.podChanged))
}

// Run works until ctx ends.
func (b *Budgets) Run(ctx context.Context) { b.loop.Run(ctx, 1) }

func (b *Budgets) budgetChanged(budget *policyv1.PodDisruptionBudget) {
	b.loop.Add(cache.MetaObjectToName(budget))
}

func (b *Budgets) podChanged(pod *corev1.Pod) {
	budgets, _ := b.budgets.PodDisruptionBudgets(pod.Namespace).List(labels.Everything()) // A cache does not fail.
	for _, budget := range budgets {
		b.budgetChanged(budget)
	}
}

func (b *Budgets) reconcile(ctx context.Context, name cache.ObjectName) error {
	budget, err := b.budgets.PodDisruptionBudgets(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return err
	}
	pods, err := b.pods.Pods(name.Namespace).List(selector)
	if err != nil {
		return err
	}
	status, err := budgetStatus(budget, pods)
	if err != nil || equality.Semantic.DeepEqual(status, budget.Status) {
		return err
	}
	budget = budget.DeepCopy()
	budget.Status = status
	_, err = b.client.PolicyV1().PodDisruptionBudgets(name.Namespace).UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	return err
}

func budgetStatus(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (policyv1.PodDisruptionBudgetStatus, error) {
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation,
		DisruptedPods:      map[string]metav1.Time{},
	}
	for _, pod := range pods {
		evictedAt, evicted := budget.Status.DisruptedPods[pod.Name]
		switch {
		case pod.DeletionTimestamp != nil:
		case evicted: // The eviction was granted, and our cache has yet to see it.
			status.DisruptedPods[pod.Name] = evictedAt
		case state.PodReady(pod):
			status.CurrentHealthy++
		}
	}
	// The real controller asks the pods' owner for its scale. Here pods have none, so the most that
	// were ever present at once stands for it; else each eviction would make room for the next.
	status.ExpectedPods = max(budget.Status.ExpectedPods, present(pods))

	var err error
	status.DesiredHealthy, err = desiredHealthy(budget.Spec, status.ExpectedPods)
	status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	return status, err
}

func present(pods []*corev1.Pod) (count int32) {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			count++
		}
	}
	return count
}

func desiredHealthy(spec policyv1.PodDisruptionBudgetSpec, expected int32) (int32, error) {
	scale := func(amount *intstr.IntOrString) (int32, error) {
		pods, err := intstr.GetScaledValueFromIntOrPercent(amount, int(expected), true)
		return int32(pods), err //nolint:gosec // An int32, or at most 100 % of one.
	}
	switch {
	case spec.MaxUnavailable != nil:
		unavailable, err := scale(spec.MaxUnavailable)
		return max(0, expected-unavailable), err
	case spec.MinAvailable != nil:
		return scale(spec.MinAvailable)
	default:
		return 0, nil
	}
}
