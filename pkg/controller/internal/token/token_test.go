package token_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/token"
)

func TestToken(t *testing.T) { looptest.RunSpecs(t, "The token loop") }

const kubeadm = `"join": {"method": "kubeadm"}`

// start runs the loop with the Pending Machine "a", which has been issued a token.
func start(w *looptest.World) {
	GinkgoHelper()
	w.Start(func() {
		l := token.New(token.Config{Store: w.Store, Expiry: w.Driver.JoinDeadline})
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
	w.AddClass("pool", kubeadm)
	machine := looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
	Expect(join.NewTarget(w.TargetClient()).Token(w.Ctx, machine, w.Driver.JoinDeadline(machine))).Error().NotTo(HaveOccurred())
	w.SetPhase("a", v1alpha1.MachinePending)
	Expect(tokens(w)).To(HaveLen(1))
}

func tokens(w *looptest.World) []corev1.Secret {
	GinkgoHelper()
	secrets, err := w.TargetClient().CoreV1().Secrets(metav1.NamespaceSystem).List(w.Ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	return secrets.Items
}

var _ = Describe("The token loop", func() {
	DescribeTable("deletes the token of a Machine", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			change(w)
			Expect(tokens(w)).To(BeEmpty())
		})
	},
		Entry("that has joined", func(w *looptest.World) { w.Join("a") }),
		Entry("that has failed", func(w *looptest.World) { w.SetPhase("a", v1alpha1.MachineFailed) }),
		Entry("that has gone", func(w *looptest.World) { looptest.Delete(w.Machines(), "a") }),
		Entry("whose class has gone", func(w *looptest.World) { looptest.Delete(w.Classes(), "pool"); w.Join("a") }),
		Entry("whose class is paused", func(w *looptest.World) { w.Pause("pool", time.Hour); w.Join("a") }),
		Entry("whose class is invalid", func(w *looptest.World) { w.SetClass("pool", kubeadm, `"antiAffinity": "never ever"`); w.Join("a") }),
		Entry("whose class has no Secret", func(w *looptest.World) { w.DeleteSecret(); w.Join("a") }),
		Entry("that has joined while the controller was down", func(w *looptest.World) { w.Stop(); w.Join("a"); w.Restart() }),
	)

	looptest.It("keeps the token while the Machine may still join, also after a restart", func(w *looptest.World) {
		start(w)
		w.SetPhase("a", v1alpha1.MachineCrashLoopBackOff)
		w.Restart()
		w.Wait(10 * time.Minute)
		Expect(tokens(w)).To(HaveLen(1))
	})

	looptest.It("tries again until the target cluster answers", func(w *looptest.World) {
		start(w)
		w.Target.Fail(func(clienttesting.Action) error { return errors.New("connection refused") })
		w.Join("a")
		w.Wait(time.Minute)
		Expect(tokens(w)).To(HaveLen(1))
		w.Target.Fail(nil)
		w.Wait(2 * time.Minute)
		Expect(tokens(w)).To(BeEmpty())
	})

	DescribeTable("asks nothing of the target cluster for a Machine", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			change(w)
			Expect(w.Clients.Target.Actions()).To(BeEmpty())
		})
	},
		Entry("whose class does not join by kubeadm", func(w *looptest.World) { w.SetClass("pool"); w.Join("a") }),
		Entry("whose token had expired before a restart", func(w *looptest.World) { w.Stop(); w.Join("a"); w.Wait(time.Hour); w.Restart() }),
	)
})
