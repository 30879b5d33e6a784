package servingcert_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/servingcert"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/csrtest"
)

var _ = Describe("The review of a serving certificate request", func() {
	var (
		request  *csrtest.Request
		machines []servingcert.Machine
		vm       *servingcert.VM
	)
	BeforeEach(func() {
		request = csrtest.Serving("worker-a", "10.0.0.5")
		machines = []servingcert.Machine{
			{Name: "worker-a", NodeLabel: "worker-a", JoinsByKubeadm: true},
			{Name: "worker-b", NodeLabel: "worker-b", JoinsByKubeadm: true},
			{Name: "not-made-yet", JoinsByKubeadm: true},
		}
		vm = &servingcert.VM{Running: true, Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.5"), netip.MustParseAddr("fd00::5")}}
	})
	review := func() servingcert.Decision { return servingcert.Review(request.Sign("csr"), machines, vm) }
	decision := func(outcome servingcert.Outcome, machine, why string) OmegaMatcher {
		return And(HaveField("Outcome", outcome), HaveField("Machine", machine), HaveField("Why", ContainSubstring(why)))
	}
	setAltNames := func(names ...asn1.RawValue) {
		value, err := asn1.Marshal(names)
		Expect(err).NotTo(HaveOccurred())
		request.X509.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Value: value}}
	}
	ownName := asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 2, Bytes: []byte("worker-a")}

	DescribeTable("approves",
		func(change func()) {
			change()
			Expect(review()).To(And(decision(servingcert.Approved, "worker-a", "agree"), HaveField("DependsOnVM", false)))
		},
		Entry("what a kubelet sends", func() {}),
		Entry("all of the VM's addresses", func() { request = csrtest.Serving("worker-a", "fd00::5", "10.0.0.5") }),
		Entry("an address alone", func() { request.X509.DNSNames = nil }),
		Entry("the name alone", func() { request.X509.IPAddresses = nil }),
		Entry("a Node that has joined before MCM has labelled its Machine", func() { machines[0].NodeLabel = "" }),
		Entry("an Ed25519 key", func() { _, request.Key, _ = ed25519.GenerateKey(rand.Reader) }),
		Entry("an RSA key with key encipherment", func() {
			request.Key, _ = rsa.GenerateKey(rand.Reader, 2048)
			request.Spec.Usages = append(request.Spec.Usages, certificatesv1.UsageKeyEncipherment)
		}),
	)

	DescribeTable("refuses, with no need to read the VM,",
		func(why string, change func()) {
			change()
			Expect(review()).To(And(decision(servingcert.Refused, "worker-a", why), HaveField("DependsOnVM", false)))
			Expect(servingcert.Review(request.Sign("csr"), machines, nil)).To(Equal(review()))
		},
		Entry("a user who is no kubelet", `requester is "alice"`, func() { request.Spec.Username = "alice" }),
		Entry("a bootstrap token", "requester is", func() { request.Spec.Username = "system:bootstrap:abcdef" }),
		Entry("a user who has the Machine's bare name", "requester is", func() { request.Spec.Username = "worker-a" }),
		Entry("the kubelet of a Node without a Machine", "requester is", func() { request.Spec.Username = "system:node:control-plane" }),
		Entry("a requester outside system:nodes", "groups", func() { request.Spec.Groups = []string{"system:authenticated"} }),
		Entry("a requester in a further group", "system:masters", func() { request.Spec.Groups = append(request.Spec.Groups, "system:masters") }),
		Entry("client auth", "client auth", func() { request.Spec.Usages = append(request.Spec.Usages, certificatesv1.UsageClientAuth) }),
		Entry("too few usages", "usages", func() { request.Spec.Usages = request.Spec.Usages[:1] }),
		Entry("another Machine's subject", "CN=system:node:worker-b", func() { request.X509.Subject.CommonName = "system:node:worker-b" }),
		Entry("another organization", "O=system:masters", func() { request.X509.Subject.Organization = []string{"system:masters"} }),
		Entry("a further organization", "subject", func() { request.X509.Subject.Organization = []string{"system:nodes", "system:masters"} }),
		Entry("a further part of the subject", "OU=ops", func() { request.X509.Subject.OrganizationalUnit = []string{"ops"} }),
		Entry("a common name hidden before the right one", "subject", func() {
			commonName := asn1.ObjectIdentifier{2, 5, 4, 3}
			request.X509.Subject.ExtraNames = []pkix.AttributeTypeAndValue{{Type: commonName, Value: "kubernetes"}, {Type: commonName, Value: "system:node:worker-a"}}
		}),
		Entry("another Machine's DNS name", `DNS name "worker-b"`, func() { request.X509.DNSNames = []string{"worker-b"} }),
		Entry("a further DNS name", "kubernetes.default", func() { request.X509.DNSNames = []string{"worker-a", "kubernetes.default"} }),
		Entry("its name in a domain", "DNS name", func() { request.X509.DNSNames = []string{"worker-a.example.com"} }),
		Entry("a wildcard", "DNS name", func() { request.X509.DNSNames = []string{"*"} }),
		Entry("no name at all", "no DNS name", func() { request.X509.DNSNames, request.X509.IPAddresses = nil, nil }),
		Entry("an email address", "neither", func() { request.X509.EmailAddresses = []string{"a@example.com"} }),
		Entry("a URI", "neither", func() { request.X509.URIs = []*url.URL{{Scheme: "spiffe", Host: "example.com"}} }),
		Entry("a kind of name that Go's parser skips", "neither", func() {
			setAltNames(ownName, asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 8, Bytes: []byte{42, 3}})
		}),
		Entry("a name that only has the number of a DNS name's tag", "neither", func() {
			setAltNames(ownName, asn1.RawValue{Class: asn1.ClassApplication, Tag: 2, Bytes: []byte("worker-a")})
		}),
		Entry("the extension that makes a CA", "extension 2.5.29.19", func() {
			request.X509.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Value: []byte{0x30, 3, 1, 1, 0xff}}}
		}),
		Entry("a short RSA key", "too weak", func() { request.Key, _ = rsa.GenerateKey(rand.Reader, 1024) }),
		Entry("a small curve", "too weak", func() { request.Key, _ = ecdsa.GenerateKey(elliptic.P224(), rand.Reader) }),
		Entry("a Machine that is being deleted", "being deleted", func() { machines[0].Deleting = true }),
		Entry("a Node that two Machines claim", "worker-a and worker-b both claim", func() {
			machines[1].NodeLabel = "worker-a"
			slices.Reverse(machines)
		}),
		Entry("a Node that a Machine of another class claims too", "both claim", func() { machines[1] = servingcert.Machine{Name: "other", NodeLabel: "worker-a"} }),
		Entry("a Node that only a Machine's label names", "host name is worker-a", func() {
			machines[0].NodeLabel, request = "control-plane", csrtest.Serving("control-plane", "10.0.0.5")
		}),
	)

	DescribeTable("refuses a damaged request",
		func(why string, damage func(text []byte) []byte) {
			csr := request.Sign("csr")
			csr.Spec.Request = damage(csr.Spec.Request)
			Expect(servingcert.Review(csr, machines, vm)).To(decision(servingcert.Refused, "worker-a", why))
		},
		Entry("that is empty", "no PEM block", func([]byte) []byte { return nil }),
		Entry("with two PEM blocks", "more after", func(text []byte) []byte { return slices.Concat(text, text) }),
		Entry("that is no request", "cannot be read", func([]byte) []byte {
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: []byte("text")})
		}),
		Entry("with a wrong signature", "signature is not valid", func(text []byte) []byte {
			block, _ := pem.Decode(text)
			block.Bytes[len(block.Bytes)-1]++
			return pem.EncodeToMemory(block)
		}),
	)

	DescribeTable("asks for another look at the VM",
		func(outcome servingcert.Outcome, why string, change func()) {
			change()
			Expect(review()).To(And(decision(outcome, "worker-a", why), HaveField("DependsOnVM", true)))
		},
		Entry("before it has been read", servingcert.Waiting, "not been read", func() { vm = nil }),
		Entry("before it has been read, even for the name alone", servingcert.Waiting, "not been read", func() { vm, request.X509.IPAddresses = nil, nil }),
		Entry("while it does not run", servingcert.Waiting, "no running VM", func() { vm.Running = false }),
		Entry("while VCD shows no address", servingcert.Waiting, "no address", func() { vm.Addresses = nil }),
		Entry("after refusing another address", servingcert.Refused, "address 10.0.0.6, but VCD shows only [10.0.0.5 fd00::5]", func() {
			request = csrtest.Serving("worker-a", "10.0.0.6")
		}),
		Entry("after refusing a further address", servingcert.Refused, "address 10.96.0.1", func() {
			request.X509.IPAddresses = append(request.X509.IPAddresses, net.ParseIP("10.96.0.1"))
		}),
	)

	DescribeTable("leaves to others",
		func(machine, why string, change func()) {
			change()
			Expect(review()).To(And(decision(servingcert.Ignored, machine, why), HaveField("DependsOnVM", false)))
		},
		Entry("a client certificate", "", "not for a kubelet's serving", func() { request.Spec.SignerName = certificatesv1.KubeAPIServerClientKubeletSignerName }),
		Entry("a Node without a Machine", "", "not the kubelet of any Machine", func() { request = csrtest.Serving("control-plane", "10.0.0.5") }),
		Entry("an empty Node name, which an unlabelled Machine does not claim", "", "any Machine", func() { request = csrtest.Serving("", "10.0.0.5") }),
		Entry("a Machine that joins in another way", "worker-a", "does not join by kubeadm", func() { machines[0].JoinsByKubeadm = false }),
	)

	It("reports on the requester's own Machine when one kubelet asks in the name of another", func() {
		request.Spec.Username = "system:node:worker-b"
		Expect(review()).To(decision(servingcert.Refused, "worker-b", "subject"))
	})

	It("quotes only the start of a long name", func() {
		request.X509.DNSNames = []string{strings.Repeat("x", 5000)}
		Expect(len(review().Why)).To(BeNumerically("<", 200))
	})
})
