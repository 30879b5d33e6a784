package lifecycle_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("A Machine name of four characters", func() {
	It("makes the library panic", func() {
		newHost().withTarget().startBare().addMachine("four")
		Eventually(panics).Should(gbytes.Say("slice bounds out of range"))
	})

	It("is refused with the shim, and the Machine can be deleted", func() {
		h := newHost().withTarget().startShimmed()
		h.addMachine("four")
		Eventually(h.machine("four")).Should(And(
			inPhase(v1alpha1.MachineFailed),
			HaveField("Status.LastOperation.Description", ContainSubstring("at least 5 characters")),
		))

		h.deleteMachine("four")
		Eventually(h.machine("four")).Should(BeNil())
		Expect(h.driver.creates.Load()).To(BeZero())
		Expect(panics.Contents()).To(BeEmpty())
	})
})
