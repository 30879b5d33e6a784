package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	samples "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/kubernetes"
)

var withIPSpaces = vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: true}}

// skips returns each skipped check with its reason.
func skips(r *report) (lines []string) {
	for _, c := range r.checks {
		if isSkipped(c.err) {
			lines = append(lines, c.name+": "+c.err.Error())
		}
	}
	return lines
}

func installEntityType(sim *vcdsim.Simulator) {
	GinkgoHelper()
	definition, err := samples.Files.ReadFile("cluster-entity-type.json")
	Expect(err).NotTo(HaveOccurred())
	Expect(sim.InstallEntityType(definition)).To(Succeed())
}

func revoking(right vcdsim.Right) func(*vcdsim.Simulator) {
	return func(sim *vcdsim.Simulator) { sim.Revoke(right) }
}

var _ = Describe("A run on the gateway", Label("slow"), func() {
	It("skips nothing for a tenant who has all, and keeps to its plan", func() {
		var (
			sim                         *vcdsim.Simulator
			mu                          sync.Mutex
			mostServices, mostAddresses int
			members, behindNAT          []string
		)
		observe := func(vcdsim.Exchange) {
			mu.Lock()
			defer mu.Unlock()
			ours := slices.DeleteFunc(sim.LoadBalancers(), func(lb vcdsim.LoadBalancer) bool { return lb.Name == "theirs" })
			mostServices, mostAddresses = max(mostServices, len(ours)), max(mostAddresses, len(sim.Addresses())-1)
			for _, lb := range ours {
				members = append(members, lb.Members...)
				if !strings.HasPrefix(lb.Address, "203.0.113.") {
					behindNAT = append(behindNAT, lb.Address)
				}
			}
		}
		r := runPart("", vcdsim.Config{Switches: withIPSpaces, Observe: observe}, func(s *vcdsim.Simulator, _ *trial, _ func()) {
			sim = s
			installEntityType(sim)
		})
		Expect(r.passed()).To(BeTrue())
		Expect(skips(r)).To(BeEmpty())
		Expect(r.answers).NotTo(ContainElement(notReached))
		Expect([]int{mostServices, mostAddresses}).To(Equal([]int{2, 1}))
		// The person's network has the first /24.
		Expect(slices.Compact(members)).To(HaveEach(HavePrefix("198.18.1.")))
		Expect(slices.Compact(behindNAT)).To(HaveEach(HavePrefix("198.18.1.")))
	})

	It("leaves the gateway alone if only machines are asked for", func() {
		var sim *vcdsim.Simulator
		r := inVirtualTime(vcdsim.Config{}, func(s *vcdsim.Simulator, _ *trial, _ func()) { sim = s })
		Expect(sim.Stats().ByRoute).NotTo(HaveKey(ContainSubstring("edgeGateways")))
		Expect(r.answers[ipSpaces]).To(Equal(answer{notAsked, "ONLY=machines leaves it out"}))
	})

	It("refuses a part that it does not know", func(ctx context.Context) {
		out := &strings.Builder{}
		Expect(execute(ctx, []string{"--secret", "a", "--class", "b", "--only", "disks"}, out, pace{})).To(Equal(2))
		Expect(out.String()).To(Equal(usage))
	})

	DescribeTable("passes, and says why it skips something, for a tenant", func(switches vcdsim.Switches, deprive func(*vcdsim.Simulator), reason string) {
		r := runPart(gatewayPart, vcdsim.Config{Switches: switches}, func(sim *vcdsim.Simulator, _ *trial, _ func()) { deprive(sim) })
		Expect(r.passed()).To(BeTrue())
		Expect(skips(r)).To(ContainElement(MatchRegexp(reason)))
		Expect(r.answers).NotTo(ContainElement(Or(Equal(notReached), WithTransform(func(a answer) string { return a.verdict }, Equal(unclear)))))
	},
		Entry("without the entity type", vcdsim.Switches{}, func(*vcdsim.Simulator) {}, "^Keep it as a defined entity"),
		Entry("who may not see the gateway", vcdsim.Switches{}, revoking(vcdsim.RightViewGateway), "^Find the edge gateway"),
		Entry("who may not see its NAT rules", vcdsim.Switches{}, revoking(vcdsim.RightViewNAT), "^Find the edge gateway.*may not see the gateway's NAT rules"),
		Entry("who may not see its firewall", vcdsim.Switches{}, revoking(vcdsim.RightViewFirewall), "^Make a routed network.*may not see the gateway's firewall"),
		Entry("who may not see its load balancer", vcdsim.Switches{}, revoking(vcdsim.RightViewLoadBalancer), "^Make a load balancer.*may not see"),
		Entry("who may make no load balancer", withIPSpaces, revoking(vcdsim.RightLoadBalancer), "^Make a load balancer.*Configure Load Balancer"),
		Entry("who may make no NAT rule", withIPSpaces, revoking(vcdsim.RightNAT), "^Keep it to a source range.*Configure NAT"),
		Entry("who may make no firewall rule", vcdsim.Switches{}, revoking(vcdsim.RightFirewall), "^Keep it to a source range"),
		Entry("who may make no network", vcdsim.Switches{}, revoking(vcdsim.RightNetworks), "^Make a routed network.*may not make a network"),
		Entry("who may not set up DHCP", vcdsim.Switches{}, revoking(vcdsim.RightDHCP), "^Give it DHCP.*may not"),
		Entry("who may allocate no address", withIPSpaces, revoking(vcdsim.RightAllocate), "^Make a load balancer.*IP Spaces: Allocate"),
		Entry("without load balancing", vcdsim.Switches{}, func(sim *vcdsim.Simulator) { sim.SetLoadBalancing(false) }, "^Make a load balancer.*not enabled"),
		Entry("with a full engine group", vcdsim.Switches{}, func(sim *vcdsim.Simulator) { sim.LimitEngineGroup(1) }, "^Make a load balancer.*has room"),
		Entry("without a free address", vcdsim.Switches{}, func(sim *vcdsim.Simulator) { sim.LimitAddresses(1) }, "^Make a routed network.*no free external address"),
		Entry("of a VCD that would replace the firewall's list", vcdsim.Switches{APIVersion: "37.0"}, func(*vcdsim.Simulator) {}, "^Keep it to a source range.*whole list"),
	)

	virtual.It("skips all of it for a network that is not routed", func(ctx context.Context) {
		sim := vcdsim.New(vcdsim.Config{})
		defer sim.Close()
		sim.AddNetwork(vcdsim.NetworkConfig{Name: "island", Isolated: true, PoolSize: 10})
		class := strings.Replace(sampleClass(), "networkName: nodes", "networkName: island", 1)
		t, err := newTrial(write(secretFor("https://vcd.invalid", nil)), write(class), GinkgoWriter, pace{poll: time.Second})
		Expect(err).NotTo(HaveOccurred())
		t.network, t.only = sim.Transport(), gatewayPart
		r := t.run(ctx)
		Expect(r.passed()).To(BeTrue())
		Expect(skips(r)).To(ContainElement(ContainSubstring("need an NSX-T edge gateway")))
		Expect(r.answers[sharedAddress].evidence).To(ContainSubstring("need an NSX-T edge gateway"))
	})

	DescribeTable("fails, and cleans up, if VCD fails", func(path string) {
		r := runPart(gatewayPart, vcdsim.Config{Switches: withIPSpaces}, func(sim *vcdsim.Simulator, _ *trial, _ func()) {
			Expect(sim.AddFault(vcdsim.Fault{Effect: vcdsim.FailTask, Method: http.MethodPost, Path: path, Status: http.StatusBadRequest, MinorCode: "BAD_REQUEST"})).To(Succeed())
		})
		Expect(r.passed()).To(BeFalse())
	},
		Entry("to make a virtual service", "virtualServices"),
		Entry("to make a NAT rule", "nat/rules"),
		Entry("to make a network", "orgVdcNetworks"),
	)

	DescribeTable("does not take it for an answer if VCD refuses", func(method, path string, asked ...question) {
		r := runPart(gatewayPart, vcdsim.Config{}, func(sim *vcdsim.Simulator, _ *trial, _ func()) {
			Expect(sim.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Method: method, Path: path, Status: http.StatusBadRequest, MinorCode: "BAD_REQUEST"})).To(Succeed())
		})
		for _, q := range asked {
			Expect(r.answers[q].verdict).To(BeElementOf(notAsked, unclear), q.text)
		}
		Expect(r.agreement().different).To(BeEmpty())
	},
		Entry("every pool", http.MethodPost, "pools", longName),
		Entry("every virtual service", http.MethodPost, "virtualServices", standardTakesUDP, sharedAddress, serviceOnEgress, serviceInNetwork),
		Entry("every update of a virtual service", http.MethodPut, "virtualServices", addressChanges),
	)

	DescribeTable("does not take it for an answer if VCD refuses", func(q question, refused func(*http.Request, string) bool) {
		r := runPart(gatewayPart, vcdsim.Config{}, func(sim *vcdsim.Simulator, t *trial, _ func()) {
			addEngineGroup(sim, t, nil)
			refuse(sim, t, refused)
		})
		Expect(r.answers[q].verdict).To(Equal(unclear))
	},
		Entry("every virtual service of the second engine group", sharedByGroups, func(req *http.Request, body string) bool {
			return strings.HasSuffix(req.URL.Path, "virtualServices") && strings.Contains(body, `"second"`)
		}),
		Entry("a rule that is sent back as it was read, whatever its version", staleRule, func() func(*http.Request, string) bool {
			updates := 0
			return func(req *http.Request, body string) bool {
				if req.Method != http.MethodPut || !strings.Contains(body, "-probe-rule") {
					return false
				}
				// The first update is that of package edge, which makes the probe's copy stale.
				updates++
				return updates > 1
			}
		}()),
	)

	// A step that has begun runs to its end, so the moments between the steps are all that there are.
	It("cleans up after an interruption in any step", func() {
		for nth, reached := 1, true; reached; nth++ {
			r := runPart(gatewayPart, vcdsim.Config{Speed: 10, Switches: withIPSpaces}, func(sim *vcdsim.Simulator, t *trial, interrupt func()) {
				installEntityType(sim)
				t.out = &stepCounter{left: nth, then: interrupt}
			})
			reached = !r.passed()
			Expect(reached || nth > 25).To(BeTrue(), "an interrupted run must not pass")
		}
	})

	virtual.It("names what it cannot remove", func(ctx context.Context) {
		sim := vcdsim.New(vcdsim.Config{})
		defer sim.Close()
		Expect(sim.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Method: http.MethodDelete, Path: "pools", Status: http.StatusBadRequest, MinorCode: "BAD_REQUEST"})).To(Succeed())
		out := &strings.Builder{}
		t, err := newTrial(write(secretFor("https://vcd.invalid", nil)), write(sampleClass()), out, pace{poll: time.Second})
		Expect(err).NotTo(HaveOccurred())
		t.network, t.only = sim.Transport(), gatewayPart
		t.run(ctx).print(out)
		Expect(out.String()).To(MatchRegexp(`delete by hand the virtual services, pools.* on edge gateway "acme-edge" whose names or descriptions have %s\s+(?s:.*)FAILED\n$`, t.id))
	})
})

// stepCounter takes a trial's output, and calls a function when so many steps have been announced.
type stepCounter struct {
	mu   sync.Mutex
	left int
	then func()
}

func (c *stepCounter) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.HasSuffix(string(line), " ...\n") {
		if c.left--; c.left == 0 {
			c.then()
		}
	}
	return len(line), nil
}
