package api_test

import (
	"net/netip"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The key endpoint", func() {
	tcp := func(port, target int) api.EndpointPort {
		return api.EndpointPort{Port: port, TargetPort: target, Protocol: api.ProtocolTCP}
	}

	DescribeTable("is read as people type it",
		func(typed string, want api.Endpoint) {
			want.Name = "api"
			Expect(decodeSpec(minimalSpec + "\nendpoint: " + typed)).To(And(HaveField("Endpoint", Equal(&want)), HaveField("Warnings", BeEmpty())))
		},
		Entry("a name and a port", "{name: api, port: 443}", api.Endpoint{EndpointPort: tcp(443, 443)}),
		Entry("another letter case, and quotes", `{Name: " API ", Port: "443", targetport: 6443}`, api.Endpoint{EndpointPort: tcp(443, 6443)}),
		Entry("further ports, short and long", "{name: api, port: 443, additionalPorts: [80, {port: 443, protocol: udp}]}",
			api.Endpoint{EndpointPort: tcp(443, 443), AdditionalPorts: []api.EndpointPort{tcp(80, 80), {Port: 443, TargetPort: 443, Protocol: api.ProtocolUDP}}}),
		Entry("source ranges as one text, in any order", `{name: api, port: 1, sourceRanges: "203.0.113.7, 10.0.0.0/8,10.0.0.0/8"}`,
			api.Endpoint{EndpointPort: tcp(1, 1), SourceRanges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("203.0.113.7/32")}}),
	)

	It("warns of a source range that lets in more than the address that was typed", func() {
		Expect(decodeSpec(minimalSpec + "\nendpoint: {name: api, port: 1, sourceRanges: [10.1.2.3/8]}")).To(
			HaveField("Warnings", ConsistOf(ContainSubstring("read as the whole range 10.0.0.0/8"))))
	})

	DescribeTable("is refused with the cause",
		func(typed, message string) {
			spec, err := decodeSpec(minimalSpec + "\nendpoint: " + typed)
			Expect(err).To(MatchError(ContainSubstring(message)))
			Expect(spec.Endpoint).To(BeNil(), "half an endpoint could lack its source ranges")
		},
		Entry("a name alone", "api", "providerSpec.endpoint: Invalid value: must be an object"),
		Entry("no name", "{port: 6443}", "endpoint.name: Required value"),
		Entry("no port", "{name: api}", "endpoint.port: Required value"),
		Entry("a host name", "{name: api.example.com, port: 6443}", "it is not a host name"),
		Entry("port 0", "{name: api, port: 0}", "from 1 to 65535"),
		Entry("a port twice", "{name: api, port: 443, additionalPorts: [443]}", "additionalPorts.0: Invalid value: the endpoint has the port 443/TCP already"),
		Entry("SCTP", "{name: api, port: 443, protocol: SCTP}", "must be TCP or UDP"),
		Entry("an address with a port", `{name: api, port: 1, address: "203.0.113.10:6443"}`, "one IPv4 address without a port"),
		Entry("a range that runs backwards", "{name: api, port: 1, internalRange: 10.0.0.9-10.0.0.1}", "a first and a last IPv4 address"),
		Entry("a source that is no range", "{name: api, port: 1, sourceRanges: [office]}", `"office": must be an IPv4 address or range`),
		Entry("sources that are all empty", `{name: api, port: 1, sourceRanges: [""]}`, "leave the key out to let anybody connect"),
		Entry("sources for an internal address", "{name: api, port: 1, internal: true, sourceRanges: 10.0.0.0/8}", "does not see traffic to an internal address"),
		Entry("a misspelt key", "{name: api, port: 1, sourceRange: [10.0.0.0/8]}", `did you mean "sourceRanges"`),
	)
})
