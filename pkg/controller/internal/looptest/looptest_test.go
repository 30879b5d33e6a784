package looptest_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestLoopTest(t *testing.T) { looptest.RunSpecs(t, "The harness for loops") }

var _ = Describe("The fake API server", func() {
	looptest.It("refuses a write from an old copy", func(w *looptest.World) {
		old := w.AddClass("pool")
		w.Pause("pool", time.Hour)
		_, err := w.Classes().Update(w.Ctx, old, metav1.UpdateOptions{})
		Expect(err).To(MatchError(apierrors.IsConflict, "IsConflict"))
	})

	looptest.It("starts a generation only for a change outside the metadata and the status", func(w *looptest.World) {
		w.AddClass("pool")
		w.Pause("pool", time.Hour)
		Expect(looptest.Get(w.Classes(), "pool").Generation).To(BeEquivalentTo(1))
		w.SetClass("pool", `"antiAffinity": "preferred"`)
		Expect(looptest.Get(w.Classes(), "pool").Generation).To(BeEquivalentTo(2))
	})

	looptest.It("changes the status only through its subresource", func(w *looptest.World) {
		looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
		looptest.Edit(w.Machines(), "a", func(m *v1alpha1.Machine) { m.Status.CurrentStatus.Phase = v1alpha1.MachineFailed })
		looptest.EditStatus(w.Machines(), "a", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "id" })
		Expect(looptest.Get(w.Machines(), "a")).To(And(HaveField("Spec.ProviderID", ""), HaveField("Status.CurrentStatus.Phase", BeEmpty())))
	})

	looptest.It("keeps a deleted object until its finalizers are gone", func(w *looptest.World) {
		class := looptest.NewClass("pool")
		class.Finalizers = []string{"example.com/held"}
		looptest.Create(w.Classes(), class)
		looptest.Delete(w.Classes(), "pool")
		Expect(w.Store.CachedClass("pool").DeletionTimestamp).NotTo(BeNil())
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Finalizers = nil })
		Expect(w.Store.CachedClass("pool")).To(BeNil())
	})

	looptest.It("fails only the controller's requests", func(w *looptest.World) {
		w.Seed.Fail(func(clienttesting.Action) error { return errors.New("down") })
		w.AddClass("pool")
		Expect(w.Store.Class(w.Ctx, "pool")).Error().To(MatchError("down"))
	})
})

var _ = Describe("A World", func() {
	looptest.It("makes and removes nodes with the real driver", func(w *looptest.World) {
		w.AddClass("pool")
		w.AddNodes("pool", "a")
		Expect(w.VM("a").Status).To(Equal("POWERED_ON"))
		Expect(w.Events("VMStarted")).To(ConsistOf(looptest.Event("Normal VMStarted Machine/a: ")))
		w.RemoveNodes("a")
		Expect(w.VCD.VMs()).To(BeEmpty())
	})

	looptest.It("ends the loops at a stop, and shows them every object again at a restart", func(w *looptest.World) {
		var running, added atomic.Int32
		w.AddClass("pool")
		w.Start(func() {
			looptest.Watch(w.Informers.Classes, func(_, _ *v1alpha1.MachineClass) { added.Add(1) })
			w.Go(func(ctx context.Context) {
				running.Add(1)
				<-ctx.Done()
				running.Add(-1)
			})
		})
		w.Stop()
		Expect(running.Load()).To(BeZero())
		w.Restart()
		Expect(running.Load()).To(BeEquivalentTo(1))
		Expect(added.Load()).To(BeEquivalentTo(2))
	})
})
