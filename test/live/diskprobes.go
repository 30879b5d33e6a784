package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/nameddisk"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const diskStepMiB = diskStepBytes >> 20

// diskProbes ask the open questions about named disks, with the trial's running VM and two small disks at most.
type diskProbes struct {
	*trial
	disks *nameddisk.Client
	vmID  string
}

// askAboutDisks reports whether all that it has made is gone again.
func (t *trial) askAboutDisks(ctx context.Context, vmID string) bool {
	p := &diskProbes{trial: t, disks: nameddisk.New(rest.ClientOf(t.vcd)), vmID: vmID}
	t.onCleanUp(fmt.Sprintf("the disks named %s... in VDC %q", p.prefix(), t.vdcName()), p.tidy)
	return t.try(ctx, p.tidy,
		experiment{"Watch a disk being made, and grow it twice at once", p.watchDisk, []question{diskListedEarly, diskBusyByTask}},
		experiment{"Make a disk that is only called shareable", p.callShareable, []question{shareableEnough}},
		experiment{"Attach two disks at once", p.attachTwo, []question{attachQueues}},
		experiment{"Disturb an attached disk", p.disturbDisk, []question{uuidShown, uuidInLowerCase, linksStay, repeatPasses, stateByTask}},
		experiment{"Grow an attached disk, and change it right after its detach", p.hurryDisk, []question{sizeAtOnce, freeAtOnce}},
		experiment{"Attach a disk to a new bus", p.attachToNewBus, []question{hotController}},
		experiment{"Attach a disk of another storage policy", p.attachForeignPolicy, []question{policyKept}},
		experiment{"Stop the VM, and attach and detach there", p.useStoppedVM, []question{attachWhileOff, detachWhileOff}},
	)
}

func (p *diskProbes) watchDisk(ctx context.Context) error {
	made, err := p.disks.Create(ctx, p.vdcID, nameddisk.Spec{Name: p.prefix() + "watched", SizeMiB: diskStepMiB})
	if err != nil {
		return err
	}
	listed, listErr := p.disks.ListNamed(ctx, made.Name)
	after, readErr := p.disks.Read(ctx, made.ID)
	switch err := cmp.Or(listErr, readErr); {
	case err != nil:
		p.leaveOpen(err, diskListedEarly)
	case after.State != nameddisk.BeingMade:
		p.answer(diskListedEarly, unclear, "the disk was ready before a query had been answered")
	default:
		p.answer(diskListedEarly, yesIf(len(listed) > 0), "that is by one query right after the request, so a lag gives a no too")
	}
	if err := p.disks.Await(ctx, made); err != nil {
		return err
	}

	if made, err = p.disks.Read(ctx, made.ID); err != nil {
		return err
	}
	var (
		both     sync.WaitGroup
		outcomes [2]error
	)
	for i := range outcomes {
		both.Go(func() { outcomes[i] = p.disks.Grow(ctx, made, 2*diskStepMiB) })
	}
	both.Wait()
	refused := cmp.Or(outcomes[:]...)
	if refused != nil && !errors.Is(refused, rest.ErrBusy) {
		return refused
	}
	p.answerByTask(diskBusyByTask, refused)
	return nil
}

func (p *diskProbes) callShareable(ctx context.Context) error {
	id, err := p.addShareableDisk(ctx)
	if said, ok := errors.AsType[*refusal](err); ok && said.Code == codeForbidden {
		return skip("the user may not make a shared disk: %v", err)
	} else if err != nil {
		return p.answerAccepted(shareableEnough, err, "")
	}
	disk, err := p.disks.Read(ctx, id)
	if err == nil {
		p.answer(shareableEnough, yesIf(disk.SharingType != "" && disk.SharingType != "None"), "VCD shows the sharingType %q", disk.SharingType)
	}
	return err
}

func (p *diskProbes) attachTwo(ctx context.Context) error {
	first, firstErr := p.addDisk(ctx, "first", lookup.Reference{})
	second, secondErr := p.addDisk(ctx, "second", lookup.Reference{})
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return err
	}
	running, err := p.startOnVM(ctx, "attach", first, "")
	if err != nil {
		return err
	}
	beside, outcome := p.startOnVM(ctx, "attach", second, "")
	ended, err := p.refresh(ctx, running)
	if outcome == nil {
		outcome = p.await(ctx, beside)
	}
	said, _ := errors.AsType[*refusal](outcome)
	switch err := cmp.Or(err, p.await(ctx, running)); {
	case err != nil:
		return err
	case said != nil && said.Code == codeBusy:
		p.answer(attachQueues, no, "%v", outcome)
	case outcome != nil:
		return outcome
	case ended:
		p.answer(attachQueues, unclear, "the first attach may have ended before the second began")
	default:
		p.answer(attachQueues, yes, "both disks were attached")
	}
	return nil
}

func (p *diskProbes) disturbDisk(ctx context.Context) error {
	id, err := p.addAttachedDisk(ctx, "disturbed", lookup.Reference{})
	if err != nil {
		return err
	}
	disk, err := p.disks.Read(ctx, id)
	if err != nil {
		return err
	}
	p.answer(uuidShown, yesIf(disk.UUID != ""), "it is %q", disk.UUID)
	if strings.ToLower(disk.UUID) == strings.ToUpper(disk.UUID) {
		p.answer(uuidInLowerCase, notAsked, "the uuid %q has no letter", disk.UUID)
	} else {
		p.answer(uuidInLowerCase, yesIf(disk.UUID == strings.ToLower(disk.UUID)), "it is %q", disk.UUID)
	}

	document, err := p.readDisk(ctx, id)
	if err != nil {
		return err
	}
	links := document.linkNames()
	p.answer(linksStay, yesIf(slices.Contains(links, "edit") && slices.Contains(links, "remove")), "it has %v", links)
	p.leaveOpen(p.answerAccepted(repeatPasses, p.onVM(ctx, "attach", id, ""), "its task succeeded"), repeatPasses)

	// A delete would ask the same, but at the risk of the disk.
	if err = p.disks.Grow(ctx, disk, 2*diskStepMiB); err != nil && !isRefusal(err) {
		return err
	}
	p.answerByTask(stateByTask, err)
	return nil
}

func (p *diskProbes) hurryDisk(ctx context.Context) error {
	id, err := p.addAttachedDisk(ctx, "hurried", lookup.Reference{})
	if err != nil {
		return err
	}
	p.leaveOpen(p.growInVM(ctx, id), sizeAtOnce)
	if err := p.onVM(ctx, "detach", id, ""); err != nil {
		return err
	}
	disk, err := p.disks.Read(ctx, id)
	if err != nil {
		return err
	}
	return p.answerAccepted(freeAtOnce, p.disks.Grow(ctx, disk, 3*diskStepMiB), "it grew right after the detach")
}

func (p *diskProbes) growInVM(ctx context.Context, id string) error {
	vm, err := p.disks.VM(ctx, p.vmID)
	if err != nil {
		return err
	}
	if err := p.disks.GrowAttached(ctx, vm, id, 2*diskStepMiB); isRefusal(err) {
		return skip("a disk cannot grow in its VM: %v", err)
	} else if err != nil {
		return err
	}
	disk, err := p.disks.Read(ctx, id)
	if err == nil {
		p.answer(sizeAtOnce, yesIf(disk.SizeMiB == 2*diskStepMiB), "it grew to %d MiB, and showed %d", 2*diskStepMiB, disk.SizeMiB)
	}
	return err
}

func (p *diskProbes) attachToNewBus(ctx context.Context) error {
	// That question is answered as soon as an ordinary attach has passed. Without one, a refusal would say nothing about the bus.
	if plain := p.report.answers[uuidShown]; plain.verdict != yes && plain.verdict != no {
		return skip("not even an ordinary attach has passed: %s", plain.evidence)
	}
	bus, err := p.busWithoutController(ctx)
	if err != nil {
		return err
	}
	id, err := p.addDisk(ctx, "far", lookup.Reference{})
	if err != nil {
		return err
	}
	slot := fmt.Sprintf("<BusNumber>%d</BusNumber><UnitNumber>0</UnitNumber>", bus)
	return p.answerAccepted(hotController, p.onVM(ctx, "attach", id, slot), fmt.Sprint("the disk was attached to bus ", bus))
}

func (p *diskProbes) attachForeignPolicy(ctx context.Context) error {
	ofVM, err := p.policyOfVM(ctx)
	if err != nil {
		return err
	}
	vdc, err := p.disks.VDC(ctx, p.vdcID, readcache.Fresh)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(vdc.StoragePolicies, func(policy lookup.Reference) bool { return policy.Name != ofVM })
	if i < 0 {
		return skip("the VDC has only one storage policy")
	}
	other := vdc.StoragePolicies[i]
	id, err := p.addAttachedDisk(ctx, "foreign", other)
	if err != nil {
		return err
	}
	disk, err := p.disks.Read(ctx, id)
	if err == nil {
		p.answer(policyKept, yesIf(disk.StoragePolicy.Name == other.Name), "a disk of %q has %q in a VM of %q", other.Name, disk.StoragePolicy.Name, ofVM)
	}
	return err
}

func (p *diskProbes) useStoppedVM(ctx context.Context) error {
	held, heldErr := p.addAttachedDisk(ctx, "held", lookup.Reference{})
	loose, looseErr := p.addDisk(ctx, "loose", lookup.Reference{})
	if err := cmp.Or(heldErr, looseErr); err != nil {
		return err
	}
	if err := p.power(ctx, "powerOff"); err != nil {
		return err
	}
	return errors.Join(
		p.answerAccepted(attachWhileOff, p.onVM(ctx, "attach", loose, ""), "the disk was attached"),
		p.answerAccepted(detachWhileOff, p.onVM(ctx, "detach", held, ""), "the disk was detached"),
	)
}
