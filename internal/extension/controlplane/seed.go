package controlplane

import (
	v1beta1constants "github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	resourcesv1alpha1 "github.com/gardener/gardener/pkg/apis/resources/v1alpha1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// seedObjects returns what runs in the shoot's namespace of the seed.
func (p *plan) seedObjects() ([]client.Object, error) {
	rendered, err := p.render(false, "cloud-controller.yaml", "csi-controller.yaml")
	if err != nil {
		return nil, err
	}
	alerts, err := p.alerts()
	if err != nil {
		return nil, err
	}
	objects := []client.Object{alerts, p.machineControllerMonitor()}
	for _, object := range rendered {
		objects = append(objects, object)
		switch object := object.(type) {
		case *appsv1.Deployment:
			joinControlPlane(object)
			objects = append(objects, autoscalerOf(object), budgetOf(object))
		case *monitoringv1.ServiceMonitor:
			metav1.SetMetaDataLabel(&object.ObjectMeta, prometheusLabel, shootPrometheus)
			object.Spec.Endpoints[0].MetricRelabelConfigs = keptMetrics()
		}
	}
	return objects, nil
}

func joinControlPlane(deployment *appsv1.Deployment) {
	pod := &deployment.Spec.Template
	metav1.SetMetaDataLabel(&deployment.ObjectMeta, v1beta1constants.GardenRole, v1beta1constants.GardenRoleControlPlane)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1beta1constants.GardenRole, v1beta1constants.GardenRoleControlPlane)
	// With this, Gardener gives a highly available control plane a second replica.
	metav1.SetMetaDataLabel(&deployment.ObjectMeta, resourcesv1alpha1.HighAvailabilityConfigType, resourcesv1alpha1.HighAvailabilityConfigTypeController)
	// These pods have no business with the seed's own API server.
	delete(pod.Labels, v1beta1constants.LabelNetworkPolicyToRuntimeAPIServer)
	deployment.Spec.RevisionHistoryLimit = new(int32(2))
}

func autoscalerOf(deployment *appsv1.Deployment) *vpav1.VerticalPodAutoscaler {
	return &vpav1.VerticalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name},
		Spec: vpav1.VerticalPodAutoscalerSpec{
			TargetRef:    &autoscalingv1.CrossVersionObjectReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "Deployment", Name: deployment.Name},
			UpdatePolicy: &vpav1.PodUpdatePolicy{UpdateMode: new(vpav1.UpdateModeInPlaceOrRecreate)},
			ResourcePolicy: &vpav1.PodResourcePolicy{ContainerPolicies: []vpav1.ContainerResourcePolicy{
				{ContainerName: vpav1.DefaultContainerResourcePolicy, ControlledValues: new(vpav1.ContainerControlledValuesRequestsOnly)},
			}},
		},
	}
}

func budgetOf(deployment *appsv1.Deployment) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: deployment.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}
