package safety_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	probeOften  = "--machine-safety-apiserver-statuscheck-period=1s"
	freezeEarly = "--machine-safety-apiserver-statuscheck-timeout=1s"
)

func metrics() (string, error) { return s.Get(s.Controller.URL() + "/metrics")() }

func frozen(dependency string, value int) string {
	return fmt.Sprintf("mcm_vcd_frozen{dependency=%q} %d\n", dependency, value)
}

var _ = Describe("An outage", func() {
	It("of the shoot's API server replaces no Machine and deletes no orphan until it is over", func() {
		s.AddClass("small", shoot.Spec{"repair": false})
		s.AddPool("pool", "small", 1)
		name := s.AwaitRunning(1)[0].Name
		s.UseFlags(probeOften, freezeEarly, shoot.SweepOften, shoot.NoVMIsYoung)
		Expect(s.VCD.PowerOff(name)).To(Succeed())
		Eventually(s.Machine(name)).Should(shoot.InPhase(v1alpha1.MachineUnknown))

		log := s.LogFromNow("controller")
		s.ShootLink.Cut()
		DeferCleanup(s.ShootLink.Restore)
		Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Warning Frozen", "the shoot's API server cannot be reached", "connection refused")))
		Eventually(metrics).Should(shoot.Containing(frozen("shoot", 1), frozen("seed", 0), frozen("vcd", 0)))
		Eventually(log).Should(ContainSubstring("Freezing Machine Controller"))

		By("letting the health timeout pass, and an orphan appear")
		log = s.LogFromNow("controller")
		longAgo := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
		s.Run("patch", "machine", name, "--subresource=status", "--type=merge", "--patch", fmt.Sprintf(`{"status": {"currentStatus": {"lastUpdateTime": %q}}}`, longAgo))
		s.Run("annotate", "machineclass", "small", "example.com/wake=its-machines")
		orphan := s.AddOrphan(name)
		Eventually(log).Should(shoot.Containing("Machine controller has frozen", "orphan deletes are frozen: the shoot's API server"))
		Expect(s.Machine(name)()).To(shoot.InPhase(v1alpha1.MachineUnknown))
		Expect(s.VMNames()).To(ConsistOf(name, orphan))

		Expect(s.VCD.PowerOn(name)).To(Succeed())
		Expect(s.ShootLink.Restore()).To(Succeed())
		Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Normal Thawed", "the shoot's API server")))
		Expect(metrics()).To(ContainSubstring(frozen("shoot", 0)))
		s.AwaitSweepOf(orphan, log)
		s.AwaitRunning(1, HaveField("Name", name))
	})

	It("of VCD deletes no orphan and no vApp until it is over", func() {
		s.UseFlags(probeOften, freezeEarly, shoot.SweepOften, shoot.NoVMIsYoung)
		s.AddClass("small", nil)
		s.AddClass("moving", shoot.Spec{"vAppName": "emptied"})
		s.AddMachine("staying", "small", shoot.WithTimeToJoin)
		s.AddMachine("leaving", "moving", shoot.WithTimeToJoin)
		s.AwaitRunning(2)
		s.DeleteMachine("leaving")
		s.AwaitRunning(1)

		outage := vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable, Body: "Down for maintenance"}
		Expect(s.VCD.AddFault(outage)).To(Succeed())
		for _, class := range []string{"small", "moving"} {
			Eventually(s.Events(class)).Should(ContainElement(shoot.Containing("Warning Frozen", "VCD cannot be reached", "503")))
		}
		Expect(metrics()).To(shoot.Containing(frozen("vcd", 1), frozen("seed", 0), frozen("shoot", 0)))

		By("failing the probes alone, so that only the freeze keeps VCD from deleting")
		outage.Path = "/sessions/current"
		s.VCD.ClearFaults()
		Expect(s.VCD.AddFault(outage)).To(Succeed())
		log := s.LogFromNow("controller")
		orphan := s.AddOrphan("staying")
		// The finalizer's return shows that the vapp loop has seen the new name.
		s.Patch("machineclass", "moving", `{"providerSpec": {"vAppName": "unused"}, "metadata": {"finalizers": null}}`)
		Eventually(s.Class("moving")).Should(HaveField("Finalizers", ContainElement(api.FinalizerCleanup)))
		Eventually(log).Should(ContainSubstring("orphan deletes are frozen: VCD"))
		Expect(s.VMNames()).To(ConsistOf("staying", orphan))
		Expect(s.VAppNames()).To(ContainElement("emptied"))

		s.VCD.ClearFaults()
		Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Normal Thawed", "VCD")))
		Eventually(metrics).Should(ContainSubstring(frozen("vcd", 0)))
		Eventually(s.VAppNames).ShouldNot(ContainElement("emptied"))
		s.AwaitRunning(1, HaveField("Name", "staying"))
	})

	It("of the seed's API server costs the Lease, and the restart deletes no VM", func() {
		s.AddClass("small", nil)
		s.AddMachine("silent", "small")
		s.AwaitRunning(1)
		// Old, and without a Ready Node, the VM has nothing but its Machine to protect it.
		Expect(s.VCD.Hang("silent")).To(Succeed())
		Eventually(s.Machine("silent")).Should(shoot.InPhase(v1alpha1.MachineUnknown))
		s.UseFlags(probeOften, freezeEarly, shoot.SweepOften, shoot.NoVMIsYoung)
		before, leader, log := s.VCD.VMs(), s.Controller.Current(), s.LogFromNow("controller")

		s.SeedLink.Cut()
		DeferCleanup(s.SeedLink.Restore)
		Eventually(leader.ExitCode).Should(Equal(1))
		Expect(log()).To(shoot.Containing("frozen, since the seed's API server cannot be reached", "lost the Lease"))
		Eventually(s.Get(s.Controller.URL() + "/readyz")).Should(Equal("503 waiting for the Lease\n"))

		Expect(s.SeedLink.Restore()).To(Succeed())
		s.AwaitSweep("silent")
		Expect(s.VCD.VMs()).To(Equal(before))
	})
})
