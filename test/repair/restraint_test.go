package repair_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

var _ = Describe("Repair holds back", func() {
	It("while a key under repair is misspelt", func() {
		name := runningPool(1, nil)[0]
		s.EditClass("small", shoot.Spec{"repair": shoot.Spec{"enabeld": false}})
		awaitEvent("small", "ClassInvalid")

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "RepairFrozen", "neither reset nor powered on", "repair.enabeld")
		Expect(s.VM(name).Status).To(Equal("POWERED_OFF"))

		s.EditClass("small", shoot.Spec{"repair": nil})
		awaitEvent(name, "Repaired")
	})

	It("while the annotation that switches it off is misspelt", func() {
		name := runningPool(1, nil)[0]
		s.Run("annotate", "machine", name, "vcd.gardener.cloud/repiar=false")
		awaitEvent(name, "Warning AnnotationIgnored", "On the Machine", `did you mean "vcd.gardener.cloud/repair"`)
		s.Patch("machinedeployment", "pool", `{"spec": {"template": {"spec": {"nodeTemplate": {"metadata": {"annotations": {"vcd.gardener.cloud/paused-until": "soon"}}}}}}}`)
		awaitEvent(name, "Warning AnnotationIgnored", "On the Node", "only on a MachineClass")

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "RepairFrozen", "neither reset nor powered on", "repiar")
		Expect(s.VM(name).Status).To(Equal("POWERED_OFF"))

		s.Run("annotate", "machine", name, "vcd.gardener.cloud/repiar-")
		awaitEvent(name, "Repaired")
	})

	It("from resetting a pool that preserves failed Machines, until its class asks for repair", func() {
		s.UseFlags("--repair-reset-after=1s")
		s.AddClass("small", nil)
		s.AddPool("pool", "small", 1, func(pool *v1alpha1.MachineDeployment) { pool.Spec.AutoPreserveFailedMachineMax = 1 })
		name := s.AwaitRunning(1)[0].Name

		Expect(s.VCD.Hang(name)).To(Succeed())
		awaitEvent(name, "RepairSkipped", "autoPreserveFailedMachineMax")
		Expect(s.VM(name).Boots).To(Equal(1))

		s.EditClass("small", shoot.Spec{"repair": true})
		awaitEvent(name, "RepairReset")
		awaitEvent(name, "Repaired")
	})
})
