package cloud_test

import (
	"fmt"
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("A Service of type LoadBalancer", func() {
	It("gets an address that leads to the node of the sample manifests, and gives it back", Label("fast"), func() {
		s.ApplySamples("machine-class.yaml", "machine.yaml")
		nodePort := s.AddService("web").Spec.Ports[0].NodePort
		s.AwaitRunning(1)
		node := vmAddresses()[0]

		address := s.AwaitAddress("web")
		Eventually(loadBalancers).Should(ConsistOf(And(serving(address, 80, "TCP", node), HaveField("Name", ContainSubstring("web")))))
		Expect(fromOutside(address, 80)().Targets).To(ConsistOf(fmt.Sprint(node, ":", nodePort)))
		Expect(addresses()).To(ConsistOf(address.String()))

		s.DeleteService("web")
		Eventually(s.AllServices).Should(BeEmpty())
		Expect(loadBalancers()).To(BeEmpty())
		Expect(addresses()).To(BeEmpty())
	})

	It("is made, changed and removed once each, though the cloud controller is killed in the middle of each", func() {
		// killDuring kills the cloud controller while VCD works on the request that act leads to.
		killDuring := func(method, path string, act func()) {
			GinkgoHelper()
			held, restarts := s.VCD.Stats().Faults[vcdsim.HoldTask], s.CloudController.Restarts()
			Expect(s.VCD.AddFault(vcdsim.Fault{Method: method, Path: path, Effect: vcdsim.HoldTask, Count: 1})).To(Succeed())
			act()
			Eventually(func() int { return s.VCD.Stats().Faults[vcdsim.HoldTask] }).Should(Equal(held + 1))
			s.CloudController.Current().Kill()
			Eventually(s.CloudController.Restarts).Should(Equal(restarts + 1))
			s.VCD.ClearFaults()
		}
		addNodes(2)
		nodes := vmAddresses()

		killDuring(http.MethodPost, "/allocate", func() { s.AddService("web") })
		address := s.AwaitAddress("web")
		Eventually(loadBalancers).Should(ConsistOf(serving(address, 80, "TCP", nodes...)))
		Expect(addresses()).To(ConsistOf(address.String()))

		killDuring(http.MethodPost, "/virtualServices", func() {
			s.PatchService("web", `{"spec": {"ports": [{"name": "https", "port": 443}, {"name": "dns", "port": 53, "protocol": "UDP"}]}}`)
		})
		Eventually(loadBalancers).Should(ConsistOf(serving(address, 443, "TCP", nodes...), serving(address, 53, "UDP", nodes...)))
		Eventually(s.VCD.Pools).Should(HaveLen(2))
		Eventually(fromOutside(address, 443)).Should(HaveField("Targets", HaveLen(2)))
		Expect(s.AwaitAddress("web")).To(Equal(address))
		Expect(addresses()).To(ConsistOf(address.String()))

		killDuring(http.MethodDelete, "/pools", func() { s.PatchService("web", `{"spec": {"type": "ClusterIP"}}`) })
		Eventually(s.Service("web")).Should(And(HaveField("Finalizers", BeEmpty()), HaveField("Status.LoadBalancer.Ingress", BeEmpty())))
		Expect(s.VCD.GatewayObjects()).To(BeEmpty())
		Expect(addresses()).To(BeEmpty())
	})

	It("keeps a leaving node's VM running until the gateway has taken it out", func() {
		addNodes(2)
		s.AddService("web")
		address := s.AwaitAddress("web")
		Eventually(loadBalancers).Should(ConsistOf(serving(address, 80, "TCP", vmAddresses()...)))
		leaving := s.VCD.VMs()[0]

		release := s.VCD.HoldGateway(vcdsim.Gateway)
		s.DeleteMachine(leaving.Name)
		s.AwaitWait(leaving.Name, waiting.LoadBalancer)
		Expect(s.VM(leaving.Name).Status).To(Equal("POWERED_ON"))
		Expect(s.Node(leaving.Name)()).To(HaveField("Annotations", HaveKey(api.AnnotationLoadBalanced)))
		Expect(loadBalancers()).To(ConsistOf(HaveField("Members", ContainElement(leaving.NICs[0].IP))))

		// The held task shows the moment at which the VM is told to stop.
		held := s.VCD.Stats().Faults[vcdsim.HoldTask]
		s.HoldDeletes()
		release()
		Eventually(func() int { return s.VCD.Stats().Faults[vcdsim.HoldTask] }).Should(BeNumerically(">", held))
		Expect(loadBalancers()).To(ConsistOf(HaveField("Members", Not(ContainElement(leaving.NICs[0].IP)))))

		s.VCD.ClearFaults()
		s.AwaitRunning(2, HaveField("Name", Not(Equal(leaving.Name))))
		Eventually(loadBalancers).Should(ConsistOf(serving(address, 80, "TCP", vmAddresses()...)))
	})

	It("shows in the cluster's record, as does one that VCD cannot serve, which gets an Event", func() {
		addNodes(1)
		s.AddService("web")
		s.AddService("signalling", func(service *corev1.Service) { service.Spec.Ports[0].Protocol = corev1.ProtocolSCTP })
		address := s.AwaitAddress("web")
		Eventually(s.ShootEvents("signalling")).Should(ContainElement(shoot.Containing("Warning", "SCTP")))
		version, err := s.Target.Discovery().ServerVersion()
		Expect(err).NotTo(HaveOccurred())

		// A start writes the record without waiting for its period.
		s.RestartCloudController()
		records := func() []vcdsim.VApp {
			return slices.DeleteFunc(s.VCD.VApps(), func(vApp vcdsim.VApp) bool { return !shoot.IsRecord(vApp) })
		}
		Eventually(records).Should(ConsistOf(HaveField("Metadata", And(
			HaveKeyWithValue(api.Prefix+"cluster", ContainSubstring("dev")),
			HaveKeyWithValue(api.Prefix+"kubernetes-version", version.GitVersion),
			HaveKeyWithValue(api.Prefix+"pools", "workers: 1 node"),
			HaveKeyWithValue(api.Prefix+"networks", vcdsim.Network),
			HaveKeyWithValue(api.Prefix+"load-balancers", ContainSubstring("default/web: %s 80/TCP", address)),
			HaveKeyWithValue(api.Prefix+"load-balancers", ContainSubstring("default/signalling: no address yet")),
		))))
	})
})
