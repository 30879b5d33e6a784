package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func (p *probes) countSightings(counts func(sighting) bool) (n int) {
	for _, s := range p.sightings {
		if counts(s) {
			n++
		}
	}
	return n
}

func (p *probes) hidesClones() bool { return slices.Contains(p.sightings, sighting{}) }

// judgeSightings checks what the driver's proof that a VM is gone rests on.
func (p *probes) judgeSightings() error {
	switch {
	case len(p.sightings) == 0:
		return skip("no read was made during a clone that went on to succeed; run the test again")
	case p.hidesClones():
		return fmt.Errorf("%d of %d reads showed the clone neither as a task nor as a VM, so the driver could take a VM that is being made for gone, and leave it behind; "+
			"report this with the version of your VCD", p.countSightings(func(s sighting) bool { return s == sighting{} }), len(p.sightings))
	}
	return nil
}

// compareStorageLeases goes by the ends that VCD shows for the vApp without a VM and with a stopped one. It does not wait for them.
func (p *probes) compareStorageLeases(empty, filled *spi.VApp) {
	switch {
	case empty.StorageLease == 0:
		p.answer(emptyVAppExpires, notAsked, "the org lets a vApp be stored for ever")
	case empty.Deployed:
		p.answer(emptyVAppExpires, notAsked, "the empty vApp was deployed, which alone stops that lease")
	case !empty.StorageEnds.IsZero():
		p.answer(emptyVAppExpires, yes, "VCD showed its end as %s", empty.StorageEnds.Format(time.RFC3339))
	case filled.StorageEnds.IsZero():
		p.answer(emptyVAppExpires, unclear, "VCD showed no end of it, even with a stopped VM in the vApp")
	default:
		p.answer(emptyVAppExpires, no, "VCD showed its end only once the vApp had a VM")
	}
}

var leaseWording = regexp.MustCompile(`(?i)\bleases?\b`)

func (p *probes) prolong(ctx context.Context) error {
	endless := func(vApp *spi.VApp) bool { return vApp.RuntimeLease == 0 && vApp.StorageLease == 0 }
	vApp, err := p.settledVApp(ctx)
	if err != nil {
		return err
	} else if endless(vApp) {
		return skip("the org has no maximum for leases")
	}
	started, err := p.startEndlessLeases(ctx)
	if err == nil {
		err = p.await(ctx, started)
	}
	// A refusal that does not blame the lease is no answer.
	if isRefusal(err) && leaseWording.MatchString(err.Error()) {
		p.answer(longLeaseLowered, no, "%v", err)
		return nil
	} else if err != nil {
		return err
	}
	if vApp, err = p.settledVApp(ctx); err != nil {
		return err
	} else if endless(vApp) {
		return skip("the org has no maximum for leases")
	}
	p.answer(longLeaseLowered, yes, "the vApp may run for %s and be stored for %s, where 0s is for ever", vApp.RuntimeLease, vApp.StorageLease)
	return nil
}
