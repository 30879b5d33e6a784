package lifecycle_test

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("A panic in the driver", func() {
	buggy := func(h *host) *host {
		h.driver.onCreate = func(context.Context, *mcm.CreateMachineRequest) error { panic("a bug") }
		h.addMachine("worker")
		return h
	}

	It("would take the library's process down", func() {
		buggy(newHost()).startBare()
		Eventually(panics).Should(gbytes.Say("a bug"))
	})

	It("fails only its Machine with the shim", func() {
		h := buggy(newHost()).startShimmed()
		Eventually(h.machine("worker")).Should(And(inPhase(v1alpha1.MachineCrashLoopBackOff), HaveField("Status.LastOperation.ErrorCode", "Internal")))
		Expect(panics.Contents()).To(BeEmpty())
	})
})

var _ = Describe("A Machine that is deleted in mid-create", func() {
	deleteInMidCreate := func(h *host, start func(*host) *host) (_ *host, create context.Context) {
		running := make(chan context.Context, 1)
		h.driver.onCreate = func(ctx context.Context, _ *mcm.CreateMachineRequest) error {
			select {
			case running <- ctx:
			default:
			}
			<-ctx.Done()
			return ctx.Err()
		}
		h.addMachine("worker")
		start(h)
		Eventually(running).Should(Receive(&create))
		h.deleteMachine("worker")
		return h, create
	}

	It("is kept by the library for as long as the create takes", func() {
		h, create := deleteInMidCreate(newHost(), (*host).startBare)
		Eventually(logs).Should(gbytes.Say(`Cannot delete machine "%s/worker"`, h.Store.Namespace))
		Expect(create.Err()).To(Succeed())
	})

	It("has its create cancelled with the shim, and goes", func() {
		h, create := deleteInMidCreate(newHost(), (*host).startShimmed)
		Eventually(h.machine("worker")).Should(BeNil())
		Expect(create.Err()).To(MatchError(context.Canceled))
		Expect(h.events.Events).To(BeEmpty())
	})
})

var oneOrphan = map[string]string{"stub://orphan": "orphan"}

// awaitSweep waits for the end of the sweep with which the library starts.
func awaitSweep() {
	GinkgoHelper()
	Eventually(logs).Should(gbytes.Say("SafetyOrphanVMs: End"))
}

var _ = Describe("A class whose VMs cannot be listed", func() {
	// The library takes classes in no fixed order, so the broken one is whichever comes first.
	firstIsBroken := func(h *host) *host {
		var calls atomic.Int32
		h.driver.onList = func(*mcm.ListMachinesRequest) (map[string]string, error) {
			if calls.Add(1) == 1 {
				return nil, errors.New("wrong password")
			}
			return oneOrphan, nil
		}
		h.addClass("one", nil)
		h.addClass("another", nil)
		return h
	}

	It("ends the library's sweep before the next class", func() {
		h := firstIsBroken(newHost()).startBare()
		awaitSweep()
		Expect(h.driver.deletes.Load()).To(BeZero())
	})

	It("is skipped with the shim", func() {
		h := firstIsBroken(newHost()).startShimmed()
		Eventually(h.driver.deletes.Load).Should(BeEquivalentTo(1))
	})
})

var _ = Describe("An orphan found during a freeze", func() {
	// Without a target cluster the library probes nothing, and so stays as it is set.
	frozen := func(h *host) *host {
		h.Settings.SafetyOptions.MachineControllerFrozen = true
		h.OrphansFrozen = func(string) error { return errors.New("the shoot is away") }
		h.driver.onList = func(*mcm.ListMachinesRequest) (map[string]string, error) { return oneOrphan, nil }
		h.addMachine("worker")
		return h
	}

	It("is deleted by the library", func() {
		h := frozen(newHost()).startBare()
		Eventually(h.driver.deletes.Load).Should(BeEquivalentTo(1))
		Eventually(logs).Should(gbytes.Say("Machine controller has frozen"))
	})

	It("is spared with the shim", func() {
		h := frozen(newHost()).startShimmed()
		Eventually(logs).Should(gbytes.Say("orphan deletes are frozen: the shoot is away"))
		Expect(h.driver.deletes.Load()).To(BeZero())
	})
})

var _ = Describe("An orphan delete that is still waiting", func() {
	It("is ended by a freeze", func() {
		h := newHost()
		h.OrphansFrozen = func(string) error {
			if h.driver.deletes.Load() > 0 {
				return errors.New("the class is paused")
			}
			return nil
		}
		h.driver.onList = func(*mcm.ListMachinesRequest) (map[string]string, error) { return oneOrphan, nil }
		h.driver.onDelete = func(ctx context.Context) error {
			<-ctx.Done()
			return context.Cause(ctx)
		}
		h.addMachine("worker")
		h.startShimmed()
		Eventually(logs).Should(gbytes.Say("orphan deletes are frozen: the class is paused"))
	})
})
