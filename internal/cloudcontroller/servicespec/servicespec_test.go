package servicespec_test

import (
	"net/netip"
	"os"
	"regexp"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
)

func TestServiceSpec(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Service spec")
}

const (
	ours   = "vcd.gardener.cloud/load-balancer-"
	vmware = "service.beta.kubernetes.io/vcloud-avi-ssl-"
	ranges = "service.beta.kubernetes.io/load-balancer-source-ranges"
)

type edit = func(*corev1.Service)

func with(keysAndValues ...string) edit {
	return func(s *corev1.Service) {
		for pair := range slices.Chunk(keysAndValues, 2) {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, pair[0], pair[1])
		}
	}
}

func appProtocols(first, second string) edit {
	return func(s *corev1.Service) { s.Spec.Ports[0].AppProtocol, s.Spec.Ports[1].AppProtocol = &first, &second }
}

func allowing(texts ...string) edit {
	return func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = texts }
}

func service(edits ...edit) *corev1.Service {
	s := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{
		{Name: "http", Port: 80, NodePort: 30080}, {Name: "https", Port: 443, NodePort: 30443},
	}}}
	for _, change := range edits {
		change(s)
	}
	return s
}

func profiles(first, second loadbalancer.Profile) types.GomegaMatcher {
	return HaveField("Ports", HaveExactElements(HaveField("Profile", first), HaveField("Profile", second)))
}

func sources(texts ...string) types.GomegaMatcher {
	var prefixes []netip.Prefix
	for _, text := range texts {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return HaveField("SourceRanges", prefixes)
}

var (
	address  = netip.MustParseAddr("203.0.113.10")
	plain    = profiles(loadbalancer.ProfileL4, loadbalancer.ProfileL4)
	tlsAt443 = And(profiles(loadbalancer.ProfileL4, loadbalancer.ProfileL4TLS), HaveField("Ports", HaveExactElements(HaveField("Certificate", ""), HaveField("Certificate", "shop"))))
	tlsAtAll = profiles(loadbalancer.ProfileL4TLS, loadbalancer.ProfileL4TLS)
)

var _ = DescribeTable("A Service gets what it means, without a warning",
	func(want types.GomegaMatcher, edits ...edit) {
		r := servicespec.Read(service(edits...), "default")
		Expect(r.Mistakes).To(BeEmpty())
		Expect(r.Warnings).To(BeEmpty())
		Expect(r.Spec).To(want)
	},
	Entry("with no annotation", And(plain, sources(), HaveField("Internal", false))),
	Entry("with empty annotations", plain, with(ours+"address", "", ours+"internal", " ", ours+"tls-ports", "", ours+"certificate", "", ranges, "")),
	Entry("with other programs' annotations", plain, with("dns.gardener.cloud/class", "garden", "cert.gardener.cloud/secretname", "a",
		"service.beta.kubernetes.io/aws-load-balancer-ssl-ports", "443", servicespec.KeyAllocation, "x")),
	Entry("with a pasted address", HaveField("Address", address), with(ours+"address", "\u200b “203.0.113.10/32”\n")),
	Entry("with the same address twice", HaveField("Address", address), with(ours+"address", "203.0.113.10"), func(s *corev1.Service) { s.Spec.LoadBalancerIP = "203.0.113.10" }),
	Entry("with Yes for internal", HaveField("Internal", true), with(ours+"internal", "Yes")),
	Entry("with an IP Space and a group", And(HaveField("IPSpace", "My space"), HaveField("ServiceEngineGroup", "big")), with(ours+"ip-space", "My space ", ours+"service-engine-group", "big")),
	Entry("with a TLS port by number", tlsAt443, with(ours+"tls-ports", "443", ours+"certificate", "shop")),
	Entry("with a TLS port by name", tlsAt443, with(ours+"tls-ports", "HTTPS", ours+"certificate", "shop")),
	Entry("with a TLS port as kubectl shows it", tlsAt443, with(ours+"tls-ports", "443/TCP,", ours+"certificate", "shop")),
	Entry("with TLS ports as JSON", tlsAtAll, with(ours+"tls-ports", `["80", 443]`)),
	Entry("with TLS ports as YAML", tlsAtAll, with(ours+"tls-ports", "- 80\r\n- 443\r\n")),
	Entry("with TLS at all ports, by the default certificate", And(tlsAtAll, HaveField("Ports", HaveEach(HaveField("Certificate", "default")))), with(ours+"tls-ports", "*")),
	Entry("with VMware's annotations", tlsAt443, with(vmware+"ports", "443", vmware+"cert-alias", "shop")),
	Entry("with VMware's switch against termination", plain, with(vmware+"ports", "443", vmware+"no-termination", "True"), appProtocols("http", "https")),
	Entry("with HTTP, and HTTPS that passes through", profiles(loadbalancer.ProfileHTTP, loadbalancer.ProfileL4), appProtocols("HTTP", "https")),
	Entry("with gRPC, and HTTPS that ends at the load balancer", profiles(loadbalancer.ProfileL4, loadbalancer.ProfileHTTPS), appProtocols("grpc", "https"), with(ours+"tls-ports", "443")),
	Entry("with UDP beside a TLS port of the same number", profiles(loadbalancer.ProfileL4, loadbalancer.ProfileL4TLS), with(ours+"tls-ports", "443"), func(s *corev1.Service) {
		s.Spec.Ports[0].Port, s.Spec.Ports[0].Protocol = 443, corev1.ProtocolUDP
	}),
	Entry("with padded, repeated and IPv6 ranges", sources("10.0.0.0/8", "198.51.100.0/24"), allowing(" 198.51.100.7/24", "2001:db8::/32", "10.0.0.0/8", "10.0.0.0/8 ")),
	Entry("with ranges in the annotation", sources("10.0.0.0/8", "198.51.100.7/32"), with(ranges, "10.0.0.0/8, 198.51.100.7")),
	Entry("with a range that lets everybody in", sources(), allowing("10.0.0.0/8", "0.0.0.0/0")),
)

var _ = DescribeTable("A mistake names its key",
	func(closed bool, message string, edits ...edit) {
		r := servicespec.Read(service(edits...), "")
		Expect(r.Mistakes).To(ConsistOf(MatchRegexp(message)))
		Expect(r.Closed).To(Equal(closed))
	},
	Entry(nil, false, `address holds "203.0.113"`, with(ours+"address", "203.0.113")),
	Entry(nil, false, `address holds "0.0.0.0"`, with(ours+"address", "0.0.0.0")),
	Entry(nil, false, `loadBalancerIP holds "2001:db8::1"`, func(s *corev1.Service) { s.Spec.LoadBalancerIP = "2001:db8::1" }),
	Entry(nil, false, `address asks for 203.0.113.10, and spec.loadBalancerIP`, with(ours+"address", "203.0.113.10"), func(s *corev1.Service) { s.Spec.LoadBalancerIP = "203.0.113.11" }),
	Entry(nil, false, `internal holds "ture"`, with(ours+"internal", "ture")),
	Entry(nil, false, `tls-ports lists "8443"`, with(ours+"tls-ports", "8443")),
	Entry(nil, false, `ssl-ports lists "44e"`, with(vmware+"ports", "44e")),
	Entry(nil, false, `tls-ports asks for TLS, but there is no certificate`, with(ours+"tls-ports", "443")),
	Entry(nil, false, `certificate names a certificate, but no port`, with(ours+"certificate", "shop")),
	Entry(nil, false, `no-termination forbids it`, with(ours+"tls-ports", "443", vmware+"no-termination", "true")),
	Entry(nil, false, `ipFamilies has only IPv6`, func(s *corev1.Service) { s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} }),
	Entry(nil, false, `did you mean ".*balancer-internal"`, with("vcd.gardener.cloud/internal", "true")),
	Entry(nil, false, `did you mean ".*balancer-internal"`, with("vcd.gardner.cloud/loadbalancer-Internal", "true")),
	Entry(nil, false, `did you mean ".*tls-ports"`, with(ours+"ssl-ports", "443")),
	Entry(nil, true, `did you mean ".*source-ranges"`, with("service.kubernetes.io/load-balancer-source-range", "10.0.0.0/8")),
	Entry(nil, true, `did you mean ".*source-ranges"`, with(ours+"source-ranges", "10.0.0.0/8")),
	Entry(nil, true, `source-ranges holds "10.0.0.0/33"`, with(ranges, "0.0.0.0/0,10.0.0.0/33")),
	Entry(nil, true, `loadBalancerSourceRanges holds ""`, allowing("")),
	Entry(nil, true, `loadBalancerSourceRanges has only IPv6`, allowing("::/0")),
	Entry(nil, true, `spec.ports has no port`, func(s *corev1.Service) { s.Spec.Ports[0].NodePort, s.Spec.Ports[1].Protocol = 0, corev1.ProtocolSCTP }),
)

var _ = DescribeTable("What is left out gets a warning",
	func(reason, message string, edits ...edit) {
		r := servicespec.Read(service(edits...), "default")
		Expect(r.Mistakes).To(BeEmpty())
		Expect(r.Warnings).To(ConsistOf(And(HaveField("Reason", BeEquivalentTo(reason)), HaveField("Message", MatchRegexp(message)))))
	},
	Entry(nil, "PortNotServed", "80/SCTP", func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP }),
	Entry(nil, "PortNotServed", "80/TCP.*allocateLoadBalancerNodePorts", func(s *corev1.Service) { s.Spec.Ports[0].NodePort = 0 }),
	Entry(nil, "DualStackNotServed", "ipFamilies", func(s *corev1.Service) {
		s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
	}),
	Entry(nil, "ClientAddressNotKept", "X-Forwarded-For", func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal }),
	Entry(nil, "AnnotationIgnored", `did you mean ".*balancer-address"`, with(ours+"adress", "203.0.113.10")),
	Entry(nil, "AnnotationIgnored", `did you mean ".*ip-space"`, with("vcd.gardener.cloud/ipSpace", "a")),
	Entry(nil, "AnnotationIgnored", `"vcd.gardener.cloud/colour-scheme" is ignored`, with("vcd.gardener.cloud/colour-scheme", "a")),
	Entry(nil, "AnnotationIgnored", `did you mean ".*balancer-internal"`, with("service.beta.kubernetes.io/azure-load-balancer-internal", "true")),
	Entry(nil, "AnnotationIgnored", `did you mean ".*ssl-ports"`, with(vmware+"port", "443")),
	Entry(nil, "AnnotationIgnored", "ssl-ports lists 8443", with(vmware+"ports", "443,8443")),
	Entry(nil, "AnnotationIgnored", "cert-alias is ignored, since no port", with(vmware+"cert-alias", "shop")),
	Entry(nil, "AnnotationIgnored", "ssl-ports is ignored, since .*tls-ports", with(vmware+"ports", "80", ours+"tls-ports", "443")),
	Entry(nil, "AnnotationIgnored", "source-ranges is ignored", with(ranges, "10.0.0.0/8"), allowing("198.51.100.0/24")),
)

var _ = DescribeTable("The status lets kube-proxy go round the load balancer only where that skips nothing",
	func(mode corev1.LoadBalancerIPMode, edits ...edit) {
		s := service(edits...)
		Expect(servicespec.Status(s, servicespec.Read(s, "default").Spec, address).Ingress).To(Equal([]corev1.LoadBalancerIngress{{IP: "203.0.113.10", IPMode: &mode}}))
	},
	Entry("for plain ports", corev1.LoadBalancerIPModeVIP),
	Entry("not with TLS", corev1.LoadBalancerIPModeProxy, with(ours+"tls-ports", "443")),
	Entry("not with source ranges", corev1.LoadBalancerIPModeProxy, with(ranges, "10.0.0.0/8")),
)

var _ = It("says in the status which port is not served", func() {
	s := service(func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP })
	Expect(servicespec.Status(s, servicespec.Read(s, "").Spec, address).Ingress[0].Ports).To(Equal([]corev1.PortStatus{
		{Port: 80, Protocol: corev1.ProtocolSCTP, Error: new("vcd.gardener.cloud/PortNotServed")}, {Port: 443, Protocol: corev1.ProtocolTCP},
	}))
})

var _ = It("knows each key that the reference lists, and no other", func() {
	page, err := os.ReadFile("../../../docs/reference/service-annotations.md")
	Expect(err).NotTo(HaveOccurred())
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z.]+/[a-z-]+)`").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, row[1])
	}
	Expect(listed).To(ConsistOf(append(slices.Clone(servicespec.UserKeys), servicespec.KeyAllocation)))
})
