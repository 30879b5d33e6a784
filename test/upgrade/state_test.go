package upgrade_test

import (
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const identityKey = "vcd.gardener.cloud/identity"

const vAppsKey = "vcd.gardener.cloud/vapps"

// state is all that an upgrade must leave as it is.
type state struct {
	VMs   []vcdsim.VM
	VApps []vcdsim.VApp
	Rules []vcdsim.AffinityRule
	// VCDWrites counts requests by route, and so shows even a write that changes nothing.
	VCDWrites map[string]int

	Classes, Machines, Nodes map[string]marks
	HelmRevisions            []corev1.Secret
}

// marks are the parts of an object that the controller writes, with the UID that would show a replacement.
type marks struct {
	UID                 types.UID
	Labels, Annotations map[string]string
	Finalizers          []string
	ProviderID          string
	Taints              []corev1.Taint
}

func marksOf(object metav1.ObjectMeta, providerID string, taints []corev1.Taint) marks {
	// MCM adds its own marks at times of its choosing, in either version.
	foreign := func(key string) bool { return !strings.HasPrefix(key, "vcd.gardener.cloud/") }
	for _, entries := range []map[string]string{object.Labels, object.Annotations} {
		maps.DeleteFunc(entries, func(key, _ string) bool { return foreign(key) })
	}
	return marks{object.UID, object.Labels, object.Annotations, slices.DeleteFunc(object.Finalizers, foreign), providerID, taints}
}

func currentState() state {
	GinkgoHelper()
	now := state{
		VMs: s.VCD.VMs(), VApps: s.VCD.VApps(), Rules: s.VCD.AffinityRules(), VCDWrites: s.VCD.Stats().ByRoute,
		Classes: map[string]marks{}, Machines: map[string]marks{}, Nodes: map[string]marks{},
		HelmRevisions: helmRevisions(),
	}
	maps.DeleteFunc(now.VCDWrites, func(route string, _ int) bool {
		return strings.HasPrefix(route, "GET ") || strings.Contains(route, "/sessions") || strings.HasSuffix(route, "/metadata")
	})
	// One change is that a VM with a Node gets the cluster's ID.
	for _, vm := range now.VMs {
		delete(vm.Metadata, identityKey)
	}
	for _, class := range must(s.API().MachineClasses(s.Namespace).List(ctx, metav1.ListOptions{})).Items {
		// The other is that a class without a shared vApp is now held for its VMs too.
		if strings.Contains(class.Annotations[vAppsKey], `"vApp":""`) {
			delete(class.Annotations, vAppsKey)
			class.Finalizers = slices.DeleteFunc(class.Finalizers, func(name string) bool { return name == "vcd.gardener.cloud/cleanup" })
		}
		now.Classes[class.Name] = marksOf(class.ObjectMeta, "", nil)
	}
	for _, machine := range s.AllMachines() {
		now.Machines[machine.Name] = marksOf(machine.ObjectMeta, machine.Spec.ProviderID, nil)
	}
	for _, node := range s.Nodes() {
		now.Nodes[node.Name] = marksOf(node.ObjectMeta, node.Spec.ProviderID, node.Spec.Taints)
	}
	return now
}

func helmRevisions() []corev1.Secret {
	GinkgoHelper()
	return must(s.Target.CoreV1().Secrets("").List(ctx, metav1.ListOptions{LabelSelector: "owner=helm"})).Items
}

// operatorValues returns the values of one revision of the GPU operator's release.
func operatorValues(revision int) map[string]any {
	GinkgoHelper()
	return must(storage.Init(driver.NewSecrets(s.Target.CoreV1().Secrets("gpu-operator"))).Get("gpu-operator", revision)).Config
}

// readyStandbys returns a poller for the IDs of a class's standbys.
func readyStandbys(class string) func() []string {
	return func() (ids []string) {
		for _, vm := range s.VCD.VMs() {
			if vm.Metadata["vcd.gardener.cloud/class"] == class && strings.HasPrefix(vm.Metadata["vcd.gardener.cloud/standby"], "v1:") {
				ids = append(ids, vm.ID)
			}
		}
		return ids
	}
}

// ruleReads counts the looks at the VDC's rules.
func ruleReads() (count int) {
	for route, requests := range s.VCD.Stats().ByRoute {
		if strings.HasPrefix(route, "GET ") && strings.Contains(route, "vmAffinityRules") {
			count += requests
		}
	}
	return count
}
