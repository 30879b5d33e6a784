package store_test

import (
	"errors"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

func TestStore(t *testing.T) { looptest.RunSpecs(t, "Store") }

func secret(name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: looptest.Namespace}, Data: data}
}

var _ = Describe("A class's Secrets", func() {
	looptest.It("are merged so that the credentials win, and one that is missing adds nothing", func(w *looptest.World) {
		class := looptest.NewClass("pool")
		class.CredentialsSecretRef = &corev1.SecretReference{Namespace: looptest.Namespace, Name: "login"}
		Expect(w.Store.SecretOf(class).Data).To(HaveKeyWithValue("username", BeEquivalentTo(vcdsim.User)))

		looptest.Create(w.Secrets(), secret("login", map[string][]byte{"username": []byte("other")}))
		Expect(w.Store.SecretOf(class).Data).To(And(HaveKeyWithValue("username", BeEquivalentTo("other")), HaveKey("url")))
		Expect(w.Store.HasVCDAddress(class)).To(BeTrue())

		w.DeleteSecret()
		Expect(w.Store.SecretOf(class).Data).To(HaveLen(1))
		Expect(w.Store.HasVCDAddress(class)).To(BeFalse())
	})

	looptest.It("affect the class only when their data changes", func(w *looptest.World) {
		w.AddClass("pool")
		old, edited := secret(looptest.SecretName, nil), secret(looptest.SecretName, map[string][]byte{"org": []byte("new")})
		finalized := old.DeepCopy()
		finalized.Finalizers = []string{"example.com/held"}

		Expect(w.Store.ClassesAffectedBy(nil, old)).To(ConsistOf("pool"))
		Expect(w.Store.ClassesAffectedBy(old, edited)).To(ConsistOf("pool"))
		Expect(w.Store.ClassesAffectedBy(old, nil)).To(ConsistOf("pool"))
		Expect(w.Store.ClassesAffectedBy(old, finalized)).To(BeEmpty())
		Expect(w.Store.ClassesAffectedBy(nil, secret("unrelated", nil))).To(BeEmpty())
	})
})

var _ = Describe("A read from the API server", func() {
	looptest.It("tells an absent object from a failure", func(w *looptest.World) {
		Expect(w.Store.Machine(w.Ctx, "absent")).To(BeNil())
		Expect(w.Store.Class(w.Ctx, "absent")).To(BeNil())
		Expect(w.Store.Node(w.Ctx, "absent")).To(BeNil())
		w.Seed.Fail(func(clienttesting.Action) error { return errors.New("down") })
		Expect(w.Store.Machine(w.Ctx, "absent")).Error().To(MatchError("down"))
	})
})

var _ = Describe("Annotate", func() {
	looptest.It("brings a current copy up to date, so that MCM's next write does not conflict", func(w *looptest.World) {
		machine := looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
		Expect(w.Store.Annotate(w.Ctx, machine, "key", "value")).To(Succeed())
		Expect(machine.Annotations).To(HaveKeyWithValue("key", "value"))
		Expect(machine).To(Equal(looptest.Get(w.Machines(), "a")))
	})

	looptest.It("writes from an old copy too, but leaves that copy old", func(w *looptest.World) {
		machine := looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
		w.SetPhase("a", v1alpha1.MachinePending)
		Expect(w.Store.Annotate(w.Ctx, machine, "key", "value")).To(Succeed())
		Expect(looptest.Get(w.Machines(), "a").Annotations).To(HaveKeyWithValue("key", "value"))
		Expect(machine.Annotations).To(BeEmpty())
	})

	looptest.It("does not write to a later Machine of the same name", func(w *looptest.World) {
		machine := looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
		looptest.Delete(w.Machines(), "a")
		looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
		Expect(w.Store.Annotate(w.Ctx, machine, "key", "value")).NotTo(Succeed())
		Expect(looptest.Get(w.Machines(), "a").Annotations).To(BeEmpty())
	})
})

var _ = Describe("A ledger", func() {
	ledger := store.Ledger{Annotation: "example.com/things", Finalizer: "example.com/cleanup"}
	const theirs = "example.com/theirs"
	current := func(w *looptest.World) *v1alpha1.MachineClass { return looptest.Get(w.Classes(), "pool") }
	addClass := func(w *looptest.World) {
		class := looptest.NewClass("pool")
		class.Finalizers = []string{theirs}
		looptest.Create(w.Classes(), class)
	}

	looptest.It("has its finalizer for as long as it has a value", func(w *looptest.World) {
		addClass(w)
		Expect(w.Store.WriteLedger(w.Ctx, current(w), ledger, "thing")).To(Succeed())
		Expect(current(w).Finalizers).To(ConsistOf(theirs, ledger.Finalizer))
		Expect(current(w).Annotations).To(HaveKeyWithValue(ledger.Annotation, "thing"))

		Expect(w.Store.WriteLedger(w.Ctx, current(w), ledger, "")).To(Succeed())
		Expect(current(w).Finalizers).To(ConsistOf(theirs))
		Expect(current(w).Annotations).To(BeEmpty())
	})

	looptest.It("costs no request if nothing changes", func(w *looptest.World) {
		addClass(w)
		w.Clients.Machines.ClearActions()
		Expect(w.Store.WriteLedger(w.Ctx, current(w), ledger, "")).To(Succeed())
		Expect(w.Clients.Machines.Actions()).To(BeEmpty())
	})

	looptest.It("adds no finalizer to a class that is being deleted", func(w *looptest.World) {
		addClass(w)
		looptest.Delete(w.Classes(), "pool")
		Expect(w.Store.WriteLedger(w.Ctx, current(w), ledger, "thing")).To(Succeed())
		Expect(current(w).Finalizers).To(ConsistOf(theirs))
	})

	looptest.It("is edited again after another writer has come first, and loses nothing of theirs", func(w *looptest.World) {
		addClass(w)
		edits := 0
		Expect(w.Store.EditLedger(w.Ctx, "pool", ledger, func(*v1alpha1.MachineClass) (string, error) {
			if edits++; edits == 1 {
				looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Finalizers = append(class.Finalizers, "example.com/late") })
			}
			return "thing", nil
		})).To(Succeed())
		Expect(current(w).Finalizers).To(ConsistOf(theirs, "example.com/late", ledger.Finalizer))
	})
})
