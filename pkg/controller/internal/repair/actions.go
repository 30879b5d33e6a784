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
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

const (
	// resetRetry is how soon a reset that is due, but could not be made, is considered again.
	resetRetry = 5 * time.Second
)

// repairFunc is the driver's PowerOn or Reset.
type repairFunc func(context.Context, *v1alpha1.Machine, *v1alpha1.MachineClass, *corev1.Secret) error

// attempt is one power-on or one reset.
type attempt struct {
	action action
	repair repairFunc
	// history is the Machine's history with this attempt counted.
	history                   record.Repairs
	eventReason, eventMessage string
}

func (l *Loop) powerOnVM(ctx context.Context, s situation) error {
	history := s.history
	history.PowerOns++
	history.Last = s.now.UTC()
	what := fmt.Sprintf("the VM, which is %s (attempt %d of %d)", s.vm, history.PowerOns, s.settings.Attempts)

	if l.DryRun {
		l.eventOnce(s.candidate, corev1.EventTypeNormal, "RepairDryRun", "Would power on "+what)
		return nil
	}
	return l.makeAttempt(ctx, s.candidate, attempt{
		action: powerOn, repair: l.Driver.PowerOn, history: history, eventReason: "RepairPowerOn", eventMessage: "Powering on " + what,
	})
}

// resetVM returns when to look at the Machine again, which is recheck if the reset was made. Its two
// checks are not part of the decision, since one must exclude the other workers and the other must come last.
func (l *Loop) resetVM(ctx context.Context, s situation, recheck time.Duration) (time.Duration, error) {
	c := s.candidate
	history := c.history
	history.Resets++
	history.Last, history.LastReset = s.now.UTC(), s.now.UTC()
	what := fmt.Sprintf("the VM, since its Node has not been Ready for %s (attempt %d of %d)", c.settings.ResetAfter, history.Resets, c.settings.Attempts)

	if acquired := l.acquireResetSlot(c); !acquired {
		l.eventOnce(c, corev1.EventTypeWarning, "RepairFrozen", "The VM is not reset for now, since as many VMs as --repair-max-concurrent-resets allows are being reset")
		return resetRetry, nil
	}
	defer l.releaseResetSlot(c)

	if l.DryRun {
		l.eventOnce(c, corev1.EventTypeNormal, "RepairDryRun", "Would reset "+what)
		return vmRecheck, nil
	}
	// Ask the API server, since the cache may not yet show that the Node has just come back.
	node, err := l.Store.Node(ctx, c.machine.Name)
	if err != nil || node == nil || store.Ready(node) {
		return resetRetry, err
	}
	return recheck, l.makeAttempt(ctx, c, attempt{
		action: reset, repair: l.Driver.Reset, history: history, eventReason: "RepairReset", eventMessage: "Resetting " + what,
	})
}

// makeAttempt saves the attempt before it makes it, so that a restart in between cannot lead to one attempt too many.
func (l *Loop) makeAttempt(ctx context.Context, c *candidate, a attempt) error {
	before := c.history
	if err := l.saveHistory(ctx, c, a.history); err != nil {
		return err
	}
	l.events.Forget(c.machine.Name) // The outcome of this attempt is news, even if it is that of the last one.
	l.Store.Event(c.machine, corev1.EventTypeWarning, a.eventReason, a.eventMessage)

	secret := l.Store.SecretOf(c.class)
	failure := a.repair(ctx, c.machine, c.class, secret)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure == nil {
		l.repairsTotal.WithLabelValues(string(a.action), "done").Inc()
		return nil
	}
	l.repairsTotal.WithLabelValues(string(a.action), "failed").Inc()
	l.Store.Event(c.machine, corev1.EventTypeWarning, "RepairFailed", failure.Error())

	vcdAnswers := l.Store.HasVCDAddress(c.class) && l.Driver.Ping(ctx, c.class, secret, 0) == nil
	if vcdAnswers {
		return failure
	}
	// VCD or the Secret has gone meanwhile. That is not the VM's fault, so the attempt
	// is not counted. Its time stays on record, since VCD may have carried it out.
	uncounted := a.history
	uncounted.PowerOns, uncounted.Resets = before.PowerOns, before.Resets
	return errors.Join(failure, store.RetryOnConflict(func() error {
		current, err := l.Store.Machine(ctx, c.machine.Name)
		if current == nil {
			return err
		}
		return l.saveHistory(ctx, &candidate{machine: current}, uncounted)
	}))
}

// requestReplacement has MCM replace a Machine whose VM is proved gone. It does not fail
// the Machine itself, so that MCM's guard against replacing many at once still applies.
func (l *Loop) requestReplacement(ctx context.Context, c *candidate) error {
	if l.DryRun {
		l.eventOnce(c, corev1.EventTypeNormal, "RepairDryRun", "Would have the Machine replaced at once, since its VM is gone")
		return nil
	}
	history := c.history
	history.Gone = true // HealthClock now ends the health timeout.
	if err := l.saveHistory(ctx, c, history, markForReplacement); err != nil {
		return err
	}
	l.repairsTotal.WithLabelValues(string(replace), "done").Inc()
	l.Store.Event(c.machine, corev1.EventTypeWarning, "RepairReplace", "The VM is gone, so the Machine is replaced without waiting for a timeout or a drain")
	return nil
}

func markForReplacement(machine *v1alpha1.Machine) {
	// A drain would wait for a kubelet that no longer exists, and for budgets that the Node's pods cannot meet.
	metav1.SetMetaDataLabel(&machine.ObjectMeta, store.LabelForceDeletion, "True")
	// MCM applies no health timeout to a Pending Machine, so its creation timeout is ended too.
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout, "1s")
}

func unmarkForReplacement(machine *v1alpha1.Machine) {
	delete(machine.Labels, store.LabelForceDeletion)
	delete(machine.Annotations, v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout)
}

// saveHistory writes the history and the edits to the Machine, and brings the candidate up to date.
// It fails with a conflict if the cached Machine is outdated, so nothing is done on an old history.
func (l *Loop) saveHistory(ctx context.Context, c *candidate, history record.Repairs, edits ...func(*v1alpha1.Machine)) error {
	machine := c.machine.DeepCopy()
	if text := history.Encode(); text != "" {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, api.AnnotationRepairs, text)
	} else {
		delete(machine.Annotations, api.AnnotationRepairs)
	}
	for _, edit := range edits {
		edit(machine)
	}
	saved, err := l.Store.API.Machines(machine.Namespace).Update(ctx, machine, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("save the Machine's repair history: %w", err)
	}
	c.machine, c.history = saved, history
	return nil
}
