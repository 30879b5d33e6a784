package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// action is the label of the metric.
type action string

const (
	powerOn action = "power_on"
	reset   action = "reset"
	replace action = "replace"
)

// recheck is how soon an ailing VM is read again, in case the inventory is switched off or misses a change.
const recheck = 30 * time.Second

// forceDeletion is MCM's label for a Machine that is not to be drained.
const forceDeletion = "force-deletion"

// treat is for a Machine whose Node is not Ready.
func (l *Loop) treat(ctx context.Context, p *patient) (time.Duration, error) {
	if p.unclear != nil && p.joined() {
		l.tell(p, corev1.EventTypeWarning, "RepairFrozen", "The VM is neither reset nor powered on until this is mended, since it may have been meant to switch repair off: "+p.unclear.Error())
	}
	if !p.settings.Enabled || p.aside || p.exempt() || p.history.Gone {
		return 0, nil
	}
	if why := l.Frozen(p.class.Name); why != nil {
		l.amend(p.Name, func(n *note) { n.blocked, n.excused = time.Now(), time.Now() })
		if p.joined() {
			l.tell(p, corev1.EventTypeWarning, "RepairFrozen", "The VM is not repaired for now, since "+why.Error())
		}
		return queue.FrozenRetry, nil
	}
	// Not being Ready is normal before the join, so such a VM is read only on the inventory's word.
	if !p.joined() && !l.noteOn(p.Name).suspect {
		return 0, nil
	}

	// This read comes before anything is recorded, so an unreachable VCD uses up no attempt.
	seen, err := l.Driver.Observe(ctx, p.Machine, p.class, l.Store.SecretOf(p.class))
	if err != nil {
		return 0, fmt.Errorf("read the VM: %w", err)
	}
	switch {
	case seen.State == driver.Gone:
		return 0, l.giveUpOnGone(ctx, p)
	case seen.State == driver.Off || seen.State == driver.Suspended:
		l.amend(p.Name, func(n *note) { n.excused = time.Now() })
		return min(p.settings.ResetAfter, recheck), l.tryPowerOn(ctx, p, seen.State)
	case seen.State == driver.On && p.joined():
		return l.tryReset(ctx, p)
	}
	return recheck, nil
}

func (l *Loop) tryPowerOn(ctx context.Context, p *patient, state driver.State) error {
	// What made the last power-on fail, such as a full quota, needs time to pass. A Node that came up in between shows that it worked.
	next := p.history
	if next.PowerOns > 0 && next.LastWasPowerOn() && time.Since(next.Last) < p.settings.ResetAfter && !p.since().After(next.Last) {
		return nil
	}
	if next.PowerOns++; next.PowerOns > p.settings.Attempts {
		l.tell(p, corev1.EventTypeWarning, "RepairGaveUp", fmt.Sprintf("The VM is %s after %d attempts to start it, so it is left to MCM to replace", state, p.history.PowerOns))
		return nil
	}
	next.Last = time.Now().UTC()
	what := fmt.Sprintf("the VM, which is %s (attempt %d of %d)", state, next.PowerOns, p.settings.Attempts)
	if l.DryRun {
		l.tell(p, corev1.EventTypeNormal, "RepairDryRun", "Would power on "+what)
		return nil
	}
	return l.attempt(ctx, p, powerOn, next, "RepairPowerOn", "Powering on "+what, l.Driver.PowerOn)
}

func (l *Loop) tryReset(ctx context.Context, p *patient) (time.Duration, error) {
	if p.keptBy != "" {
		l.tell(p, corev1.EventTypeNormal, "RepairSkipped", "The VM is not reset, since "+p.keptBy+" asks to keep a failed Machine for diagnosis; to reset it first, set repair: true in its class")
		return recheck, nil
	}
	if why := l.commonCause(p); why != nil {
		l.amend(p.Name, func(n *note) { n.excused = time.Now() })
		l.tell(p, corev1.EventTypeWarning, "RepairFrozen", "The VM is not reset for now, since "+why.Error())
		return min(p.settings.ResetAfter, recheck), nil
	}
	// When an outage ends, the Nodes come back one by one, and the last must not be reset for that.
	// What went on before this process started is not known.
	if wait := p.settings.ResetAfter - time.Since(latest(p.since(), p.history.Last, l.noteOn(p.Name).excused, l.started)); wait > 0 {
		return min(wait, recheck), nil
	}
	next := p.history
	if next.Resets++; next.Resets > p.settings.Attempts {
		l.tell(p, corev1.EventTypeWarning, "RepairGaveUp", fmt.Sprintf("The Node is not Ready after %d resets, so it is left to MCM to replace", p.history.Resets))
		return recheck, nil
	}
	next.Last = time.Now().UTC()
	next.LastReset = next.Last
	what := fmt.Sprintf("the VM, since its Node has not been Ready for %s (attempt %d of %d)", p.settings.ResetAfter, next.Resets, p.settings.Attempts)

	if !l.claimReset(p) {
		l.tell(p, corev1.EventTypeWarning, "RepairFrozen", "The VM is not reset for now, since as many VMs as --repair-max-concurrent-resets allows are being reset")
		return waitingPeriod, nil
	}
	defer l.releaseReset(p)
	if l.DryRun {
		l.tell(p, corev1.EventTypeNormal, "RepairDryRun", "Would reset "+what)
		return recheck, nil
	}
	// The cache may be behind a Node that has just come back.
	if node, err := l.Store.Node(ctx, p.Name); err != nil || node == nil || store.Ready(node) {
		return waitingPeriod, err
	}
	return min(p.settings.ResetAfter, recheck), l.attempt(ctx, p, reset, next, "RepairReset", "Resetting "+what, l.Driver.Reset)
}

type remedy func(context.Context, *v1alpha1.Machine, *v1alpha1.MachineClass, *corev1.Secret) error

func (l *Loop) attempt(ctx context.Context, p *patient, a action, next record.Repairs, reason, message string, apply remedy) error {
	before := p.history
	if err := l.record(ctx, p, next); err != nil {
		return err
	}
	l.amend(p.Name, func(n *note) { n.told = "" })
	l.Store.Event(p.Machine, corev1.EventTypeWarning, reason, message)

	secret := l.Store.SecretOf(p.class)
	failure := apply(ctx, p.Machine, p.class, secret)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure == nil {
		l.repairs.WithLabelValues(string(a), "done").Inc()
		return nil
	}
	l.repairs.WithLabelValues(string(a), "failed").Inc()
	l.Store.Event(p.Machine, corev1.EventTypeWarning, "RepairFailed", failure.Error())
	if l.Store.HasVCDAddress(p.class) && l.Driver.Ping(ctx, p.class, secret, 0) == nil {
		return failure
	}

	// VCD or the Secret has gone meanwhile, so the attempt is given back. Its time stays, as it may have been made.
	next.PowerOns, next.Resets = before.PowerOns, before.Resets
	return errors.Join(failure, store.RetryOnConflict(func() error {
		current, err := l.Store.Machine(ctx, p.Name)
		if current == nil {
			return err
		}
		return l.record(ctx, &patient{Machine: current}, next)
	}))
}

// giveUpOnGone has MCM replace a Machine whose VM is proved gone, within its
// own guard against replacing many at once.
func (l *Loop) giveUpOnGone(ctx context.Context, p *patient) error {
	if l.DryRun {
		l.tell(p, corev1.EventTypeNormal, "RepairDryRun", "Would have the Machine replaced at once, since its VM is gone")
		return nil
	}
	next := p.history
	next.Gone = true
	if err := l.record(ctx, p, next, func(machine *v1alpha1.Machine) {
		// A drain would wait for a kubelet that is no more, and for budgets that its pods cannot meet.
		metav1.SetMetaDataLabel(&machine.ObjectMeta, forceDeletion, "True")
		// A Pending Machine has no health timeout; this ends its other one.
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout, "1s")
	}); err != nil {
		return err
	}
	l.repairs.WithLabelValues(string(replace), "done").Inc()
	l.Store.Event(p.Machine, corev1.EventTypeWarning, "RepairReplace", "The VM is gone, so the Machine is replaced without waiting for a timeout or a drain")
	return nil
}

// convalesce forgets the attempts once the Node itself shows that it has been Ready for long enough.
func (l *Loop) convalesce(ctx context.Context, p *patient) (time.Duration, error) {
	switch {
	case p.history == record.Repairs{}:
		l.amend(p.Name, func(n *note) { *n = note{held: n.held} })
		return 0, nil
	case p.history.Gone:
		// A VM that runs a Node is not gone, whatever VCD has shown.
		return 0, l.record(ctx, p, record.Repairs{}, func(machine *v1alpha1.Machine) {
			delete(machine.Labels, forceDeletion)
			delete(machine.Annotations, v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout)
		})
	case !p.since().Before(p.history.Last.Truncate(time.Second)):
		l.tell(p, corev1.EventTypeNormal, "Repaired", "The Node is Ready again")
	}
	if wait := l.ForgetAfter - time.Since(p.since()); wait > 0 {
		return wait, nil
	}
	return 0, l.record(ctx, p, record.Repairs{})
}
