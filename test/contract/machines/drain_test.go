package machines_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A drain", func() {
	BeforeEach(func() {
		s.AddClass("small", nil)
		s.AddMachine("leaving", "small")
		s.AddMachine("staying", "small")
		s.AwaitRunning(2)
		DeferCleanup(s.Target.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection, *metav1.NewDeleteOptions(0), metav1.ListOptions{})
	})

	It("waits until a PodDisruptionBudget lets the pod go", func(ctx context.Context) {
		s.AddPod(ctx, "first", "leaving")
		s.KeepOnePod(ctx)

		s.DeleteMachine("leaving")
		Eventually(s.Machine("leaving")).Should(shoot.Saying("Drain failed", "pod disruption budget default/keep-one"))
		Expect(s.AllPods(ctx)).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))
		Expect(s.VM("leaving").Status).To(Equal("POWERED_ON"))

		s.AddPod(ctx, "second", "staying")
		s.AwaitRunning(1)
		Expect(s.AllPods(ctx)).To(ConsistOf(HaveField("Name", "second")))
	})

	It("deletes the pod past its budget if the Machine is labelled force-deletion", func(ctx context.Context) {
		s.AddPod(ctx, "only", "leaving")
		s.KeepOnePod(ctx)

		s.Run("label", "machine", "leaving", "force-deletion=True")
		s.DeleteMachine("leaving")
		s.AwaitRunning(1)
		Expect(s.AllPods(ctx)).NotTo(ContainElement(HaveField("DeletionTimestamp", BeNil())))
	})

	It("waits for the CSI driver to detach a named disk", func(ctx context.Context) {
		mount := s.AddNamedDisk(ctx, "pvc-data")
		s.AddPod(ctx, "database", "leaving", mount)
		Eventually(s.Nodes).Should(ContainElement(HaveField("Status.VolumesAttached", HaveLen(1))))
		// Nothing but the drain now keeps the controller from detaching the disk itself.
		s.UseFlags("--v=4", "--disk-detach-wait=0s")
		log, release := s.LogFromNow("controller"), s.HoldDetaches()
		DeferCleanup(release)

		s.DeleteMachine("leaving")
		Eventually(log).Should(ContainSubstring(`Found volume "pvc-data" still attached to node "leaving"`))
		Expect(s.VM("leaving")).To(And(HaveField("Status", "POWERED_ON"), HaveField("NamedDisks", ConsistOf("pvc-data"))))

		release()
		s.AddPod(ctx, "database-again", "staying", mount)
		s.AwaitRunning(1)
		Expect(s.VCD.Disks()).To(ConsistOf(vcdsim.Disk{Name: "pvc-data", AttachedTo: "staying"}))
	})
})
