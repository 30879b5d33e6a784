package edge_test

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("The queue of a gateway", func() {
	it("sends one change at a time, and leaves the gateway idle for a few tenths of a second between two", switches{}, func(w *world) {
		began := time.Now()
		edgetest.Together(20, func(i int) { must(w.Gateway.CreatePool(w.Ctx, pool(fmt.Sprint("p", i)))) })
		Expect(w.Writes()).To(Equal(20))
		idle := time.Since(began)/20 - 5*time.Second // This is virtual time, so it does not depend on the machine.
		AddReportEntry("for each change", fmt.Sprintf("%s idle, %.1f requests", idle, float64(w.Sent("."))/20), ReportEntryVisibilityFailureOrVerbose)
		Expect(idle).To(BeNumerically("<", 550*time.Millisecond))
	})

	for _, s := range []switches{{}, {BusyFailsTask: true}, {OwnedByGroup: true, GroupLock: true}} {
		it(fmt.Sprintf("waits for another's task, with %+v (orange-cloudavenue/terraform-provider-cloudavenue#841)", struct{ Task, Group bool }{s.BusyFailsTask, s.GroupLock}), s, func(w *world) {
			time.AfterFunc(2*time.Minute, w.VCD.HoldGateway(vcdsim.Gateway))
			edgetest.Together(10, func(i int) { must(w.Gateway.CreateNATRule(w.Ctx, snat(fmt.Sprint("r", i)))) })
			Expect(w.VCD.NATRules()).To(HaveLen(10))
			Expect(w.Writes()).To(BeNumerically("<", 2*120+10))
		})
	}

	it("says what it has waited for when the caller gives up", switches{}, func(w *world) {
		defer w.VCD.HoldGateway(vcdsim.Gateway)()
		brief, cancel := context.WithTimeout(w.Ctx, time.Minute)
		defer cancel()
		Expect(w.Gateway.CreatePool(brief, pool("a"))).Error().To(And(MatchError(context.DeadlineExceeded), edgetest.FailWith(rest.ErrBusy, "BUSY_ENTITY")))
	})

	it("takes a member out ahead of waiting changes", switches{}, func(w *world) {
		made := must(w.Gateway.CreatePool(w.Ctx, pool("a")))
		edgetest.Together(9, func(i int) {
			if i > 0 {
				must(w.Gateway.CreateNATRule(w.Ctx, snat(fmt.Sprint("r", i))))
				return
			}
			time.Sleep(2 * time.Second)
			Expect(w.Gateway.Urgent().UpdatePool(w.Ctx, made.ID, func(p *edge.Pool) { p.Members = nil })).To(Succeed())
			Expect(w.VCD.NATRules()).To(HaveLen(1))
		})
	})

	it("keeps the turn of a caller that has given up until its task ends, and does not make its object again", switches{ListLag: 10 * time.Second}, func(w *world) {
		brief, cancel := context.WithTimeout(w.Ctx, time.Second)
		defer cancel()
		Expect(w.Gateway.CreateNATRule(brief, snat("a"))).Error().To(edgetest.FailWith(context.DeadlineExceeded, "still running"))
		must(w.Gateway.CreateNATRule(w.Ctx, snat("a")))
		must(w.Gateway.CreateNATRule(w.Ctx, snat("b")))
		Expect(w.Writes()).To(Equal(2))
	})

	it("gives up on a task that hangs, and passes the turn on", switches{SeparateLocks: true}, func(w *world) {
		w.Fault(vcdsim.Fault{Path: "pools", Count: 1, Effect: vcdsim.HoldTask})
		Expect(w.Gateway.CreatePool(w.Ctx, pool("a"))).Error().To(edgetest.FailWith(rest.ErrUnavailable, "still running after 10m"))
		must(w.Gateway.CreatePool(w.Ctx, pool("b")))
	})

	it("lets others go on while one waits for its object to be realized", switches{}, func(w *world) {
		stuck := must(w.Gateway.CreatePool(w.Ctx, pool("stuck")))
		Expect(w.VCD.SetStatus(stuck.ID, "PENDING")).To(Succeed())
		time.Sleep(2 * time.Second)
		awaited := make(chan error, 1)
		go func() { awaited <- w.Gateway.AwaitPool(w.Ctx, stuck.ID) }()
		synctest.Wait()
		must(w.Gateway.CreatePool(w.Ctx, pool("other")))
		Expect(awaited).NotTo(Receive())
		Expect(<-awaited).To(edgetest.FailWith(rest.ErrUnavailable, "still PENDING"))
	})

	it("does not wait for an object that has failed, and can delete it", switches{FailedCreateLeavesObject: true}, func(w *world) {
		w.Fault(vcdsim.Fault{Path: "pools", Count: 1, Effect: vcdsim.FailTask})
		failed := must(w.Gateway.CreatePool(w.Ctx, pool("a")))
		Expect(w.Gateway.AwaitPool(w.Ctx, failed.ID)).To(MatchError(edge.ErrRealizationFailed))
		Expect(w.Gateway.DeletePool(w.Ctx, failed.ID)).To(Succeed())
		Expect(w.VCD.GatewayObjects()).To(BeEmpty())
	})
})

var _ = Describe("Creating", func() {
	it("does not send a NAT rule again whose reply was lost, though the list lags", switches{ListLag: 30 * time.Second}, func(w *world) {
		w.Fault(vcdsim.Fault{Method: http.MethodPost, Path: "nat", Count: 1, Effect: vcdsim.LoseReply})
		made := must(w.Gateway.CreateNATRule(w.Ctx, snat("a")))
		Expect(w.VCD.NATRules()).To(ConsistOf(HaveField("ID", made.ID)))
		Expect(w.Writes()).To(Equal(1))
	})

	it("makes one object for callers that want the same at once", switches{}, func(w *world) {
		edgetest.Together(3, func(int) { must(w.Gateway.CreateNATRule(w.Ctx, snat("a"))) })
		Expect(w.Writes()).To(Equal(1))
	})

	it("deletes the double of a rule that has appeared meanwhile", switches{}, func(w *world) {
		rule := snat("a")
		time.AfterFunc(2*time.Second, func() {
			_, _ = w.VCD.AddNATRule(vcdsim.NATRule{Name: rule.Name, Description: rule.Description, Type: "SNAT", ExternalAddress: rule.External, InternalAddress: rule.Internal})
		})
		made := must(w.Gateway.CreateNATRule(w.Ctx, rule))
		Expect(w.VCD.NATRules()).To(ConsistOf(HaveField("ID", made.ID)))
		Expect(w.Sent("DELETE")).To(Equal(1))
	})

	it("does not take another's object of the same name for the one that it was to make", switches{}, func(w *world) {
		must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "a", Address: "203.0.113.9", Port: 80}))
		Expect(w.Gateway.CreatePool(w.Ctx, pool("a"))).Error().To(MatchError(rest.ErrRejected))
	})
})

var _ = Describe("Updating", func() {
	it("sends a timeout of zero", switches{}, func(w *world) {
		made := must(w.Gateway.CreatePool(w.Ctx, pool("a")))
		for _, minutes := range []int{0, 5, 0} {
			Expect(w.Gateway.UpdatePool(w.Ctx, made.ID, func(p *edge.Pool) { p.GracefulTimeout = minutes })).To(Succeed())
			Expect(w.VCD.Pools()).To(ConsistOf(HaveField("GracefulTimeout", minutes)))
		}
		Expect(w.Writes()).To(Equal(3), "the first update changes nothing")
	})

	it("keeps a pool's monitor when its members change (vmware/cloud-provider-for-cloud-director#376), and empties it", switches{PoolKeepsMembers: true}, func(w *world) {
		must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "a", Address: "203.0.113.9", Port: 80, Members: []string{"10.20.0.5"}, Pool: vcdsim.Pool{Monitors: []string{"TCP"}}}))
		id := w.VCD.Pools()[0].ID
		Expect(w.Gateway.UpdatePool(w.Ctx, id, func(p *edge.Pool) { p.Members[0].Port = 81 })).To(Succeed())
		Expect(w.VCD.Pools()[0]).To(And(HaveField("Targets", ConsistOf("10.20.0.5:81")), HaveField("Monitors", ConsistOf("TCP"))))
		Expect(w.Gateway.UpdatePool(w.Ctx, id, func(p *edge.Pool) { p.Members = nil })).To(Succeed())
		Expect(w.VCD.Pools()[0].Targets).To(BeEmpty())
	})

	it("moves a pool to an IP set and back", switches{}, func(w *world) {
		set := must(w.Gateway.CreateIPSet(w.Ctx, edge.IPSet{Meta: named("nodes"), Addresses: []string{"10.20.0.6"}}))
		id := must(w.Gateway.CreatePool(w.Ctx, pool("a"))).ID
		toSet := func(p *edge.Pool) { p.MemberGroup, p.DefaultPort = &edge.Ref{ID: set.ID}, 30443 }
		Expect(w.Gateway.UpdatePool(w.Ctx, id, toSet)).To(Succeed())
		Expect(w.VCD.Pools()[0].Targets).To(ConsistOf("10.20.0.6:30443"))
		Expect(w.Gateway.UpdateIPSet(w.Ctx, set.ID, func(s *edge.IPSet) { s.Addresses = nil })).To(Succeed())
		Expect(w.VCD.Pools()[0].Targets).To(BeEmpty())
		Expect(w.Gateway.UpdatePool(w.Ctx, id, func(p *edge.Pool) { p.MemberGroup, p.Members = nil, pool("a").Members })).To(Succeed())
		Expect(w.VCD.Pools()[0].Targets).To(ConsistOf("10.20.0.5:30080"))
	})

	it("keeps the fields that our types lack", switches{}, func(w *world) {
		id := must(w.VCD.AddFirewallRule(vcdsim.FirewallRule{Name: "a"}))
		Expect(w.Gateway.UpdateFirewallRule(w.Ctx, id, func(r *edge.FirewallRule) { r.Name = "b" })).To(Succeed())
		Expect(w.VCD.FirewallRules()).To(ConsistOf(And(HaveField("Name", "b"), HaveField("JSON", ContainSubstring("Made by hand.")))))
	})

	for _, s := range []switches{{}, {StaleVersionIs409: true}} {
		it(fmt.Sprint("reads again if somebody has changed the rule meanwhile, with 409: ", s.StaleVersionIs409), s, func(w *world) {
			id, other, reads := must(w.Gateway.CreateNATRule(w.Ctx, snat("a"))).ID, w.Start(), 0
			Expect(w.Gateway.UpdateNATRule(w.Ctx, id, func(r *edge.NATRule) {
				if reads++; reads == 1 {
					Expect(other.Gateway.UpdateNATRule(w.Ctx, id, func(r *edge.NATRule) { r.Priority = 7 })).To(Succeed())
				}
				r.Internal = "10.21.0.0/16"
			})).To(Succeed())
			Expect(w.VCD.NATRules()).To(ConsistOf(And(HaveField("Priority", 7), HaveField("InternalAddress", "10.21.0.0/16"))))
		})
	}
})

var _ = Describe("Deleting", func() {
	for _, s := range []switches{{}, {MissingIs404: true}} {
		it(fmt.Sprint("succeeds though its reply is lost (vmware/terraform-provider-vcd#812), with 404: ", s.MissingIs404), s, func(w *world) {
			id := must(w.VCD.AddPortProfile(vcdsim.PortProfile{Name: "a", Ports: vcdsim.Port("TCP", 80)}))
			w.Fault(vcdsim.Fault{Method: http.MethodDelete, Count: 1, Effect: vcdsim.LoseReply})
			Expect(w.Gateway.DeletePortProfile(w.Ctx, id)).To(Succeed())
			Expect(w.VCD.GatewayObjects()).To(BeEmpty())
		})
	}

	it("does not take a missing right for a missing object", switches{}, func(w *world) {
		id := must(w.Gateway.CreateNATRule(w.Ctx, snat("a"))).ID
		for _, right := range []vcdsim.Right{vcdsim.RightNAT, vcdsim.RightViewNAT} {
			w.VCD.Revoke(right)
			Expect(w.Gateway.DeleteNATRule(w.Ctx, id)).To(MatchError(rest.ErrForbidden))
		}
	})

	for _, s := range []switches{{}, {InUseFailsTask: true}} {
		it(fmt.Sprint("reports what is in use, with a failed task: ", s.InUseFailsTask), s, func(w *world) {
			must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "a", Address: "203.0.113.9", Port: 80}))
			Expect(w.Gateway.DeletePool(w.Ctx, w.VCD.Pools()[0].ID)).To(MatchError(rest.ErrRejected))
		})
	}
})

// documentedRights returns those that the manual lists for an edge gateway.
func documentedRights() []string {
	GinkgoHelper()
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../../docs/rights.md"))), "## On an edge gateway")
	section, _, _ = strings.Cut(section, "\n## ")
	return regexp.MustCompile(` ?[|;] `).Split(section, -1)
}

var _ = Describe("With the documented rights, one object of each kind", func() {
	for _, variant := range append(vcdsim.GatewayVariants(), vcdsim.Variant{Name: "the defaults"}) {
		It("is made, carries traffic and is deleted, with "+variant.Name, func() {
			edgetest.Run(vcdsim.Config{Speed: 10, Switches: variant.Switches}, func(w *world) {
				g, ctx := w.Gateway, w.Ctx
				w.VCD.KeepOnlyRights(documentedRights()...)
				address := "203.0.113.9"
				if g.UsesIPSpaces {
					space := must(g.IPSpaces(ctx, fresh))[0]
					var task string
					Expect(space.Allocate(ctx, netip.Addr{}, func(id string) { task = id })).To(Succeed())
					allocated := must(space.AllocatedBy(ctx, task))
					address = allocated.Address.String()
					Expect(space.UpdateAllocation(ctx, allocated.ID, func(a *edge.Allocation) error {
						a.Usage = edge.UsedManually
						return nil
					})).To(Succeed())
				}
				before := w.VCD.GatewayObjects()

				p := must(g.CreatePool(ctx, pool("a")))
				Expect(g.AwaitPool(ctx, p.ID)).To(Succeed())
				service := must(g.CreateVirtualService(ctx, edge.VirtualService{
					Meta: named("a"), Enabled: true, Address: "192.168.8.2", Ports: []edge.ServicePort{{Start: 79}},
					Pool: p.Ref(), EngineGroup: must(g.EngineGroups(ctx, fresh))[0].Ref, Profile: edge.Profile{Type: "L4"},
				}))
				Expect(service.Profile.Type).To(Equal("L4"))
				Expect(g.UpdateVirtualService(ctx, service.ID, func(v *edge.VirtualService) { v.Ports = []edge.ServicePort{{Start: 80}} })).To(Succeed())
				Expect(g.AwaitVirtualService(ctx, service.ID)).To(Succeed())
				profile := must(g.CreatePortProfile(ctx, edge.PortProfile{Meta: named("a"), Ports: []edge.ProtocolPorts{{Protocol: "TCP", Ports: []string{"80"}}}}))
				nat := must(g.CreateNATRule(ctx, edge.NATRule{
					Meta: named("a"), Enabled: true, Type: edge.DNAT, External: address, Internal: "192.168.8.2", ExternalPort: "8080", PortProfile: new(profile.Ref()),
				}))
				Expect(g.AwaitNATRules(ctx)).To(Succeed())
				set := must(g.CreateIPSet(ctx, edge.IPSet{Meta: named("a"), Addresses: []string{"192.168.8.2"}}))
				rule := must(g.InsertFirewallRule(ctx, edge.FirewallRule{Meta: named("a"), Action: "ALLOW", DestinationGroups: []edge.Ref{set.Ref()}}, func([]edge.FirewallRule) int { return 0 }))
				Expect(g.AwaitFirewall(ctx)).To(Succeed())
				Expect(w.VCD.Trace("198.51.100.1", address, 8080, "TCP").Targets).To(ConsistOf("10.20.0.5:30080"))

				for range 2 {
					Expect(g.DeleteFirewallRule(ctx, rule.ID)).To(Succeed())
					Expect(g.DeleteIPSet(ctx, set.ID)).To(Succeed())
					Expect(g.DeleteVirtualService(ctx, service.ID)).To(Succeed())
					Expect(g.DeletePool(ctx, p.ID)).To(Succeed())
					Expect(g.DeleteNATRule(ctx, nat.ID)).To(Succeed())
					Expect(g.DeletePortProfile(ctx, profile.ID)).To(Succeed())
				}
				Expect(w.VCD.GatewayObjects()).To(Equal(before))
			})
		})
	}
})

var _ = DescribeTable("Whichever request of a create goes wrong, there is exactly one object", Label("slow"),
	func(s switches) {
		faultmatrix.Play(faultmatrix.All(), func(strike faultmatrix.Strike) (seen []*http.Request) {
			edgetest.Run(vcdsim.Config{Speed: 10, Switches: vcdsim.Switches{Gateway: s}}, func(w *world) {
				first := w.Program
				seen = w.Persist(strike, func() error {
					if w.Program != first && s.ListLag > 0 && !s.UniqueRuleNames {
						time.Sleep(15 * time.Second) // A new process waits so long for the Lease. Sooner, it may leave a double to its caller.
					}
					if _, err := w.Gateway.CreateNATRule(w.Ctx, snat("a")); err != nil {
						return err
					}
					_, err := w.Gateway.CreatePortProfile(w.Ctx, edge.PortProfile{Meta: named("a"), Ports: []edge.ProtocolPorts{{Protocol: "TCP", Ports: []string{"80"}}}})
					return err
				})
				time.Sleep(time.Minute)
				Expect(w.VCD.GatewayObjects()).To(ConsistOf(HaveField("Kind", "NAT rule"), HaveField("Kind", "port profile")))
			})
			return seen
		})
	},
	Entry("with the defaults", switches{}),
	Entry("with lagging lists and names that may repeat", switches{ListLag: 3 * time.Second, RepeatedProfileNames: true}),
	Entry("with lagging lists and unique names", switches{ListLag: 3 * time.Second, UniqueRuleNames: true, BusyFailsTask: true}),
)
