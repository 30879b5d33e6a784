package vcdsim_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	cloudAPI    = host + "/cloudapi/1.0.0/"
	poolsURL    = cloudAPI + "loadBalancer/pools"
	servicesURL = cloudAPI + "loadBalancer/virtualServices"
	profilesURL = cloudAPI + "applicationPortProfiles"
	setsURL     = cloudAPI + "firewallGroups"
	firstPage   = "?page=1&pageSize=128"

	outside, node = "198.51.100.7", "10.20.0.10"
	public        = "203.0.113.3"
)

// fields is a JSON object, written by hand so that it shares nothing with the simulator's types.
type fields map[string]any

func (f fields) and(more ...fields) fields {
	merged := maps.Clone(f)
	for _, m := range more {
		maps.Copy(merged, m)
	}
	return merged
}

func (f fields) text(key string) string {
	text, _ := f[key].(string)
	return text
}

func refTo(id string) fields { return fields{"id": id} }

// admin is a tenant at work on one gateway, in the newest API version.
type admin struct {
	*tenant
	gateway, url, natURL, firewallURL, rulesURL string
}

func (t *tenant) at(gateway string) *admin {
	a := &admin{tenant: t.with("Accept", "application/*;version="+t.newestVersion())}
	a.gateway = a.list(cloudAPI+"edgeGateways", "name=="+gateway)[0].text("id")
	a.url = cloudAPI + "edgeGateways/" + a.gateway
	a.natURL, a.firewallURL = a.url+"/nat/rules", a.url+"/firewall/rules"
	a.rulesURL = strings.Replace(a.firewallURL, "1.0.0", "2.0.0", 1)
	return a
}

func (t *tenant) newestVersion() string {
	offered := *parse[struct {
		Versions []string `xml:"VersionInfo>Version"`
	}](t.get(host + "/api/versions"))
	return offered.Versions[len(offered.Versions)-1]
}

// onGateway makes the body of a spec for the default gateway.
func onGateway(switches vcdsim.GatewaySwitches, body func(*admin)) func() {
	return underGateway(switches, func(t *tenant) { body(t.at(vcdsim.Gateway)) })
}

func (a *admin) post(href string, body fields) response {
	return a.writeJSON(http.MethodPost, href, body)
}
func (a *admin) put(href string, body fields) response {
	return a.writeJSON(http.MethodPut, href, body)
}
func (a *admin) remove(href string) response { return a.writeJSON(http.MethodDelete, href, nil) }

// made awaits a task that must succeed, and returns the ID of its owner.
func (a *admin) made(r response) string {
	a.done(r)
	return parse[types.Task](r).Owner.ID
}

func decode[T any](r response) (value T) {
	ExpectWithOffset(2, r.Status).To(Equal(http.StatusOK), r.Body)
	ExpectWithOffset(2, json.Unmarshal([]byte(r.Body), &value)).To(Succeed())
	return value
}

func (a *admin) read(href string) fields { return decode[fields](a.get(href)) }

func (a *admin) list(href string, filter ...string) []fields {
	query := firstPage
	if len(filter) > 0 {
		query += "&filter=" + strings.Join(filter, ";")
	}
	return decode[struct{ Values []fields }](a.get(href + query)).Values
}

func (a *admin) natRules() []fields {
	return decode[struct{ Values []fields }](a.get(a.natURL + "?pageSize=128")).Values
}

func (a *admin) userRules(href string) []fields {
	return decode[struct{ UserDefinedRules []fields }](a.get(href)).UserDefinedRules
}

func (a *admin) pool(name string, more ...fields) fields {
	return fields{"name": name, "gatewayRef": refTo(a.gateway), "members": []fields{{"ipAddress": node, "port": 30080}}}.and(more...)
}

// service makes a pool, and returns the body of a virtual service in front of it.
func (a *admin) service(name, address string, port int, more ...fields) fields {
	assignment := a.list(cloudAPI+"loadBalancer/serviceEngineGroups/assignments", "gatewayRef.id=="+a.gateway)[0]
	return fields{
		"name": name, "enabled": true, "gatewayRef": refTo(a.gateway), "serviceEngineGroupRef": assignment["serviceEngineGroupRef"],
		"loadBalancerPoolRef": refTo(a.made(a.post(poolsURL, a.pool(name)))), "virtualIpAddress": address,
		"servicePorts": []fields{{"portStart": port}}, "applicationProfile": fields{"type": "L4"},
	}.and(more...)
}

func udp(port int) fields {
	return fields{"servicePorts": []fields{{"portStart": port, "tcpUdpProfile": fields{"type": "UDP_FAST_PATH"}}}}
}

func (a *admin) profile(name string, ports ...string) fields {
	gateway := decode[types.OpenAPIEdgeGateway](a.get(a.url))
	return fields{
		"name": name, "scope": "TENANT", "orgRef": gateway.Org, "contextEntityId": gateway.OwnerRef.ID,
		"applicationPorts": []fields{{"protocol": "TCP", "destinationPorts": ports}},
	}
}

func (a *admin) ipSet(name string, addresses ...string) fields {
	return fields{"name": name, "typeValue": "IP_SET", "ownerRef": refTo(a.gateway), "ipAddresses": addresses}
}

func snat(name, address string) fields {
	return fields{"name": name, "type": "SNAT", "externalAddresses": address, "internalAddresses": "10.20.0.0/16"}
}

func (a *admin) spaceURL() string {
	return cloudAPI + "ipSpaces/" + a.list(cloudAPI + "ipSpaces/summaries")[0].text("id")
}

// allocate takes one address, and returns the URL of its allocation.
func (a *admin) allocate() string {
	task := a.await(a.post(a.spaceURL()+"/allocate", fields{"type": "FLOATING_IP", "quantity": 1}))
	var results []types.IpSpaceIpAllocationRequestResult
	ExpectWithOffset(1, json.Unmarshal([]byte(task.Result.ResultContent.Text), &results)).To(Succeed())
	return a.spaceURL() + "/allocations/" + results[0].ID
}

// rewrite reads an object, and writes it back with some changes.
func (a *admin) rewrite(href string, changes ...fields) response {
	return a.put(href, a.read(href).and(changes...))
}

// walkGateway calls each route of gateways with success. It needs an IP Space and a VDC group.
func walkGateway(t *tenant) {
	a := t.at(vcdsim.Gateway)
	certificate := must(a.AddCertificate("shop.example"))
	allocation := a.allocate()
	a.done(a.rewrite(allocation, fields{"usageState": "USED_MANUAL", "description": "ours"}))
	profile, set := a.made(a.post(profilesURL, a.profile("web", "80"))), a.made(a.post(setsURL, a.ipSet("nodes", node)))
	pool := a.made(a.post(poolsURL, fields{
		"name": "by set", "gatewayRef": refTo(a.gateway), "memberGroupRef": refTo(set),
		"healthMonitors": []fields{{"type": "TCP"}}, "persistenceProfile": fields{"type": "CLIENT_IP"},
	}))
	service := a.made(a.post(servicesURL, a.service("web", public, 443, fields{
		"applicationProfile": fields{"type": "HTTPS"}, "certificateRef": refTo(certificate), "servicePorts": []fields{{"portStart": 443, "sslEnabled": true}},
	})))
	a.done(a.post(a.natURL, fields{
		"name": "in", "type": "DNAT", "externalAddresses": public, "internalAddresses": node, "dnatExternalPort": "80", "applicationPortProfile": refTo(profile),
	}))
	a.done(a.put(a.firewallURL, fields{"userDefinedRules": []fields{{"name": "old", "actionValue": "ALLOW", "sourceFirewallGroups": []fields{refTo(set)}}}}))
	a.done(a.post(a.rulesURL, fields{"name": "new", "actionValue": "DROP"}))

	for href, filter := range map[string]string{
		a.url + "/usedIpAddresses": "category==DNAT", a.url + "/loadBalancer/poolSummaries": "name==*", a.url + "/loadBalancer/virtualServiceSummaries": "name==web",
		profilesURL: "name==*", setsURL + "/summaries": "_context==" + a.gateway, cloudAPI + "ssl/certificateLibrary": "alias==shop.example",
		a.spaceURL() + "/allocations": "type==FLOATING_IP", cloudAPI + "ipSpaces/floatingIpSuggestions": "gatewayId==" + a.gateway,
		cloudAPI + "ipSpaces/orgAssignments": "orgRef.id==" + decode[types.OpenAPIEdgeGateway](a.get(a.url)).Org.ID,
	} {
		Expect(a.list(href, filter)).NotTo(BeEmpty(), href)
	}
	for _, href := range []string{a.spaceURL(), a.url + "/loadBalancer", cloudAPI + "vdcGroups/" + decode[types.OpenAPIEdgeGateway](a.get(a.url)).OwnerRef.ID} {
		a.read(href)
	}
	for _, href := range []string{
		a.firewallURL + "/" + a.userRules(a.firewallURL)[0].text("id"), a.rulesURL + "/" + a.userRules(a.rulesURL)[1].text("id"),
		a.natURL + "/" + a.natRules()[0].text("id"), servicesURL + "/" + service, poolsURL + "/" + a.Pools()[1].ID, poolsURL + "/" + pool,
		profilesURL + "/" + profile, setsURL + "/" + set,
	} {
		a.done(a.rewrite(href, fields{"description": "changed"}))
		Expect(a.read(href)).To(HaveKeyWithValue("description", "changed"))
		a.done(a.remove(href))
	}
	a.done(a.rewrite(allocation, fields{"usageState": "UNUSED", "description": ""}))
	a.done(a.remove(allocation))
	Expect(a.GatewayObjects()).To(BeEmpty())
}
