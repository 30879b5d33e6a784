package lifecycle_test

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle"
)

var _ = Describe("A VM that has just been made", func() {
	initializations := func(h *host) int32 {
		GinkgoHelper()
		h.addMachine("worker")
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachinePending))
		return h.driver.initializations.Load()
	}

	It("is initialized at once by the library", func() {
		Expect(initializations(newHost().withTarget().startBare())).NotTo(BeZero())
	})

	It("is not read again with the shim", func() {
		h := newHost().withTarget()
		h.Driver = lifecycle.SkipInitialization(h.Driver)
		Expect(initializations(h.startShimmed())).To(BeZero())
	})

	It("is initialized in any later pass, by when it may have stopped", func(ctx context.Context) {
		stub := &stubDriver{}
		driver := lifecycle.SkipInitialization(stub)
		machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: v1alpha1.MachineSpec{ProviderID: "stub://worker"}}
		Expect(driver.CreateMachine(ctx, &mcm.CreateMachineRequest{Machine: machine})).Error().NotTo(HaveOccurred())
		Expect(driver.GetMachineStatus(ctx, &mcm.GetMachineStatusRequest{Machine: machine})).Error().NotTo(HaveOccurred())
		Expect(driver.InitializeMachine(ctx, &mcm.InitializeMachineRequest{Machine: machine})).Error().NotTo(HaveOccurred())
		Expect(stub.initializations.Load()).To(BeEquivalentTo(1))
	})
})
