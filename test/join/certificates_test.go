package join_test

import (
	"context"
	"net/url"
	"regexp"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/csrtest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var beApproved = ConsistOf(certificatesv1.CertificateApproved)

// genuine returns the request that the kubelet of a Machine would send.
func genuine(machine string) *csrtest.Request {
	return csrtest.Serving(machine, s.VM(machine).NICs[0].IP)
}

// csrListings returns the shoot's API server's own count of lists and watches of certificate requests.
func csrListings(ctx context.Context) []string {
	metrics := must(s.Target.Discovery().RESTClient().Get().AbsPath("metrics").DoRaw(ctx))
	return regexp.MustCompile(`(?m)^apiserver_(request_total|longrunning_requests)\{.*resource="certificatesigningrequests".*verb="(LIST|WATCH)".*`).FindAllString(string(metrics), -1)
}

var _ = Describe("A request for a serving certificate", func() {
	It("is approved only if it agrees with a Machine and its VM, whatever the Node says", func(ctx context.Context) {
		s.AddClass("joining", byKubeadm(nil))
		s.AddMachine(workerA, "joining")
		s.AddMachine(workerB, "joining")
		s.AwaitRunning(2)
		own, neighbour := s.VM(workerA).NICs[0].IP, s.VM(workerB).NICs[0].IP

		claim := `{"status": {"addresses": [{"type": "ExternalIP", "address": "192.0.2.7"}]}}`
		node := must(s.Target.CoreV1().Nodes().PatchStatus(ctx, workerA, []byte(claim)))
		Expect(node.Status.Addresses).To(ContainElement(HaveField("Address", "192.0.2.7")))

		forgeries := []struct {
			name, why string
			change    func(*csrtest.Request)
		}{
			{"other-name", `DNS name "` + workerB, func(r *csrtest.Request) { r.X509.DNSNames = []string{workerB} }},
			{"other-subject", "CN=system:node:" + workerB, func(r *csrtest.Request) { r.X509.Subject.CommonName = "system:node:" + workerB }},
			{"other-address", "address " + neighbour, func(r *csrtest.Request) { *r = *csrtest.Serving(workerA, neighbour) }},
			{"node-address", "address 192.0.2.7", func(r *csrtest.Request) { *r = *csrtest.Serving(workerA, own, "192.0.2.7") }},
			{"other-requester", `requester is "alice"`, func(r *csrtest.Request) { r.Spec.Username = "alice" }},
			{"no-node-group", "groups", func(r *csrtest.Request) { r.Spec.Groups = nil }},
			{"extra-name", "kubernetes.default", func(r *csrtest.Request) { r.X509.DNSNames = append(r.X509.DNSNames, "kubernetes.default") }},
			{"extra-uri", "such as a URI", func(r *csrtest.Request) { r.X509.URIs = []*url.URL{{Scheme: "spiffe", Host: "example.com"}} }},
		}
		for _, forgery := range forgeries {
			request := genuine(workerA)
			forgery.change(request)
			s.SendCSR(forgery.name, request)
			awaitEvent(workerA, "Warning CertificateRefused", forgery.name, forgery.why)
		}
		client := genuine(workerA)
		client.Spec.SignerName = certificatesv1.KubeAPIServerClientSignerName
		s.SendCSR("other-signer", client)

		s.SendCSR("control-plane", csrtest.Serving("control-plane", "192.0.2.1"))
		Eventually(func() (*corev1.EventList, error) {
			return s.Target.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=control-plane"})
		}).Should(HaveField("Items", ConsistOf(HaveField("Message", ContainSubstring("not the kubelet of any Machine")))))

		s.SendCSR("renewal", genuine(workerA))
		Eventually(s.CSRConditions("renewal")).Should(beApproved)
		for _, forgery := range forgeries {
			Expect(s.CSRConditions(forgery.name)()).To(BeEmpty(), forgery.name)
		}
		Expect(s.CSRConditions("other-signer")()).To(BeEmpty())
		Expect(s.CSRConditions("control-plane")()).To(BeEmpty())
		Expect(s.Get(s.Controller.URL() + "/metrics")()).To(MatchRegexp(`mcm_vcd_serving_certificate_requests_total\{result="refused"\} [1-9]`))
	})

	It("waits while VCD cannot be read, and is refused once the Machine is being deleted", func() {
		s.AddClass("joining", byKubeadm(nil))
		s.AddMachine(workerA, "joining")
		s.AwaitRunning(1)

		Expect(s.VCD.AddFault(vcdsim.Fault{Method: "GET", VM: workerA, Effect: vcdsim.Refuse, Status: 400, Message: "out of order"})).To(Succeed())
		s.SendCSR("during-outage", genuine(workerA))
		awaitEvent(workerA, "Warning CertificateCheckFailed", "during-outage", "out of order")
		Expect(s.CSRConditions("during-outage")()).To(BeEmpty())
		s.VCD.ClearFaults()
		Eventually(s.CSRConditions("during-outage")).Should(beApproved)

		late := genuine(workerA)
		s.HoldDeletes()
		s.DeleteMachine(workerA)
		s.SendCSR("late", late)
		awaitEvent(workerA, "Warning CertificateRefused", "late", "being deleted")
		Expect(s.CSRConditions("late")()).To(BeEmpty())
	})

	It("is not even listed until a class joins by kubeadm", func(ctx context.Context) {
		s.Controller.Stop()
		Eventually(csrListings).WithArguments(ctx).ShouldNot(ContainElement(MatchRegexp(`^apiserver_longrunning.* [1-9]`)))
		before := csrListings(ctx)
		s.RestartController()

		s.AddClass("plain", nil)
		s.AddMachine(workerA, "plain")
		s.AwaitRunning(1)
		s.SendCSR("request", genuine(workerA))
		s.AddMachine(workerB, "plain")
		s.AwaitRunning(2)
		Expect(csrListings(ctx)).To(Equal(before))

		s.AddClass("joining", byKubeadm(nil))
		awaitEvent(workerA, "Normal CertificateIgnored", "does not join by kubeadm")
		Expect(csrListings(ctx)).NotTo(Equal(before))
		Expect(s.CSRConditions("request")()).To(BeEmpty())
	})

	It("waits for the rights of rbac-join.yaml, without holding up the Machines", func(ctx context.Context) {
		bindings := s.Target.RbacV1().ClusterRoleBindings()
		binding := must(bindings.Get(ctx, "machine-controller-manager:join", metav1.GetOptions{}))
		Expect(bindings.Delete(ctx, binding.Name, metav1.DeleteOptions{})).To(Succeed())
		binding.ResourceVersion = ""
		restore := sync.OnceFunc(func() { must(bindings.Create(context.Background(), binding, metav1.CreateOptions{})) })
		DeferCleanup(restore)

		s.AddClass("joining", byKubeadm(nil))
		s.AddMachine(workerA, "joining")
		s.AwaitRunning(1)
		s.SendCSR("request", genuine(workerA))
		awaitEvent("joining", "Warning CertificateRightsMissing", "kubernetes/rbac-join.yaml")

		restore()
		Eventually(s.CSRConditions("request")).Should(beApproved)
	})
})
