package lifecycle_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

var _ = Describe("A Machine whose class has no kind", func() {
	withoutKind := func(m *v1alpha1.Machine) { m.Spec.Class.Kind = "" }

	It("is passed over in silence by the library", func() {
		h := newHost().withTarget().startBare()
		h.addMachine("worker", withoutKind)
		Eventually(logs).Should(gbytes.Say("Kind is required"))
		Expect(h.machine("worker")()).To(HaveField("Status.LastOperation.Description", BeEmpty()))
	})

	It("is told so with the shim, and can be corrected or deleted", func() {
		h := newHost().withTarget().startShimmed()
		for _, name := range []string{"corrected", "deleted"} {
			h.addMachine(name, withoutKind)
			Eventually(h.machine(name)).Should(HaveField("Status.LastOperation.Description", ContainSubstring("spec.class.kind")))
		}

		kind := []byte(`{"spec": {"class": {"kind": "MachineClass"}}}`)
		Expect(h.Store.API.Machines(h.Store.Namespace).Patch(h.ctx, "corrected", types.MergePatchType, kind, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		h.deleteMachine("deleted")
		Eventually(h.machine("corrected")).Should(inPhase(v1alpha1.MachinePending))
		Eventually(h.machine("deleted")).Should(BeNil())
	})
})
