package members_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/fakekube"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func TestMembers(t *testing.T) { servicetest.RunSpecs(t, "Members") }

// These are the addresses of the Nodes of the same names.
const a, b, c, d = "10.200.0.1", "10.200.0.2", "10.200.0.3", "10.200.0.4"

// soon is enough for a few changes on the gateway.
const soon = 45 * time.Second

// versions has a VCD whose pools can name the node set, and one whose pools must list their members.
var versions = map[string]string{"with the node set": "", "without the node set": "37.0"}

// world has the Nodes a, b and c.
type world struct {
	*servicetest.World
	address string
}

func run(version string, body func(*world)) {
	GinkgoHelper()
	switches := vcdsim.Switches{APIVersion: version, Gateway: vcdsim.GatewaySwitches{FirewallAllowsByDefault: true}}
	servicetest.Run(vcdsim.Config{Switches: switches}, func(inner *servicetest.World) {
		for _, name := range []string{"a", "b", "c"} {
			inner.AddNode(name)
		}
		inner.Start()
		body(&world{World: inner})
	})
}

// it gives the body the Service "web" too.
func it(text string, body func(*world), edits ...func(*corev1.Service)) {
	It(text, Offset(1), func() {
		run("", func(w *world) {
			w.SetEndpoints("web", "a")
			w.address = w.Expose("web", edits...)
			body(w)
		})
	})
}

func local(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

func (w *world) expectSoon(addresses ...string) {
	GinkgoHelper()
	time.Sleep(soon)
	Expect(w.Reached(w.address, 80)).To(ConsistOf(addresses), "after the Events %q", w.Events())
	Expect(w.Reached(w.address, 443)).To(ConsistOf(addresses))
}

func (w *world) inSomePool(address string) bool {
	return slices.ContainsFunc(w.VCD.Pools(), func(pool vcdsim.Pool) bool {
		return slices.ContainsFunc(pool.Targets, func(target string) bool { return strings.HasPrefix(target, address+":") })
	})
}

func tainted(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
}

var _ = Describe("A new Node", func() {
	It("is not annotated, and costs no change, while no Service has a load balancer", func() {
		run("", func(w *world) {
			time.Sleep(time.Minute)
			Expect(w.LoadBalanced("a")).To(BeFalse())
			Expect(w.VCD.GatewayChanges()).To(BeZero())
		})
	})

	it("becomes a member only once it can serve", func(w *world) {
		w.AddNode("d", servicetest.Unready)
		w.expectSoon(a, b, c)
		for _, taint := range []string{"node.cloudprovider.kubernetes.io/uninitialized", "node.gardener.cloud/critical-components-not-ready"} {
			w.EditNode("d", tainted(taint))
			w.EditNode("d", servicetest.Ready)
			w.expectSoon(a, b, c)
		}
		Expect(w.LoadBalanced("d")).To(BeFalse())
		w.EditNode("d", tainted("example.com/gpu"))
		w.expectSoon(a, b, c, d)
		Expect(w.Node("d").Annotations).To(HaveKeyWithValue(api.AnnotationLoadBalanced, d))
	})

	it("serves beside the old ones for a while, if all of them leave as it comes", func(w *world) {
		var together, alone time.Time
		w.VCD.OnGatewayChange(func(now vcdsim.Traffic) {
			members := now.LoadBalancers[0].Members
			if together.IsZero() && slices.Contains(members, d) && slices.Contains(members, a) {
				together = time.Now()
			}
			if alone.IsZero() && slices.Equal(members, []string{d}) {
				alone = time.Now()
			}
		})
		w.AddNode("d")
		for _, name := range []string{"a", "b", "c"} {
			w.EditNode(name, tainted("ToBeDeletedByClusterAutoscaler"))
		}
		w.expectSoon(d)
		Expect(together).NotTo(BeZero(), "a pool whose members are all new has none that is up")
		Expect(alone.Sub(together)).To(BeNumerically(">=", 5*time.Second))
	})

	it("stays out for as long as it cannot be annotated", func(w *world) {
		w.APIServer.Fail(func(action clienttesting.Action) error {
			if action.Matches("patch", "nodes") {
				return errors.New("forbidden")
			}
			return nil
		})
		w.AddNode("d")
		w.EditNode("a", servicetest.Terminating)
		w.expectSoon(b, c)
		w.APIServer.Fail(nil)
		time.Sleep(5 * time.Minute)
		w.expectSoon(b, c, d)
		Expect(w.LoadBalanced("a")).To(BeFalse())
	})

	it("shares one change with the others that come with it, for all Services", func(w *world) {
		w.Expose("blog")
		Expect(w.ChangesDuring(func() {
			for i := range 10 {
				w.AddNode(fmt.Sprint("new-", i))
				time.Sleep(500 * time.Millisecond)
			}
			time.Sleep(soon)
		})).To(Equal(1))
		Expect(w.Reached(w.address, 80)).To(HaveLen(13))
		Expect(w.Metric("mcm_vcd_load_balancer_nodes")).To(Equal(map[string]float64{"state=member": 13, "state=leaving": 0}))
	})
})

var _ = Describe("A member", func() {
	it("stays through a short spell of not being Ready, but not through a long one", func(w *world) {
		w.EditNode("a", servicetest.Unready)
		w.expectSoon(a, b, c)
		w.expectSoon(b, c)
		Expect(w.LoadBalanced("a")).To(BeFalse())
		w.EditNode("a", servicetest.Ready)
		w.expectSoon(a, b, c)
	})

	it("stays while most look unready at once, even after a restart, unless it is leaving", func(w *world) {
		for _, name := range []string{"a", "b", "c"} {
			w.EditNode(name, servicetest.Unready)
			time.Sleep(10 * time.Second)
		}
		Expect(w.ChangesDuring(func() {
			time.Sleep(5 * time.Minute)
			w.Start()
			time.Sleep(15 * time.Minute)
		})).To(BeZero())
		w.EditNode("a", servicetest.Terminating)
		w.expectSoon(b, c)
	})

	it("stays if all Nodes have vanished, until another can serve", func(w *world) {
		w.Stop()
		for _, name := range []string{"a", "b", "c"} {
			w.DeleteNode(name)
		}
		w.Start()
		time.Sleep(15 * time.Minute)
		w.expectSoon(a, b, c)
		w.AddNode("d")
		w.expectSoon(d)
	})

	it("is followed to its new address", func(w *world) {
		w.EditNode("a", func(node *corev1.Node) { node.Status.Addresses = nil })
		w.expectSoon(a, b, c)
		w.EditNode("a", func(node *corev1.Node) {
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: d}}
		})
		w.expectSoon(d, b, c)
		Expect(w.Node("a").Annotations).To(HaveKeyWithValue(api.AnnotationLoadBalanced, d))
	})
})

var _ = Describe("A leaving Node", func() {
	it("goes ahead of the Services that are being made", func(w *world) {
		for i := range 10 {
			w.AddService(fmt.Sprint("new-", i))
		}
		time.Sleep(20 * time.Second)
		w.EditNode("a", servicetest.Terminating)
		time.Sleep(15 * time.Second)
		Expect(w.inSomePool(a)).To(BeFalse())
		Expect(w.LoadBalanced("a")).To(BeFalse())
	})

	it("keeps its annotation while it cannot be taken out, also after a restart, and says why", func(w *world) {
		Expect(w.VCD.AddFault(vcdsim.Fault{Method: "PUT", Effect: vcdsim.Refuse, Status: 500})).To(Succeed())
		w.EditNode("a", servicetest.Terminating)
		time.Sleep(3 * time.Minute)
		Expect(w.Warnings()).To(ConsistOf(fakekube.Event("Warning MembersNotUpdated Node/a"), fakekube.Event("Warning MembersNotUpdated Service/web")))
		Expect(w.Metric("mcm_vcd_load_balancer_nodes")).To(HaveKeyWithValue("state=leaving", 1.0))
		w.Start()
		time.Sleep(3 * time.Minute)
		Expect(w.LoadBalanced("a")).To(BeTrue())

		w.VCD.ClearFaults()
		time.Sleep(soon)
		w.expectSoon(b, c)
		Expect(w.LoadBalanced("a")).To(BeFalse())
	})

	it("is taken out of an orphan's pools too", func(w *world) {
		w.Stop()
		w.EditService("web", func(s *corev1.Service) { s.Finalizers = nil })
		w.DeleteService("web")
		w.Start()
		w.EditNode("a", servicetest.Excluded)
		w.expectSoon()
		Expect(w.LoadBalanced("a")).To(BeFalse())
	}, local)

	for name, version := range versions {
		It("is taken out even if it is the last, "+name, func() {
			run(version, func(w *world) {
				w.address = w.Expose("web")
				for _, name := range []string{"a", "b", "c"} {
					w.EditNode(name, servicetest.Terminating)
				}
				w.expectSoon()
				Expect(w.LoadBalanced("c")).To(BeFalse())
			})
		})

		It("never loses its annotation while a pool leads to it, whatever else happens, "+name, func() {
			run(version, func(w *world) { churn(w, rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))) })
		})
	}
})

// churn adds Services, moves pods, replaces Nodes and restarts the controller at random, and compares the pools with the annotations each second.
func churn(w *world, random *rand.Rand) {
	addresses := map[string]string{"a": a, "b": b, "c": c}
	staying, services := []string{"a", "b", "c"}, []string{}
	check := func(seconds int) {
		for range seconds {
			time.Sleep(time.Second)
			synctest.Wait()
			for name, address := range addresses {
				if w.inSomePool(address) {
					Expect(w.LoadBalanced(name)).To(BeTrue(), "Node %s is a member", name)
				}
			}
		}
	}
	anyNode := func() string { return staying[random.IntN(len(staying))] }
	for step := range 30 {
		name := fmt.Sprint("n", step)
		switch dice := random.IntN(10); {
		case dice < 2 || len(services) == 0:
			services = append(services, name)
			w.SetEndpoints(name, anyNode())
			w.AddService(name, func(s *corev1.Service) {
				if len(services)%2 == 0 {
					local(s)
				}
			})
		case dice < 5:
			w.SetEndpoints(services[random.IntN(len(services))], anyNode(), anyNode())
		case dice < 9:
			addresses[name] = w.AddNode(name)
			w.EditNode(staying[0], servicetest.Excluded)
			staying = append(staying[1:], name)
		default:
			w.Start()
		}
		check(1 + random.IntN(10))
	}
	check(300)
	for name := range addresses {
		Expect(w.LoadBalanced(name)).To(Equal(slices.Contains(staying, name)), name)
	}
}

var _ = Describe("With the policy Local, the members", func() {
	it("are the nodes that have a ready pod", func(w *world) {
		w.expectSoon(a)
		w.SetEndpoints("web", "a!", "b", "b", "c", "unknown")
		w.expectSoon(b, c)
	}, local)

	it("stay while no pod is ready", func(w *world) {
		w.expectSoon(a) // The Service may have been seen before its EndpointSlice.
		w.SetEndpoints("web", "a!")
		w.expectSoon(a)
		w.SetEndpoints("web")
		w.Start()
		w.expectSoon(a)
	}, local)

	it("keep a node that is being drained until a pod runs elsewhere", func(w *world) {
		w.EditNode("a", servicetest.Terminating)
		w.expectSoon(a)
		Expect(w.LoadBalanced("a")).To(BeTrue())
		w.SetEndpoints("web", "a", "b")
		w.expectSoon(b)
		Expect(w.LoadBalanced("a")).To(BeFalse())
	}, local)

	it("lose even their last node when its VM is about to stop", func(w *world) {
		w.EditNode("a", servicetest.Excluded)
		w.expectSoon()
		Expect(w.LoadBalanced("a")).To(BeFalse())
	}, local)

	it("follow a change of the policy both ways", func(w *world) {
		w.EditService("web", func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster })
		w.expectSoon(a, b, c)
		w.EditService("web", local)
		w.expectSoon(a)
	}, local)
})
