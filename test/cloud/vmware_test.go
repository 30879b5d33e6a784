package cloud_test

import (
	"context"
	"fmt"
	"net/netip"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	vmwareClusterID = "urn:vcloud:entity:vmware:capvcdCluster:7b6e3c0a-52d1-4f0e-9a55-0c1d2e3f4a5b"
	vmwareConfig    = `vcd:
  host: %s
  org: acme
  vdc: workers
loadbalancer:
  network: nodes
  oneArm: {startIP: 192.168.8.2, endIP: 192.168.8.100}
  ports: {http: 80, https: 443}
  vipSubnet: ""
  certAlias: ""
  enableVirtualServiceSharedIP: false
clusterid: ` + vmwareClusterID + `
vAppName: dev
`
)

var _ = It("The cloud controller takes over from VMware's, with that one's file, the same addresses and no gap", func(ctx context.Context) {
	addNodes(1)
	s.CloudController.Stop()

	By("leaving what VMware's controller leaves, and the rule that its users write by hand")
	rule, err := s.VCD.AddFirewallRule(vcdsim.FirewallRule{Name: "web servers", Plain: true, Ports: vcdsim.Port("TCP", 80)})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(s.VCD.RemoveGatewayObject, rule)
	layouts := map[string]vcdsim.VMwareLayout{"one-arm": vcdsim.OneArm, "shared": vcdsim.SharedAddress}
	before := map[string]netip.Addr{}
	for name, layout := range layouts {
		service := s.AddService(name, func(service *corev1.Service) {
			service.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
		})
		address, err := s.VCD.AddVMwareLoadBalancer(vcdsim.VMwareLoadBalancer{
			Layout: layout, ClusterID: vmwareClusterID, Namespace: service.Namespace, Name: name, Members: vmAddresses(),
			Ports: []vcdsim.VMwarePort{{Name: "http", Port: 80, NodePort: int(service.Spec.Ports[0].NodePort)}},
		})
		Expect(err).NotTo(HaveOccurred())
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
		Expect(s.Services().UpdateStatus(ctx, service, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
		before[name] = netip.MustParseAddr(address)
		Expect(fromOutside(before[name], 80)().Dropped).To(BeEmpty())
	}
	theirs := s.VCD.LoadBalancers()

	var gap atomic.Pointer[string]
	s.VCD.OnGatewayChange(func(now vcdsim.Traffic) {
		for _, address := range before {
			if why := now.Trace(lab.OutsideAddress, address.String(), 80, "TCP").Dropped; why != "" {
				gap.CompareAndSwap(nil, &why)
			}
		}
	})

	By("starting ours, and adding a node")
	useFile(sandbox.CloudConfig, fmt.Sprintf(vmwareConfig, s.VCDURL))
	s.Scale("pool", 2)
	s.AwaitRunning(2)

	for name, address := range before {
		Eventually(fromOutside(address, 80)).Should(And(HaveField("Targets", HaveLen(2)), HaveField("LoadBalancer.Description", HavePrefix(api.Prefix))))
		Expect(s.AwaitAddress(name)).To(Equal(address))
	}
	Expect(s.VCD.LoadBalancers()).To(HaveExactElements(HaveField("ID", theirs[0].ID), HaveField("ID", theirs[1].ID)))
	Expect(gap.Load()).To(BeNil())

	By("removing all of them with their Services")
	for name := range layouts {
		s.DeleteService(name)
	}
	Eventually(s.AllServices).Should(BeEmpty())
	Expect(s.VCD.GatewayObjects()).To(ConsistOf(HaveField("ID", rule)))
})
