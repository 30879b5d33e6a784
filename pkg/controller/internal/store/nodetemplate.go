package store

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label"
)

// CompleteNodeTemplate returns a copy of the class's nodeTemplate with
// placeholders for what MCM demands of it, and the paths of what was missing.
func CompleteNodeTemplate(class *v1alpha1.MachineClass) (template *v1alpha1.NodeTemplate, missing []string) {
	if template = class.NodeTemplate.DeepCopy(); template == nil {
		template = &v1alpha1.NodeTemplate{}
	}
	if template.Capacity == nil {
		template.Capacity = corev1.ResourceList{}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, "gpu", corev1.ResourceMemory} {
		if _, ok := template.Capacity[name]; !ok {
			template.Capacity[name] = resource.Quantity{}
			missing = append(missing, "nodeTemplate.capacity."+string(name))
		}
	}
	for _, field := range []struct {
		name  string
		value *string
	}{{"instanceType", &template.InstanceType}, {"region", &template.Region}, {"zone", &template.Zone}} {
		if *field.value == "" {
			*field.value = label.Unknown
			missing = append(missing, "nodeTemplate."+field.name)
		}
	}
	return template, missing
}
