package machines_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/test/internal/shoot"
)

const workloads = metav1.NamespaceDefault

var appLabels = map[string]string{"app": "guarded"}

func addPod(ctx context.Context, name, node string, volumes ...corev1.Volume) {
	GinkgoHelper()
	pods := s.Target.CoreV1().Pods(workloads)
	Expect(pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: appLabels},
		Spec:       corev1.PodSpec{NodeName: node, Volumes: volumes, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	Eventually(pods.Get).WithArguments(ctx, name, metav1.GetOptions{}).Should(HaveField("Status.Phase", corev1.PodRunning))
}

func allPods(ctx context.Context) []corev1.Pod {
	GinkgoHelper()
	list, err := s.Target.CoreV1().Pods(workloads).List(ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// keepOnePod adds a budget that refuses the eviction of the one pod there is.
func keepOnePod(ctx context.Context) {
	GinkgoHelper()
	budgets := s.Target.PolicyV1().PodDisruptionBudgets(workloads)
	Expect(budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "keep-one"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: appLabels}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	DeferCleanup(budgets.Delete, "keep-one", metav1.DeleteOptions{})
	Eventually(budgets.Get).WithArguments(ctx, "keep-one", metav1.GetOptions{}).Should(HaveField("Status.CurrentHealthy", int32(1)))
}

// addNamedDisk makes a disk in VCD, with a volume and a claim of the same name.
func addNamedDisk(ctx context.Context, name string) corev1.Volume {
	GinkgoHelper()
	s.VCD.AddDisk(name)
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	Expect(s.Target.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: standin.CSIDriver, VolumeHandle: name},
		}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	Expect(s.Target.CoreV1().PersistentVolumeClaims(workloads).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

var _ = Describe("A drain", func() {
	BeforeEach(func() {
		s.AddClass("small", nil)
		s.AddMachine("leaving", "small")
		s.AddMachine("staying", "small")
		s.AwaitRunning(2)
		DeferCleanup(s.Target.CoreV1().Pods(workloads).DeleteCollection, *metav1.NewDeleteOptions(0), metav1.ListOptions{})
	})

	It("waits until a PodDisruptionBudget lets the pod go", func(ctx context.Context) {
		addPod(ctx, "first", "leaving")
		keepOnePod(ctx)

		s.DeleteMachine("leaving")
		Eventually(s.Machine("leaving")).Should(shoot.Saying("Drain failed", "pod disruption budget default/keep-one"))
		Expect(allPods(ctx)).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))
		Expect(s.VM("leaving").Status).To(Equal("POWERED_ON"))

		addPod(ctx, "second", "staying")
		s.AwaitRunning(1)
		Expect(allPods(ctx)).To(ConsistOf(HaveField("Name", "second")))
	})

	It("deletes the pod past its budget if the Machine is labelled force-deletion", func(ctx context.Context) {
		addPod(ctx, "only", "leaving")
		keepOnePod(ctx)

		s.Run("label", "machine", "leaving", "force-deletion=True")
		s.DeleteMachine("leaving")
		s.AwaitRunning(1)
		Expect(allPods(ctx)).NotTo(ContainElement(HaveField("DeletionTimestamp", BeNil())))
	})

	It("waits for the CSI driver to detach a named disk", func(ctx context.Context) {
		mount := addNamedDisk(ctx, "pvc-data")
		addPod(ctx, "database", "leaving", mount)
		Eventually(s.Nodes).Should(ContainElement(HaveField("Status.VolumesAttached", HaveLen(1))))
		// Nothing but the drain now keeps the controller from detaching the disk itself.
		s.UseFlags("--v=4", "--disk-detach-wait=0s")
		log, release := s.LogFromNow("controller"), s.HoldDetaches()
		DeferCleanup(release)

		s.DeleteMachine("leaving")
		Eventually(log).Should(ContainSubstring(`Found volume "pvc-data" still attached to node "leaving"`))
		Expect(s.VM("leaving")).To(And(HaveField("Status", "POWERED_ON"), HaveField("NamedDisks", ConsistOf("pvc-data"))))

		release()
		addPod(ctx, "database-again", "staying", mount)
		s.AwaitRunning(1)
		Expect(s.VCD.Disks()).To(ConsistOf(vcdsim.Disk{Name: "pvc-data", AttachedTo: "staying"}))
	})
})
