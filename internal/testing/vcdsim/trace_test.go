package vcdsim_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomega "github.com/onsi/gomega/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func reaches(targets ...string) gomega.GomegaMatcher {
	return And(HaveField("Dropped", ""), HaveField("Targets", targets))
}

func isDropped(words string) gomega.GomegaMatcher {
	return And(HaveField("Dropped", ContainSubstring(words)), HaveField("Targets", BeEmpty()))
}

var _ = Describe("A traced packet", func() {
	const inner, member = "192.168.8.2", node + ":30080"
	open := ways{FirewallAllowsByDefault: true}
	balance := func(a *admin, address string) string {
		return must(a.AddLoadBalancer(vcdsim.LoadBalancer{Name: "web", Address: address, Port: 80, Members: []string{node}, Pool: vcdsim.Pool{DefaultPort: 30080}}))
	}

	DescribeTable("to a virtual service", func(switches ways, source string, fate gomega.GomegaMatcher) {
		onGateway(switches, func(a *admin) {
			balance(a, public)
			Expect(a.Trace(source, public, 80, "TCP")).To(fate)
			Expect(a.Trace(source, public, 80, "UDP").Dropped).NotTo(BeEmpty())
		})()
	},
		Entry("meets the default rule", ways{}, outside, isDropped("default rule")),
		Entry("passes a firewall that allows", open, outside, reaches(member)),
		Entry("may not be filtered", ways{FirewallSkipsVirtualServices: true}, outside, reaches(member)),
		Entry("may come from a node", open, node, reaches(member)),
		Entry("may not come from a node", ways{FirewallAllowsByDefault: true, NoHairpin: true}, node, isDropped("around")),
	)

	It("reaches an internal address only from behind the gateway", onGateway(ways{}, func(a *admin) {
		balance(a, inner)
		Expect(a.Trace("10.21.0.10", inner, 80, "TCP")).To(reaches(member))
		Expect(a.Trace(outside, inner, 80, "TCP")).To(isDropped("no route"))
	}))

	DescribeTable("through DNAT is always filtered, by the first rule that fits", func(match, destination string, port int) {
		onGateway(ways{FirewallSkipsVirtualServices: true}, func(a *admin) {
			balance(a, inner)
			must(a.AddNATRule(vcdsim.NATRule{
				Name: "in", Type: "DNAT", ExternalAddress: public, ExternalPort: "8080", InternalAddress: inner, Ports: vcdsim.Port("TCP", 80), FirewallMatch: match,
			}))
			must(a.AddFirewallRule(vcdsim.FirewallRule{Name: "nobody", Sources: []string{}}))
			must(a.AddFirewallRule(vcdsim.FirewallRule{Name: "outbound", Direction: "OUT"}))
			must(a.AddFirewallRule(vcdsim.FirewallRule{Name: "banned", Action: "DROP", Sources: []string{"198.51.100.9"}, Plain: true}))
			must(a.AddFirewallRule(vcdsim.FirewallRule{Name: "office", Sources: []string{"198.51.100.0/28"}, Destinations: []string{destination}, Ports: vcdsim.Port("TCP", port)}))
			Expect(a.Trace(outside, public, 8080, "TCP")).To(And(reaches(member), HaveField("LoadBalancer.Name", "web")))
			Expect(a.Trace("198.51.100.9", public, 8080, "TCP")).To(isDropped("banned"))
			Expect(a.Trace("198.51.100.16", public, 8080, "TCP")).To(isDropped("default rule"))
			Expect(a.Trace(outside, public, 80, "TCP")).To(isDropped("nothing takes"))
		})()
	},
		Entry(nil, "MATCH_INTERNAL_ADDRESS", inner, 80),
		Entry(nil, "MATCH_EXTERNAL_ADDRESS", public, 8080),
	)

	It("is taken on every port by a DNAT rule without a port profile", onGateway(open, func(a *admin) {
		second := vcdsim.NATRule{Name: "second", Type: "DNAT", ExternalAddress: public, ExternalPort: "443", InternalAddress: "10.20.0.11", Ports: vcdsim.Port("TCP", 443), Priority: 1}
		must(a.AddNATRule(second))
		Expect(a.Trace(outside, public, 443, "TCP")).To(reaches("10.20.0.11:443"))
		must(a.AddNATRule(vcdsim.NATRule{Name: "first", Type: "DNAT", ExternalAddress: public, ExternalPort: "80", InternalAddress: node}))
		Expect(a.Trace(outside, public, 443, "TCP")).To(reaches(node + ":443"))
	}))

	It("leaves only through SNAT and the firewall", onGateway(ways{}, func(a *admin) {
		Expect(a.Trace(node, outside, 443, "TCP")).To(isDropped("no SNAT rule"))
		a.done(a.post(a.natURL, snat("out", public)))
		Expect(a.Trace(node, outside, 443, "TCP")).To(isDropped("default rule"))
		a.done(a.post(a.rulesURL, fields{"name": "out", "actionValue": "ALLOW", "direction": "OUT", "sourceFirewallIpAddresses": []string{"10.20.0.0/16"}}))
		Expect(a.Trace(node, outside, 443, "TCP")).To(And(reaches(outside+":443"), HaveField("Source", public)))
	}))

	It("shows a watcher every state, also one that lasts no time", onGateway(open, func(a *admin) {
		id := balance(a, public)
		var passed []bool
		a.OnGatewayChange(func(now vcdsim.Traffic) { passed = append(passed, now.Trace(outside, public, 80, "TCP").Dropped == "") })
		Expect(a.SetStatus(id, "REALIZATION_FAILED")).To(Succeed())
		Expect(a.SetStatus(id, "")).To(Succeed())
		a.rewrite(poolsURL+"/"+a.Pools()[0].ID, fields{"members": []fields{{"ipAddress": node, "enabled": false}}})
		time.Sleep(time.Minute)
		Expect(a.Trace(outside, public, 80, "TCP")).To(isDropped("no enabled member"))
		Expect(passed).To(Equal([]bool{false, true, false}))
	}))

	DescribeTable("finds a load balancer of VMware's", func(layout vcdsim.VMwareLayout, first, second string, rules int) {
		onGateway(ways{FirewallAllowsByDefault: true, IPSpaces: true}, func(a *admin) {
			address := must(a.AddVMwareLoadBalancer(vcdsim.VMwareLoadBalancer{
				Layout: layout, ClusterID: "urn:vcloud:entity:vmware:capvcdCluster:1", Namespace: "shop", Name: "web", Members: []string{node},
				Ports: []vcdsim.VMwarePort{{Port: 80, NodePort: 30080}, {Name: "db", Port: 5432, NodePort: 30432}},
			}))
			Expect(a.Trace(outside, address, 80, "TCP")).To(And(reaches(member), HaveField("LoadBalancer.Name", "ingress-vs-web-capvcdCluster:1-"), HaveField("LoadBalancer.Address", first)))
			Expect(a.Trace(outside, address, 5432, "TCP")).To(And(reaches(node+":30432"), HaveField("LoadBalancer.Address", second)))
			Expect(a.NATRules()).To(HaveLen(rules))
			Expect(a.Allocations()).To(ConsistOf(HaveField("Description", "cluster-capvcdCluster:1-namespace-shop-service-web")))

			By("losing what uses a pool or an allocation together with it")
			Expect(a.RemoveGatewayObject(a.Pools()[0].ID)).To(Succeed())
			Expect(a.LoadBalancers()).To(ConsistOf(HaveField("Port", 5432)))
			Expect(a.RemoveGatewayObject(a.Allocations()[0].ID)).To(Succeed())
			Expect(a.Addresses()).To(BeEmpty())
		})()
	},
		Entry("with one arm", vcdsim.OneArm, inner, "192.168.8.3", 2),
		Entry("with one arm that the ports share", vcdsim.SharedOneArm, inner, inner, 2),
		Entry("on a shared address", vcdsim.SharedAddress, public, public, 0),
	)
})
