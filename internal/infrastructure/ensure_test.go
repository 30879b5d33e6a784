package infrastructure_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/infrastructure"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("A routed network", func() {
	eitherWay("is made with a way out and none in, and then left alone", func(w *world) {
		status := w.ensure()
		w.expectExactlyOne(status)
		Expect(w.network()).To(And(
			HaveField("Name", MatchRegexp(`^shoot--retail--shop-network-\w{8}$`)), HaveField("Router", "10.40.0.1"),
			HaveField("Pools", ConsistOf("10.40.0.2-10.40.3.190")), HaveField("DNS", ConsistOf("192.0.2.53")), HaveField("DHCPPools", BeEmpty()),
		))
		Expect(status.InternalRange.String()).To(Equal("10.40.3.191-10.40.3.254"))
		Expect(status.EdgeGateway).To(And(HaveField("Name", vcdsim.Gateway), HaveField("ID", HavePrefix("urn:vcloud:gateway:"))))
		Expect(status.Objects).To(HaveLen(1 + len(w.sim.GatewayObjects())))
		Expect(w.sim.Trace(outside, status.EgressAddress().String(), 22, "TCP").Dropped).NotTo(BeEmpty())
		Expect(w.sim.Trace("10.20.0.10", outside, 443, "TCP").Dropped).NotTo(BeEmpty(), "another network of the gateway")
		Expect(w.sim.VApps()[0].Metadata).To(ContainElement(ContainSubstring("egress from " + status.EgressAddress().String())))

		writes := w.writes()
		w.restart(w.sim.Transport())
		Expect(w.ensure()).To(Equal(status))
		w.Spec = infrastructure.Spec{}
		Expect(w.Find(w.ctx)).To(Equal(status))
		Expect(w.writes()).To(Equal(writes))
	})

	DescribeTable("takes a Machine that reaches the outside", func(switches vcdsim.GatewaySwitches, ipMode, address string) {
		drivertest.Run(vcdsim.Config{Switches: vcdsim.Switches{Gateway: switches}}, func(machines *drivertest.World) {
			w := newWorld(machines.Ctx, machines.Simulator, "uid")
			w.Spec.Routed.DHCP = ipMode == "DHCP"
			status := w.ensure()
			machines.Set(drivertest.Spec{"networkName": status.Network.ID, "ipMode": ipMode})
			machines.Create("a")

			Expect(machines.VM("a").NICs).To(ConsistOf(And(HaveField("IP", address), HaveField("Gateway", "10.40.0.1"), HaveField("PrefixLength", 22))))
			Expect(w.sim.Trace(address, outside, 53, "UDP")).To(And(HaveField("Dropped", ""), HaveField("Source", status.EgressAddress().String())))
		})
	},
		Entry("from the static pool", vcdsim.GatewaySwitches{}, "POOL", "10.40.0.2"),
		Entry("by DHCP", vcdsim.GatewaySwitches{}, "DHCP", "10.40.0.66"),
		Entry("in a VDC group (vmware/cloud-provider-for-cloud-director#368)", vcdsim.GatewaySwitches{OwnedByGroup: true}, "POOL", "10.40.0.2"),
		Entry("though a new vApp keeps it busy (vmware/cloud-provider-for-cloud-director#112)", vcdsim.GatewaySwitches{NetworkLockAfterCompose: 15 * time.Second}, "POOL", "10.40.0.2"),
	)

	DescribeTable("divides its addresses", func(prefix string, dhcp bool, want string) {
		under(vcdsim.Switches{}, func(w *world) {
			w.Spec.Routed.CIDR, w.Spec.Routed.DHCP = netip.MustParsePrefix(prefix), dhcp
			internal := w.ensure().InternalRange
			Expect(fmt.Sprint(w.network().Pools, w.network().DHCPPools, internal)).To(Equal(want))
		})
	},
		Entry(nil, "172.16.0.32/27", false, "[172.16.0.34-172.16.0.58] [] 172.16.0.59-172.16.0.62"),
		Entry(nil, "172.16.0.32/27", true, "[172.16.0.34-172.16.0.37] [172.16.0.38-172.16.0.58] 172.16.0.59-172.16.0.62"),
		Entry(nil, "172.16.0.0/12", false, "[172.16.0.2-172.31.254.254] [] 172.31.254.255-172.31.255.254"),
	)

	it("is found past the first page of the list", func(w *world) {
		for n := range 40 {
			w.sim.AddNetwork(vcdsim.NetworkConfig{Name: fmt.Sprint("other-", n), CIDR: fmt.Sprintf("172.16.%d.0/24", n)})
		}
		first := w.ensure()
		Expect(w.ensure()).To(Equal(first))
		w.expectExactlyOne(first)
	})

	it("waits for another's task on the gateway, and says what it is doing (orange-cloudavenue/terraform-provider-cloudavenue#841)", func(w *world) {
		var told []string
		w.Waiting = func(what string) { told = append(told, what) }
		time.AfterFunc(3*time.Minute, w.sim.HoldGateway(vcdsim.Gateway))
		w.expectExactlyOne(w.ensure())
		Expect(told[0]).To(HavePrefix("Making network"))
	})

	It("is made anew if NSX has failed to realize it", func() {
		under(vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{FailedCreateLeavesObject: true}}, func(w *world) {
			Expect(w.sim.AddFault(vcdsim.Fault{Path: "orgVdcNetworks", Effect: vcdsim.FailTask, Count: 1})).To(Succeed())
			w.expectExactlyOne(w.ensure())
			Expect(w.sim.Stats().ByRoute).To(HaveKeyWithValue("POST /cloudapi/1.0.0/orgVdcNetworks", 2))
		})
	})

	it("is ready though its record cannot be written", func(w *world) {
		w.sim.Revoke(vcdsim.RightCreate)
		Expect(w.ensure().Warnings).To(ConsistOf(ContainSubstring("record in VCD is not up to date")))
	})

	eitherWay("says that no address is left, and carries on once there is one", func(w *world) {
		w.sim.LimitAddresses(0)
		Expect(errorOf(w.tryEnsure())).To(failWith(spi.ErrExhausted, "egress address"))
		w.sim.LimitAddresses(1)
		w.restart(w.sim.Transport())
		w.expectExactlyOne(w.ensure())
	})

	DescribeTable("is refused before anything is made", func(kind error, words string, spoil func(*world, *infrastructure.Routed)) {
		under(vcdsim.Switches{}, func(w *world) {
			spoil(w, w.Spec.Routed)
			Expect(errorOf(w.tryEnsure())).To(failWith(kind, words))
			Expect(w.writes()).To(BeZero())
			w.delete()
			Expect(w.writes()).To(BeZero())
		})
	},
		Entry("with a stranger's name", infrastructure.ErrTaken, `a network "storage" exists, and does not carry this cluster's mark`, func(_ *world, r *infrastructure.Routed) { r.Name = " Storage" }),
		Entry("with a stranger's addresses", infrastructure.ErrTaken, `overlaps 10.20.0.0/16 of network "nodes"`, func(_ *world, r *infrastructure.Routed) { r.CIDR = netip.MustParsePrefix("10.0.0.0/8") }),
		Entry("with the service engines' addresses", infrastructure.ErrTaken, "service engines", func(_ *world, r *infrastructure.Routed) { r.CIDR = netip.MustParsePrefix("192.168.0.0/16") }),
		Entry("on an unknown gateway", spi.ErrInvalid, `the choices are "acme-edge"`, func(_ *world, r *infrastructure.Routed) { r.EdgeGateway = "acme-egde" }),
		Entry("on another VDC's gateway", spi.ErrInvalid, `belongs to VDC "workers"`, func(w *world, _ *infrastructure.Routed) {
			w.VDCID = drivertest.Must(w.VCD.VDC(w.ctx, vcdsim.OtherVDC)).ID
		}),
		Entry("without a gateway or a CIDR", spi.ErrInvalid, "is to be made; cidr: is required", func(_ *world, r *infrastructure.Routed) { *r = infrastructure.Routed{} }),
		Entry("with a host's address as its CIDR", spi.ErrInvalid, "write 10.40.0.0/22", func(_ *world, r *infrastructure.Routed) { r.CIDR = netip.MustParsePrefix("10.40.0.1/22") }),
		Entry("with too few addresses", spi.ErrInvalid, "to a /27", func(_ *world, r *infrastructure.Routed) { r.CIDR = netip.MustParsePrefix("10.40.0.0/28") }),
		Entry("with IPv6", spi.ErrInvalid, "IPv4", func(_ *world, r *infrastructure.Routed) { r.CIDR = netip.MustParsePrefix("fd00::/16") }),
		Entry("with three DNS servers", spi.ErrInvalid, "dnsServers: has 3", func(_ *world, r *infrastructure.Routed) {
			r.DNSServers = addresses("192.0.2.1", "192.0.2.2", "192.0.2.3")
		}),
		Entry("with a list as its DNS suffix", spi.ErrInvalid, "dnsSuffix", func(_ *world, r *infrastructure.Routed) { r.DNSSuffix = "a.example, b.example" }),
		Entry("beside an existing one", spi.ErrInvalid, "choose one", func(w *world, _ *infrastructure.Routed) { w.Spec.Existing = vcdsim.Network }),
		Entry("when none is given", spi.ErrInvalid, "no network is given", func(w *world, _ *infrastructure.Routed) { w.Spec.Routed = nil }),
	)

	it("is not made for an owner that would not know it again", func(w *world) {
		w.Owner.UniqueName = false
		Expect(errorOf(w.tryEnsure())).To(MatchError(ContainSubstring("neither an ID nor a unique name")))
		Expect(w.Delete(w.ctx)).To(MatchError(ContainSubstring("neither an ID nor a unique name")))
		Expect(w.writes()).To(BeZero())
	})

	it("names the missing right's request", func(w *world) {
		w.sim.Revoke(vcdsim.RightNetworks)
		Expect(errorOf(w.tryEnsure())).To(failWith(spi.ErrForbidden, "create network"))
	})
})

var _ = Describe("The firewall, where a rule can be added only by replacing the list", func() {
	old := vcdsim.Switches{APIVersion: "37.2"}

	It("says which rule is needed, makes all else, and is content with that rule made by hand", func() {
		under(old, func(w *world) {
			w.Spec.Routed.ReplaceFirewallRules = false
			status, err := w.tryEnsure()
			Expect(errors.As(err, new(*firewall.NeededError))).To(BeTrue(), "%v", err)
			Expect(err).To(drivertest.Mention("ALLOW", cidr, "replaceFirewallRules"))
			Expect(w.sim.FirewallRules()).To(BeEmpty())
			Expect(w.sim.Addresses()).To(ConsistOf(status.EgressAddress().String()))

			drivertest.Must(w.sim.AddFirewallRule(vcdsim.FirewallRule{Name: "by hand", Action: "ALLOW", Direction: "OUT", Sources: []string{cidr}}))
			w.expectExactlyOne(w.ensure())
			w.delete()
			Expect(w.sim.FirewallRules()).To(ConsistOf(HaveField("Name", "by hand")))
		})
	})

	It("keeps the rules of others as they are (vmware/terraform-provider-vcd#794)", func() {
		under(old, func(w *world) {
			drivertest.Must(w.sim.AddFirewallRule(vcdsim.FirewallRule{Name: "theirs", Action: "ALLOW", Sources: []string{"192.0.2.0/24"}, Narrowed: true}))
			theirs := w.sim.FirewallRules()
			w.ensure()
			Expect(w.sim.FirewallRules()).To(And(HaveLen(2), ContainElement(theirs[0])))
			w.delete()
			Expect(w.sim.FirewallRules()).To(Equal(theirs))
		})
	})
})

var _ = Describe("Another's rule", func() {
	it("that blocks the network gets a warning", func(w *world) {
		drivertest.Must(w.sim.AddFirewallRule(vcdsim.FirewallRule{Name: "quarantine", Action: "DROP", Sources: []string{cidr}}))
		Expect(w.ensure().Warnings).To(ConsistOf(MatchRegexp(`cannot reach the outside.* "quarantine"`)))
	})

	it("that translates the network too is reported with its address", func(w *world) {
		drivertest.Must(w.sim.AddNATRule(vcdsim.NATRule{Name: "all", Type: "SNAT", ExternalAddress: "203.0.113.2", InternalAddress: "10.0.0.0/8"}))
		status := w.ensure()
		Expect(status.Egress).To(And(HaveLen(2), ContainElement(netip.MustParsePrefix("203.0.113.2/32"))))
		Expect(status.Warnings).To(ConsistOf(ContainSubstring("another NAT rule")))
	})
})

var _ = Describe("A change of the Spec", func() {
	it("gives the network and its DHCP other DNS settings, under a VM", func(w *world) {
		w.Spec.Routed.DHCP = true
		id := w.ensure().Network.ID
		w.addVM("bastion")
		w.Spec.Routed.DNSServers, w.Spec.Routed.DNSSuffix = addresses("192.0.2.1", "192.0.2.2"), "shop.example"
		w.ensure()
		both := HaveExactElements("192.0.2.1", "192.0.2.2")
		Expect(w.network()).To(And(HaveField("ID", id), HaveField("DNS", both), HaveField("DHCPDNS", both), HaveField("DNSSuffix", "shop.example")))

		w.Spec.Routed.DNSServers = nil
		Expect(w.ensure().Warnings).To(ConsistOf(HavePrefix("dnsServers: none")))
		Expect(w.network()).To(And(HaveField("DNS", BeEmpty()), HaveField("DHCPDNS", BeEmpty())))
		writes := w.writes()
		w.ensure()
		Expect(w.writes()).To(Equal(writes))
	})

	it("keeps the settings that are not ours", func(w *world) {
		w.ensure()
		_, network := w.byHand()
		setByHand := w.rawNetwork(network.ID)
		setByHand["routeAdvertised"] = true
		w.putNetwork(network.ID, setByHand)
		w.Spec.Routed.DNSSuffix = "shop.example"
		w.ensure()
		Expect(w.rawNetwork(network.ID)).To(HaveKeyWithValue("routeAdvertised", true))
	})

	eitherWay("moves the egress to another address, and releases the former", func(w *world) {
		w.ensure()
		w.Spec.Routed.EgressAddress = netip.MustParseAddr("203.0.113.77")
		status := w.ensure()
		Expect(status.EgressAddress()).To(Equal(w.Spec.Routed.EgressAddress))
		w.expectExactlyOne(status)
	})

	it("turns DHCP on only if no VM loses its address", func(w *world) {
		w.Spec.Routed.CIDR = netip.MustParsePrefix("172.16.0.0/27")
		w.ensure()
		for _, name := range []string{"a", "b", "c", "d", "fifth"} {
			w.addVM(name)
		}
		w.Spec.Routed.DHCP = true
		Expect(errorOf(w.tryEnsure())).To(failWith(infrastructure.ErrUnsafeChange, `beyond that: "fifth" (172.16.0.6) in vApp "by-hand";`))
		Expect(w.sim.Vanish("fifth")).To(Succeed())
		w.ensure()
		Expect(w.network().DHCPPools).To(ConsistOf("172.16.0.6-172.16.0.26"))
	})

	it("does without DHCP only once a person has deactivated it", func(w *world) {
		w.Spec.Routed.DHCP = true
		w.ensure()
		w.Spec.Routed.DHCP = false
		Expect(errorOf(w.tryEnsure())).To(failWith(infrastructure.ErrUnsafeChange, "turning it off"))
		client, network := w.byHand()
		Expect(client.UpdateDHCP(w.ctx, network, func(d *orgnetwork.DHCP) { d.Enabled = false })).To(Succeed())
		w.ensure()
		Expect(w.network().Pools).To(ConsistOf("10.40.0.2-10.40.3.190"))
	})

	it("does not rename the network", func(w *world) {
		w.Spec.Routed.Name = "first"
		w.ensure()
		w.Spec.Routed.Name = "second"
		Expect(w.ensure()).To(And(HaveField("Network.Name", "first"), HaveField("Warnings", ConsistOf(ContainSubstring("not renamed")))))
	})

	DescribeTable("is refused, and nothing is changed", func(words string, change func(*world)) {
		under(vcdsim.Switches{}, func(w *world) {
			w.ensure()
			writes := w.writes()
			change(w)
			Expect(errorOf(w.tryEnsure())).To(And(failWith(infrastructure.ErrUnsafeChange, words), MatchError(spi.ErrInvalid)))
			Expect(w.writes()).To(Equal(writes))
			w.delete()
			w.expectNothing()
		})
	},
		Entry("to another CIDR", "cannot be changed to 10.40.0.0/21", func(w *world) { w.Spec.Routed.CIDR = netip.MustParsePrefix("10.40.0.0/21") }),
		Entry("to another gateway", `cannot be moved to "second"`, func(w *world) {
			Expect(w.sim.AddGateway("second")).To(Succeed())
			w.Spec.Routed.EdgeGateway = "second"
		}),
		Entry("to an existing network", "its nodes would stay behind", func(w *world) { w.Spec = infrastructure.Spec{Existing: vcdsim.Network} }),
	)
})

var _ = Describe("Drift", func() {
	DescribeTable("is repaired", func(switches vcdsim.Switches, drift func(*world)) {
		under(switches, func(w *world) {
			w.Spec.Routed.DHCP = true
			w.ensure()
			before := w.network()
			drift(w)
			w.expectExactlyOne(w.ensure())
			before.ID = w.network().ID
			Expect(w.network()).To(Equal(before))
		})
	},
		Entry("in the DNS settings and the pool", vcdsim.Switches{}, func(w *world) {
			w.editNetwork(func(n *orgnetwork.Network) { n.IPv4().DNSServer1, n.IPv4().Pool.Values = "192.0.2.99", nil })
		}),
		Entry("in DHCP", vcdsim.Switches{}, func(w *world) {
			client, network := w.byHand()
			Expect(client.UpdateDHCP(w.ctx, network, func(d *orgnetwork.DHCP) { d.Enabled = false })).To(Succeed())
		}),
		Entry("in the SNAT rule", vcdsim.Switches{}, func(w *world) {
			Expect(w.gateway().UpdateNATRule(w.ctx, w.sim.NATRules()[0].ID, func(r *edge.NATRule) {
				r.Enabled, r.Internal, r.SNATDestination = false, "10.40.0.0/24", "192.0.2.0/24"
			})).To(Succeed())
		}),
		Entry("with the SNAT rule doubled", vcdsim.Switches{}, func(w *world) { drivertest.Must(w.sim.AddNATRule(w.sim.NATRules()[0])) }),
		Entry("with the SNAT rule gone", ipSpaces, func(w *world) { Expect(w.sim.RemoveGatewayObject(w.sim.NATRules()[0].ID)).To(Succeed()) }),
		Entry("with the firewall rule gone", vcdsim.Switches{}, func(w *world) { Expect(w.sim.RemoveGatewayObject(w.sim.FirewallRules()[0].ID)).To(Succeed()) }),
		Entry("with the network gone", ipSpaces, func(w *world) { Expect(w.sim.RemoveNetwork(w.network().Name)).To(Succeed()) }),
	)

	it("in the pool stays while a VM depends on it", func(w *world) {
		w.ensure()
		w.editNetwork(func(n *orgnetwork.Network) {
			n.IPv4().Pool.Values = []orgnetwork.Range{{First: netip.MustParseAddr("10.40.3.200"), Last: netip.MustParseAddr("10.40.3.210")}}
		})
		w.addVM("high")
		Expect(w.ensure().Warnings).To(ConsistOf(MatchRegexp(`widened .* "high"`)))
		Expect(w.network().Pools).To(ConsistOf("10.40.3.200-10.40.3.210"))
	})

	it("that takes the mark away makes the network a stranger's", func(w *world) {
		w.ensure()
		mark := w.network().Description
		w.editNetwork(func(n *orgnetwork.Network) { n.Description = "ours now" })
		Expect(errorOf(w.tryEnsure())).To(failWith(infrastructure.ErrTaken, mark))
		w.delete()
		Expect(w.sim.Networks()).To(HaveLen(3))
	})

	it("that copies the mark is refused", func(w *world) {
		w.ensure()
		w.sim.AddNetwork(vcdsim.NetworkConfig{Name: "copy", Description: w.network().Description})
		Expect(errorOf(w.tryEnsure())).To(failWith(infrastructure.ErrTaken, `"copy"`, "all carry this cluster's mark"))
	})
})

var _ = Describe("An existing network", func() {
	snat := func(external, internal string, priority int) vcdsim.NATRule {
		return vcdsim.NATRule{Name: "to " + external, Type: "SNAT", ExternalAddress: external, InternalAddress: internal, Priority: priority}
	}
	with := func(rule vcdsim.NATRule, edit func(*vcdsim.NATRule)) vcdsim.NATRule {
		edit(&rule)
		return rule
	}

	DescribeTable("is not changed, and has the egress of its SNAT rules", func(want string, rules ...vcdsim.NATRule) {
		under(vcdsim.Switches{}, func(w *world) {
			for _, rule := range rules {
				drivertest.Must(w.sim.AddNATRule(rule))
			}
			networks, objects := w.sim.Networks(), w.sim.GatewayObjects()
			w.Spec = infrastructure.Spec{Existing: "Nodes"}
			status := w.ensure()
			Expect(fmt.Sprint(status.Egress)).To(Equal(want))
			Expect(status).To(And(HaveField("Network.ID", networks[0].ID), HaveField("CIDR", netip.MustParsePrefix("10.20.0.0/16")), HaveField("Objects", BeEmpty())))
			if len(status.Egress) == 0 {
				Expect(status.Warnings).To(ConsistOf(ContainSubstring("no SNAT rule")))
			}
			Expect(w.Find(w.ctx)).To(Equal(status))

			w.delete()
			Expect(w.sim.GatewayChanges()).To(BeZero())
			Expect(w.sim.Networks()).To(Equal(networks))
			Expect(w.sim.GatewayObjects()).To(Equal(objects))
			Expect(w.sim.VApps()).To(BeEmpty())
		})
	},
		Entry("one that covers it", "[203.0.113.5/32]", snat("203.0.113.4", "10.21.0.0/16", 0), snat("203.0.113.5", "10.0.0.0/8", 0)),
		Entry("the one with the lower priority", "[203.0.113.5/32]", snat("203.0.113.4", "10.20.0.0/16", 10), snat("203.0.113.5", "10.0.0.0/8", 5)),
		Entry("one for a part and one for the rest", "[203.0.113.4/32 203.0.113.5/32]", snat("203.0.113.4", "10.20.7.0/24", 0), snat("203.0.113.5", "10.20.0.0/16", 5)),
		Entry("none that is off, or for one destination", "[]",
			with(snat("203.0.113.4", "10.20.0.0/16", 0), func(r *vcdsim.NATRule) { r.Disabled = true }),
			with(snat("203.0.113.5", "10.20.0.0/16", 0), func(r *vcdsim.NATRule) { r.Destination = "192.0.2.0/24" })),
		Entry("none behind an exemption", "[]",
			with(snat("", "10.20.0.0/16", 0), func(r *vcdsim.NATRule) { r.Type = "NO_SNAT" }), snat("203.0.113.5", "10.0.0.0/8", 5)),
	)

	it("needs no right on the gateway", func(w *world) {
		w.sim.Revoke(vcdsim.RightViewGateway)
		w.Spec = infrastructure.Spec{Existing: vcdsim.Network}
		Expect(w.ensure().Warnings).To(ConsistOf(ContainSubstring("View NAT")))
		Expect(w.Delete(w.ctx)).To(MatchError(spi.ErrForbidden), "load balancers may be left")
		w.Spec.NoLoadBalancers = true
		w.delete()
		w.expectNothing()
	})

	it("may be isolated", func(w *world) {
		w.sim.AddNetwork(vcdsim.NetworkConfig{Name: "apart", Isolated: true})
		w.Spec = infrastructure.Spec{Existing: "apart"}
		Expect(w.ensure()).To(And(HaveField("EdgeGateway", BeZero()), HaveField("Warnings", ConsistOf(ContainSubstring("no routed")))))
		w.delete()
	})

	it("must be one that the VDC can use", func(w *world) {
		w.Spec.Routed.Name = "private"
		w.ensure()
		other := newWorld(w.lifetime, w.sim, "other")
		other.Spec, other.VDCID = infrastructure.Spec{Existing: "private"}, drivertest.Must(w.VCD.VDC(w.ctx, vcdsim.OtherVDC)).ID
		Expect(errorOf(other.tryEnsure())).To(failWith(spi.ErrInvalid, `the choices are "nodes", "storage"`))
	})
})

func (w *world) rawNetwork(id string) map[string]any {
	document, _, err := rest.ReadJSON[map[string]any](w.ctx, rest.ClientOf(w.VCD), rest.Get("/cloudapi/1.0.0/orgVdcNetworks/"+id))
	Expect(err).NotTo(HaveOccurred())
	return *document
}

func (w *world) putNetwork(id string, document map[string]any) {
	request := drivertest.Must(rest.WithJSON(http.MethodPut, "/cloudapi/1.0.0/orgVdcNetworks/"+id, document))
	Expect(rest.ClientOf(w.VCD).Run(w.ctx, request)).To(Succeed())
}

var _ = it("only warns if NSX has failed to realize some rule of the firewall", func(w *world) {
	w.sim.SetFirewallFailed(true)
	status := w.ensure()
	Expect(status.Warnings).To(ConsistOf(ContainSubstring("NSX has failed to realize a firewall rule")))
	Expect(status.EgressAddress().IsValid()).To(BeTrue())
})
