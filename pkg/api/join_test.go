package api_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The key join", func() {
	DescribeTable("is read as people type it",
		func(typed string, want api.Join) {
			want.Method = api.JoinKubeadm
			Expect(decodeSpec(minimalSpec + "\njoin: " + typed)).To(HaveField("Join", Equal(&want)))
		},
		Entry("the method alone", "Kubeadm", api.Join{}),
		Entry("an endpoint as kubeadm prints it", `{method: kubeadm, endpoint: "10.0.0.1:6443"}`, api.Join{Endpoint: "10.0.0.1:6443"}),
		Entry("an endpoint from a kubeconfig", `{method: kubeadm, endpoint: "https://API.example.com:443/"}`, api.Join{Endpoint: "api.example.com:443"}),
		Entry("an IPv6 endpoint", `{method: kubeadm, endpoint: "[fd00::1]:6443"}`, api.Join{Endpoint: "[fd00::1]:6443"}),
		Entry("a version without its v", "{method: kubeadm, version: 1.34.3}", api.Join{Version: "v1.34.3"}),
		Entry("a version with a vendor's build", "{method: kubeadm, version: V1.34.3+vmware.1}", api.Join{Version: "v1.34.3"}),
		Entry("a mirror without a scheme", "{method: kubeadm, mirror: mirror.example.com/files/}", api.Join{Mirror: "https://mirror.example.com/files"}),
		Entry("an operating system", "{method: kubeadm, os: Flatcar}", api.Join{OS: api.OSFlatcar}),
	)

	DescribeTable("is refused with the cause",
		func(typed, message string) {
			Expect(errorOf(decodeSpec(minimalSpec + "\njoin: " + typed))).To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hunter2")))))
		},
		Entry("another method", "{method: k3s}", `join.method: Invalid value: "k3s": must be kubeadm`),
		Entry("no method", "{version: v1.34.3}", "join.method: Required value"),
		Entry("an endpoint without a port", "{method: kubeadm, endpoint: api.example.com}", "needs a port, as in api.example.com:6443"),
		Entry("an endpoint without TLS", `{method: kubeadm, endpoint: "http://api.example.com:80"}`, "must be the API server's host and port"),
		Entry("a version that YAML takes for a number", "{method: kubeadm, version: 1.30}", "must be a whole Kubernetes version"),
		Entry("a mirror that curl cannot use", `{method: kubeadm, mirror: "s3://me:hunter2@bucket"}`, "must be an http or https address"),
		Entry("a CA that is none", "{method: kubeadm, mirrorCABundle: hunter2}", "join.mirrorCABundle"),
		Entry("another operating system", "{method: kubeadm, os: rocky}", "must be one of ubuntu, debian, flatcar"),
	)
})

var _ = Describe("The key guest", func() {
	It("tells a channel and a network that are named from the fallbacks", func() {
		Expect(decodeSpec(minimalSpec + "\nguest: {channel: extraConfig}")).To(HaveField("Guest", And(HaveField("ChannelNamed", true), HaveField("NetworkNamed", false))))
		Expect(decodeSpec(minimalSpec + "\nguest: {channel: '', network: cloud-init}")).To(HaveField("Guest", And(HaveField("ChannelNamed", false), HaveField("NetworkNamed", true))))
	})

	It("takes a Jinja template that is not YAML yet, unless it sets how to merge", func() {
		const template = "\nguest: {cloudConfig: \"## template: jinja\\n{% if v1.distro %}\\nruncmd: [a]\\n{% endif %}\\n"
		Expect(decodeSpec(minimalSpec + template + `"}`)).To(HaveField("Guest.CloudConfig", ContainSubstring("{% if")))
		Expect(errorOf(decodeSpec(minimalSpec + template + `merge_how: x"}`))).To(MatchError(ContainSubstring("must not set merge_how")))
	})
})
