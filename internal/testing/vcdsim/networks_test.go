package vcdsim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/govcd"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const networksURL = host + "/cloudapi/1.0.0/orgVdcNetworks"

// networkPage is a page of the list of networks, in the SDK's types.
type networkPage struct {
	PageCount int
	Values    []*types.OpenApiOrgVdcNetwork
}

func (t *tenant) listNetworks(query string) (page networkPage) {
	reply := t.get(networksURL + "?" + query)
	ExpectWithOffset(1, json.Unmarshal([]byte(reply.Body), &page)).To(Succeed())
	ExpectWithOffset(1, reply.Status).To(Equal(http.StatusOK), reply.Body)
	return page
}

func (t *tenant) network(name string) *types.OpenApiOrgVdcNetwork {
	return t.listNetworks("page=1&pageSize=32&filter=name==" + name).Values[0]
}

// writeJSON sends a JSON body, and answers with the task if the request has started one.
func (t *tenant) writeJSON(method, href string, body any) response {
	text := ""
	if body != nil {
		text = string(must(json.Marshal(body)))
	}
	reply := t.with("Content-Type", "application/json").send(method, href, "", text)
	if reply.Status == http.StatusAccepted {
		return t.get(reply.Header.Get("Location"))
	}
	return reply
}

// routedLike returns a /24 beside another network, with the addresses 10 to 19 as its pool.
func routedLike(sibling *types.OpenApiOrgVdcNetwork, name, firstOctets string) *types.OpenApiOrgVdcNetwork {
	return &types.OpenApiOrgVdcNetwork{
		Name: name, NetworkType: "NAT_ROUTED", OwnerRef: sibling.OwnerRef,
		Connection: &types.Connection{RouterRef: sibling.Connection.RouterRef, ConnectionType: "INTERNAL"},
		Subnets: types.OrgVdcNetworkSubnets{Values: []types.OrgVdcNetworkSubnetValues{{
			Gateway: firstOctets + ".1", PrefixLength: 24, DNSServer1: "192.0.2.53",
			IPRanges: types.OrgVdcNetworkSubnetIPRanges{Values: []types.OrgVdcNetworkSubnetIPRangeValues{{StartAddress: firstOctets + ".10", EndAddress: firstOctets + ".19"}}},
		}}},
	}
}

func (t *tenant) createNetwork(name, firstOctets string) response {
	return t.writeJSON(http.MethodPost, networksURL, routedLike(t.network(vcdsim.Network), name, firstOctets))
}

func (t *tenant) networkURL(name string) string { return networksURL + "/" + t.network(name).ID }

func dhcpFrom(first, last string) *types.OpenApiOrgVdcNetworkDhcp {
	return &types.OpenApiOrgVdcNetworkDhcp{DhcpPools: []types.OpenApiOrgVdcNetworkDhcpPools{{IPRange: types.OpenApiOrgVdcNetworkDhcpIpRange{StartAddress: first, EndAddress: last}}}}
}

// walkNetworks calls each route of networks with success.
func walkNetworks(t *tenant) {
	t.done(t.createNetwork("walked", "172.16.0"))
	href := t.networkURL("walked")
	t.done(t.writeJSON(http.MethodPut, href, t.network("walked")))
	t.done(t.writeJSON(http.MethodPut, href+"/dhcp", dhcpFrom("172.16.0.100", "172.16.0.199")))
	for _, below := range []string{"", "/dhcp", "/allocatedIpAddresses?page=1&pageSize=128"} {
		Expect(t.get(href + below).Status).To(Equal(http.StatusOK))
	}
	t.done(t.writeJSON(http.MethodDelete, href+"/dhcp", nil))
	t.done(t.writeJSON(http.MethodDelete, href, nil))
	Expect(t.get(host + "/cloudapi/1.0.0/vdcComputePolicies?page=1&pageSize=128").Status).To(Equal(http.StatusOK))
}

func (t *tenant) putKey(href, value string) response {
	return t.send(http.MethodPut, href, "metadata.value", `<MetadataValue xmlns:i="http://www.w3.org/2001/XMLSchema-instance"`+namespaces+
		`><TypedValue i:type="MetadataStringValue"><Value>`+value+`</Value></TypedValue></MetadataValue>`)
}

// walkMetadataKeys writes, reads and deletes a key of a VM and of a vApp, in each form that a path can give it.
func walkMetadataKeys(t *tenant) {
	for _, object := range []string{t.vm("keyed"), t.vApp("with-keys")} {
		for path, key := range map[string]string{"plain": "plain", "GENERAL/general": "general", "example.com%2Fteam": "example.com/team"} {
			href := object + "/metadata/" + path
			t.done(t.putKey(href, "blue"))
			Expect(parse[types.MetadataValue](t.get(href)).TypedValue.Value).To(Equal("blue"))
			Expect(parse[types.Metadata](t.get(object + "/metadata")).MetadataEntry).To(ConsistOf(HaveField("Key", key)))
			t.done(t.delete(href))
			Expect(t.get(href).Status).To(Equal(http.StatusForbidden))
		}
	}
}

func underGateway(switches vcdsim.GatewaySwitches, body func(*tenant)) func() {
	return under(vcdsim.Switches{Gateway: switches}, body)
}

var _ = Describe("An org VDC network", func() {
	It("answers on each of its routes", in(walkNetworks))

	It("is listed in pages of 32, and the page past the end is empty", in(func(t *tenant) {
		for _, name := range numbered(38) {
			t.AddNetwork(vcdsim.NetworkConfig{Name: name})
		}
		Expect(t.listNetworks("page=1&pageSize=128")).To(And(HaveField("PageCount", 2), HaveField("Values", HaveLen(32))))
		Expect(t.listNetworks("page=2&pageSize=32").Values).To(HaveLen(8))
		Expect(t.listNetworks("page=3&pageSize=32").Values).To(BeEmpty())
	}))

	It("is found by its gateway, by its owner, and by a VDC that can use it", in(func(t *tenant) {
		t.AddNetwork(vcdsim.NetworkConfig{Name: "apart", Isolated: true})
		t.done(t.createNetwork("mine", "172.16.0"))
		other := t.query("orgVdc", "name=="+vcdsim.OtherVDC).OrgVdcRecord[0].HREF
		otherURN := "urn:vcloud:vdc:" + other[strings.LastIndex(other, "/")+1:]

		Expect(t.listNetworks("filter=connection.routerRef.id==" + t.network("mine").Connection.RouterRef.ID).Values).To(HaveLen(3))
		Expect(t.listNetworks("filter=ownerRef.id==" + otherURN).Values).To(BeEmpty())
		Expect(t.listNetworks("filter=ownerRef.id==" + otherURN + ";_context==includeAccessible").Values).
			To(And(HaveLen(3), Not(ContainElement(HaveField("Name", "mine")))))
		Expect(t.get(other).Body).NotTo(ContainSubstring(`"mine"`))
	}))

	It("has no VDC if a group owns it", underGateway(vcdsim.GatewaySwitches{OwnedByGroup: true}, func(t *tenant) {
		t.done(t.createNetwork("mine", "172.16.0"))
		Expect(t.network("mine")).To(And(HaveField("OrgVdc", BeNil()), HaveField("OwnerRef.Name", vcdsim.VDCGroup)))
	}))

	It("gives a clone an address of its pool, and a lease once it has DHCP", in(func(t *tenant) {
		t.done(t.createNetwork("mine", "172.16.0"))
		t.done(t.recompose(t.vApp("app", "mine"), stayOff, t.item("a", connection("mine", "POOL"))))
		t.done(t.writeJSON(http.MethodPut, t.networkURL("mine")+"/dhcp", dhcpFrom("172.16.0.100", "172.16.0.199")))

		Expect(t.truth("a").NICs[0]).To(And(
			HaveField("IP", "172.16.0.10"), HaveField("Gateway", "172.16.0.1"), HaveField("PrefixLength", 24), HaveField("DHCPLease", "172.16.0.100"),
		))
		Expect(t.network("mine")).To(And(HaveField("TotalIpCount", HaveValue(Equal(10))), HaveField("UsedIpCount", HaveValue(Equal(1)))))
		Expect(t.get(t.networkURL("mine") + "/allocatedIpAddresses").Body).To(ContainSubstring(`"entityName":"a","vAppName":"app","ipAddress":"172.16.0.10"`))
		Expect(t.get(host + "/sim/networks").Body).To(ContainSubstring(`"172.16.0.100-172.16.0.199"`))
	}))

	It("refuses a name, a subnet or a pool that is taken", in(func(t *tenant) {
		t.done(t.createNetwork("mine", "172.16.0"))
		Expect(t.createNetwork("mine", "172.16.1")).To(refused(http.StatusBadRequest, "DUPLICATE_NAME"))
		Expect(t.createNetwork("inside", "10.20.7")).To(refused(http.StatusBadRequest, "overlaps with the subnet 10.20.0.0/16"))
		Expect(t.writeJSON(http.MethodPut, t.networkURL("mine")+"/dhcp", dhcpFrom("172.16.0.19", "172.16.0.99"))).To(refused(http.StatusBadRequest, "overlaps"))
	}))

	It("keeps what is in use: an address of its pool, and itself", in(func(t *tenant) {
		t.done(t.createNetwork("mine", "172.16.0"))
		vApp := t.vApp("app", "mine")
		t.done(t.recompose(vApp, stayOff, t.item("a", connection("mine", "POOL"))))
		smaller := t.network("mine")
		smaller.Subnets.Values[0].IPRanges.Values[0].StartAddress = "172.16.0.11"
		Expect(t.writeJSON(http.MethodPut, t.networkURL("mine"), smaller)).To(refused(http.StatusBadRequest, "allocated"))

		t.done(t.delete(t.href("a")))
		Expect(t.writeJSON(http.MethodDelete, t.networkURL("mine"), nil)).To(refused(http.StatusBadRequest, "in use"))
		t.done(t.delete(vApp))
		t.done(t.writeJSON(http.MethodDelete, t.networkURL("mine"), nil))
		Expect(t.Networks()).To(HaveLen(2))
	}))

	It("locks its gateway", in(func(t *tenant) {
		t.createNetwork("first", "172.16.0")
		Expect(t.network("first").Status).To(Equal("PENDING"))
		Expect(t.createNetwork("second", "172.16.1")).To(refused(http.StatusBadRequest, "BUSY_ENTITY"))
	}))

	It("may lock only itself", underGateway(vcdsim.GatewaySwitches{SeparateLocks: true}, func(t *tenant) {
		t.createNetwork("first", "172.16.0")
		t.done(t.createNetwork("second", "172.16.1"))
	}))

	It("may be listed and realized late", underGateway(vcdsim.GatewaySwitches{ListLag: 10 * time.Second, RealizeLag: 20 * time.Second}, func(t *tenant) {
		t.done(t.createNetwork("mine", "172.16.0"))
		Expect(t.listNetworks("").Values).To(HaveLen(2))
		time.Sleep(10 * time.Second)
		Expect(t.network("mine").Status).To(Equal("PENDING"))
		time.Sleep(10 * time.Second)
		Expect(t.network("mine").Status).To(Equal("REALIZED"))
	}))

	DescribeTable("that fails to be made", func(leaves bool, statuses ...string) {
		underGateway(vcdsim.GatewaySwitches{FailedCreateLeavesObject: leaves}, func(t *tenant) {
			t.inject(vcdsim.Fault{Effect: vcdsim.FailTask, Count: 1})
			Expect(t.await(t.createNetwork("mine", "172.16.0")).Status).To(Equal("error"))
			Expect(t.Networks()).To(HaveLen(len(statuses)))
			Expect(t.Networks()[len(statuses)-1].Status).To(Equal(statuses[len(statuses)-1]))
		})()
	},
		Entry("leaves nothing", false, "REALIZED", "REALIZED"),
		Entry("may stay, as failed", true, "REALIZED", "REALIZED", "REALIZATION_FAILED"),
	)

	It("may be busy just after a vApp is made", underGateway(vcdsim.GatewaySwitches{NetworkLockAfterCompose: 15 * time.Second}, func(t *tenant) {
		vApp := t.vApp("app")
		Expect(t.clone(vApp, "a")).To(busyWith("entity.network:"))
		Expect(t.writeJSON(http.MethodPut, t.networkURL(vcdsim.Network), t.network(vcdsim.Network))).To(refused(http.StatusBadRequest, "BUSY_ENTITY"))
		time.Sleep(15 * time.Second)
		t.done(t.clone(vApp, "a"))
	}))

	DescribeTable("counts as a violation", func(words string, spoil func(*types.OpenApiOrgVdcNetwork)) {
		lawlessWorld(vcdsim.Config{}, func(t *tenant) {
			body := routedLike(t.network(vcdsim.Network), "mine", "172.16.0")
			spoil(body)
			Expect(t.writeJSON(http.MethodPost, networksURL, body)).To(refused(http.StatusBadRequest, words))
			Expect(t.Violations()).To(HaveLen(1))
		})
	},
		Entry("without an owner", "ownerRef", func(n *types.OpenApiOrgVdcNetwork) { n.OwnerRef = nil }),
		Entry("routed, without a gateway", "needs a connection", func(n *types.OpenApiOrgVdcNetwork) { n.Connection = nil }),
		Entry("with a pool outside its subnet", "not a range of the subnet", func(n *types.OpenApiOrgVdcNetwork) { n.Subnets.Values[0].PrefixLength = 28 }),
		Entry("with its router in the pool", "gateway's address", func(n *types.OpenApiOrgVdcNetwork) { n.Subnets.Values[0].Gateway = "172.16.0.12" }),
		Entry("with a name for a DNS server", "DNS server", func(n *types.OpenApiOrgVdcNetwork) { n.Subnets.Values[0].DNSServer1 = "dns" }),
	)
})

var _ = Describe("One key of metadata", func() {
	It("is written, read and deleted", in(walkMetadataKeys))

	It("cannot be written in the provider's domain", in(func(t *tenant) {
		Expect(t.putKey(t.vApp("app")+"/metadata/SYSTEM/key", "value").Status).To(Equal(http.StatusForbidden))
	}))
})

var _ = Describe("The calls of go-vcloud-director that VMware's cloud controller library makes", func() {
	It("write metadata, list policies, and make, change and delete a network", func() {
		sim, server, transport := serve()
		sdk := govcd.NewVCDClient(*must(url.Parse(server.URL + "/api")), false)
		sdk.Client.Http.Transport = transport
		Expect(sdk.Authenticate(vcdsim.User, vcdsim.Password, vcdsim.Org)).To(Succeed())
		org := must(sdk.GetOrgByName(vcdsim.Org))
		vdc := must(org.GetVDCByName(vcdsim.VDC, false))

		vApp := must(vdc.CreateRawVApp("app", ""))
		completes(vApp.AddMetadata("cluster", "dev")) //nolint:staticcheck // That library uses this call.
		Expect(must(vApp.GetMetadataByKey("cluster", false)).TypedValue.Value).To(Equal("dev"))
		Expect(vApp.DeleteMetadataEntryWithDomain("cluster", false)).To(Succeed())
		Expect(sim.VApps()[0].Metadata).To(BeEmpty())

		policies := must(org.GetAllVdcComputePolicies(url.Values{"filter": {"isSizingOnly==true"}}))
		Expect(policies).To(ConsistOf(HaveField("VdcComputePolicy.Name", vcdsim.DefaultComputePolicy), HaveField("VdcComputePolicy.Name", vcdsim.SizingPolicy)))

		sibling := must(vdc.GetOpenApiOrgVdcNetworkByName(vcdsim.Network)).OpenApiOrgVdcNetwork
		Expect(sibling.Connection.RouterRef.Name).To(Equal(vcdsim.Gateway))
		made := must(org.CreateOpenApiOrgVdcNetwork(routedLike(sibling, "mine", "172.16.0")))
		made.OpenApiOrgVdcNetwork.Subnets.Values[0].DNSServer2 = "192.0.2.54"
		must(made.Update(made.OpenApiOrgVdcNetwork))
		must(made.UpdateDhcp(dhcpFrom("172.16.0.100", "172.16.0.199")))
		Expect(fmt.Sprint(sim.Networks()[2].DNS, sim.Networks()[2].DHCPPools)).To(Equal("[192.0.2.53 192.0.2.54] [172.16.0.100-172.16.0.199]"))
		Expect(made.Delete()).To(Succeed())
		Expect(sim.Networks()).To(HaveLen(2))
		Expect(sim.Violations()).To(BeEmpty())
	})
})
