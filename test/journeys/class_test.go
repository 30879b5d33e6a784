package journeys_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A class", func() {
	It("is checked, with its Secret, whenever either changes", func() {
		events := s.Events("checked")
		s.AddClass("checked", shoot.Spec{"ram": 8, "netwrok": "x"})
		Eventually(events).Should(ContainElement(shoot.Containing("Warning ClassInvalid", "providerSpec.ram", "providerSpec.netwrok")))

		s.EditClass("checked", shoot.Spec{"ram": "8 GB", "netwrok": nil, "networkName": "lan"})
		Eventually(events).Should(ContainElement(shoot.Containing("Warning ClassInvalid", `there is no network "lan"`)))

		s.EditClass("checked", shoot.Spec{"networkName": vcdsim.Network, "vpcToken": "portal-secret"})
		Eventually(events).Should(ContainElements(
			shoot.Containing("Normal ClassValid", `as "gardener"`),
			shoot.Containing("Warning ClassWarning", "vpcToken"),
		))

		s.SetSecret("password", "not-the-password")
		Eventually(events).Should(ContainElement(shoot.Containing("Warning LoginFailed", "Authentication failed")))

		Expect(events()).NotTo(ContainElement(Or(ContainSubstring("portal-secret"), ContainSubstring("not-the-password"))))
		Expect(s.Controller.Log()).NotTo(Or(ContainSubstring("portal-secret"), ContainSubstring("not-the-password")))
		Expect(s.VCD.VApps()).To(BeEmpty())
	})

	It("tells a Machine all its mistakes and makes nothing, until it is mended", func() {
		s.AddClass("wrong", shoot.Spec{"ram": 8, "vcpus": 2, "ipMode": "static [x"})
		s.AddMachine("patient", "wrong")
		Eventually(s.Machine("patient")).Should(And(
			shoot.InPhase(v1alpha1.MachineCrashLoopBackOff),
			HaveField("Status.LastOperation.ErrorCode", "InvalidArgument"),
			shoot.Saying("providerSpec.ram", "write 8Gi", "providerSpec.vcpus", `did you mean "vCPU"`, "providerSpec.ipMode"),
		))
		Expect(s.VCD.VApps()).To(BeEmpty())

		s.EditClass("wrong", shoot.Spec{"ram": "8Gi", "vcpus": nil, "ipMode": "pool"})
		s.AwaitRunning(1)
	})

	It("tells a Machine that its Secret is missing, until it is there", func() {
		s.AddClass("keyless", shoot.Spec{"ram": 8}, func(class *v1alpha1.MachineClass) { class.SecretRef.Name = "misspelt" })
		s.AddMachine("patient", "keyless")
		Eventually(s.Machine("patient")).Should(shoot.Saying("providerSpec.ram", "secretRef names an existing Secret"))

		s.Patch("machineclass", "keyless", `{"secretRef": {"name": "vcd"}, "providerSpec": {"ram": "8Gi"}}`)
		s.AwaitRunning(1)
	})

	It("that does not exist is named on its Machines, which can be deleted or wait for it", func() {
		s.AddMachine("mistyped", "absent")
		s.AddMachine("patient", "absent")
		Eventually(s.Machine("mistyped")).Should(shoot.Saying(`there is no MachineClass "absent"`))
		s.DeleteMachine("mistyped")
		Eventually(s.AllMachines).Should(HaveLen(1))

		s.AddClass("absent", nil)
		s.AwaitRunning(1)
	})

	It("still deletes its Machines once it is invalid and its template is gone", func() {
		s.VCD.AddCatalog(vcdsim.Org, "old", "image")
		s.AddClass("ageing", shoot.Spec{"catalogName": "old", "vAppTemplateName": "image"})
		s.AddPool("pool", "ageing", 1)
		s.AwaitRunning(1)

		s.VCD.RemoveTemplate("old", "image")
		s.EditClass("ageing", shoot.Spec{"ram": 8, "networkName": nil})
		s.Scale("pool", 0)
		s.AwaitRunning(0)
	})
})
