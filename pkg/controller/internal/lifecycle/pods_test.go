package lifecycle

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("A cached Pod", func() {
	It("keeps what a drain decides by, and nothing else", func() {
		needed := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: "a", Namespace: "b", UID: "c", Labels: map[string]string{"app": "a"},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "d"}, OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet"}},
			},
			Spec: corev1.PodSpec{NodeName: "e", TerminationGracePeriodSeconds: new(int64(5)), Volumes: []corev1.Volume{
				{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "f"}}},
				{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			}},
			Status: corev1.PodStatus{Phase: corev1.PodSucceeded},
		}
		whole := needed.DeepCopy()
		whole.Annotations["other"], whole.ManagedFields = "g", []metav1.ManagedFieldsEntry{{Manager: "h"}}
		whole.Spec.Containers, whole.Status.PodIP = []corev1.Container{{Name: "i"}}, "10.0.0.1"
		whole.Spec.Volumes = append(whole.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}})
		Expect(trimPod(whole)).To(Equal(needed))
	})
})
