package safety_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

var _ = Describe("A second cluster that is set up from the same samples", func() {
	It("deletes nothing of the first, and says so", func() {
		s.AddClass("small", shoot.Spec{"standby": 1})
		s.AddPool("pool", "small", 2)
		Eventually(s.VCD.VMs).Should(And(HaveLen(3), HaveEach(HaveField("Metadata", Not(BeEmpty())))))
		theirs := s.VMNames()

		twin := shoot.Start(sandbox.Options{ControllerFlags: []string{shoot.SweepOften, shoot.NoVMIsYoung, "--inventory-period=1s"}})
		ca, err := os.ReadFile(s.Path("vcd-ca.pem"))
		Expect(err).NotTo(HaveOccurred())
		twin.SetSecret("caBundle", string(ca))
		twin.SetSecret("url", s.VCDURL)
		log := twin.LogFromNow("controller")
		twin.AddClass("small", nil)

		Eventually(twin.Events("small")).Should(ContainElements(
			shoot.Containing("Warning OwnerClash", "were not made by this cluster", "annotate --overwrite secret vcd-cluster-identity"),
			shoot.Containing("Warning ClassWarning", `vApp "dev" was made by another cluster`)))
		Eventually(twin.Get(twin.Controller.URL() + "/metrics")).Should(ContainSubstring(`mcm_vcd_owner_clash_vms{class="small"} 3`))
		Eventually(log).Should(MatchRegexp(`(?s)(SafetyOrphanVMs: End.*){3}`))
		Expect(s.VMNames()).To(ConsistOf(theirs))
		twin.Controller.Stop()
	})
})
