package lifecycle_test

import (
	"context"
	"sync/atomic"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A Machine that waits for quota", func() {
	// begin gives the pool a full quota, which the first deletion of a VM frees.
	begin := func(start func(*host) *host, waiting string) *host {
		h := newHost().withTarget()
		var room atomic.Bool
		h.driver.onCreate = func(context.Context, *mcm.CreateMachineRequest) error {
			if !room.Load() {
				return status.Error(codes.ResourceExhausted, "the VM quota is full")
			}
			return nil
		}
		h.driver.onDelete = func(context.Context) error { room.Store(true); return nil }
		h.addMachine(waiting)
		start(h)
		Eventually(h.machine(waiting)).Should(inPhase(v1alpha1.MachineCrashLoopBackOff))
		h.awaitQuiet()
		return h
	}

	It("keeps the library from replacing a dead one", func() {
		h := begin((*host).startBare, "qqa-1").addDead("stuck-1")
		Eventually(logs.Contents).Should(heldBack("stuck"))
		Expect(h.failed()).To(BeEmpty())
	})

	It("does not with the shim, and must use the freed room before the next dead one goes", func() {
		h := begin((*host).startShimmed, "qqb-1").addDead("turn-1", "turn-2")
		Eventually(h.failed).Should(HaveLen(1))

		first := h.failed()[0]
		h.deleteMachine(first)
		Eventually(h.machine(first)).Should(BeNil())
		Eventually(h.machine("qqb-1")).Should(inPhase(v1alpha1.MachinePending))
		Expect(logs.Clear()).To(Succeed())
		Eventually(logs.Contents).Should(heldBack("turn"))
		Expect(h.failed()).To(BeEmpty())

		h.join("qqb-1")
		Eventually(h.failed).Should(HaveLen(1))
	})
})
