package classes_test

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// readyStandbys returns the IDs of the standbys that are ready.
func readyStandbys() (ids []string) {
	for _, vm := range s.VCD.VMs() {
		if strings.HasPrefix(vm.Metadata[api.Prefix+"standby"], "v1:") {
			ids = append(ids, vm.ID)
		}
	}
	return ids
}

var _ = Describe("Standby VMs", func() {
	DescribeTable("are claimed across a kill, refilled, spared by sweeps, and removed with their class",
		func(layout shoot.Spec) {
			s.AddClass("small", layout)
			s.AddClass("unused", shoot.Spec{"standby": 1})
			s.EditClass("small", shoot.Spec{"standby": 2})
			s.AddPool("pool", "small", 0)
			Eventually(readyStandbys).Should(HaveLen(2))
			stock := readyStandbys()
			Eventually(s.Get(s.Controller.URL() + "/metrics")).Should(ContainSubstring(`mcm_vcd_standby_vms{class="small",state="ready"} 2`))
			Expect(s.Class("small")()).To(HaveField("Finalizers", ContainElement(api.FinalizerStandby)))

			Expect(s.VCD.AddFault(vcdsim.Fault{Path: "reconfigureVm", Effect: vcdsim.HoldTask})).To(Succeed())
			s.Scale("pool", 1)
			Eventually(s.VCD.Stats).Should(HaveField("RunningTasks", 1))
			Eventually(readyStandbys).Should(HaveLen(1))
			s.Controller.Current().Kill()
			s.VCD.ClearFaults()
			Eventually(s.Nodes).Should(HaveLen(1))
			name := s.MachineNames()[0]
			Expect(stock).To(ContainElement(s.VM(name).ID))
			Eventually(readyStandbys).Should(HaveLen(2))

			if s.VM(name).VApp == "dev" {
				stock = readyStandbys()
				s.UseFlags(shoot.SweepOften, shoot.NoVMIsYoung)
				s.AwaitSweep(name)
				Expect(readyStandbys()).To(Equal(stock))
			}
			Expect(s.VCD.VMs()).To(HaveLen(3))
		},
		shoot.Layouts,
	)

	It("back off when they cannot be made", func() {
		s.VCD.Revoke(vcdsim.RightCreate)
		DeferCleanup(s.VCD.Grant, vcdsim.RightCreate)
		log := s.LogFromNow("controller")
		s.AddPool("pool", "small", 0)
		s.AddClass("small", shoot.Spec{"standby": 1})
		awaitEvent("small", "Warning StandbyFailed", "VAPP_CREATE")

		// The loop's own writes to the class must not shorten its back-off.
		Eventually(log).Should(MatchRegexp(`loop="standby" key="small" retries=3`))
		times := regexp.MustCompile(`(\d\d:\d\d:\d\d)\.\d+ .*loop="standby" key="small" retries=[23]`).FindAllStringSubmatch(s.Controller.Log(), -1)
		Expect(times[len(times)-1][1]).NotTo(Equal(times[len(times)-2][1]))
	})
})

var _ = Describe("A VM that an operator hands over", func() {
	It("becomes a node if it fits, and gets a reason if not", func() {
		s.AddClass("small", shoot.Spec{"vAppName": "mine"})
		s.AddPool("pool", "small", 0)
		model := vcdsim.VM{Name: "fitting", VApp: "mine", CPUs: 4, MemoryMiB: 8192, NICs: []vcdsim.NIC{{Network: vcdsim.Network}}}
		fitting, err := s.VCD.AddVM(model)
		Expect(err).NotTo(HaveOccurred())
		model.Name, model.CPUs = "weak", 2
		for _, vm := range []vcdsim.VM{fitting, s.AddStranger(model)} {
			Expect(s.VCD.Tag(vm.Name, api.Prefix+"hand-over", s.Namespace+"/dev/workers/"+vm.ID)).To(Succeed())
		}
		awaitEvent("small", "Normal HandOverAccepted", "fitting")
		awaitEvent("small", "Warning HandOverRefused", "weak", "2 CPUs, not 4")

		s.Scale("pool", 2)
		Eventually(s.Nodes).Should(And(HaveLen(2), ContainElement(HaveField("Spec.ProviderID", HaveSuffix(fitting.ID)))))
		s.Scale("pool", 0)
		Eventually(s.VMNames).Should(ConsistOf("weak"))
	})
})
