package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/connect"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// probes ask the open questions in the trial's shared vApp, with VMs that are never started.
type probes struct {
	*trial
	vAppID string
	// first is the VM of the first probe, which the others build on, and oneClone is how long it took.
	first    *spi.VM
	oneClone time.Duration
	// sightings are those of the first clone while its task ran.
	sightings []sighting
}

// ask fails the run only by an interruption, or if a vApp hides a running clone. A probe that goes wrong leaves its questions open.
func (t *trial) ask(ctx context.Context) {
	p := &probes{trial: t}
	for _, probe := range []struct {
		doing     string
		run       func(context.Context) error
		questions []question
	}{
		{"Clone one VM, and watch its vApp and the queries", p.cloneOne, []question{undeployedWithVM, listedEarly, cloneShown, queryLag, descriptionKept, emptyVAppExpires}},
		{"Ask for leases that never end", p.prolong, []question{longLeaseLowered}},
		{"Change the size and the ExtraConfig of that VM at once", p.resize, []question{sizesInHardware}},
		{"Reconfigure it without naming its policies", p.omitPolicies, []question{policiesKept}},
		{"Clone three VMs in one recompose", p.cloneThree, []question{parallelClones, vAppDescriptionKept}},
		{"Disturb a recompose", p.disturb, []question{operationBeside, recomposeBeside}},
		{"Clone a VM under a name that is taken", p.cloneDuplicate, []question{duplicateName}},
	} {
		fmt.Fprintln(t.out, probe.doing, "...")
		err := p.run(ctx, probe.run)
		if ctx.Err() != nil {
			t.report.checks = append(t.report.checks, check{name: probe.doing, err: context.Cause(ctx)})
			return
		}
		t.leaveOpen(err, probe.questions...)
		// The later probes build on the first VM, and their VMs are found for deletion by a read of the vApp.
		if p.first == nil || p.hidesClones() {
			return
		}
	}
}

// run removes a probe's VMs after it, so that few exist at a time.
func (p *probes) run(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	err := probe(ctx)
	if p.first != nil {
		err = errors.Join(err, p.removeVMs(ctx, p.place(), p.first.ID))
	}
	return err
}

func (p *probes) place() spi.Place { return spi.Place{VDCID: p.vdcID, VApp: p.id} }

func (p *probes) settledVApp(ctx context.Context) (*spi.VApp, error) {
	vApp, err := p.vcd.SettledVApp(ctx, p.place())
	if err == nil && vApp == nil {
		err = fmt.Errorf("vApp %q has gone", p.id)
	}
	return vApp, err
}

func (p *probes) cloneOne(ctx context.Context) error {
	defer func(began time.Time) {
		p.report.checks = append(p.report.checks, check{name: "See a running clone in a direct read of its vApp", took: time.Since(began), err: p.judgeSightings()})
	}(time.Now())

	empty, err := p.settledVApp(ctx)
	if err != nil {
		return err
	}
	p.vAppID = empty.ID
	p.answer(undeployedWithVM, yesIf(!empty.Deployed), "that is by a read of the shared vApp after its running VM was deleted")
	clone, err := p.startClones(ctx, "first")
	if err != nil {
		return err
	}
	if err := p.watchClone(ctx, clone); err != nil {
		return err
	}
	lagErr := p.watchQueriesCatchUp(ctx)

	vApp, err := p.settledVApp(ctx)
	if err != nil {
		return err
	}
	p.compareStorageLeases(empty, vApp)
	made := vApp.Named(p.name("first"))
	if len(made) != 1 {
		return fmt.Errorf("one clone made %d VMs", len(made))
	}
	p.first, p.oneClone = made[0], clone.took()
	p.answer(descriptionKept, yesIf(strings.Contains(p.first.Description, p.first.Name)), "the clone's is %q", p.first.Description)
	return lagErr
}

func (p *probes) watchClone(ctx context.Context, clone *task) error {
	var (
		sightings []sighting
		listedAs  string
	)
	err := p.poll(ctx, func() (bool, error) {
		record, queryErr := p.queryVM(ctx, p.name("first"))
		seen, readErr := p.lookFor(ctx, p.name("first"))
		if err := cmp.Or(queryErr, readErr); err != nil {
			return false, err
		}
		// The task is read last: if it still runs, it ran during the query and the read.
		ended, err := p.refresh(ctx, clone)
		if !ended && err == nil {
			sightings, listedAs = append(sightings, seen), cmp.Or(listedAs, record.Status)
		}
		return ended, err
	})
	// A clone that fails may take its VM away before its task ends, so what was seen of it does not count.
	if err == nil {
		err = clone.failure()
	}
	if err != nil {
		return err
	}

	p.sightings = sightings
	if len(sightings) == 0 {
		p.answer(listedEarly, unclear, "the clone ended before a query could be made")
		p.answer(cloneShown, unclear, "the clone ended before its vApp could be read")
		return nil
	}
	if listedAs == "" {
		p.answer(listedEarly, no, "no query showed it while its task ran")
	} else {
		p.answer(listedEarly, yes, "it first showed as %s", listedAs)
	}
	withVM := p.countSightings(func(s sighting) bool { return s.asVM })
	p.answer(cloneShown, yesIf(withVM > 0), "of %d reads while its task ran, %d showed the VM and %d a task",
		len(sightings), withVM, p.countSightings(func(s sighting) bool { return s.asTask }))
	return nil
}

// omitPolicies must come before disturb, whose reconfigure omits them too.
func (p *probes) omitPolicies(ctx context.Context) error {
	before, err := p.vcd.IdleVM(ctx, p.first.ID)
	if err != nil {
		return err
	}
	fallback, err := p.vcd.DefaultComputePolicy(ctx, p.vdcID)
	if err != nil {
		return skipIfForbidden(err, "see the VDC's compute policies")
	}
	// A VM that loses the VDC's default policy may get it back at once.
	canLose := func(id string) bool { return id != "" && (fallback == nil || id != fallback.ID) }
	named := p.spec.SizingPolicy != "" || p.spec.PlacementPolicy != "" || p.spec.GPU
	if !named || !canLose(before.SizingPolicyID) && !canLose(before.PlacementPolicyID) {
		return skip("the class names no compute policy other than the VDC's default")
	}
	started, err := p.startReconfigure(ctx)
	if err == nil {
		err = p.await(ctx, started)
	}
	if err != nil {
		return err
	}
	after, err := p.vcd.IdleVM(ctx, p.first.ID)
	if err == nil {
		had, has := [2]string{before.SizingPolicyID, before.PlacementPolicyID}, [2]string{after.SizingPolicyID, after.PlacementPolicyID}
		p.answer(policiesKept, yesIf(had == has), "its sizing and placement policies were %q, and are %q", had, has)
	}
	return err
}

func (p *probes) watchQueriesCatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lagPatience, fmt.Errorf("queries have not caught up after %s", lagPatience))
	defer cancel()
	began, queries := time.Now(), 0
	err := p.poll(ctx, func() (bool, error) {
		queries++
		record, err := p.queryVM(ctx, p.name("first"))
		return record.Status == "POWERED_OFF", err
	})
	if err == nil && queries == 1 {
		p.answer(queryLag, no, "the first query after the task's end showed the finished VM")
	} else if err == nil {
		p.report.queryLag = max(time.Since(began).Round(time.Second), time.Second)
		p.answer(queryLag, yes, "by about %s", p.report.queryLag)
	}
	return err
}

// resize goes by the driver's own call, which sends a second request if the first has not set the size.
func (p *probes) resize(ctx context.Context) error {
	if p.first.ExtraConfig == nil {
		p.answer(sizesInHardware, unclear, "this VCD does not show ExtraConfig, so the driver never tries")
		return nil
	}
	// A new client, since the driver's does not try again what has failed once.
	vcd, err := connect.Client(spi.NewPool(ctx, spi.Options{Transport: p.tap}), p.access)
	if err != nil {
		return err
	}
	const key = "guestinfo.live-test"
	before := p.tap.reconfigures.Load()
	resized, err := vcd.Reconfigure(ctx, p.first, spi.Shape{
		Name: p.first.Name, Description: p.first.Description,
		Hardware: spi.Hardware{MemoryMiB: p.first.Hardware.MemoryMiB + 4}, ExtraConfig: map[string]string{key: "yes"},
	})
	if err != nil {
		return err
	}
	sent, kept := p.tap.reconfigures.Load()-before, resized.ExtraConfig[key] != ""
	p.answer(sizesInHardware, yesIf(sent == 1 && kept), "reconfigures sent: %d; the key was kept: %s", sent, yesIf(kept))
	return nil
}

// cloneThree may cost the vApp its description. The clean-up does not miss that, since it goes by names.
func (p *probes) cloneThree(ctx context.Context) error {
	before, err := p.settledVApp(ctx)
	if err != nil {
		return err
	}
	clones, err := p.startRecompose(ctx, withoutVAppDescription(p.clonesOf("a", "b", "c")))
	if err == nil {
		err = p.await(ctx, clones)
	}
	if err != nil {
		return err
	}
	verdict := unclear
	switch three := clones.took(); {
	case p.oneClone <= 0 || three <= 0:
	case three < p.oneClone*17/10:
		verdict = yes
	case three > p.oneClone*23/10:
		verdict = no
	}
	p.answer(parallelClones, verdict, "one VM took %s, three took %s", p.oneClone.Round(time.Second), clones.took().Round(time.Second))

	if before.Description == "" {
		return skip("the vApp had no description to lose")
	}
	after, err := p.settledVApp(ctx)
	if err == nil {
		p.answer(vAppDescriptionKept, yesIf(after.Description == before.Description), "it is now %q", after.Description)
	}
	return err
}

func (p *probes) disturb(ctx context.Context) error {
	running, err := p.startClones(ctx, "disturbed")
	if err != nil {
		return err
	}
	return errors.Join(
		p.beside(ctx, running, operationBeside, func() (*task, error) { return p.startReconfigure(ctx) }),
		p.beside(ctx, running, recomposeBeside, func() (*task, error) { return p.startClones(ctx, "second") }),
	)
}

// beside starts a task while a recompose runs, and sees what becomes of it.
func (p *probes) beside(ctx context.Context, recompose *task, q question, start func() (*task, error)) error {
	second, err := start()
	ended, refreshErr := p.refresh(ctx, recompose)
	if err == nil {
		err = p.await(ctx, second)
	}
	var said *refusal
	switch {
	case errors.As(err, &said) && (said.Code == "BUSY_ENTITY" || strings.Contains(said.Message, "busy")):
		p.answer(q, no, "%v", said)
	case err != nil || refreshErr != nil:
		return errors.Join(err, refreshErr)
	case ended:
		p.answer(q, unclear, "the recompose ended too soon to tell")
	default:
		p.answer(q, yes, "its task succeeded after %s; a clone alone takes %s", second.took().Round(time.Second), p.oneClone.Round(time.Second))
	}
	return nil
}

// cloneDuplicate sends a good VM along. If VCD finds the duplicate only in the
// task, that is the one harmless way to see a recompose fail by half.
func (p *probes) cloneDuplicate(ctx context.Context) error {
	clones, err := p.startClones(ctx, "good", "first")
	accepted := err == nil
	if accepted {
		err = p.await(ctx, clones)
	}
	var said *refusal
	switch {
	case err == nil:
		p.answer(duplicateName, no, "the recompose succeeded")
		return nil
	case !errors.As(err, &said) || accepted && clones.Error == nil:
		return err
	case said.Code == "DUPLICATE_NAME" || strings.Contains(said.Message, p.first.Name):
		p.answer(duplicateName, yes, "%v", said)
	default:
		p.answer(duplicateName, unclear, "VCD refused, but did not blame the name: %v", said)
	}
	if !accepted {
		return nil
	}
	return p.inspectLeftovers(ctx)
}

func (p *probes) inspectLeftovers(ctx context.Context) error {
	vApp, err := p.settledVApp(ctx)
	if err != nil {
		return err
	}
	verdict := leavesNothing
	for _, vm := range vApp.VMs {
		switch {
		case vm.Unfinished():
			verdict = leavesBroken
		case vm.ID != p.first.ID && verdict == leavesNothing:
			verdict = leavesGood
		}
	}
	p.answer(leftovers, verdict, "of two VMs, one under a name that was taken, the vApp kept %d", len(vApp.VMs)-1)
	return nil
}
