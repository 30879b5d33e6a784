package standin_test

import (
	"context"
	"log/slog"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/cluster/clustertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const namespace = metav1.NamespaceDefault

var (
	shoot   kubernetes.Interface
	vcd     *vcdsim.Simulator
	volumes *standin.Volumes
	gpus    *standin.GPUs
	hooks   *standin.Hooks
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = BeforeSuite(func(ctx context.Context) {
	shoot = clustertest.Start(ctx).Client
	vcd = vcdsim.New(vcdsim.Config{})
	DeferCleanup(vcd.Close)

	factory, log := informers.NewSharedInformerFactory(shoot, 0), slog.New(slog.NewTextHandler(GinkgoWriter, nil))
	taints, budgets := must(standin.NewTaints(shoot, factory, log)), must(standin.NewBudgets(shoot, factory, log))
	volumes = must(standin.NewVolumes(shoot, factory, vcd, log))
	gpus, hooks = must(standin.NewGPUs(shoot, factory, gpuVMs, 1000, log)), must(standin.NewHooks(shoot, factory, log))
	DeferCleanup(must(loop.Start(ctx, factory, taints.Run, budgets.Run, volumes.Run, gpus.Run, hooks.Run)))
})

func addNode(ctx context.Context, name string, taints ...corev1.Taint) (get func() (*corev1.Node, error)) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: taints}}
	must(shoot.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))
	return func() (*corev1.Node, error) { return shoot.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}) }
}

// addPod makes a Ready pod, labelled with the name of its node.
func addPod(ctx context.Context, name, node string, mounts ...corev1.Volume) {
	pods := shoot.CoreV1().Pods(namespace)
	pod := must(pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"node": node}},
		Spec:       corev1.PodSpec{NodeName: node, Volumes: mounts, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{}))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	must(pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}))
}

func removePod(ctx context.Context, name string) {
	GinkgoHelper()
	Expect(shoot.CoreV1().Pods(namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))).To(Succeed())
}

// addClaim makes a named disk, with a volume and a claim of the same name.
func addClaim(ctx context.Context, name string) corev1.Volume {
	vcd.AddDisk(name)
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	must(shoot.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: standin.CSIDriver, VolumeHandle: name},
		}},
	}, metav1.CreateOptions{}))
	must(shoot.CoreV1().PersistentVolumeClaims(namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{}))
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

var _ = Describe("The stand-ins", func() {
	It("taint a Node by its readiness, and leave other taints", func(ctx context.Context) {
		node := addNode(ctx, "flaky", corev1.Taint{Key: "foreign", Effect: corev1.TaintEffectNoSchedule})
		expectTaints := func(ready string, keys ...string) {
			GinkgoHelper()
			patch := `{"status":{"conditions":[{"type":"Ready","status":"` + ready + `"}]}}`
			must(shoot.CoreV1().Nodes().Patch(ctx, "flaky", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status"))
			var taints []any
			for _, key := range keys {
				taints = append(taints, HaveField("Key", key))
			}
			Eventually(node).Should(HaveField("Spec.Taints", ConsistOf(taints...)))
		}

		expectTaints("Unknown", "foreign", corev1.TaintNodeUnreachable, corev1.TaintNodeUnreachable)
		expectTaints("False", "foreign", corev1.TaintNodeNotReady, corev1.TaintNodeNotReady)
		expectTaints("True", "foreign")
	})

	DescribeTable("let one of two pods be evicted, and the other once the first is replaced",
		func(ctx context.Context, name string, spec policyv1.PodDisruptionBudgetSpec) {
			addPod(ctx, name+"-1", name)
			addPod(ctx, name+"-2", name)
			spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"node": name}}
			budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
			budgets := shoot.PolicyV1().PodDisruptionBudgets(namespace)
			must(budgets.Create(ctx, budget, metav1.CreateOptions{}))
			// Before there is a status, the API server would make an eviction wait ten seconds.
			Eventually(budgets.Get).WithArguments(ctx, name, metav1.GetOptions{}).Should(HaveField("Status.DisruptionsAllowed", int32(1)))
			evict := func(pod string) error {
				return shoot.CoreV1().Pods(namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}})
			}

			Expect(evict(name + "-1")).To(Succeed())
			removePod(ctx, name+"-1")
			Consistently(evict).WithArguments(name + "-2").Should(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"))

			addPod(ctx, name+"-3", name)
			Eventually(evict).WithArguments(name + "-2").Should(Succeed())
		},
		Entry("under minAvailable", "least", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1))}),
		Entry("under maxUnavailable", "most", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromString("50%"))}),
	)

	It("move a named disk with its pod, unless detaches are held", func(ctx context.Context) {
		must(vcd.AddVM(vcdsim.VM{Name: "old"}))
		must(vcd.AddVM(vcdsim.VM{Name: "new"}))
		oldNode, newNode := addNode(ctx, "old"), addNode(ctx, "new")
		vcd.AddDisk("by-hand")
		Expect(vcd.AttachDisk("by-hand", "old")).To(Succeed())
		attachments := func() []storagev1.VolumeAttachment {
			return must(shoot.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})).Items
		}
		const unique = corev1.UniqueVolumeName("kubernetes.io/csi/" + standin.CSIDriver + "^data")
		haveVolume := And(
			HaveField("Status.VolumesAttached", ConsistOf(corev1.AttachedVolume{Name: unique})),
			HaveField("Status.VolumesInUse", ConsistOf(unique)),
		)
		mount := addClaim(ctx, "data")

		addPod(ctx, "database", "old", mount)
		Eventually(oldNode).Should(haveVolume)

		release := volumes.HoldDetaches()
		removePod(ctx, "database")
		addPod(ctx, "database", "new", mount)
		Consistently(vcd.Disks).Should(ContainElement(vcdsim.Disk{Name: "data", AttachedTo: "old"}))
		Expect(oldNode()).To(haveVolume)

		release()
		Eventually(newNode).Should(haveVolume)
		Expect(oldNode()).To(And(HaveField("Status.VolumesAttached", BeEmpty()), HaveField("Status.VolumesInUse", BeEmpty())))
		Expect(attachments()).To(ConsistOf(And(HaveField("Spec.NodeName", "new"), HaveField("Status.Attached", true))))
		Expect(vcd.Disks()).To(ConsistOf(vcdsim.Disk{Name: "by-hand", AttachedTo: "old"}, vcdsim.Disk{Name: "data", AttachedTo: "new"}))
	})
})
