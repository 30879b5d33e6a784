package lifecycle_test

import (
	"errors"
	"sync/atomic"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = DescribeTable("A drain that must wait is not begun, and begins when the library is woken", func(prepare func(*host) *host) {
	var asked, released atomic.Bool
	h := prepare(newHost())
	h.HoldDrain = func(string) error {
		if asked.Store(true); released.Load() {
			return nil
		}
		return errors.New("the Machine is still a member")
	}
	h.addJoined("worker", v1alpha1.CurrentStatus{Phase: v1alpha1.MachineRunning, LastUpdateTime: metav1.Now()})
	h.deleteMachine("worker")
	h.startShimmed()

	Eventually(asked.Load).Should(BeTrue())
	Consistently(h.machine("worker")).Should(And(inPhase(v1alpha1.MachineTerminating), HaveField("Status.LastOperation.Description", machineutils.GetVMStatus)))
	Expect(h.driver.deletes.Load()).To(BeZero())

	released.Store(true)
	h.shims.Wake(h.Store.CachedMachine("worker"))
	Eventually(h.driver.deletes.Load).ShouldNot(BeZero())
},
	Entry("with a target cluster", (*host).withTarget),
	Entry("without one, where the VM is next", func(h *host) *host { return h }),
)
