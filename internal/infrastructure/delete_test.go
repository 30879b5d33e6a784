package infrastructure_test

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/infrastructure"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// leaveLoadBalancer makes one as the cluster's cloud controller would, which knows the cluster's ID.
func (w *world) leaveLoadBalancer(edits ...func(*loadbalancer.Spec, *loadbalancer.Settings)) *loadbalancer.LoadBalancer {
	GinkgoHelper()
	inCluster := owner.Owner{Namespace: w.Owner.Namespace, Cluster: w.Owner.Cluster, Self: identity.Identity{ID: "id-" + w.Owner.Cluster[:4]}}
	settings := loadbalancer.Settings{ReplaceFirewallList: true}
	spec := loadbalancer.Spec{
		Purpose: owner.Purpose{Use: owner.UseService, Key: "uid-of-web", Name: "shop/web"},
		Ports:   []loadbalancer.Port{{Protocol: loadbalancer.TCP, Port: 80, MemberPort: 30080}},
		Members: loadbalancer.Members{Addresses: addresses(aNode), AllNodes: true},
	}
	for _, edit := range edits {
		edit(&spec, &settings)
	}
	return drivertest.Must(loadbalancer.New(w.gateway(), inCluster, settings).Ensure(w.ctx, spec))
}

var _ = Describe("Deleting", func() {
	It("removes load balancers, egress, network and record in that order, with no status and no Spec", func() {
		var deleted []string
		drivertest.WithVCD(vcdsim.Config{Switches: ipSpaces, Observe: func(e vcdsim.Exchange) {
			for _, kind := range []string{"virtualServices", "pools", "nat", "allocations", "orgVdcNetworks", "vApp"} {
				if e.Method == http.MethodDelete && strings.Contains(e.Path, "/"+kind+"/") {
					deleted = append(deleted, kind)
				}
			}
		}}, func(ctx context.Context, sim *vcdsim.Simulator) {
			w := newWorld(klog.NewContext(ctx, GinkgoLogr), sim, "shop")
			w.ensure()
			w.leaveLoadBalancer()
			w.restart(sim.Transport())
			w.Spec = infrastructure.Spec{}
			w.delete()
			w.expectNothing()
			Expect(slices.Compact(deleted)).To(HaveExactElements("virtualServices", "pools", "allocations", "nat", "allocations", "orgVdcNetworks", "vApp"))

			writes := w.writes()
			w.delete()
			Expect(w.Find(w.ctx)).To(Equal(&infrastructure.Status{}))
			Expect(w.writes()).To(Equal(writes))
		})
	})

	it("removes an internal load balancer in the range that is kept for it", func(w *world) {
		kept := w.ensure().InternalRange
		internal := w.leaveLoadBalancer(func(spec *loadbalancer.Spec, settings *loadbalancer.Settings) {
			spec.Internal, settings.InternalRange = true, loadbalancer.Range(kept)
		})
		Expect(kept.Contains(internal.Address)).To(BeTrue())
		w.delete()
		w.expectNothing()
	})

	eitherWay("removes the load balancers from an existing network's gateway", func(w *world) {
		w.Spec = infrastructure.Spec{Existing: vcdsim.Network}
		w.leaveLoadBalancer()
		w.delete()
		w.expectNothing()
	})

	it("keeps the load balancers while a VM is on the network", func(w *world) {
		w.ensure()
		w.leaveLoadBalancer()
		w.addVM("database")
		before := w.sim.GatewayObjects()
		Expect(w.Delete(w.ctx)).To(failWith(infrastructure.ErrInUse, "database"))
		Expect(w.sim.GatewayObjects()).To(Equal(before))
	})

	it("keeps them while a Machine's VM is on an existing network, but not for a stranger's or a copy", func(w *world) {
		w.Spec = infrastructure.Spec{Existing: vcdsim.Network}
		w.leaveLoadBalancer()
		for name, cluster := range map[string]string{"master": w.Owner.String(), "copy": w.Owner.String(), "theirs": "another/cluster"} {
			drivertest.Must(w.sim.AddVM(vcdsim.VM{Name: name, Metadata: map[string]string{owner.KeyOwner: cluster, owner.KeyVMID: "the original's"}}))
		}
		for _, vm := range drivertest.Must(w.VCD.ListVMs(w.ctx, w.VDCID, 0)) {
			if vm.Name != "copy" {
				Expect(w.sim.Tag(vm.Name, owner.KeyVMID, vm.ID)).To(Succeed())
			}
		}
		before := w.sim.GatewayObjects()
		Expect(w.Delete(w.ctx)).To(failWith(infrastructure.ErrInUse, `"master"`))
		Expect(w.sim.GatewayObjects()).To(Equal(before))

		Expect(w.sim.Vanish("master")).To(Succeed())
		w.delete()
		Expect(w.sim.GatewayObjects()).To(BeEmpty())
	})

	It("removes a second SNAT rule and a second IP set too", func() {
		under(vcdsim.Switches{APIVersion: "37.2"}, func(w *world) {
			w.ensure()
			set := w.sim.IPSets()[0]
			set.Name = "second"
			drivertest.Must(w.sim.AddIPSet(set))
			drivertest.Must(w.sim.AddNATRule(w.sim.NATRules()[0]))
			w.delete()
			w.expectNothing()
		})
	})

	it("passes on a gateway without load balancing", func(w *world) {
		w.sim.SetLoadBalancing(false)
		w.ensure()
		w.delete()
		w.expectNothing()
	})

	eitherWay("finds the rest on any gateway when the network has gone", func(w *world) {
		Expect(w.sim.AddGateway("second")).To(Succeed())
		w.Spec.Routed.EdgeGateway = "second"
		w.ensure()
		Expect(w.sim.RemoveNetwork(w.network().Name)).To(Succeed())
		w.Spec = infrastructure.Spec{}
		w.delete()
		w.expectNothing()
	})

	It("removes the other parts whichever has been removed by hand (vmware/cloud-provider-for-cloud-director#109)", func() {
		switches := ipSpaces
		switches.APIVersion = "37.2"
		for _, kind := range []string{"NAT rule", "firewall rule", "IP set", "allocation"} {
			under(switches, func(w *world) {
				w.ensure()
				var part vcdsim.GatewayObject
				Expect(w.sim.GatewayObjects()).To(ContainElement(HaveField("Kind", kind), &part))
				Expect(w.sim.RemoveGatewayObject(part.ID)).To(Succeed())
				w.delete()
				w.expectNothing()
			})
		}
	})

	DescribeTable("says who still uses the network (vmware/terraform-provider-vcd#271)", func(switches vcdsim.GatewaySwitches) {
		under(vcdsim.Switches{Gateway: switches}, func(w *world) {
			w.ensure()
			w.addVM("database")
			Expect(w.Delete(w.ctx)).To(failWith(infrastructure.ErrInUse, `"database" (10.40.0.2) in vApp "by-hand"`))
			Expect(w.sim.Trace("10.40.0.2", outside, 443, "TCP").Dropped).To(BeEmpty(), "the VM keeps its way out")

			Expect(w.sim.Vanish("database")).To(Succeed())
			Expect(w.Delete(w.ctx)).To(failWith(infrastructure.ErrInUse, "empty vApp", "by-hand"))
			Expect(w.sim.VApps()).To(HaveLen(2), "the record outlives the network")

			Expect(w.VCD.DeleteEmptyVApp(w.ctx, spi.Place{VDCID: w.VDCID, VApp: "by-hand"}, func(*spi.VApp) bool { return true })).To(BeNil())
			w.delete()
			w.expectNothing()
		})
	},
		Entry("when VCD refuses at once", vcdsim.GatewaySwitches{}),
		Entry("when VCD fails the task", vcdsim.GatewaySwitches{InUseFailsTask: true}),
	)

	It("keeps an egress address that another's rule uses", func() {
		under(ipSpaces, func(w *world) {
			egress := w.ensure().EgressAddress().String()
			drivertest.Must(w.sim.AddNATRule(vcdsim.NATRule{Name: "theirs", Type: "SNAT", ExternalAddress: egress, InternalAddress: "10.21.0.0/16"}))
			Expect(w.Delete(w.ctx)).To(failWith(infrastructure.ErrInUse, egress))
			Expect(w.sim.NATRules()).To(ConsistOf(HaveField("Name", "theirs")))
		})
	})

	It("keeps an egress address that the org had allocated before", func() {
		under(ipSpaces, func(w *world) {
			theirs := drivertest.Must(w.sim.AddAllocation("203.0.113.50", ""))
			w.Spec.Routed.EgressAddress = netip.MustParseAddr(theirs.Address)
			w.ensure()
			w.delete()
			Expect(w.sim.GatewayObjects()).To(ConsistOf(HaveField("ID", theirs.ID)))
		})
	})

	DescribeTable("does not take a missing right for absence", func(right vcdsim.Right) {
		under(ipSpaces, func(w *world) {
			w.ensure()
			w.sim.Revoke(right)
			w.restart(w.sim.Transport())
			Expect(w.Delete(w.ctx)).To(MatchError(spi.ErrForbidden))
			Expect(w.ownNetworks()).To(HaveLen(1))
		})
	},
		Entry(nil, vcdsim.RightViewNetworks), Entry(nil, vcdsim.RightNetworks), Entry(nil, vcdsim.RightViewGateway), Entry(nil, vcdsim.RightViewNAT),
		Entry(nil, vcdsim.RightNAT), Entry(nil, vcdsim.RightViewFirewall), Entry(nil, vcdsim.RightViewIPSpaces), Entry(nil, vcdsim.RightViewLoadBalancer),
	)
})

var _ = Describe("A twin cluster", func() {
	// twinsOf returns two clusters whose marks differ only in what the edit changes.
	twinsOf := func(w *world, edit func(first, second *owner.Owner)) *world {
		twin := newWorld(w.lifetime, w.sim, w.Owner.Cluster)
		edit(&w.Owner, &twin.Owner)
		return twin
	}
	expectApart := func(w, twin *world) {
		first := w.ensure()
		before := w.sim.GatewayObjects()
		Expect(twin.Find(twin.ctx)).To(Equal(&infrastructure.Status{}))
		Expect(errorOf(twin.tryEnsure())).To(failWith(infrastructure.ErrTaken, "overlaps"))
		twin.Spec.Routed.CIDR = netip.MustParsePrefix("10.50.0.0/22")
		Expect(twin.ensure().EgressAddress()).NotTo(Equal(first.EgressAddress()))

		twin.delete()
		Expect(w.sim.GatewayObjects()).To(Equal(before))
		w.expectExactlyOne(first)
	}

	eitherWay("from another garden neither takes nor removes what is ours", func(w *world) {
		expectApart(w, twinsOf(w, func(_, second *owner.Owner) { second.Cluster = "another-uid" }))
	})

	eitherWay("of the same name neither takes nor removes what is ours", func(w *world) {
		expectApart(w, twinsOf(w, func(first, second *owner.Owner) {
			first.UniqueName, first.Self.ID = false, "first"
			second.UniqueName, second.Self.ID = false, "second"
		}))
	})
})
