package firewall_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	external, internal = "203.0.113.9", "192.168.8.2"
	office, stranger   = "198.51.100.7", "192.0.2.7"
)

var (
	web = owner.Purpose{Use: owner.UseService, Key: "uid-1", Name: "shop/web"}

	// apis holds a VCD that adds single rules, and one that can only replace the list.
	apis = map[string]vcdsim.Switches{"single rules": {}, "the whole list": oldVCD}

	oldVCD = vcdsim.Switches{APIVersion: "37.2"}
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// from returns the policy of the load balancer. Without sources it is open to all.
func from(sources ...string) firewall.Policy {
	return firewall.Policy{DropOthers: len(sources) > 0, Traffic: firewall.Traffic{
		Direction: firewall.In, Sources: prefixes(sources...), Destinations: prefixes(internal + "/32"), Ports: []firewall.Port{{Protocol: "TCP", Number: 443}},
	}}
}

var restricted = from("198.51.100.0/24")

// world has a load balancer behind a DNAT rule.
type world struct {
	*edgetest.World
	options *firewall.Options
}

func run(switches vcdsim.Switches, body func(w world)) {
	edgetest.Run(vcdsim.Config{Speed: 10, Switches: switches}, func(w *edgetest.World) {
		if switches.Gateway.IPSpaces {
			edgetest.Must(w.VCD.AddAllocation(external, ""))
		}
		edgetest.Must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "web", Address: internal, Port: 443, Members: []string{"10.20.0.5"}}))
		edgetest.Must(w.VCD.AddNATRule(vcdsim.NATRule{Name: "web", Type: "DNAT", ExternalAddress: external, InternalAddress: internal}))
		body(world{w, &firewall.Options{ReplaceList: true, Setting: "replaceFirewallRules"}})
	})
}

func it(text string, switches vcdsim.Switches, body func(w world)) bool {
	return It(text, Offset(1), func() { run(switches, body) })
}

func (w world) firewall() firewall.Firewall {
	return firewall.New(w.Gateway, edgetest.Cluster, *w.options)
}

func (w world) ensure(policy firewall.Policy) error { return w.firewall().Ensure(w.Ctx, web, policy) }

func reaches(t vcdsim.Traffic, source string) bool {
	return t.Trace(source, external, 443, "TCP").Dropped == ""
}

// whoReaches returns those of the office and the stranger whose traffic gets through.
func (w world) whoReaches() []string {
	return slices.DeleteFunc([]string{office, stranger}, func(source string) bool { return !reaches(w.VCD.Traffic(), source) })
}

// always watches every state of the gateway from now on. It returns a function that checks that the source has reached it in all, or in none.
func (w world) always(source string, reached bool) (check func()) {
	var broken atomic.Bool
	w.VCD.OnGatewayChange(func(t vcdsim.Traffic) { broken.CompareAndSwap(false, reaches(t, source) != reached) })
	return func() {
		ExpectWithOffset(1, broken.Load()).To(BeFalse(), "for a moment it was not %t that %s gets through", reached, source)
	}
}

func (w world) byHand(rules ...vcdsim.FirewallRule) {
	for _, rule := range rules {
		edgetest.Must(w.VCD.AddFirewallRule(rule))
	}
}

func (w world) rulesOfOthers() []vcdsim.FirewallRule {
	return slices.DeleteFunc(w.VCD.FirewallRules(), func(rule vcdsim.FirewallRule) bool {
		_, ours := edgetest.Cluster.PurposeOf(rule.Description)
		return ours
	})
}

var (
	allowAll  = vcdsim.FirewallRule{Name: "allow all"}
	dropAll   = vcdsim.FirewallRule{Name: "drop all", Action: "DROP"}
	blocklist = vcdsim.FirewallRule{Name: "blocklist", Action: "DROP", Sources: []string{"198.51.100.66"}}
	narrowed  = vcdsim.FirewallRule{Name: "only SSL", Narrowed: true}
)

var _ = Describe("A restriction", func() {
	for _, variant := range vcdsim.GatewayVariants() {
		for _, version := range []string{"", oldVCD.APIVersion} {
			if variant.Switches.APIVersion != "" && version != "" {
				continue
			} else if version != "" {
				variant.Switches.APIVersion = version
			}
			it(fmt.Sprintf("is made, kept without a change and removed, with %s %s", variant.Name, version), variant.Switches, func(w world) {
				before := w.VCD.GatewayObjects()
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office))

				w.Restart()
				w.Strike(faultmatrix.Strike{})
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.firewall().List(w.Ctx)).To(HaveLen(len(w.VCD.GatewayObjects()) - len(before)))
				Expect(firewall.New(w.Gateway, edgetest.Twin, *w.options).Remove(w.Ctx, web)).To(Succeed())
				Expect(w.Writes()).To(BeZero())

				w.options.ReplaceList = false
				Expect(w.firewall().Remove(w.Ctx, web)).To(Succeed())
				Expect(w.VCD.GatewayObjects()).To(Equal(before))
			})
		}
	}

	for name, api := range apis {
		Context("with "+name, func() {
			it("leaves the rules of others as they are (vmware/terraform-provider-vcd#794 and #1049), and their blocklist in force", api, func(w world) {
				w.byHand(blocklist, narrowed, vcdsim.FirewallRule{Name: "off", Disabled: true}, allowAll)
				others := w.VCD.FirewallRules()
				check := w.always(office, true)
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office))
				Expect(reaches(w.VCD.Traffic(), "198.51.100.66")).To(BeFalse())
				Expect(w.rulesOfOthers()).To(Equal(others))

				Expect(w.firewall().Remove(w.Ctx, web)).To(Succeed())
				Expect(w.VCD.FirewallRules()).To(Equal(others))
				check()
			})

			it("follows its ranges and ports in place, which takes no opt-in", api, func(w world) {
				w.byHand(allowAll)
				Expect(w.ensure(restricted)).To(Succeed())
				w.options.ReplaceList = false
				check := w.always("192.0.2.200", false)
				moved := from("192.0.2.0/25", "192.0.2.7/32")
				moved.Ports = append(moved.Ports, firewall.Port{Protocol: "UDP", Number: 53})
				Expect(w.ensure(moved)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(stranger))
				Expect(w.VCD.FirewallRules()[1].Ports).To(HaveLen(2))
				check()
			})

			it("is lifted and put back without a gap for the wanted sources", api, func(w world) {
				w.byHand(dropAll)
				Expect(w.ensure(restricted)).To(Succeed())
				check := w.always(office, true)
				Expect(w.ensure(from("0.0.0.0/0"))).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office, stranger))
				Expect(w.VCD.FirewallRules()).To(HaveLen(2))
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office))
				check()
			})

			it("moves above a rule that somebody has put over it, and mends what was changed by hand", api, func(w world) {
				Expect(w.ensure(restricted)).To(Succeed())
				edgetest.Must(w.Gateway.InsertFirewallRule(w.Ctx, edge.FirewallRule{Meta: edge.Meta{Name: "open"}, Action: "ALLOW"}, func([]edge.FirewallRule) int { return 0 }))
				Expect(w.whoReaches()).To(ConsistOf(office, stranger))
				check := w.always(office, true)
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office))
				Expect(w.VCD.FirewallRules()).To(HaveLen(3))

				singleRules := api.APIVersion == ""
				Expect(w.Gateway.UpdateFirewallRule(w.Ctx, w.VCD.FirewallRules()[1].ID, func(r *edge.FirewallRule) { r.SetEnabled(false, singleRules) })).To(Succeed())
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office))
				check()
				Expect(w.VCD.RemoveGatewayObject(w.VCD.FirewallRules()[0].ID)).To(Succeed())
				Expect(w.ensure(restricted)).To(Succeed())
				Expect(w.whoReaches()).To(ConsistOf(office))
			})

			it("loses no rule when several purposes ask at once, behind another's task", api, func(w world) {
				time.AfterFunc(20*time.Second, w.VCD.HoldGateway(vcdsim.Gateway))
				edgetest.Together(4, func(i int) {
					policy := restricted
					policy.Ports = []firewall.Port{{Protocol: "TCP", Number: 443 + i}}
					Expect(w.firewall().Ensure(w.Ctx, owner.Purpose{Use: owner.UseService, Key: fmt.Sprint(i)}, policy)).To(Succeed())
				})
				Expect(w.VCD.FirewallRules()).To(HaveLen(8))
			})

			it("says which rules are needed if a right is missing", api, func(w world) {
				for _, right := range []vcdsim.Right{vcdsim.RightFirewall, vcdsim.RightViewFirewall} {
					w.VCD.Revoke(right)
					needed, _ := errors.AsType[*firewall.NeededError](w.ensure(restricted))
					Expect(needed).To(HaveField("Reason", ContainSubstring("Configure Firewall")))
				}
				Expect(w.firewall().Remove(w.Ctx, web)).To(MatchError(firewall.ErrUnreadable))
			})
		})
	}

	Context("without the opt-in to replacing the list", func() {
		wanted := vcdsim.FirewallRule{Name: "wanted", Sources: []string{"198.51.100.0-198.51.100.255"}, Destinations: []string{internal}, Ports: vcdsim.Port("TCP", 443)}
		others := vcdsim.FirewallRule{Name: "others", Action: "REJECT", Destinations: []string{internal}}
		tooWide := wanted
		tooWide.Sources = []string{"198.51.100.0/23"}

		it("changes nothing, and says which rules to add", oldVCD, func(w world) {
			w.options.ReplaceList = false
			Expect(w.firewall().Possible(w.Ctx, web, restricted)).To(BeAssignableToTypeOf(&firewall.NeededError{}))
			Expect(w.ensure(restricted)).To(MatchError(`add to the firewall of edge gateway "acme-edge" these two rules, in this order and above any other that matches the same traffic: ` +
				`(1) ALLOW, direction IN, source 198.51.100.0/24, destination 192.168.8.2, ports TCP/443; (2) DROP, direction IN, source any, destination 192.168.8.2, ports TCP/443. ` +
				`This VCD can add a rule only by replacing the whole list, which loses a rule that somebody else adds in the same moment; to allow that, set replaceFirewallRules`))
			Expect(w.Writes()).To(BeZero())
		})

		DescribeTable("goes by the effect of rules made by hand",
			func(enough bool, rules ...vcdsim.FirewallRule) {
				run(oldVCD, func(w world) {
					w.options.ReplaceList = false
					w.byHand(rules...)
					err := w.ensure(restricted)
					Expect(err == nil).To(Equal(enough), "%v", err)
					Expect(w.Writes()).To(BeZero())
				})
			},
			Entry("both rules", true, wanted, others, allowAll),
			Entry("one rule, and the default drops the rest", true, wanted),
			Entry("below a rule that allows all", false, allowAll, wanted, others),
			Entry("below a rule whose reach is unknown", false, narrowed, wanted, others),
			Entry("nothing drops the rest", false, wanted, allowAll),
			Entry("a range that is too wide", false, tooWide, others),
		)
	})

	it("needs a destination, and addresses of IPv4", vcdsim.Switches{}, func(w world) {
		everywhere := restricted
		everywhere.Destinations = nil
		Expect(w.ensure(everywhere)).To(edgetest.FailWith(rest.ErrInvalid, "needs a destination"))
		Expect(w.ensure(from("2001:db8::/32"))).To(edgetest.FailWith(rest.ErrInvalid, "2001:db8::/32"))
		Expect(w.ensure(from("::/0"))).To(edgetest.FailWith(rest.ErrInvalid, "::/0"))
		Expect(w.Writes()).To(BeZero())
	})
})

var _ = Describe("A rule that only allows", func() {
	for name, api := range apis {
		it("is there only while the gateway would drop the traffic, with "+name, api, func(w world) {
			before := w.VCD.GatewayObjects()
			Expect(w.ensure(from())).To(Succeed())
			Expect(w.whoReaches()).To(ConsistOf(office, stranger))
			w.byHand(allowAll)
			Expect(w.ensure(from())).To(Succeed())
			Expect(w.VCD.GatewayObjects()).To(HaveLen(len(before) + 1))
		})

		it("lets a network out, with "+name, api, func(w world) {
			w.byHand(dropAll)
			edgetest.Must(w.VCD.AddNATRule(vcdsim.NATRule{Name: "out", Type: "SNAT", ExternalAddress: "203.0.113.10", InternalAddress: "10.20.0.0/16"}))
			egress := firewall.Policy{Traffic: firewall.Traffic{Direction: firewall.Out, Sources: prefixes("10.20.0.0/16")}}
			Expect(w.firewall().Ensure(w.Ctx, owner.Purpose{Use: owner.UseEgress}, egress)).To(Succeed())
			Expect(w.VCD.Trace("10.20.0.5", stranger, 53, "UDP").Dropped).To(BeEmpty())
			Expect(w.whoReaches()).To(BeEmpty())
		})
	}

	it("does not overrule one that drops the traffic by name", vcdsim.Switches{}, func(w world) {
		w.byHand(vcdsim.FirewallRule{Name: "closed", Action: "DROP", Destinations: []string{internal}})
		Expect(w.ensure(from())).To(Succeed())
		Expect(w.Writes()).To(BeZero())
	})
})

var _ = DescribeTable("Checking traffic",
	func(outcome firewall.Outcome, rule string, rules ...vcdsim.FirewallRule) {
		run(vcdsim.Switches{}, func(w world) {
			w.byHand(rules...)
			Expect(w.firewall().Check(w.Ctx, restricted.Traffic)).To(Equal(firewall.Verdict{Outcome: outcome, Rule: rule}))
		})
	},
	Entry("no rule", firewall.Blocked, "the default rule"),
	Entry("a rule that allows all", firewall.Allowed, "", allowAll, dropAll),
	Entry("a disabled one", firewall.Blocked, `the rule "drop all"`, vcdsim.FirewallRule{Name: "off", Disabled: true}, dropAll),
	Entry("one for the other direction", firewall.Blocked, "the default rule", vcdsim.FirewallRule{Name: "out", Direction: "OUT"}),
	Entry("one for the other protocol", firewall.Blocked, "the default rule", vcdsim.FirewallRule{Name: "udp", Ports: vcdsim.Port("UDP", 443)}),
	Entry("two that allow a half each", firewall.Allowed, "",
		vcdsim.FirewallRule{Name: "low", Sources: []string{"198.51.100.0/25"}},
		vcdsim.FirewallRule{Name: "high", Plain: true, Sources: []string{"198.51.100.128-198.51.101.9"}, Ports: []vcdsim.Ports{{Protocol: "TCP", First: 400, Last: 500}}}),
	Entry("a blocklist", firewall.Partly, `the rule "blocklist"`, blocklist, allowAll),
	Entry("a rule whose reach is unknown", firewall.Unknown, `the rule "only SSL"`, narrowed),
	Entry("such a rule, where it changes nothing", firewall.Allowed, "", narrowed, allowAll),
)

var _ = Describe("Whichever request goes wrong", Label("slow"), func() {
	otherSwitches := vcdsim.GatewaySwitches{ListLag: 2 * time.Second, RealizeLag: time.Second, BusyFailsTask: true, MissingIs404: true, RepeatedProfileNames: true}
	for name, api := range map[string]vcdsim.Switches{
		"single rules": {}, "the whole list": oldVCD,
		"the whole list and the other switches": {APIVersion: oldVCD.APIVersion, Gateway: otherSwitches},
	} {
		It("the rules are made once, and those of others stay, with "+name, func() {
			var wanted int
			faultmatrix.Play(faultmatrix.All(), func(strike faultmatrix.Strike) (seen []*http.Request) {
				run(api, func(w world) {
					w.options.MaxAge = time.Minute
					w.byHand(narrowed, allowAll)
					others, check := w.VCD.FirewallRules(), w.always(office, true)
					seen = w.Persist(strike, func() error { return w.ensure(restricted) })
					Expect(w.whoReaches()).To(ConsistOf(office))
					time.Sleep(2 * time.Minute)
					if api.Gateway.ListLag > 0 && strike.Mishap == faultmatrix.Stop {
						Expect(w.ensure(restricted)).To(Succeed()) // This deletes a double that no list showed before.
					}
					if strike.Mishap == "" {
						wanted = len(w.VCD.GatewayObjects())
					}
					Expect(w.VCD.GatewayObjects()).To(HaveLen(wanted))
					Expect(w.rulesOfOthers()).To(Equal(others))
					check()
				})
				return seen
			})
		})

		It("they are removed, with "+name, func() {
			faultmatrix.Play(faultmatrix.All(), func(strike faultmatrix.Strike) (seen []*http.Request) {
				run(api, func(w world) {
					before := w.VCD.GatewayObjects()
					w.options.MaxAge = time.Minute
					Expect(w.ensure(restricted)).To(Succeed())
					seen = w.Persist(strike, func() error { return w.firewall().Remove(w.Ctx, web) })
					Expect(w.VCD.GatewayObjects()).To(Equal(before))
				})
				return seen
			})
		})
	}
})
