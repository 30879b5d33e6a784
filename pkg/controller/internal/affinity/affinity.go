// Package affinity keeps one anti-affinity rule for each worker pool that asks
// for it. A class whose VMs are in a rule is held by a finalizer.
package affinity

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "affinity"

const (
	workers = 4
	// gather lets the Machines of one wave share an update.
	gather = time.Second
	// period is how soon a rule that was edited by hand is put right.
	period = 10 * time.Minute
)

// survey is the key of the job that finds out which rules need a look. Each other key is a rule.
var survey driver.RuleID

// Loop gives each rule one writer, since an update replaces all its members.
type Loop struct {
	*queue.Runner[driver.RuleID]
	store  *store.Store
	driver *driver.Driver
	frozen queue.Gate

	// queued holds each rule as it was last queued. Only the survey uses it.
	queued map[driver.RuleID]driver.Rule
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver, frozen queue.Gate) *Loop {
	l := &Loop{store: store, driver: driver, frozen: frozen}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged also sees MCM overwrite the finalizers from its cache.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	l.Add(survey)
	if before != nil && after != nil && (len(listedBy(after)) == 0 || before.Generation != after.Generation) {
		// A class may have been mended, or been applied anew and lost its ledger, which a look at each rule restores.
		for _, id := range listedBy(before) {
			l.Add(id)
		}
	}
}

// MachineChanged reacts when a VM may have joined or left a pool.
func (l *Loop) MachineChanged(_, _ *v1alpha1.Machine) { l.AddAfter(survey, gather) }

func (l *Loop) reconcile(ctx context.Context, id driver.RuleID) (time.Duration, error) {
	if err := l.driver.Identify(ctx); err != nil {
		return 0, err
	}
	if id == survey {
		return 0, l.survey(ctx)
	}
	rule := l.driver.Rules()[id]
	holders := slices.DeleteFunc(l.store.CachedClasses(), func(class *v1alpha1.MachineClass) bool { return !slices.Contains(listedBy(class), id) })
	var class *v1alpha1.MachineClass
	if len(rule.Classes) > 0 {
		class = l.store.CachedClass(rule.Classes[0])
	} else if len(holders) > 0 {
		class = holders[0]
	}
	if class == nil {
		return 0, nil
	}
	frozen := func(name string) bool { return l.frozen(name) != nil }
	if frozen(class.Name) || slices.ContainsFunc(rule.Classes, frozen) {
		return queue.FrozenRetry, nil
	}

	if slices.ContainsFunc(holders, l.unreadable) {
		return queue.FrozenRetry, nil
	}

	err := l.set(ctx, class, id, rule)
	// After a failure, as without the right, a class is let go only if another has taken the rule over.
	inherited := slices.ContainsFunc(holders, func(holder *v1alpha1.MachineClass) bool { return slices.Contains(rule.Classes, holder.Name) })
	if err != nil && !inherited {
		return 0, err
	}
	for _, holder := range holders {
		if !slices.Contains(rule.Classes, holder.Name) {
			err = errors.Join(err, l.list(ctx, holder.Name, id, false))
		}
	}
	return wait.Jitter(period, 0.1), err
}

// unreadable is true of a class in use that may seem to want no rule only because of a slip in its key.
func (l *Loop) unreadable(class *v1alpha1.MachineClass) bool {
	spec, err := api.DecodeProviderSpecFromMachineClass(class)
	return err != nil && spec.AntiAffinity == api.AntiAffinityNone &&
		slices.ContainsFunc(l.store.CachedMachines(), func(m *v1alpha1.Machine) bool { return m.Spec.Class.Name == class.Name })
}

func (l *Loop) set(ctx context.Context, class *v1alpha1.MachineClass, id driver.RuleID, rule driver.Rule) error {
	changed, err := l.driver.SetRule(ctx, class, l.store.SecretOf(class), id, rule, func() (err error) {
		for _, name := range rule.Classes {
			err = errors.Join(err, l.list(ctx, name, id, true))
		}
		return err
	})
	switch wanted := len(rule.Classes) > 0; {
	case ctx.Err() != nil:
	case err != nil && wanted:
		l.store.Eventf(class, corev1.EventTypeWarning, "AntiAffinityNotSet", "The pool's VMs may share hosts, since anti-affinity rule %q cannot be set: %v", id.Name, err)
	case err != nil:
		l.store.Eventf(class, corev1.EventTypeWarning, "AntiAffinityNotRemoved", "Anti-affinity rule %q cannot be removed: %v; to leave it in VCD instead, remove annotation %s", id.Name, err, api.AnnotationAffinityRules)
	case changed && wanted:
		l.store.Eventf(class, corev1.EventTypeNormal, "AntiAffinitySet", "Anti-affinity rule %q now lists the pool's VMs", id.Name)
	case changed:
		l.store.Eventf(class, corev1.EventTypeNormal, "AntiAffinityRemoved", "Removed anti-affinity rule %q, since fewer than two of the pool's VMs need it", id.Name)
	}
	return err
}

// survey queues the rules that have changed, and those that only a ledger still knows.
func (l *Loop) survey(ctx context.Context) (err error) {
	rules := l.driver.Rules()
	for _, class := range l.store.CachedClasses() {
		text := class.Annotations[ledger.Annotation]
		listed, failure := record.RulesOf(class)
		for _, id := range listed {
			if _, wanted := rules[id]; !wanted {
				rules[id] = driver.Rule{}
			}
		}
		if failure != nil {
			l.store.Event(class, corev1.EventTypeWarning, "AntiAffinityNotRemoved", failure.Error())
		}
		// A conflict means that a newer class is on its way to the queue.
		if failure = l.store.WriteLedger(ctx, class, ledger, text); !apierrors.IsConflict(failure) && !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	for id, rule := range rules {
		if before, known := l.queued[id]; !known || !reflect.DeepEqual(before, rule) {
			l.Add(id)
		}
	}
	l.queued = rules
	return err
}
