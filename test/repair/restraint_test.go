package repair_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/test/internal/shoot"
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
})
