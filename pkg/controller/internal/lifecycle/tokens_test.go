package lifecycle_test

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// token returns the bootstrap token that the library made for a Machine, or nil.
func (h *host) token(machine string) *corev1.Secret {
	list, err := server.Client.CoreV1().Secrets(metav1.NamespaceSystem).List(h.ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	for _, token := range list.Items {
		if strings.Contains(string(token.Data["description"]), strconv.Quote(machine)) {
			return &token
		}
	}
	return nil
}

func (h *host) addPending(name string, edits ...func(*v1alpha1.Machine)) {
	GinkgoHelper()
	h.addMachine(name, edits...)
	Eventually(h.machine(name)).Should(inPhase(v1alpha1.MachinePending))
}

func (h *host) join(name string) {
	GinkgoHelper()
	Expect(server.Client.CoreV1().Nodes().Create(h.ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	Eventually(h.machine(name)).Should(inPhase(v1alpha1.MachineRunning))
}

// A token is named after the first three of the last five characters of a name.
// All specs share the shoot, so each has three of its own.
var _ = Describe("A token that two Machines share", func() {
	Context("when the first has joined", func() {
		It("is deleted by the library", func() {
			h := newHost().withTarget().startBare()
			h.addPending("aaa-1")
			h.addPending("aaa-2")
			Expect(h.token("aaa-2")).To(BeNil())

			h.join("aaa-1")
			Expect(h.token("aaa-1")).To(BeNil())
		})

		It("is kept with the shim, until the second has too", func() {
			h := newHost().withTarget().startShimmed()
			h.addPending("bbb-1")
			h.addPending("bbb-2")

			h.join("bbb-1")
			Expect(h.token("bbb-1")).NotTo(BeNil())
			h.join("bbb-2")
			Expect(h.token("bbb-1")).To(BeNil())
		})
	})

	Context("when the second times out later", func() {
		const first, second = 10 * time.Minute, time.Hour
		within := func(timeout time.Duration) func(*v1alpha1.Machine) {
			return func(m *v1alpha1.Machine) {
				m.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: timeout}}
			}
		}
		share := func(h *host, prefix string) (before, after *corev1.Secret) {
			h.addPending(prefix+"-1", within(first))
			before = h.token(prefix + "-1")
			h.addPending(prefix+"-2", within(second))
			return before, h.token(prefix + "-1")
		}

		It("expires with the first in the library", func() {
			before, after := share(newHost().withTarget().startBare(), "ccc")
			Expect(after.Data).To(Equal(before.Data))
		})

		It("is not lost with the shim when storing it again fails", func() {
			h := newHost().withTarget()
			h.JoinDeadline = func(m *v1alpha1.Machine) time.Time {
				return m.CreationTimestamp.Add(m.Spec.MachineCreationTimeout.Duration)
			}
			var refusing atomic.Bool
			h.Store.Target = kubernetes.NewForConfigOrDie(intercepted(func(req *http.Request) error {
				if refusing.Load() && req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/secrets") {
					return errors.New("the API server is down")
				}
				return nil
			}))
			h.startShimmed().addPending("lll-1", within(first))
			before := h.token("lll-1")

			refusing.Store(true)
			h.addMachine("lll-2", within(second))
			Eventually(logs.Contents).Should(ContainSubstring("the API server is down"))
			Expect(h.token("lll-1")).To(BeNil())

			refusing.Store(false)
			Eventually(h.machine("lll-2")).Should(inPhase(v1alpha1.MachinePending))
			Expect(h.token("lll-1")).To(HaveField("Data", HaveKeyWithValue("token-secret", before.Data["token-secret"])))
		})

		It("stays the same, and lasts for the second, with the shim", func() {
			h := newHost().withTarget()
			h.JoinDeadline = func(m *v1alpha1.Machine) time.Time {
				return m.CreationTimestamp.Add(m.Spec.MachineCreationTimeout.Duration)
			}
			before, after := share(h.startShimmed(), "ddd")

			later, err := h.machine("ddd-2")()
			Expect(err).NotTo(HaveOccurred())
			Expect(time.Parse(time.RFC3339, string(after.Data["expiration"]))).To(BeTemporally("==", h.JoinDeadline(later)))
			Expect(after.Data["token-secret"]).To(Equal(before.Data["token-secret"]))
			Expect(after.Type).To(Equal(corev1.SecretTypeBootstrapToken))
		})
	})
})
