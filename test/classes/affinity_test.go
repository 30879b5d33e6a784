package classes_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func awaitRule(mandatory bool) {
	GinkgoHelper()
	Eventually(s.VCD.AffinityRules).Should(ConsistOf(And(HaveField("VMs", ConsistOf(s.MachineNames())), HaveField("Mandatory", mandatory))))
}

var _ = Describe("A pool's anti-affinity rule", func() {
	held := HaveField("Finalizers", ContainElement(api.FinalizerAffinity))

	It("follows scaling and rolls, from two VMs on", func() {
		s.AddClass("first", shoot.Spec{"antiAffinity": "preferred"})
		s.AddPool("pool", "first", 2)
		s.AwaitRunning(2)
		awaitRule(false)
		name := s.VCD.AffinityRules()[0].Name
		Expect(s.Class("first")()).To(held)

		s.AddClass("second", shoot.Spec{"antiAffinity": "required"})
		s.Roll("pool", "second")
		s.AwaitRunning(2, HaveField("Spec.Class.Name", "second"))
		s.Scale("pool", 3)
		s.AwaitRunning(3)
		awaitRule(true)
		Expect(s.VCD.AffinityRules()[0].Name).To(Equal(name))
		Eventually(s.Class("first")).ShouldNot(held)

		s.EditClass("second", shoot.Spec{"antiAffinity": "requird"})
		awaitEvent("second", "ClassInvalid")
		s.EditClass("second", shoot.Spec{"antiAffinity": "preferred"})
		awaitRule(false)
		Expect(s.Events("second")()).NotTo(ContainElement(ContainSubstring("AntiAffinityRemoved")))

		s.Scale("pool", 1)
		Eventually(s.VCD.AffinityRules).Should(BeEmpty())
		Eventually(s.Class("second")).ShouldNot(held)
	})

	It("keeps its class until it is gone, across a restart", func() {
		s.AddClass("small", shoot.Spec{"antiAffinity": "preferred", "vAppName": nil})
		s.AddPool("pool", "small", 2)
		s.AwaitRunning(2)
		awaitRule(false)

		s.VCD.Revoke(vcdsim.RightAffinity)
		s.Patch("machineclass", "small", `{"metadata": {"finalizers": ["machine.sapcloud.io/machine-controller-manager"]}}`)
		Eventually(s.Class("small")).Should(held)
		s.Run("delete", "machinedeployment/pool", "machineclass/small", "--wait=false")
		s.AwaitRunning(0)
		awaitEvent("small", "AntiAffinityNotRemoved", api.AnnotationAffinityRules)
		Expect(s.Class("small")()).To(held)

		s.Controller.Current().Kill()
		s.VCD.Grant(vcdsim.RightAffinity)
		Eventually(s.VCD.AffinityRules).Should(BeEmpty())
	})

	It("only warns without the right", func() {
		s.VCD.Revoke(vcdsim.RightAffinity)
		DeferCleanup(s.VCD.Grant, vcdsim.RightAffinity)
		s.AddClass("small", shoot.Spec{"antiAffinity": "required"})
		s.AddPool("pool", "small", 2)
		s.AwaitRunning(2)
		awaitEvent("small", "Warning AntiAffinityNotSet", "VM-VM Affinity Edit")

		s.AddClass("next", shoot.Spec{"antiAffinity": "required"})
		s.Roll("pool", "next")
		s.AwaitRunning(2, HaveField("Spec.Class.Name", "next"))
		Eventually(s.Class("small")).ShouldNot(held)
		s.Scale("pool", 0)
		Eventually(s.Class("next")).ShouldNot(held)
	})
})
