package repair_test

import (
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

// expectHeld checks that MCM's health timeout cannot run out, and that the Machine says why.
func (w *world) expectHeld(name string, why ...string) {
	GinkgoHelper()
	Expect(w.healthClock(name)).To(BeTemporally(">", time.Now()))
	Expect(w.loop.Held(name)).To(ContainSubstring(why[0]))
	Expect(w.Events()).To(ContainElement(event("Normal ReplacementHeld Machine/"+name, why...)))
}

// expectNotHeld checks that MCM is shown the true time.
func (w *world) expectNotHeld(name string) {
	GinkgoHelper()
	Expect(w.healthClock(name)).To(BeTemporally("==", w.machine(name).Status.CurrentStatus.LastUpdateTime.Time))
	Expect(w.loop.Held(name)).To(BeEmpty())
}

var _ = Describe("The replacement of an unhealthy Machine", func() {
	it("is held until the last reset has had its time, and MCM is then woken", func(w *world) {
		w.breakVMs(w.VCD.Break, "a")
		w.Wait(3*resetAfter - 2*moment)
		w.expectHeld("a", "being repaired")
		Expect(w.wakes.Load()).To(BeZero())

		w.Wait(2 * moment)
		w.expectNotHeld("a")
		Expect(w.wakes.Load()).To(BeEquivalentTo(1))
		Expect(w.Events("ReplacementHeld")).To(HaveLen(1))
	})

	it("is not held for longer while resets are frozen, even if the Nodes flap between False and Unknown", func(w *world) {
		w.AddNodes("pool", "b", "c")
		w.breakVMs(w.VCD.Hang, "a", "b", "c")
		w.Wait(3*resetAfter - 2*moment)
		w.setReady("a", corev1.ConditionFalse, v1alpha1.MachineUnknown)
		w.expectHeld("a", "being repaired")

		w.Wait(2 * moment)
		w.expectNotHeld("a")
	})

	it("is not held if its class switches repair off", func(w *world) {
		w.SetClass("pool", `"repair": false`)
		w.breakVMs(w.VCD.PowerOff, "a")
		w.expectNotHeld("a")
		Expect(w.restarts("a")).To(BeZero())
	})

	it("is held by the annotation on the Machine or the fork's on the Node, from the first moment after a restart", func(w *world) {
		w.AddNodes("pool", "b")
		w.annotate("a", api.AnnotationRepair, "false")
		looptest.Edit(w.Nodes(), "b", func(node *corev1.Node) {
			node.Annotations = map[string]string{"worker.fptcloud.com/node-auto-repair": "false"}
		})
		w.Stop()
		w.breakVMs(w.VCD.PowerOff, "a", "b")
		w.Wait(time.Hour)

		w.Restart()
		w.expectHeld("a", "annotation")
		w.expectHeld("b", "annotation")
		w.Wait(4 * resetAfter)
		w.expectHeld("a", "annotation")
		Expect(w.VCD.VMs()).To(HaveEach(HaveField("Boots", 1)))
	})

	it("is held during a pause, after which the repair gets its full time", func(w *world) {
		w.Pause("pool", 4*resetAfter)
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(4*resetAfter - 2*moment)
		w.expectHeld("a", "paused until")
		Expect(w.Events("RepairFrozen")).To(ConsistOf(ContainSubstring("paused until")))

		w.Wait(resetAfter - moment)
		w.expectHeld("a", "being repaired")
		Expect(w.restarts("a")).To(BeZero())
		w.Wait(3 * moment)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("is held while VCD is down, which uses up no attempt", func(w *world) {
		w.refuse("", http.StatusServiceUnavailable)
		w.Wait(untilFrozen)
		w.breakVMs(w.VCD.PowerOff, "a")
		w.Wait(4 * resetAfter)
		w.expectHeld("a", "VCD cannot be reached", "no new VM could be made")
		Expect(w.Events("RepairFrozen")).To(ConsistOf(ContainSubstring("VCD cannot be reached")))
		Expect(w.machine("a").Annotations).NotTo(HaveKey(api.AnnotationRepairs))

		w.VCD.ClearFaults()
		w.Wait(untilFrozen)
		Expect(w.Events("RepairPowerOn")).To(ConsistOf(ContainSubstring("attempt 1 of 2")))
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("is held while the class is invalid", func(w *world) {
		w.SetClass("pool", `"catalogName": ""`)
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(4 * resetAfter)
		w.expectHeld("a", "catalogName", "no new VM could be made")
	})

	it("is held while the Secret is missing, which uses up no attempt", func(w *world) {
		w.DeleteSecret()
		w.breakVMs(w.VCD.PowerOff, "a")
		w.Wait(4 * resetAfter)
		w.expectHeld("a", "secretRef names an existing Secret", "no new VM could be made")
		Expect(w.machine("a").Annotations).NotTo(HaveKey(api.AnnotationRepairs))

		w.SetSecret(map[string]string{"url": ""})
		w.Wait(moment)
		w.expectHeld("a", "secret.url")

		w.SetClass("pool", `"repair": false`)
		w.SetSecret(nil)
		w.Wait(moment)
		w.expectNotHeld("a")
	})

	it("is not delayed by a time in the future that MCM has saved during a hold", func(w *world) {
		w.breakVMs(w.VCD.Hang, "a")
		shown := w.healthClock("a")
		looptest.EditStatus(w.Machines(), "a", func(machine *v1alpha1.Machine) {
			machine.Status.CurrentStatus.LastUpdateTime = metav1.NewTime(shown)
		})
		w.SetClass("pool", `"repair": false`)
		Expect(w.healthClock("a")).To(BeTemporally("~", time.Now(), time.Second))
	})
})
