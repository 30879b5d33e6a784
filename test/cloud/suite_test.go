// Package cloud_test follows the cloud controller's main paths, with its real binary beside the
// machine controller's, and with only the rights that its manifests give it.
package cloud_test

import (
	"net/netip"
	"os"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func TestCloud(t *testing.T) {
	shoot.RunJourneys(t, "Cloud controller", Label("slow"))
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{
		With: []sandbox.AddOn{sandbox.CloudController},
		// With an IP Space, an address that is leaked stays to be seen.
		Simulator: vcdsim.Config{Switches: vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: true}}},
		// A killed controller does not release its Lease, and the next one waits for that to run out.
		CloudControllerFlags: []string{"--node-monitor-period=1s", shoot.TakeOverAtOnce},
	})
})

// Registered first, this runs last: after a spec has put back what it took from the controllers.
var _ = BeforeEach(func() { DeferCleanup(s.TearDown) })

var _ = AfterEach(func() {
	Expect(s.CloudController.Log()).NotTo(ContainSubstring(`is forbidden: User "system:serviceaccount`), "the manifests must give it every right that it uses")
})

// loadBalancer is an entry of /sim/loadbalancers, whose fields scripts rely on.
type loadBalancer struct {
	Name     string   `json:"name"`
	Address  string   `json:"address"`
	Port     int      `json:"port"`
	Protocol string   `json:"protocol"`
	Members  []string `json:"members"`
}

func loadBalancers() ([]loadBalancer, error) { return shoot.Sim[loadBalancer](s, "loadbalancers")() }

func addresses() ([]string, error) { return shoot.Sim[string](s, "addresses")() }

func serving(address netip.Addr, port int, protocol string, members ...string) OmegaMatcher {
	return And(HaveField("Address", address.String()), HaveField("Port", port), HaveField("Protocol", protocol), HaveField("Members", ConsistOf(members)))
}

// vmAddresses returns the primary address of each VM.
func vmAddresses() (all []string) {
	for _, vm := range s.VCD.VMs() {
		all = append(all, vm.NICs[0].IP)
	}
	return all
}

// fromOutside returns a poller for where a connection to a port would go.
func fromOutside(address netip.Addr, port int) func() vcdsim.Path {
	return func() vcdsim.Path { return s.VCD.Trace(lab.OutsideAddress, address.String(), port, "TCP") }
}

// addNodes returns the Nodes of a new pool once they are initialized.
func addNodes(count int) []corev1.Node {
	GinkgoHelper()
	s.AddClass("first", nil)
	s.AddPool("pool", "first", int32(count))
	s.AwaitRunning(count)
	return s.Nodes()
}

// useFile gives one of the cloud controller's files other content until the spec ends, and restarts it both times.
func useFile(name, content string) {
	GinkgoHelper()
	before, err := os.ReadFile(s.Path(name))
	Expect(err).NotTo(HaveOccurred())
	write := func(content []byte) {
		Expect(os.WriteFile(s.Path(name), content, 0o600)).To(Succeed())
		s.RestartCloudController()
	}
	write([]byte(content))
	DeferCleanup(write, before)
}
