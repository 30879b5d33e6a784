package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine"
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcmvalidation "github.com/gardener/machine-controller-manager/pkg/apis/machine/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// minMachineName is the shortest name that MCM can make a bootstrap token for.
const minMachineName = 5

// checkMachines finds what keeps the class's MachineDeployments and Machines from giving nodes.
func (in *input) checkMachines(class *v1alpha1.MachineClass) (findings []driver.Finding) {
	for _, pool := range in.poolsOf(class) {
		findings = append(findings, checkPool(pool)...)
		template := pool.Spec.Template
		findings = append(findings, checkAnnotations("pools", "MachineDeployment", pool.Name, template.Annotations, template.Spec.NodeTemplateSpec.Annotations)...)
	}
	for _, m := range in.machinesOf(class) {
		findings = append(findings, checkAnnotations("machines", "Machine", m.Name, m.Annotations, m.Spec.NodeTemplateSpec.Annotations)...)
		// A Machine that has a VM has already shown that its name and fields are valid.
		if m.Spec.ProviderID == "" {
			findings = append(findings, checkMachine(m)...)
		}
	}
	return findings
}

// checkAnnotations warns of annotations for a Machine or for its Node that are meant for this provider, but have no effect.
func checkAnnotations(check, kind, name string, onMachine, onNode map[string]string) (findings []driver.Finding) {
	for _, warning := range slices.Concat(api.AnnotationWarnings(onMachine), api.AnnotationWarnings(onNode)) {
		findings = append(findings, finding(check, driver.Warn, "correct the annotation, or remove it", "%s %q: %s", kind, name, warning))
	}
	return findings
}

// checkPool finds what keeps a MachineDeployment from making Machines that can become nodes.
func checkPool(pool *v1alpha1.MachineDeployment) (findings []driver.Finding) {
	fail := func(advice, what string) {
		findings = append(findings, finding("pools", driver.Fail, advice, "MachineDeployment %q %s", pool.Name, what))
	}
	// The length of the pool's name does not matter, since the API server shortens the names that it generates from it.
	if len(validation.IsDNS1123Subdomain(pool.Name)) > 0 || strings.Contains(pool.Name, ".") {
		fail("name it with lower-case letters, digits and hyphens only", "gives its Machines names that cannot be host names")
	}

	selector, err := metav1.LabelSelectorAsSelector(pool.Spec.Selector)
	const selectorAdvice = "give spec.selector.matchLabels and spec.template.metadata.labels the same labels, such as name: NAME"
	switch {
	case err != nil:
		fail(selectorAdvice, fmt.Sprintf("has a selector that is not valid: %v", err))
	case pool.Spec.Selector == nil || selector.Empty():
		fail(selectorAdvice, "has no selector, so MCM makes no Machines for it")
	case !selector.Matches(labels.Set(pool.Spec.Template.Labels)):
		fail(selectorAdvice, fmt.Sprintf("has the selector %s, which misses the labels of its template", selector))
	}

	// MCM only logs the mistakes that its validation finds, and then ignores the pool. That validation
	// needs a selector, so it gets an empty one; the real selector has been checked above.
	var internal machine.MachineDeployment
	_ = v1alpha1.Convert_v1alpha1_MachineDeployment_To_machine_MachineDeployment(pool, &internal, nil) // The conversion only copies fields, and cannot fail.
	internal.Spec.Selector = &metav1.LabelSelector{}
	template := field.NewPath("spec", "template")
	for _, mistake := range slices.Concat(mcmvalidation.ValidateMachineDeployment(&internal),
		metavalidation.ValidateLabels(pool.Spec.Template.Labels, template.Child("metadata", "labels")), validateNodeLabels(pool.Spec.Template.Spec, template.Child("spec"))) {
		fail("correct the field; kubernetes/machine-deployment.yaml is an example", "is not valid: "+mistake.Error())
	}
	return findings
}

// checkMachine finds what keeps a Machine without a VM from becoming a node.
func checkMachine(m *v1alpha1.Machine) (findings []driver.Finding) {
	fail := func(advice, what string) {
		findings = append(findings, finding("machines", driver.Fail, advice, "Machine %q %s", m.Name, what))
	}
	name := m.Name
	if name == "" && m.GenerateName != "" {
		// The API server will shorten the prefix, and append five random characters.
		name = strings.TrimSuffix(m.GenerateName[:min(len(m.GenerateName), validation.DNS1123LabelMaxLength-minMachineName)], "-") + "abcde"
	}
	if len(name) < minMachineName || len(validation.IsDNS1123Label(name)) > 0 {
		fail("name it with 5 to 63 lower-case letters, digits and hyphens", "has a name that cannot be that of its VM, host and Node")
	}

	var internal machine.Machine
	_ = v1alpha1.Convert_v1alpha1_Machine_To_machine_Machine(m, &internal, nil) // The conversion only copies fields, and cannot fail.
	for _, mistake := range append(mcmvalidation.ValidateMachine(&internal), validateNodeLabels(m.Spec, field.NewPath("spec"))...) {
		fail("correct the field; kubernetes/machine.yaml is an example", "is not valid: "+mistake.Error())
	}
	return findings
}

// validateNodeLabels finds labels that the seed stores, but that the shoot refuses on a Node.
func validateNodeLabels(spec v1alpha1.MachineSpec, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabels(spec.NodeTemplateSpec.Labels, path.Child("nodeTemplate", "metadata", "labels"))
}

// checkClassesExist finds the MachineDeployments and Machines that name a class which was not read.
func (in *input) checkClassesExist() (findings []driver.Finding) {
	classes := map[objectName]bool{}
	for _, class := range in.Classes {
		classes[objectName{class.Namespace, class.Name}] = true
	}
	namespaces := in.namespaces()
	checkObject := func(check, kind string, object metav1.Object, class string) {
		if classes[objectName{object.GetNamespace(), class}] {
			return
		}
		// Files need not hold every class, so only the cluster proves that there is none.
		result, where, advice := driver.Warn, "is in none of the files", "correct the class's name or the namespace, or give the class with another -f"
		readFromCluster := in.fromCluster && slices.Contains(namespaces, object.GetNamespace())
		if class == "" || readFromCluster {
			result, where, advice = driver.Fail, "does not exist", "correct the class's name, or create the class"
		}
		findings = append(findings, finding(check, result, advice, "%s %q names the class %q in namespace %q, which %s", kind, object.GetName(), class, object.GetNamespace(), where))
	}
	for _, pool := range in.Deployments {
		checkObject("pools", "MachineDeployment", pool, pool.Spec.Template.Spec.Class.Name)
	}
	for _, m := range in.Machines {
		checkObject("machines", "Machine", m, m.Spec.Class.Name)
	}
	return findings
}

// checkClassIsUsed warns if there are MachineDeployments, but nothing uses the class. Either a pool misspells
// the class's name, or the pool that is to roll to this class was not given.
func (in *input) checkClassIsUsed(class *v1alpha1.MachineClass) []driver.Finding {
	if len(in.machinesOf(class)) > 0 || len(in.Deployments) == 0 || len(in.poolsOf(class)) > 0 {
		return nil
	}
	message := "no MachineDeployment names the class"
	if !in.offline {
		message += ", so room is checked for only one machine"
	}
	return []driver.Finding{finding("pools", driver.Warn, "give the MachineDeployment that is to use it with -f, with the class's name and namespace", "%s", message)}
}

// checkNodeTemplate gives the warning that the controller would give the class.
func checkNodeTemplate(class *v1alpha1.MachineClass) []driver.Finding {
	warning := nodetemplate.Warning(class)
	if warning == "" {
		return nil
	}
	return []driver.Finding{finding("nodeTemplate", driver.Warn, "add them if the autoscaler manages the pool; kubernetes/machine-class.yaml is an example", "%s", warning)}
}

// machinesNeeded returns how many more VMs the class's pools may need at once: the replicas that they
// lack, and the surge of a rolling update. It is at least 1.
func (in *input) machinesNeeded(class *v1alpha1.MachineClass) (count int) {
	for _, pool := range in.poolsOf(class) {
		wanted := int(pool.Spec.Replicas)
		if rolling := pool.Spec.Strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
			surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, wanted, true) // A surge that is not valid counts as 0.
			count += surge
		}
		count += max(wanted-in.vmsByPool[objectName{pool.Namespace, pool.Name}], 0)
	}
	return max(count, 1)
}
