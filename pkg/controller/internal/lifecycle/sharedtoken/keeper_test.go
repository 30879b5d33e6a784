package sharedtoken_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle/sharedtoken"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

// The specs of package lifecycle show the Keeper together with MCM's library. These show it on its own.
func TestSharedToken(t *testing.T) { looptest.RunSpecs(t, "Shared tokens") }

var name = join.MCMTokenSecret("aaa-1")

func newToken(secret string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem}, Data: map[string][]byte{
		"token-secret": []byte(secret), "expiration": []byte(time.Now().Add(looptest.CreationTimeout).Format(time.RFC3339)),
	}}
}

// share makes two Machines, five minutes apart, and the first one's token. It returns the library's client.
func share(w *looptest.World) (library typedcorev1.SecretInterface) {
	w.Start(func() {
		keeper := sharedtoken.NewKeeper(w.Store, w.Driver.JoinDeadline)
		library = keeper.Secrets(w.Store.Target.CoreV1().Secrets(metav1.NamespaceSystem))
		w.Go(keeper.Run)
	})
	looptest.Create(w.Machines(), looptest.NewMachine("aaa-1", "pool"))
	looptest.Create(library, newToken("first"))
	w.Wait(5 * time.Minute)
	looptest.Create(w.Machines(), looptest.NewMachine("aaa-2", "pool"))
	return library
}

func stored(w *looptest.World) *corev1.Secret {
	return looptest.Get(w.TargetClient().CoreV1().Secrets(metav1.NamespaceSystem), name)
}

// loseToken has an extension of the token fail between its delete and its create.
func loseToken(w *looptest.World, library typedcorev1.SecretInterface) {
	GinkgoHelper()
	w.Target.Fail(func(request clienttesting.Action) error {
		if request.GetVerb() == "create" {
			return errors.New("etcd is full")
		}
		return nil
	})
	Expect(library.Get(w.Ctx, name, metav1.GetOptions{})).Error().To(MatchError(ContainSubstring("etcd is full")))
	w.Wait(0)
	Expect(stored(w)).To(BeNil())
	w.Target.Fail(nil)
}

var _ = Describe("A token that two Machines share", func() {
	isTheFirst := HaveField("Data", HaveKeyWithValue("token-secret", BeEquivalentTo("first")))

	looptest.It("is extended for the later Machine, and deleted only for the last to join", func(w *looptest.World) {
		library := share(w)
		Expect(looptest.Get(library, name)).To(isTheFirst)
		Expect(stored(w).Data).To(Equal(newToken("first").Data))

		looptest.Delete(library, name)
		Expect(stored(w)).To(isTheFirst)
		w.SetPhase("aaa-1", v1alpha1.MachineRunning)
		looptest.Delete(library, name)
		Expect(stored(w)).To(BeNil())
	})

	looptest.It("is stored again after a failure, even if the library never asks for it", func(w *looptest.World) {
		loseToken(w, share(w))
		w.Wait(time.Minute)
		Expect(stored(w)).To(isTheFirst)
	})

	looptest.It("wins over a new one that the library makes while it is missing", func(w *looptest.World) {
		library := share(w)
		loseToken(w, library)
		_, err := library.Create(w.Ctx, newToken("second"), metav1.CreateOptions{})
		Expect(err).To(MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"))
		Expect(stored(w)).To(isTheFirst)
	})
})
