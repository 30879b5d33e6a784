package safety_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// Each spec's teardown shows the other half: that the VMs and vApps in the old
// place are still found, and deleted.
var _ = DescribeTable("A class that is edited under live Machines doubles and abandons nothing",
	func(edit shoot.Spec, old, edited OmegaMatcher) {
		clones := s.CountClones()
		s.AddClass("small", nil)
		s.AddMachine("running", "small")
		s.AwaitRunning(1)
		s.BeginMachine("half-made", "small")

		// After a restart only the Machine knows where its clone was begun.
		s.EditClass("small", edit)
		s.UseFlags(shoot.SweepOften)
		s.VCD.ClearFaults()
		s.AddMachine("newcomer", "small")
		s.AwaitRunning(3)

		s.RestartController(shoot.SweepOften, shoot.NoVMIsYoung)
		s.AwaitSweep("newcomer")
		Expect(s.VM("running")).To(old)
		Expect(s.VM("half-made")).To(old)
		Expect(s.VM("newcomer")).To(edited)
		Expect(clones()).To(Equal(3))
	},
	Entry("vdc", shoot.Spec{"vdc": vcdsim.OtherVDC}, HaveField("VDC", vcdsim.VDC), HaveField("VDC", vcdsim.OtherVDC)),
	Entry("vAppName", shoot.Spec{"vAppName": "renamed"}, HaveField("VApp", "dev"), HaveField("VApp", "renamed")),
	Entry("cluster", shoot.Spec{"cluster": "renamed"},
		HaveField("Description", ContainSubstring(`/dev"`)), HaveField("Description", ContainSubstring(`/renamed"`))),
)
