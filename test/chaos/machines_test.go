package chaos_test

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var beNotFound = MatchError(apierrors.IsNotFound, "IsNotFound")

// machineNamed asks the API server, and returns nil if there is no such Machine.
func machineNamed(cluster *shoot.Shoot, name string) *v1alpha1.Machine {
	GinkgoHelper()
	machine, err := cluster.Machine(name)()
	if apierrors.IsNotFound(err) {
		return nil
	}
	Expect(err).NotTo(HaveOccurred())
	return machine
}

func running(machine *v1alpha1.Machine) bool {
	return machine != nil && machine.DeletionTimestamp == nil && machine.Status.CurrentStatus.Phase == v1alpha1.MachineRunning
}

// goneOrSaying returns a condition that holds once a deletion has ended, or has been refused with that text.
func goneOrSaying(cluster *shoot.Shoot, name, text string) func() bool {
	return func() bool {
		machine := machineNamed(cluster, name)
		return machine == nil || strings.Contains(machine.Status.LastOperation.Description, text)
	}
}

// expectOneToOne wants every Machine Running, with one running VM and one Node, and nothing more but standbys.
func expectOneToOne(g Gomega, machines []v1alpha1.Machine, vms []vcdsim.VM, nodes []corev1.Node) {
	var wanted, ofVMs, ofNodes []string
	for _, machine := range machines {
		g.Expect(running(&machine)).To(BeTrue(),
			"Machine %s is %s: %s", machine.Name, machine.Status.CurrentStatus.Phase, machine.Status.LastOperation.Description)
		wanted = append(wanted, machine.Name+" "+machine.Spec.ProviderID)
	}
	for _, vm := range vms {
		if strings.HasPrefix(vm.Name, standbyPrefix) && vm.Status != poweredOn {
			continue
		}
		g.Expect(vm.Status).To(Equal(poweredOn), "VM %s", vm.Name)
		ofVMs = append(ofVMs, vm.Name+" "+providerID(vm))
	}
	for _, node := range nodes {
		ofNodes = append(ofNodes, node.Name+" "+node.Spec.ProviderID)
	}
	g.Expect(ofVMs).To(ConsistOf(wanted), "VMs")
	g.Expect(ofNodes).To(ConsistOf(wanted), "Nodes")
}
