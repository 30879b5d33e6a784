package machines_test

import (
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A create", func() {
	It("is cancelled by the deletion of its Machine, and its clone is removed without being started", func() {
		powerOns := func() int { return s.VCD.Stats().ByRoute["POST /api/vApp/vm-{id}/power/action/powerOn"] }
		before := powerOns()
		s.AddClass("small", nil)
		s.BeginMachine("unwanted", "small")

		s.DeleteMachine("unwanted")
		Eventually(s.Machine("unwanted")).Should(shoot.InPhase(v1alpha1.MachineTerminating))
		s.VCD.ClearFaults()
		s.AwaitRunning(0)
		Expect(s.Events("unwanted")()).NotTo(ContainElement(HavePrefix("Warning")))

		s.AddMachine("wanted", "small")
		s.AwaitRunning(1)
		Expect(powerOns()).To(Equal(before + 1))
	})

	It("keeps its error code and VCD's words, whatever brackets are among them", func() {
		Expect(s.VCD.AddFault(vcdsim.Fault{
			Path: "recomposeVApp", Effect: vcdsim.Refuse, Status: http.StatusBadRequest, Message: "File ]] [datastore-1] disk.vmdk [ was not found",
		})).To(Succeed())
		s.AddClass("small", nil)
		s.AddMachine("refused", "small")

		Eventually(s.Machine("refused")).Should(And(
			shoot.InPhase(v1alpha1.MachineCrashLoopBackOff),
			HaveField("Status.LastOperation.ErrorCode", "FailedPrecondition"),
			shoot.Saying("datastore-1", "was not found"),
		))
		Eventually(s.Events("refused")).Should(ContainElement(shoot.Containing("Warning CreateFailed", "datastore-1", "was not found")))
	})

	It("in an org that caps leases warns on the class", func() {
		s.VCD.SetMaxLease(24 * time.Hour)
		DeferCleanup(s.VCD.SetMaxLease, time.Duration(0))
		s.AddClass("capped", nil)
		s.AddMachine("leased", "capped")

		s.AwaitRunning(1)
		Eventually(s.Events("capped")).Should(ContainElement(shoot.Containing("Warning LeaseCapped", "24h")))
	})
})
