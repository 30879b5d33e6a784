package services_test

import (
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cloud-provider/service/helpers"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const clusterID = "urn:vcloud:entity:vmware:capvcdCluster:6f1d3c0e-52a4-4c0b-9a57-0d7e5b1a2c33"

// servedByVMware leaves a Service as VMware's controller would.
func servedByVMware(address string) edit {
	return func(s *corev1.Service) {
		s.Finalizers = []string{helpers.LoadBalancerCleanupFinalizer}
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
	}
}

// inherit gives the body a stopped controller, the Node "a", and VMware's load balancer for the first Service "shop/web" that it adds.
func inherit(layout vcdsim.VMwareLayout, spaces bool, body func(w *world, address string)) {
	GinkgoHelper()
	switches := vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: spaces, FirewallAllowsByDefault: true}}
	servicetest.Run(vcdsim.Config{Switches: switches}, func(w *world) {
		w.Config.VMware.ClusterID = clusterID
		must(w.VCD.AddCertificate("shop"))
		body(w, must(w.VCD.AddVMwareLoadBalancer(vcdsim.VMwareLoadBalancer{
			Layout: layout, ClusterID: clusterID, Namespace: "shop", Name: "web", Members: []string{w.AddNode("a")},
			Ports: []vcdsim.VMwarePort{{Name: "http", Port: 80, NodePort: 30001}, {Name: "https", Port: 443, NodePort: 30002, Certificate: "shop"}},
		})))
	})
}

var vmwareTLS = annotated("service.beta.kubernetes.io/vcloud-avi-ssl-ports", "443", "service.beta.kubernetes.io/vcloud-avi-ssl-cert-alias", "shop")

var _ = Describe("A load balancer of VMware's controller", func() {
	DescribeTable("is taken over with its address and without a gap",
		func(layout vcdsim.VMwareLayout, spaces bool) {
			inherit(layout, spaces, func(w *world, address string) {
				var gaps atomic.Int32
				w.VCD.OnGatewayChange(func(traffic vcdsim.Traffic) {
					plain, secure := traffic.Trace(outside, address, 80, "TCP"), traffic.Trace(outside, address, 443, "TCP")
					if len(plain.Targets) == 0 || len(secure.Targets) == 0 || secure.LoadBalancer.Certificate.Alias != "shop" {
						gaps.Add(1)
					}
				})
				w.AddService("web", servedByVMware(address), vmwareTLS)
				w.Start()
				time.Sleep(settled)
				b := w.AddNode("b")
				time.Sleep(resync)
				Expect(gaps.Load()).To(BeZero())
				Expect(w.Address("web")).To(Equal(address))
				Expect(w.Reached(address, 80)).To(ContainElement(b))
				Expect(w.Events("LoadBalancerTakenOver")).To(HaveLen(1))
				Expect(w.Warnings()).To(BeEmpty())

				w.DeleteService("web")
				expectNothingLeft(w)
			})
		},
		Entry("with one arm", vcdsim.OneArm, false),
		Entry("with one shared arm, from an IP Space", vcdsim.SharedOneArm, true),
		Entry("on the external address", vcdsim.SharedAddress, false),
	)

	DescribeTable("is left alone, and gets no second one beside it",
		func(text string, arrange func(w *world, address string)) {
			inherit(vcdsim.OneArm, false, func(w *world, address string) {
				arrange(w, address)
				before := w.Address("web")
				Expect(w.ChangesDuring(func() {
					w.Start()
					time.Sleep(resync)
				})).To(BeZero())
				Expect(w.Address("web")).To(Equal(before))
				Expect(w.Events("TakeOverRefused")).To(And(Not(BeEmpty()), HaveEach(MatchRegexp(text))))
			})
		},
		Entry("if two Services of one name show its address", "Service (shop|blog)/web shows that address too", func(w *world, address string) {
			w.AddService("web", servedByVMware(address))
			w.AddService("blog/web", servedByVMware(address))
		}),
		Entry("if the Service shows another address", "203.0.113.77", func(w *world, _ string) { w.AddService("web", servedByVMware("203.0.113.77")) }),
		Entry("if the configuration lacks the cluster's ID", "vmware.clusterID .* is not set.*6f1d3c0e", func(w *world, address string) {
			w.AddService("web", servedByVMware(address))
			w.Config.VMware.ClusterID = ""
		}),
		Entry("if the configuration has another ID", "6f1d3c0e.* does not fit vmware.clusterID", func(w *world, address string) {
			w.AddService("web", servedByVMware(address))
			w.Config.VMware.ClusterID = "NO_RDE_other"
		}),
		Entry("while no Node is ready", "no Node is ready", func(w *world, address string) {
			w.AddService("web", servedByVMware(address))
			w.EditNode("a", servicetest.Unready)
		}),
		Entry("while no Node with a pod is ready, under the policy Local", "runs a ready pod", func(w *world, address string) {
			w.AddService("web", servedByVMware(address), func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal })
			w.SetEndpoints("web", "a")
			w.EditNode("a", servicetest.Unready)
		}),
	)

	It("goes to the one of two namesakes that is left", func() {
		inherit(vcdsim.SharedAddress, false, func(w *world, address string) {
			w.AddService("web", servedByVMware(address), vmwareTLS)
			w.AddService("blog/web", servedByVMware(address))
			w.Start()
			Expect(w.ChangesDuring(func() { w.DeleteService("blog/web") })).To(BeZero())
			time.Sleep(resync)
			Expect(w.Events("LoadBalancerTakenOver")).To(HaveLen(1))
			Expect(w.VCD.Trace(outside, address, 80, "TCP").Targets).To(ConsistOf("10.200.0.1:30001"))
		})
	})

	DescribeTable("of another Service on the same address does not hold up this one",
		func(otherName, otherID string) {
			inherit(vcdsim.SharedAddress, false, func(w *world, address string) {
				must(w.VCD.AddVMwareLoadBalancer(vcdsim.VMwareLoadBalancer{
					Layout: vcdsim.SharedAddress, ClusterID: otherID, Namespace: "shop", Name: otherName, Address: address,
					Members: []string{"10.200.0.1"}, Ports: []vcdsim.VMwarePort{{Name: "dns", Port: 53, NodePort: 30053}},
				}))
				w.AddService("web", servedByVMware(address), vmwareTLS)
				w.Start()
				time.Sleep(2 * resync)
				Expect(w.Events("LoadBalancerTakenOver")).To(HaveLen(1))
				Expect(w.Warnings()).To(BeEmpty())
				if otherID == clusterID {
					w.DeleteService("web")
					Expect(w.VCD.LoadBalancers()).To(ConsistOf(HaveField("Port", 53)))
				}
			})
		},
		Entry("if its name begins alike", "web-udp", clusterID),
		Entry("if it is another cluster's", "web", "NO_RDE_other"),
	)

	DescribeTable("keeps its deleted Service until it can be deleted too",
		func(configured string) {
			inherit(vcdsim.OneArm, false, func(w *world, address string) {
				w.Config.VMware.ClusterID = configured
				w.AddService("web", servedByVMware(address))
				w.BeginDeletion("web")
				w.Start()
				time.Sleep(settled)
				Expect(w.Service("web")).NotTo(BeNil())
				Expect(w.Events("TakeOverRefused")).To(ContainElement(ContainSubstring("ingress-vs-web-")))

				w.Stop()
				w.Config.VMware.ClusterID = clusterID
				w.Start()
				w.Await("the Service to go", func() bool { return w.Service("web") == nil })
				expectNothingLeft(w)
			})
		},
		Entry("if the configuration lacks the cluster's ID", ""),
		Entry("if the configuration has another ID", "NO_RDE_other"),
	)

	It("is not given to a new namesake", func() {
		inherit(vcdsim.OneArm, true, func(w *world, address string) {
			w.AddService("web", servedByVMware(address), vmwareTLS)
			w.AddService("blog/web")
			w.Start()
			Expect(w.AwaitAddress("blog/web")).NotTo(Equal(address))
			w.DeleteService("blog/web")
			Expect(w.VCD.Trace(outside, address, 80, "TCP").Targets).To(ConsistOf("10.200.0.1:30001"))
		})
	})

	It("is deleted with a Service that was deleted while no controller ran", func() {
		inherit(vcdsim.OneArm, true, func(w *world, address string) {
			w.AddService("web", servedByVMware(address))
			w.BeginDeletion("web")
			w.Start()
			w.Await("the Service to go", func() bool { return w.Service("web") == nil })
			expectNothingLeft(w)
		})
	})
})
