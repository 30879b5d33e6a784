package services_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/fakekube"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func TestServices(t *testing.T) { servicetest.RunSpecs(t, "Services") }

const (
	ours    = "vcd.gardener.cloud/load-balancer-"
	outside = servicetest.Outside
	// settled is long enough for a few changes on the gateway, and shorter than a resync's period.
	settled = 3 * time.Minute
	resync  = 12 * time.Minute
)

type (
	world = servicetest.World
	edit  = func(*corev1.Service)
)

var (
	event    = fakekube.Event
	ipSpaces = vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: true}}
	// noSingleRules is a VCD that can add a firewall rule only by replacing the list.
	noSingleRules = vcdsim.Switches{APIVersion: "37.2"}
)

// run gives the body a running controller, and the Node "a" at 10.200.0.1.
func run(switches vcdsim.Switches, body func(*world)) {
	GinkgoHelper()
	servicetest.Run(vcdsim.Config{Switches: switches}, func(w *world) {
		w.AddNode("a")
		w.Start()
		body(w)
	})
}

func itOn(switches vcdsim.Switches, text string, body func(*world)) {
	It(text, Offset(1), func() { run(switches, body) })
}

func it(text string, body func(*world)) {
	It(text, Offset(1), func() { run(vcdsim.Switches{}, body) })
}

func annotated(keysAndValues ...string) edit {
	return func(s *corev1.Service) {
		for pair := range slices.Chunk(keysAndValues, 2) {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, pair[0], pair[1])
		}
	}
}

func allowing(ranges ...string) edit {
	return func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = ranges }
}

func ipMode(w *world, key string) corev1.LoadBalancerIPMode {
	return *w.Service(key).Status.LoadBalancer.Ingress[0].IPMode
}

func expectNothingLeft(w *world) {
	GinkgoHelper()
	Expect(w.VCD.GatewayObjects()).To(BeEmpty())
	Expect(w.VCD.Addresses()).To(BeEmpty())
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// lifeOfAService makes, changes and deletes one.
func lifeOfAService(w *world) {
	address := w.Expose("web")
	Expect(w.VCD.Trace(outside, address, 80, "TCP").Targets).To(ConsistOf("10.200.0.1:30001"))
	Expect(w.VCD.Trace(outside, address, 443, "TCP").Targets).To(ConsistOf("10.200.0.1:30002"))

	b := w.AddNode("b")
	w.EditNode("a", servicetest.Terminating)
	w.EditService("web", func(s *corev1.Service) {
		s.Spec.Ports = []corev1.ServicePort{{Name: "renamed", Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 31000}}
	})
	time.Sleep(settled)
	Expect(w.Address("web")).To(Equal(address))
	Expect(w.VCD.Trace(outside, address, 80, "TCP").Targets).To(ConsistOf(b + ":31000"))
	Expect(w.Reached(address, 443)).To(BeEmpty())
	Expect(w.LoadBalanced("a")).To(BeFalse())
	Expect(w.ChangesDuring(func() { time.Sleep(resync) })).To(BeZero())

	w.DeleteService("web")
	expectNothingLeft(w)
}

var _ = Describe("A Service", func() {
	it("is made, changed and deleted without a warning, and then frees its Nodes", func(w *world) {
		lifeOfAService(w)
		Expect(w.Warnings()).To(BeEmpty())
		time.Sleep(time.Minute)
		Expect(w.LoadBalanced("b")).To(BeFalse())
	})

	for _, variant := range vcdsim.GatewayVariants() {
		It("is made, changed and deleted on a VCD with "+variant.Name, Label("slow"), func() {
			servicetest.Run(vcdsim.Config{Switches: variant.Switches}, func(w *world) {
				w.Config.LoadBalancers.ReplaceFirewallRules = true
				w.AddNode("a")
				w.Start()
				lifeOfAService(w)
			})
		})
	}

	it("gets UDP, TLS, affinity, its address and its engine group", func(w *world) {
		must(w.VCD.AddCertificate("shop.example.com"))
		w.VCD.AddEngineGroup("fast", 10)
		address := w.Expose("web", annotated(
			ours+"address", "203.0.113.50", ours+"tls-ports", "https", ours+"certificate", "shop.example.com", ours+"service-engine-group", "fast",
		), func(s *corev1.Service) {
			s.Spec.Ports[0].Protocol, s.Spec.SessionAffinity = corev1.ProtocolUDP, corev1.ServiceAffinityClientIP
		})
		Expect(address).To(Equal("203.0.113.50"))
		Expect(w.VCD.Trace(outside, address, 80, "UDP").Targets).To(ConsistOf("10.200.0.1:30001"))
		Expect(w.VCD.Trace(outside, address, 443, "TCP").LoadBalancer).To(And(
			HaveField("Certificate.Alias", "shop.example.com"), HaveField("EngineGroup", "fast"), HaveField("Pool.Persistence", "CLIENT_IP")))
		Expect(ipMode(w, "web")).To(Equal(corev1.LoadBalancerIPModeProxy))
	})

	it("gets an internal address that only the cluster's network reaches", func(w *world) {
		address := w.Expose("web", annotated(ours+"internal", "yes"))
		Expect(address).To(HavePrefix("192.168.8."))
		Expect(w.VCD.LoadBalancers()).To(HaveEach(HaveField("Address", address)))
		Expect(w.Reached(address, 80)).To(BeEmpty())
		Expect(w.VCD.Addresses()).To(BeEmpty())
	})

	it("shares nothing with its namesake in another namespace", func(w *world) {
		first, second := w.Expose("one/web"), w.Expose("two/web")
		Expect(first).NotTo(Equal(second))
		w.DeleteService("one/web")
		Expect(w.VCD.Trace(outside, second, 80, "TCP").Targets).To(ConsistOf("10.200.0.1:30003"))
	})

	itOn(ipSpaces, "loses all that it had when it becomes a ClusterIP", func(w *world) {
		w.Expose("web")
		w.EditService("web", func(s *corev1.Service) {
			s.Spec.Type, s.Spec.Ports = corev1.ServiceTypeClusterIP, []corev1.ServicePort{{Port: 8080}}
		})
		w.Await("the finalizer to go", func() bool { return len(w.Service("web").Finalizers) == 0 })
		expectNothingLeft(w)
		Expect(w.Service("web").Annotations).To(BeEmpty())
	})

	itOn(ipSpaces, "that is a copy of another does not take or release the original's address", func(w *world) {
		address := w.Expose("web")
		copied := w.Service("web").Annotations[servicespec.KeyAllocation]
		Expect(copied).NotTo(BeEmpty())
		Expect(w.Expose("copy", annotated(servicespec.KeyAllocation, copied))).NotTo(Equal(address))
		w.DeleteService("copy")
		Expect(w.VCD.Addresses()).To(ConsistOf(address))
	})

	itOn(ipSpaces, "gets no allocation while its note cannot be stored", func(w *world) {
		w.APIServer.Fail(func(action clienttesting.Action) error {
			if action.Matches("patch", "services") && action.GetSubresource() == "" {
				return errors.New("a webhook says no")
			}
			return nil
		})
		w.AddService("web")
		time.Sleep(time.Minute)
		Expect(w.VCD.Addresses()).To(BeEmpty())
		Expect(w.Warnings()).To(ContainElement(event("Warning SyncLoadBalancerFailed", servicespec.KeyAllocation, "a webhook says no")))
		w.APIServer.Fail(nil)
		Expect([]string{w.AwaitAddress("web")}).To(Equal(w.VCD.Addresses()))
	})

	it("of another class is left alone", func(w *world) {
		w.AddService("web", func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") })
		time.Sleep(resync)
		expectNothingLeft(w)
		Expect(w.LoadBalanced("a")).To(BeFalse())
	})

	it("is served at its other ports if one is SCTP", func(w *world) {
		address := w.Expose("web", func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP })
		Expect(w.Reached(address, 443)).To(HaveLen(1))
		Expect(w.Warnings()).To(ConsistOf(event("Warning PortNotServed Service/web", "80/SCTP")))
	})

	it("keeps working as it was while it has a mistake", func(w *world) {
		address := w.Expose("web")
		Expect(w.ChangesDuring(func() {
			w.EditService("web", annotated(ours+"tls-ports", "8443"))
			time.Sleep(resync)
		})).To(BeZero())
		Expect(w.Events("LoadBalancerInvalid")).To(ConsistOf(ContainSubstring(ours + "tls-ports")))
		Expect(w.Metric("mcm_vcd_load_balancers")).To(HaveKeyWithValue("reason=LoadBalancerInvalid,state=failed", 1.0))

		b := w.AddNode("b")
		time.Sleep(settled)
		Expect(w.Reached(address, 80)).To(ContainElement(b))
		w.DeleteService("web")
		expectNothingLeft(w)
	})

	DescribeTable("that cannot become internal does not stay public",
		func(edits ...edit) {
			run(vcdsim.Switches{}, func(w *world) {
				address := w.Expose("web")
				for _, change := range edits {
					w.EditService("web", change)
				}
				time.Sleep(settled)
				Expect(w.Reached(address, 80)).To(BeEmpty())
				Expect(w.Events("LoadBalancerShut")).To(HaveLen(1))

				w.EditService("web", func(s *corev1.Service) { s.Annotations = nil })
				time.Sleep(2 * settled)
				Expect(w.Reached(address, 80)).To(HaveLen(1))
			})
		},
		Entry("if it asks for a public address", annotated(ours+"internal", "true", ours+"address", "203.0.113.50")),
		Entry("if the value cannot be read", annotated(ours+"internal", "ture")),
		Entry("if the key is misspelt", annotated(ours+"intrenal", "true")),
		Entry("if an internal address comes with another mistake", annotated(ours+"address", "192.168.8.9", ours+"tls-ports", "8443")),
	)

	it("that is internal is left as it is by a mistake", func(w *world) {
		w.Expose("web", annotated(ours+"internal", "true"))
		Expect(w.ChangesDuring(func() {
			w.EditService("web", annotated(ours+"internal", "ture"))
			time.Sleep(settled)
		})).To(BeZero())
		Expect(w.Events("LoadBalancerShut")).To(BeEmpty())
		Expect(ipMode(w, "web")).To(Equal(corev1.LoadBalancerIPModeVIP))
	})

	DescribeTable("says what it lacks",
		func(switches vcdsim.Switches, arrange func(*world), reason, text string, edits ...edit) {
			run(switches, func(w *world) {
				arrange(w)
				w.AddService("web", edits...)
				time.Sleep(settled)
				Expect(w.Events(reason)).To(ContainElement(event("Warning "+reason+" Service/web", text)), "among %q", w.Events())
			})
		},
		Entry("a slot in the engine group", vcdsim.Switches{}, func(w *world) { w.VCD.LimitEngineGroup(1) }, "ServiceEngineGroupFull", vcdsim.EngineGroup),
		Entry("an address", vcdsim.Switches{}, func(w *world) {
			w.VCD.LimitAddresses(0)
			w.Start()
		}, "AddressUnavailable", vcdsim.Gateway),
		Entry("its IP Space", ipSpaces, func(*world) {}, "AddressUnavailable", "elsewhere", annotated(ours+"ip-space", "elsewhere")),
		Entry("a load balancer on the gateway", vcdsim.Switches{}, func(w *world) { w.VCD.SetLoadBalancing(false) }, "LoadBalancerUnsupported", vcdsim.Gateway),
		Entry("its certificate", vcdsim.Switches{}, func(*world) {}, "CertificateNotFound", "lost", annotated(ours+"tls-ports", "443", ours+"certificate", "lost")),
		Entry("a firewall rule", noSingleRules, func(*world) {}, "FirewallRuleNeeded", "ALLOW"),
		Entry("a gateway that exists", vcdsim.Switches{}, func(w *world) {
			w.Config.LoadBalancers.Network = "nowhere"
			w.Start()
		}, "SyncLoadBalancerFailed", "nowhere"),
		Entry("any gateway", vcdsim.Switches{}, func(w *world) {
			w.Config.LoadBalancers = nil
			w.Start()
		}, "NoEdgeGateway", "loadBalancers.network"),
	)

	it("says that it waits while others hold the gateway", func(w *world) {
		release := w.VCD.HoldGateway(vcdsim.Gateway)
		w.AddService("web")
		time.Sleep(settled)
		Expect(w.Events("LoadBalancerWaiting")).NotTo(BeEmpty())
		Expect(w.Metric("mcm_vcd_load_balancers")).To(HaveKeyWithValue("reason=,state=pending", 1.0))
		release()
		w.AwaitAddress("web")
		Expect(w.Metric("mcm_vcd_load_balancers")).To(Equal(map[string]float64{"reason=,state=pending": 0, "reason=,state=ready": 1}))
	})
})

var _ = Describe("Source ranges", func() {
	const stranger = "192.0.2.9"

	for _, skips := range []bool{false, true} {
		switches := vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{FirewallAllowsByDefault: true, FirewallSkipsVirtualServices: skips}}
		itOn(switches, fmt.Sprint("keep others out at every moment, if the firewall skips virtual services: ", skips), func(w *world) {
			var leaked atomic.Bool
			w.VCD.OnGatewayChange(func(traffic vcdsim.Traffic) {
				if len(traffic.Trace(stranger, "203.0.113.50", 80, "TCP").Targets) > 0 {
					leaked.Store(true)
				}
			})
			address := w.Expose("web", annotated(ours+"address", "203.0.113.50", corev1.AnnotationLoadBalancerSourceRangesKey, "198.51.100.0/24"))
			Expect(w.Reached(address, 80)).To(HaveLen(1))
			Expect(ipMode(w, "web")).To(Equal(corev1.LoadBalancerIPModeProxy))
			w.DeleteService("web")
			Expect(leaked.Load()).To(BeFalse())
			expectNothingLeft(w)
		})
	}

	itOn(noSingleRules, "that cannot be enforced leave a new Service without an address", func(w *world) {
		w.AddService("web", allowing("198.51.100.0/24"))
		time.Sleep(settled)
		Expect(w.Address("web")).To(BeEmpty())
		Expect(w.VCD.LoadBalancers()).To(BeEmpty())
		Expect(w.Events("SourceRangesNotEnforced")).To(ContainElement(ContainSubstring("198.51.100.0/24")))
	})

	DescribeTable("shut a Service that was open, until it is mended",
		func(version, reason string, edits ...edit) {
			run(vcdsim.Switches{APIVersion: version, Gateway: vcdsim.GatewaySwitches{FirewallAllowsByDefault: true}}, func(w *world) {
				address := w.Expose("web")
				Expect(w.VCD.Trace(stranger, address, 80, "TCP").Targets).To(HaveLen(1))
				w.EditService("web", func(s *corev1.Service) {
					for _, change := range edits {
						change(s)
					}
				})
				time.Sleep(settled)
				Expect(w.VCD.Trace(stranger, address, 80, "TCP").Targets).To(BeEmpty())
				Expect(w.Events(reason)).NotTo(BeEmpty())
				Expect(ipMode(w, "web")).To(Equal(corev1.LoadBalancerIPModeProxy))
				Expect(w.ChangesDuring(func() { time.Sleep(resync) })).To(BeZero())

				w.EditService("web", func(s *corev1.Service) { s.Annotations, s.Spec.LoadBalancerSourceRanges = nil, nil })
				time.Sleep(settled)
				Expect(w.VCD.Trace(stranger, address, 80, "TCP").Targets).To(HaveLen(1))
				Expect(ipMode(w, "web")).To(Equal(corev1.LoadBalancerIPModeVIP))
			})
		},
		Entry("if they cannot be enforced", "37.2", "SourceRangesNotEnforced", allowing("198.51.100.0/24")),
		Entry("if they cannot be read", "", "LoadBalancerInvalid", allowing("198.51.100.0/33")),
		Entry("if their key is misspelt", "", "LoadBalancerInvalid", annotated("service.beta.kubernetes.io/loadbalancer-source-range", "198.51.100.0/24")),
		Entry("if they come with another mistake", "", "LoadBalancerInvalid", allowing("198.51.100.0/24"), annotated(ours+"tls-ports", "8443")),
	)

	it("that are in force stay so, and open, after another mistake", func(w *world) {
		address := w.Expose("web", allowing("198.51.100.0/24"))
		w.EditService("web", annotated(ours+"tls-ports", "8443"))
		time.Sleep(settled)
		Expect(w.Reached(address, 80)).To(HaveLen(1))
		Expect(w.VCD.Trace(stranger, address, 80, "TCP").Targets).To(BeEmpty())
	})
})

var _ = Describe("The resync", func() {
	it("makes anew what somebody has removed, at the same address", func(w *world) {
		w.Expose("first")
		address := w.Expose("web")
		w.DeleteService("first")
		for _, pool := range w.VCD.Pools() {
			Expect(w.VCD.RemoveGatewayObject(pool.ID)).To(Succeed())
		}
		time.Sleep(resync)
		Expect(w.Reached(address, 443)).To(HaveLen(1))
		Expect(w.Warnings()).To(ConsistOf(event("Warning LoadBalancerRepaired", address)))
		Expect(w.Metric("mcm_vcd_load_balancer_repairs_total")).To(HaveKeyWithValue("", 1.0))
	})

	it("publishes the new address if another has taken the old one meanwhile", func(w *world) {
		address := w.Expose("web")
		for _, pool := range w.VCD.Pools() {
			Expect(w.VCD.RemoveGatewayObject(pool.ID)).To(Succeed())
		}
		must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "theirs", Address: address, Port: 80}))
		time.Sleep(resync)
		Expect(w.Address("web")).NotTo(Equal(address))
		Expect(w.Reached(w.Address("web"), 80)).To(ConsistOf("10.200.0.1"))
	})

	it("reports a port at which no node answers", func(w *world) {
		w.Expose("web")
		Expect(w.VCD.SetHealth(w.VCD.LoadBalancers()[0].ID, "DOWN")).To(Succeed())
		time.Sleep(resync)
		Expect(w.Warnings()).To(ConsistOf(event("Warning LoadBalancerDown", "80/TCP")))
		Expect(w.Metric("mcm_vcd_load_balancer_ports_down")).To(HaveKeyWithValue("", 1.0))
	})

	it("reports an outage of VCD once, and changes nothing because of it", func(w *world) {
		address := w.Expose("web", allowing("198.51.100.0/24"))
		Expect(w.ChangesDuring(func() {
			Expect(w.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: 503})).To(Succeed())
			time.Sleep(2 * resync)
			w.VCD.ClearFaults()
			time.Sleep(resync)
		})).To(BeZero())
		Expect(w.Reached(address, 80)).To(HaveLen(1))
		Expect(w.Events("LoadBalancerResyncFailed")).To(HaveLen(1))
	})
})

var _ = It("leaves one load balancer, or none, wherever the controller is stopped", Label("slow"), func() {
	faultmatrix.Play([]faultmatrix.Mishap{faultmatrix.Stop}, func(strike faultmatrix.Strike) (seen []*http.Request) {
		servicetest.Run(vcdsim.Config{Switches: ipSpaces}, func(w *world) {
			var stopped atomic.Bool
			saboteur := &faultmatrix.Saboteur{Strike: strike, Simulator: w.VCD, VCD: w.Transport, Kill: func() {
				w.Kill()
				stopped.Store(true)
			}}
			await := func(what string, holds func() bool) {
				w.Await(what, func() bool {
					if stopped.Swap(false) {
						w.Start()
					}
					return holds()
				})
			}
			w.Transport = saboteur
			w.AddNode("a")
			w.Start()

			w.AddService("web", func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[:1] })
			await("an address", func() bool { return w.Address("web") != "" })
			Expect(w.VCD.Addresses()).To(ConsistOf(w.Address("web")), "%+v", strike)
			Expect(w.Reached(w.Address("web"), 80)).To(HaveLen(1), "%+v", strike)
			w.BeginDeletion("web")
			await("the Service to go", func() bool { return w.Service("web") == nil })
			Expect(w.VCD.GatewayObjects()).To(BeEmpty(), "%+v", strike)
			seen = saboteur.Seen()
		})
		return seen
	})
})
