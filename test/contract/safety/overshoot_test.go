package safety_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

var _ = Describe("A MachineSet that overshoots", func() {
	const unfreeze = "safety.machine.sapcloud.io/unfreeze"
	// The label is what the manager obeys. The condition beside it can be lost to its own status updates.
	labelled := HaveField("Labels", HaveKeyWithValue("freeze", "True"))

	It("is frozen with its pool, obeys the unfreeze annotation, and thaws once VCD catches up", func() {
		s.AddClass("small", shoot.Spec{"vAppName": nil})
		s.AddPool("pool", "small", 3)
		first := s.AwaitRunning(3)

		By("replacing Machines that VCD is slow to delete, up to the limit of replicas, surge and 2")
		log := s.LogFromNow("manager")
		s.HoldDeletes()
		for _, machine := range first {
			s.DeleteMachine(machine.Name)
		}
		Eventually(s.OnlyMachineSet).Should(labelled)
		Eventually(s.Pool("pool")).Should(labelled)
		Expect(log()).To(ContainSubstring(`due to "OverShootingReplicaCount"`))

		By("deleting one more, which is not replaced")
		var running []v1alpha1.Machine
		Eventually(s.AllMachines).Should(ContainElement(And(shoot.InPhase(v1alpha1.MachineRunning), HaveField("DeletionTimestamp", BeNil())), &running))
		s.DeleteMachine(running[0].Name)
		Eventually(log).Should(MatchRegexp(`MachineSet \S+ is frozen, and hence not processing`))
		Expect(s.AllMachines()).To(HaveLen(6))

		By("taking the freeze off the pool alone")
		log = s.LogFromNow("manager")
		s.Run("label", "machinedeployment", "pool", "freeze-")
		Eventually(log).Should(ContainSubstring(`Froze MachineDeployment "pool" due to MachineDeploymentStateSync`))
		Expect(s.Pool("pool")()).To(labelled)

		By("asking for a thaw while there are still too many")
		s.Run("annotate", "machinedeployment", "pool", unfreeze+"=True")
		Eventually(s.Events(s.OnlyMachineSet().Name)).Should(ContainElement(HavePrefix("Normal UnfrozeMachineSet")))
		Expect(s.Pool("pool")()).To(HaveField("Annotations", Not(HaveKey(unfreeze))))

		s.VCD.ClearFaults()
		s.AwaitRunning(3)
		Eventually(s.OnlyMachineSet).ShouldNot(labelled)
		Eventually(s.Pool("pool")).ShouldNot(labelled)
	})
})
