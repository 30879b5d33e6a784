package instance

import (
	"cmp"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
)

// promisedLabels returns the zone, region and instance type that the autoscaler predicts for the Node, from the Machine's labels
// and the class's nodeTemplate. They are indexed by their keys in the VM's metadata. One that neither names is empty.
func (s *Scope) promisedLabels() map[string]string {
	template := ptr.Deref(s.Class.Object.NodeTemplate, v1alpha1.NodeTemplate{})
	promised := func(key, inTemplate string) string {
		if inTemplate == label.Unknown {
			inTemplate = ""
		}
		return cmp.Or(s.Machine.Spec.NodeTemplateSpec.Labels[key], label.Value(inTemplate))
	}
	return map[string]string{
		owner.KeyNodeZone:     promised(corev1.LabelTopologyZone, template.Zone),
		owner.KeyNodeRegion:   promised(corev1.LabelTopologyRegion, template.Region),
		owner.KeyInstanceType: promised(corev1.LabelInstanceTypeStable, template.InstanceType),
	}
}

// topologyLabels are those that a kubelet registers with. Where the class names none, the zone is the VDC and the region is the org.
func (s *Scope) topologyLabels(vdcName string) map[string]string {
	promised := s.promisedLabels()
	return map[string]string{
		corev1.LabelTopologyZone:   label.Value(cmp.Or(promised[owner.KeyNodeZone], s.Class.Spec.Zone, vdcName)),
		corev1.LabelTopologyRegion: label.Value(cmp.Or(promised[owner.KeyNodeRegion], s.Class.Secret.Org)),
	}
}
