// Package affinity keeps one anti-affinity rule in VCD for each worker pool that asks for it.
//
// Each class lists the rules that its VMs are in, in a ledger, and a finalizer keeps the class until that ledger is
// empty. This loop decides when to set a rule, and writes the ledgers. The work in VCD is done by internal/affinity.
package affinity

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "affinity"

const (
	workers = 4
	// batchDelay lets the Machines of one scale-up share an update of their rule.
	batchDelay = time.Second
	// period is how soon a rule that somebody has edited in VCD is put right.
	period = 10 * time.Minute
)

// findChanges is the key of the job that finds out which rules must be synced. Every other key is a rule.
var findChanges driver.RuleID

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Frozen queue.Gate
}

// Loop has a key for each rule, and not for each class, so that only one worker at a time writes a rule.
// An update replaces all of a rule's VMs, and they may belong to several classes.
type Loop struct {
	*queue.Runner[driver.RuleID]
	Config
	// lastQueued holds each rule as it was when it was last queued. Only queueChangedRules uses it, so it needs no lock.
	lastQueued map[driver.RuleID]driver.Rule
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged reacts to every change, because MCM can drop our finalizer when
// it writes a class from its cache, and the loop must restore it.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	l.Add(findChanges)
	if before == nil || after == nil {
		return
	}
	// A class that is applied anew loses its ledger, and an edit may correct a mistake that has
	// held up a rule. The wanted rules stay the same in both cases, so they must be queued here.
	ledgerEmpty := len(rulesListedBy(after)) == 0
	if ledgerEmpty || before.Generation != after.Generation {
		l.Add(rulesListedBy(before)...)
	}
}

// MachineChanged reacts to every change, since any may mean that a VM has joined or left a pool.
func (l *Loop) MachineChanged(_, _ *v1alpha1.Machine) { l.AddAfter(findChanges, batchDelay) }

func (l *Loop) reconcile(ctx context.Context, id driver.RuleID) (time.Duration, error) {
	// The names of the rules depend on the cluster's identity.
	if err := l.Driver.Identify(ctx); err != nil {
		return 0, err
	}
	if id == findChanges {
		return 0, l.queueChangedRules(ctx)
	}
	return l.syncRule(ctx, id)
}

// queueChangedRules queues the rules that are new or have changed, and those that a ledger lists but
// no pool wants any more. It also makes each class's finalizer agree with its ledger.
func (l *Loop) queueChangedRules(ctx context.Context) (failures error) {
	rules := l.Driver.Rules()
	for _, class := range l.Store.CachedClasses() {
		listed, err := record.RulesOf(class)
		if err != nil {
			l.Store.Event(class, corev1.EventTypeWarning, "AntiAffinityNotRemoved", err.Error())
		}
		for _, id := range listed {
			if _, wanted := rules[id]; !wanted {
				rules[id] = driver.Rule{}
			}
		}
		failures = errors.Join(failures, l.Store.WriteCachedLedger(ctx, class, ledger, class.Annotations[ledger.Annotation]))
	}
	for id, rule := range rules {
		if before, known := l.lastQueued[id]; !known || !reflect.DeepEqual(before, rule) {
			l.Add(id)
		}
	}
	l.lastQueued = rules
	return failures
}

// syncRule makes, changes or removes one rule, and takes it out of the ledgers of the classes that have left it.
func (l *Loop) syncRule(ctx context.Context, id driver.RuleID) (time.Duration, error) {
	rule := l.Driver.Rules()[id]
	// The holders are the classes whose ledger lists the rule. The members are those that have VMs in it now.
	holders := slices.DeleteFunc(l.Store.CachedClasses(), func(class *v1alpha1.MachineClass) bool { return !slices.Contains(rulesListedBy(class), id) })
	isMember := func(class *v1alpha1.MachineClass) bool { return slices.Contains(rule.Classes, class.Name) }

	// One class provides the login and gets the Events: a member or, if the rule is to be removed, a holder.
	var class *v1alpha1.MachineClass
	if len(rule.Classes) > 0 {
		class = l.Store.CachedClass(rule.Classes[0])
	} else if len(holders) > 0 {
		class = holders[0]
	}
	if class == nil {
		return 0, nil
	}
	isFrozen := func(name string) bool { return l.Frozen(name) != nil }
	if isFrozen(class.Name) || slices.ContainsFunc(rule.Classes, isFrozen) || slices.ContainsFunc(holders, l.mayHaveMistypedKey) {
		return queue.FrozenRetry, nil
	}

	err := l.setRule(ctx, class, id, rule)
	// After a failure the rule may still be in VCD, so some ledger must go on listing it.
	if err != nil && !slices.ContainsFunc(holders, isMember) {
		return 0, err
	}
	for _, holder := range holders {
		if !isMember(holder) {
			err = errors.Join(err, l.removeFromLedger(ctx, holder.Name, id))
		}
	}
	return wait.Jitter(period, 0.1), err
}

// mayHaveMistypedKey is true for an invalid class that has Machines and seems to want no rule.
// A typing mistake in antiAffinity reads just like that, and must not take the VMs out of their rule.
func (l *Loop) mayHaveMistypedKey(class *v1alpha1.MachineClass) bool {
	spec, err := api.DecodeProviderSpecFromMachineClass(class)
	return err != nil && spec.AntiAffinity == api.AntiAffinityNone && len(l.Store.CachedMachinesOf(class.Name)) > 0
}

// setRule writes the rule to VCD with the class's login, and reports the outcome on that class.
func (l *Loop) setRule(ctx context.Context, class *v1alpha1.MachineClass, id driver.RuleID, rule driver.Rule) error {
	// The driver calls this before it makes the rule, so that a crash cannot leave a rule which no ledger lists.
	addToLedgers := func() (failures error) {
		for _, member := range rule.Classes {
			failures = errors.Join(failures, l.addToLedger(ctx, member, id))
		}
		return failures
	}
	changed, err := l.Driver.SetRule(ctx, class, l.Store.SecretOf(class), id, rule, addToLedgers)

	wanted := len(rule.Classes) > 0
	switch {
	case ctx.Err() != nil: // The controller is stopping, which is not worth an Event.
	case err != nil && wanted:
		l.Store.Eventf(class, corev1.EventTypeWarning, "AntiAffinityNotSet",
			"The pool's VMs may share hosts, since anti-affinity rule %q cannot be set: %v", id.Name, err)
	case err != nil:
		l.Store.Eventf(class, corev1.EventTypeWarning, "AntiAffinityNotRemoved",
			"Anti-affinity rule %q cannot be removed: %v; to leave it in VCD instead, remove annotation %s", id.Name, err, ledger.Annotation)
	case changed && wanted:
		l.Store.Eventf(class, corev1.EventTypeNormal, "AntiAffinitySet", "Anti-affinity rule %q now lists the pool's VMs", id.Name)
	case changed:
		l.Store.Eventf(class, corev1.EventTypeNormal, "AntiAffinityRemoved", "Removed anti-affinity rule %q, since fewer than two of the pool's VMs need it", id.Name)
	}
	return err
}
