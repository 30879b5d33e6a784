package vcdsim

import (
	"cmp"
	"slices"
	"time"
)

// clone is one new VM of a composition.
type clone struct {
	vm *vm
	// shortage is the lack of quota or addresses that will fail the clone.
	shortage *refusal
}

// begin starts the task of a composition. Its VMs become usable together, when
// the last one is done.
func (s *Simulator) begin(c *call, op operation, app *vApp, plan *composition) {
	plan.task = &task{op: op, vApp: app, members: slices.Clone(plan.removals)}
	copies := 0
	for _, member := range plan.clones {
		plan.task.members = append(plan.task.members, member.vm)
		if member.shortage == nil {
			copies++
		}
	}
	if copies > 0 && s.cloning == s.config.CloneSlots {
		// VCD 9.1 schema, OrgOperationLimitsSettingsType.
		plan.task.status = taskQueued
	}
	s.openFor(c, plan.task)

	finishAfter := func(d time.Duration) {
		if plan.deploy && plan.powerOn && len(app.vms) > 0 {
			d += bootTime
		}
		s.finishAfter(s.taskTime(d), plan.task, func() *refusal { return s.conclude(plan) })
	}
	if copies == 0 {
		finishAfter(op.time)
		return
	}
	s.copyDisks(plan.task, copies, func() { finishAfter(0) })
}

// copyDisks spends the time of n clones, and then calls done.
func (s *Simulator) copyDisks(t *task, n int, done func()) {
	serial := s.config.Switches.SerialClones
	left := n
	var copied func()
	copied = func() {
		if left--; left == 0 {
			done()
		} else if serial {
			s.inCloneSlot(t, copied)
		}
	}
	if serial {
		n = 1
	}
	for range n {
		s.inCloneSlot(t, copied)
	}
}

// inCloneSlot waits for one of the org's slots, first come first served, holds
// it for the time of a clone, and then calls done.
func (s *Simulator) inCloneSlot(t *task, done func()) {
	s.cloneQueue = append(s.cloneQueue, func() {
		s.stats.Clones++
		if t.status == taskQueued {
			t.status = taskRunning
			s.taskChanged(t)
		}
		s.after(s.taskTime(cloneTime), func() {
			s.cloning--
			s.fillCloneSlots()
			done()
		})
	})
	s.fillCloneSlots()
}

func (s *Simulator) fillCloneSlots() {
	for s.cloning < s.config.CloneSlots && len(s.cloneQueue) > 0 {
		start := s.cloneQueue[0]
		s.cloneQueue = s.cloneQueue[1:]
		s.cloning++
		start()
	}
}

// conclude gives a composition its effect and returns why it failed, if it did.
func (s *Simulator) conclude(plan *composition) *refusal {
	t, app := plan.task, plan.task.vApp
	if app.gone {
		return backendFault()
	}
	failure := cmp.Or(t.injectedFailure(nil), s.settleClones(plan))
	for _, v := range plan.removals {
		if failure = cmp.Or(failure, t.injectedFailure(v)); failure == nil {
			s.removeVM(v)
		}
	}
	if failure == nil {
		return s.deployAll(plan)
	}
	if t.op == opCompose {
		// A new vApp with nothing in it shares the fate of a failed VM.
		if app.broken = len(app.vms) > 0 || s.config.Switches.FailedRecompose == KeepBroken; !app.broken {
			s.removeVApp(app)
		}
	}
	return failure
}

// settleClones finishes, breaks or removes each new VM, and returns the first
// failure among them.
func (s *Simulator) settleClones(plan *composition) (failure *refusal) {
	leftovers := s.config.Switches.FailedRecompose
	for _, member := range plan.clones {
		no := cmp.Or(member.shortage, plan.task.injectedFailure(member.vm))
		switch {
		case no == nil:
			member.vm.status = poweredOff
		case leftovers == KeepBroken:
			member.vm.status = failedCreation
		default:
			s.removeVM(member.vm)
		}
		failure = cmp.Or(failure, no)
	}
	if failure != nil && leftovers == KeepNothing {
		for _, member := range plan.clones {
			s.removeVM(member.vm)
		}
	}
	return failure
}

// deployAll starts every VM of the vApp, old or new, if the request said so.
func (s *Simulator) deployAll(plan *composition) *refusal {
	if !plan.deploy {
		return nil
	}
	for _, v := range plan.task.vApp.vms {
		if v.status != poweredOff {
			continue
		}
		v.deployed = true
		if !plan.powerOn {
			continue
		}
		if no := s.bootWithinQuota(v); no != nil {
			return no
		}
	}
	return nil
}
