package lifecycle_test

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	library "github.com/gardener/machine-controller-manager/pkg/util/provider/machinecontroller"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate"
)

func (h *host) addSecret(name string, data map[string]string) *corev1.SecretReference {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}
	Expect(server.Client.CoreV1().Secrets(h.Store.Namespace).Create(h.ctx, secret, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	return &corev1.SecretReference{Namespace: h.Store.Namespace, Name: name}
}

// addClassOf makes the class that addMachine uses.
func (h *host) addClassOf(providerSpec string, secret, credentials *corev1.SecretReference) {
	GinkgoHelper()
	template, _ := nodetemplate.Complete(&v1alpha1.MachineClass{})
	Expect(h.Store.API.MachineClasses(h.Store.Namespace).Create(h.ctx, &v1alpha1.MachineClass{
		ObjectMeta: metav1.ObjectMeta{Name: "class", Finalizers: []string{library.MCMFinalizerName}},
		Provider:   "VCD", SecretRef: secret, CredentialsSecretRef: credentials, NodeTemplate: template,
		ProviderSpec: runtime.RawExtension{Raw: []byte(providerSpec)},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
}

var _ = Describe("A class that joins by kubeadm, whose Secret has no userData", func() {
	const joins = `{"join": "kubeadm"}`
	login := map[string]string{"password": "p"}

	It("gets no Machine from the library", func() {
		h := newHost()
		h.addClassOf(joins, h.addSecret("login", login), nil)
		h.startBare().addMachine("worker")
		Eventually(logs).Should(gbytes.Say("userdata field not found"))
		Expect(h.driver.creates.Load()).To(BeZero())
	})

	It("gets them with the shim, and its Secret gains only the finalizer", func() {
		h := newHost()
		h.addClassOf(joins, h.addSecret("login", login), nil)
		h.startShimmed().addMachine("worker")
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineAvailable))
		Eventually(func() (*corev1.Secret, error) {
			return server.Client.CoreV1().Secrets(h.Store.Namespace).Get(h.ctx, "login", metav1.GetOptions{})
		}).Should(And(HaveField("Finalizers", Not(BeEmpty())), HaveField("Data", Not(HaveKey("userData")))))
	})

	It("keeps the user data of its other Secret", func() {
		h := newHost()
		given := make(chan string, 100)
		h.driver.onCreate = func(_ context.Context, req *mcm.CreateMachineRequest) error {
			given <- string(req.Secret.Data["userData"])
			return nil
		}
		h.addClassOf(joins, h.addSecret("data", map[string]string{"userData": "#!/bin/sh"}), h.addSecret("login", login))
		h.startShimmed().addMachine("worker")
		Eventually(given).Should(Receive(Equal("#!/bin/sh")))
	})
})

var _ = Describe("The token for user data that runs kubeadm join", func() {
	groupsFor := func(h *host, machine, userData string) string {
		GinkgoHelper()
		h.addClassOf("{}", h.addSecret("data", map[string]string{"userData": userData}), nil)
		h.addPending(machine)
		return string(h.token(machine).Data["auth-extra-groups"])
	}
	const byHand = "#cloud-config\nruncmd: [[kubeadm, join, --token, <<BOOTSTRAP_TOKEN>>]]"

	It("lacks kubeadm's group in the library", func() {
		Expect(groupsFor(newHost().withTarget().startBare(), "eee-1", byHand)).To(BeEmpty())
	})

	It("has it with the shim, beside those of the flag", func() {
		h := newHost().withTarget()
		h.Settings.BootstrapTokenAuthExtraGroups = "system:bootstrappers:own"
		Expect(groupsFor(h.startShimmed(), "fff-1", byHand)).To(Equal("system:bootstrappers:own," + join.TokenGroup))
	})

	It("is the only one to get it", func() {
		Expect(groupsFor(newHost().withTarget().startShimmed(), "ggg-1", "#!/bin/sh\ngardener-node-agent bootstrap")).To(BeEmpty())
	})
})
