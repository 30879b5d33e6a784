// Package nodetemplate finds what the nodeTemplate of a class lacks.
package nodetemplate

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label"
)

// Complete returns a copy of the class's nodeTemplate in which each field that MCM
// requires and the class lacks has a placeholder. It also returns the paths of those fields.
func Complete(class *v1alpha1.MachineClass) (template *v1alpha1.NodeTemplate, missing []string) {
	template = class.NodeTemplate.DeepCopy()
	if template == nil {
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

// Warning says what an incomplete nodeTemplate costs. It is empty for a complete one.
func Warning(class *v1alpha1.MachineClass) string {
	if _, missing := Complete(class); len(missing) > 0 {
		return "the autoscaler cannot scale this class from zero without " + strings.Join(missing, ", ")
	}
	return ""
}
