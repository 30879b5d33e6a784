package spi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// batchTimeout frees a vApp's queue from a task that never ends. The next batch
// still waits for that task, but can tell its members so.
const batchTimeout = time.Hour

// batch clones VMs into one vApp with as few recomposes as it can.
type batch struct {
	client *Client
	place  Place
}

// cloneBatch gives every member its VMs or its error. The caller holds the vApp's turn.
func (c *Client) cloneBatch(ctx context.Context, members []*member) {
	if len(members) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	(&batch{client: c, place: members[0].request.Place}).clone(ctx, members)
}

// clone retries what is left of a failed group in halves, so that a member
// gets VCD's refusal only when it has failed alone.
func (b *batch) clone(ctx context.Context, members []*member) {
	alone := len(members) == 1
	err := rest.RetryVoid(ctx, func() (err error) {
		members, err = b.attempt(ctx, members)
		if len(members) == 0 {
			return nil
		}
		report(members, err.Error())
		if !alone && rest.IsTaskFailure(err) {
			return rest.NoRetry(err)
		}
		return err
	})

	switch {
	case err == nil:
	case !alone && blamesAMember(err):
		half := len(members) / 2
		for _, group := range [][]*member{members[:half], members[half:]} {
			if len(group) > 0 {
				b.clone(ctx, slices.Clone(group))
			}
		}
	default:
		for _, m := range members {
			b.client.shortages.note(m.request, err)
			m.finish(nil, err)
		}
	}
}

// blamesAMember reports whether a smaller group might fare better.
func blamesAMember(err error) bool {
	return rest.IsTaskFailure(err) || errors.Is(err, ErrRejected) || errors.Is(err, ErrExhausted) || errors.Is(err, ErrForbidden) || errors.Is(err, ErrInvalid)
}

// attempt sends at most one recompose, between two reads of the vApp. It
// returns the members that still have no VM and, if there are any, why.
func (b *batch) attempt(ctx context.Context, members []*member) ([]*member, error) {
	c := b.client
	if members = slices.DeleteFunc(members, (*member).left); len(members) == 0 {
		return nil, nil
	}
	vApp, err := c.readSettled(ctx, b.place)
	if err != nil {
		return members, err
	}
	if members, err = b.handOut(ctx, vApp, members); err != nil {
		return members, err
	}
	if members = b.withoutHopeless(members); len(members) == 0 {
		return nil, nil
	}

	if vApp, err = c.prepare(ctx, vApp, members); err != nil {
		return members, err
	}
	failure := b.recompose(ctx, vApp, members)
	if errors.Is(failure, rest.ErrBusy) && !rest.IsTaskFailure(failure) {
		return members, failure
	}

	// Whatever VCD said, or failed to say, only the vApp knows which VMs were made.
	if vApp, err = rest.Retry(ctx, func() (*VApp, error) { return c.readSettled(ctx, b.place) }); err != nil {
		return members, err
	}
	if members, err = b.handOut(ctx, vApp, members); err != nil {
		return members, err
	}
	if failure == nil {
		failure = rest.Errorf(ErrUnavailable, "VCD reported success, but vApp %q has no working VM of that name", b.place.VApp)
	}
	return members, failure
}

// handOut finishes the members whose name the settled vApp shows. It removes
// the wrecks of this batch's own failed clones, whose members then remain.
func (b *batch) handOut(ctx context.Context, vApp *VApp, members []*member) (remaining []*member, err error) {
	for _, m := range members {
		var vms []*VM
		for _, vm := range vApp.Named(m.request.Name) {
			if !m.sent || !vm.Unfinished() {
				handed := *vm
				handed.JustCloned = m.sent
				vms = append(vms, &handed)
			} else if removal := b.client.DeleteVM(ctx, vm, 0); removal != nil {
				err = rest.Wrap(removal, "remove the failed clone %q", vm.Name)
			}
		}
		if len(vms) > 0 {
			m.finish(vms, nil)
		} else {
			remaining = append(remaining, m)
		}
	}
	return remaining, err
}

// withoutHopeless fails the members for which VCD has just been found to have
// no room, and those that have waited too long for a busy vApp.
func (b *batch) withoutHopeless(members []*member) []*member {
	return slices.DeleteFunc(members, func(m *member) bool {
		shortage := b.client.shortages.known(m.request)
		if shortage != nil {
			m.finish(nil, shortage)
		}
		return shortage != nil || m.withdrawIfLate()
	})
}

func (b *batch) recompose(ctx context.Context, vApp *VApp, members []*member) error {
	c := b.client
	c.activity.yield(ctx, vApp.ID)
	for _, m := range members {
		m.sent = true
	}

	began := time.Now()
	task, err := rest.Read[types.Task](ctx, c.rest, recomposeRequest(vApp, members), "Task")
	if err != nil {
		return err
	}
	report(members, fmt.Sprintf("waiting for task %s (%s)", rest.UUIDOf(task.HREF), rest.Scrub(task.OperationName)))
	if err := c.rest.Await(ctx, task); err != nil {
		return err
	}
	c.pacer.observe(len(members), began)
	return nil
}

func report(members []*member, state string) {
	for _, m := range members {
		m.report(state)
	}
}
