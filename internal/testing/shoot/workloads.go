package shoot

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
)

const workloads = metav1.NamespaceDefault

var appLabels = map[string]string{"app": "guarded"}

// AddPod returns once a pod runs on the Node.
func (s *Shoot) AddPod(ctx context.Context, name, node string, volumes ...corev1.Volume) {
	GinkgoHelper()
	pods := s.Target.CoreV1().Pods(workloads)
	Expect(pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: appLabels},
		Spec:       corev1.PodSpec{NodeName: node, Volumes: volumes, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	Eventually(pods.Get).WithArguments(ctx, name, metav1.GetOptions{}).Should(HaveField("Status.Phase", corev1.PodRunning))
}

// AllPods returns the pods that journeys have added.
func (s *Shoot) AllPods(ctx context.Context) []corev1.Pod {
	GinkgoHelper()
	list, err := s.Target.CoreV1().Pods(workloads).List(ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// KeepOnePod adds a budget that refuses the eviction of the one pod there is.
func (s *Shoot) KeepOnePod(ctx context.Context) {
	GinkgoHelper()
	budgets := s.Target.PolicyV1().PodDisruptionBudgets(workloads)
	Expect(budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "keep-one"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: appLabels}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	DeferCleanup(budgets.Delete, "keep-one", metav1.DeleteOptions{})
	Eventually(budgets.Get).WithArguments(ctx, "keep-one", metav1.GetOptions{}).Should(HaveField("Status.CurrentHealthy", int32(1)))
}

// AddNamedDisk makes a disk in VCD, with a volume and a claim of the same name.
func (s *Shoot) AddNamedDisk(ctx context.Context, name string) corev1.Volume {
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
