package repair_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("A pause", func() {
	It("keeps an orphan until it ends", func() {
		name := runningPool(1, nil)[0]
		s.Run("annotate", "machineclass", "small", api.AnnotationPausedUntil+"=soon")
		awaitEvent("small", "Paused", "without an end")
		orphan := s.AddOrphan(name)
		log := s.LogFromNow("controller")
		s.UseFlags(shoot.SweepOften, shoot.NoVMIsYoung)
		Eventually(log).Should(ContainSubstring("orphan deletes are frozen: the class is paused"))
		Expect(s.VMNames()).To(ContainElement(orphan))

		s.Run("annotate", "machineclass", "small", api.AnnotationPausedUntil+"-")
		s.AwaitSweepOf(orphan, log)
	})

	// In the next two, the class "witness" is always asked second, and shows that the time for the work has come.
	It("keeps rules and standbys as they are until it ends, but goes on tending leases", func() {
		s.VCD.SetMaxLease(time.Hour)
		DeferCleanup(s.VCD.SetMaxLease, time.Duration(0))
		busy := func(class string) shoot.Spec {
			return shoot.Spec{"vAppName": class, "workerPoolName": class, "antiAffinity": "preferred", "standby": 1}
		}
		standbyOf := func(class string) OmegaMatcher {
			return ContainElement(And(HaveField("VApp", class), HaveField("Metadata", HaveKey(api.Prefix+"standby"))))
		}
		s.AddClass("paused", busy("paused"), func(class *v1alpha1.MachineClass) {
			metav1.SetMetaDataAnnotation(&class.ObjectMeta, api.AnnotationPausedUntil, "soon")
		})
		s.AddPool("paused", "paused", 2)
		s.AwaitRunning(2)
		s.AddClass("witness", busy("witness"))
		s.AddPool("witness", "witness", 2)

		awaitEvent("witness", "LeaseCapped")
		Eventually(s.VCD.VMs).Should(standbyOf("witness"))
		Eventually(s.VCD.AffinityRules).Should(ConsistOf(HaveField("VMs", HaveEach(HavePrefix("witness")))))
		Expect(s.VCD.VMs()).NotTo(standbyOf("paused"))
		awaitEvent("paused", "LeaseCapped")
		Expect(metrics()).To(ContainSubstring(`mcm_vcd_lease_remaining_seconds{class="paused"}`))

		s.Run("annotate", "machineclass", "paused", api.AnnotationPausedUntil+"-")
		Eventually(s.VCD.VMs).Should(standbyOf("paused"))
		Eventually(s.VCD.AffinityRules).Should(HaveLen(2))
	})

	It("keeps an empty vApp, and with it a deleted class, until it ends", func() {
		classes := []string{"paused", "witness"}
		for _, class := range classes {
			s.AddClass(class, shoot.Spec{"vAppName": class})
			s.AddMachine(class+"-worker", class)
			Eventually(s.Class(class)).Should(HaveField("Finalizers", ContainElement(api.FinalizerCleanup)))
		}
		s.AwaitRunning(2)
		s.Run("annotate", "machineclass", "paused", api.AnnotationPausedUntil+"=soon")
		awaitEvent("paused", "Paused")

		for _, class := range classes {
			s.DeleteMachine(class + "-worker")
			Eventually(s.MachineNames).ShouldNot(ContainElement(class + "-worker"))
			s.Run("delete", "machineclass", class, "--wait=false")
		}
		Eventually(s.VAppNames).ShouldNot(ContainElement("witness"))
		Expect(s.VAppNames()).To(ContainElement("paused"))

		s.Run("annotate", "machineclass", "paused", api.AnnotationPausedUntil+"-")
		Eventually(s.VAppNames).ShouldNot(ContainElement("paused"))
	})
})
