package join_test

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	sampleFile   = "machine-class-kubeadm.yaml"
	sampleClass  = "vcd-kubeadm"
	kubeadmGroup = "system:bootstrappers:kubeadm:default-node-token"
)

// joinTokens returns the bootstrap tokens with which kubeadm can join.
func joinTokens(ctx context.Context) (tokens []corev1.Secret) {
	all := must(s.Target.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)}))
	for _, token := range all.Items {
		if strings.Contains(string(token.Data["auth-extra-groups"]), kubeadmGroup) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func tokenOf(machine string) OmegaMatcher {
	return HaveField("Data", HaveKeyWithValue("description", ContainSubstring("/"+machine+" ")))
}

// awaitCertificates waits until the kubelet of each Machine has sent one request, and it is approved.
func awaitCertificates(ctx context.Context, machines []v1alpha1.Machine) {
	GinkgoHelper()
	var wanted []OmegaMatcher
	for _, machine := range machines {
		wanted = append(wanted, And(
			HaveField("Spec.Username", "system:node:"+machine.Name),
			HaveField("Status.Conditions", ConsistOf(HaveField("Type", certificatesv1.CertificateApproved))),
		))
	}
	Eventually(s.Target.CertificatesV1().CertificateSigningRequests().List).WithArguments(ctx, metav1.ListOptions{}).Should(HaveField("Items", ConsistOf(wanted)))
}

// newRelay returns another address of the shoot's API server, as a load balancer would have.
func newRelay() *loopback.Link {
	relay := must(loopback.NewLink(must(url.Parse(s.TargetConfig.Host)).Host))
	DeferCleanup(relay.Close)
	return relay
}

var _ = Describe("A class that joins by kubeadm, with a Secret without userData,", func() {
	BeforeEach(func() { s.Patch("secret", shoot.SecretName, `{"data": {"userData": null}}`) })

	It("gives a pool Nodes that register with their provider ID, labels, taints and topology", func(ctx context.Context) {
		// MCM adds labels and taints to a Node later anyway, so only its first state shows what the kubelet did.
		nodes := must(s.Target.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: "0"}))
		defer nodes.Stop()

		const role = "node-role.kubernetes.io/worker" // A kubelet that is given this label does not start.
		taint := corev1.Taint{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule}
		s.ApplySamples(sampleFile)
		s.AddPool("pool", sampleClass, 3, func(pool *v1alpha1.MachineDeployment) {
			node := &pool.Spec.Template.Spec.NodeTemplateSpec
			node.Labels, node.Spec.Taints = map[string]string{"team": "blue", role: ""}, []corev1.Taint{taint}
		})
		machines := s.AwaitRunning(3)

		registered := map[string]*corev1.Node{}
		for len(registered) < len(machines) {
			var change watch.Event
			Eventually(nodes.ResultChan()).Should(Receive(&change))
			Expect(change.Type).NotTo(Equal(watch.Error), "the watch has failed: %v", change.Object)
			if change.Type == watch.Added {
				node := change.Object.(*corev1.Node)
				registered[node.Name] = node
			}
		}
		for _, machine := range machines {
			node := registered[machine.Name]
			Expect(node.Spec.ProviderID).To(Equal(machine.Spec.ProviderID))
			Expect(node.Spec.Taints).To(ContainElement(taint))
			Expect(node.Labels).To(And(
				HaveKeyWithValue("team", "blue"), HaveKeyWithValue(corev1.LabelTopologyZone, "zone-a"), HaveKeyWithValue(corev1.LabelTopologyRegion, "region-1")))
			Eventually(s.Node(machine.Name)).Should(HaveField("Labels", HaveKey(role)))
			awaitEvent(machine.Name, "Normal CertificateApproved")
		}
		awaitCertificates(ctx, machines)
		Eventually(joinTokens).WithArguments(ctx).Should(BeEmpty())
	})

	It("joins each system that the installer knows, with a static address or by DHCP", func(ctx context.Context) {
		for name, changes := range map[string]shoot.Spec{
			"ubuntu-dhcp":   {"ipMode": "DHCP"},
			"debian-static": {"vAppTemplateName": vcdsim.DebianTemplate},
			"flatcar-dhcp":  {"vAppTemplateName": vcdsim.FlatcarTemplate, "ipMode": "DHCP"},
		} {
			s.AddClassFrom(sampleFile, name, changes)
			s.AddMachine(name, name)
		}
		awaitCertificates(ctx, s.AwaitRunning(3))
	})

	It("gives each Machine a token of its own, until it has joined or is deleted", func(ctx context.Context) {
		s.ApplySamples(sampleFile)
		// MCM would give Machines whose names end alike one token to share. Their guests never boot.
		for _, name := range []string{workerA, workerB} {
			s.BeginMachine(name, sampleClass)
			Expect(s.VCD.Break(name)).To(Succeed())
			s.VCD.ClearFaults()
			Eventually(s.Machine(name)).Should(shoot.InPhase(v1alpha1.MachinePending))
		}
		s.AddMachine("worker-c", sampleClass)
		Eventually(s.Machine("worker-c")).Should(shoot.InPhase(v1alpha1.MachineRunning))

		Eventually(joinTokens).WithArguments(ctx).Should(ConsistOf(tokenOf(workerA), tokenOf(workerB)))
		tokens := joinTokens(ctx)
		Expect(tokens[0].Data["token-secret"]).NotTo(Equal(tokens[1].Data["token-secret"]))
		for _, token := range tokens {
			Expect(string(token.Data["auth-extra-groups"])).To(Equal(kubeadmGroup))
			Expect(time.Parse(time.RFC3339, string(token.Data["expiration"]))).To(BeTemporally("~", token.CreationTimestamp.Add(15*time.Minute), 15*time.Minute))
		}

		s.DeleteMachine(workerA)
		Eventually(joinTokens).WithArguments(ctx).Should(ConsistOf(tokenOf(workerB)))

		By("deleting a Machine while no controller runs")
		s.Controller.Stop()
		s.DeleteMachine(workerB)
		s.RestartController()
		Eventually(joinTokens).WithArguments(ctx).Should(BeEmpty())
	})

	It("uses the endpoint that the class names, and says in the Machine's description where a join stopped", func() {
		relay := newRelay()
		relay.Cut()
		s.AddClassFrom(sampleFile, "relayed", byKubeadm(shoot.Spec{"endpoint": relay.Address()}))
		s.AddMachine("cut-off", "relayed")
		Eventually(s.Run).WithArguments("describe", "machine", "cut-off").Should(
			MatchRegexp(`BootFailed.*1-system: successful.*5-kubeadm-join: failed.*` + regexp.QuoteMeta(relay.Address())))
		Expect(s.Nodes()).To(BeEmpty())

		s.DeleteMachine("cut-off")
		Expect(relay.Restore()).To(Succeed())
		s.AddMachine("connected", "relayed")
		s.AwaitRunning(1)
	})

	DescribeTable("is refused before any clone or token",
		func(ctx context.Context, changes shoot.Spec, parts ...string) {
			clones := s.CountClones()
			s.AddClassFrom(sampleFile, "unfit", changes)
			s.AddMachine(workerA, "unfit")
			Eventually(s.Machine(workerA)).Should(shoot.Saying(parts...))
			Expect(clones()).To(BeZero())
			Expect(joinTokens(ctx)).To(BeEmpty())

			By("mending the class")
			s.EditClass("unfit", shoot.Spec{"vAppTemplateName": vcdsim.Template, "join": shoot.Spec{"version": nil}})
			s.AwaitRunning(1)
		},
		Entry("for a kubelet that is newer than the cluster", byKubeadm(shoot.Spec{"version": "v1.99.0"}), "v1.99.0", "skew policy"),
		Entry("for a kubelet that is too old", byKubeadm(shoot.Spec{"version": "v1.28.0"}), "v1.28.0", "skew policy"),
		Entry("for a system that the installer does not know", shoot.Spec{"vAppTemplateName": vcdsim.RockyTemplate}, "Rocky", "only Ubuntu, Debian and Flatcar"),
	)
})
