package repair_test

import (
	"errors"
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

// repairCounts has every series at zero, as an alert on their increase needs, but for one.
func repairCounts(series string, count float64) map[string]float64 {
	counts := map[string]float64{}
	for _, action := range []string{"power_on", "reset", "replace"} {
		counts["action="+action+",result=done"], counts["action="+action+",result=failed"] = 0, 0
	}
	counts[series] = count
	return counts
}

var _ = Describe("A VM that has stopped", func() {
	it("is powered on at once, even if the whole cluster is down", func(w *world) {
		w.AddNodes("pool", "b", "c")
		w.breakVMs(w.VCD.Suspend, "a")
		w.breakVMs(w.VCD.PowerOff, "b", "c")
		Expect(w.VCD.VMs()).To(HaveExactElements(HaveField("Status", "POWERED_ON"), HaveField("Status", "POWERED_ON"), HaveField("Status", "POWERED_ON")))
		Expect(w.Events()).To(ContainElement(event("Warning RepairPowerOn Machine/a", "suspended (attempt 1 of 2)")))
		Expect(w.Metric("mcm_vcd_repairs_total")).To(Equal(repairCounts("action=power_on,result=done", 3)))

		w.nodeRecovers("a")
		Expect(w.Events("Repaired")).To(ConsistOf(event("Normal Repaired Machine/a")))
	})

	it("is not tried again before resetAfter if the power-on fails, and is left to MCM after the last attempt", func(w *world) {
		w.refuse("action/powerOn", http.StatusBadRequest)
		w.breakVMs(w.VCD.PowerOff, "a")
		w.Wait(resetAfter - 2*moment)
		Expect(w.Events("RepairFailed")).To(HaveLen(1))
		Expect(w.history("a").PowerOns).To(Equal(1))

		w.Wait(5 * resetAfter)
		Expect(w.Metric("mcm_vcd_repairs_total")).To(Equal(repairCounts("action=power_on,result=failed", 2)))
		Expect(w.Events("RepairGaveUp")).To(ConsistOf(ContainSubstring("powered off after 2 attempts")))
		Expect(w.loop.Held("a")).To(BeEmpty())
	})

	it("gets its attempt back if VCD goes down in the middle of it", func(w *world) {
		w.refuse("action/powerOn", http.StatusServiceUnavailable)
		w.breakVMs(w.VCD.PowerOff, "a")
		Expect(w.history("a").PowerOns).To(Equal(1))

		w.refuse("", http.StatusServiceUnavailable)
		w.Wait(15 * time.Minute)
		Expect(w.Events("RepairFailed")).To(HaveLen(1))
		Expect(w.history("a")).To(And(HaveField("PowerOns", 0), HaveField("Last", Not(BeZero()))))
	})

	it("is not powered on while the attempt cannot be saved", func(w *world) {
		w.Seed.Fail(func(request clienttesting.Action) error {
			if request.Matches("update", "machines") {
				return errors.New("etcd is full")
			}
			return nil
		})
		w.breakVMs(w.VCD.PowerOff, "a")
		Expect(w.restarts("a")).To(BeZero())

		w.Seed.Fail(nil)
		w.Wait(time.Minute)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("is powered on before its Node has joined only once the inventory has seen it", func(w *world) {
		looptest.Create(w.Machines(), looptest.NewMachine("new", "pool"))
		w.CreateVM("new")
		Expect(w.VCD.PowerOff("new")).To(Succeed())
		w.Wait(2 * resetAfter)
		Expect(w.restarts("new")).To(BeZero())

		w.loop.VMChanged("new")
		w.Wait(2 * resetAfter)
		Expect(w.restarts("new")).To(Equal(1), "one power-on, and no reset")
	})
})

var _ = Describe("A guest that hangs", func() {
	it("is reset after resetAfter, again after as long, and is then left to MCM", func(w *world) {
		w.breakVMs(w.VCD.Break, "a")
		for resets := range 2 {
			w.Wait(resetAfter - 2*moment)
			Expect(w.restarts("a")).To(Equal(resets))
			w.Wait(2 * moment)
			Expect(w.restarts("a")).To(Equal(resets + 1))
		}
		w.Wait(5 * resetAfter)
		Expect(w.restarts("a")).To(Equal(2))
		Expect(w.Events("RepairReset", "RepairGaveUp")).To(HaveExactElements(
			event("Warning RepairReset", "not been Ready for 3m0s (attempt 1 of 2)"),
			event("Warning RepairReset", "attempt 2 of 2"),
			event("Warning RepairGaveUp", "after 2 resets"),
		))
	})

	it("has its reset forgotten once its Node has been Ready for long enough", func(w *world) {
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(resetAfter)
		w.nodeRecovers("a")
		w.Wait(29 * time.Minute)
		Expect(w.history("a").Resets).To(Equal(1))

		w.Wait(time.Minute)
		Expect(w.machine("a").Annotations).NotTo(HaveKey(api.AnnotationRepairs))
		Expect(w.Events("Repaired")).To(HaveLen(1))
	})

	it("gets no extra reset when the controller restarts in the middle of one", func(w *world) {
		w.SetClass("pool", `"repair": {"resetAfter": "1m", "attempts": 1}`)
		Expect(w.VCD.AddFault(vcdsim.Fault{Path: "action/reset", Effect: vcdsim.HoldTask})).To(Succeed())
		w.breakVMs(w.VCD.Break, "a")
		w.Wait(time.Minute)
		Expect(w.VCD.Stats().RunningTasks).To(Equal(1))

		w.Restart()
		w.VCD.ClearFaults()
		w.Wait(10 * time.Minute)
		Expect(w.restarts("a")).To(Equal(1))
		Expect(w.Events("RepairGaveUp")).To(ConsistOf(ContainSubstring("after 1 resets")))
	})

	it("gets resetAfter anew after a restart", func(w *world) {
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(resetAfter - 2*moment)
		w.Restart()
		w.Wait(resetAfter - moment)
		Expect(w.restarts("a")).To(BeZero())
		w.Wait(2 * moment)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("is not reset if the API server knows that its Node is back, though the cache does not", func(w *world) {
		w.Stop()
		w.Clients.Target.PrependReactor("get", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}, nil
		})
		w.Restart()
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(resetAfter + time.Minute)
		Expect(w.restarts("a")).To(BeZero())
	})

	it("is not reset while most Nodes are down, and gets resetAfter anew once others are back", func(w *world) {
		w.AddNodes("pool", "b", "c")
		w.breakVMs(w.VCD.Hang, "a", "b", "c")
		w.Wait(2 * resetAfter)
		Expect(w.VCD.VMs()).To(HaveEach(HaveField("Boots", 1)))
		Expect(w.Events("RepairFrozen")).To(And(HaveLen(3), HaveEach(ContainSubstring("3 of 3 Nodes are down"))))

		w.nodeRecovers("b")
		w.Wait(resetAfter - time.Minute)
		Expect(w.restarts("a")).To(BeZero())
		w.Wait(time.Minute + moment)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("waits for its turn while as many VMs as allowed are booting after a reset", func(w *world) {
		w.settings.MaxConcurrentResets = 1
		w.Restart()
		w.AddNodes("pool", "b")
		w.breakVMs(w.VCD.Hang, "a")
		w.breakVMs(w.VCD.Hang, "b")
		w.Wait(resetAfter + time.Minute)
		Expect(w.restarts("a")).To(Equal(1))
		Expect(w.restarts("b")).To(BeZero())
		Expect(w.Events("RepairFrozen")).To(ConsistOf(event("Warning RepairFrozen Machine/b", "--repair-max-concurrent-resets")))

		w.nodeRecovers("a")
		w.Wait(moment)
		Expect(w.restarts("b")).To(Equal(1))
	})

	it("is not reset in a pool that preserves failed Machines, until its class asks for repair", func(w *world) {
		w.AddDeployment("workers", "pool")
		looptest.Edit(w.Deployments(), "workers", func(pool *v1alpha1.MachineDeployment) { pool.Spec.AutoPreserveFailedMachineMax = 1 })
		looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { machine.Labels["name"] = "workers" })
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(2 * resetAfter)
		Expect(w.Events("RepairSkipped")).To(ConsistOf(ContainSubstring("autoPreserveFailedMachineMax")))
		Expect(w.restarts("a")).To(BeZero())

		w.SetClass("pool", `"repair": true`)
		w.Wait(moment)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("is not reset if an annotation asks to preserve it, unless that of its Node says otherwise", func(w *world) {
		const key = machineutils.PreserveMachineAnnotationKey
		w.annotate("a", key, "when-failed")
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(2 * resetAfter)
		Expect(w.Events("RepairSkipped")).To(ConsistOf(ContainSubstring(key)))

		looptest.Edit(w.Nodes(), "a", func(node *corev1.Node) { node.Annotations = map[string]string{key: "false"} })
		w.Wait(moment)
		Expect(w.restarts("a")).To(Equal(1))
	})
})

var _ = Describe("A VM that is gone", func() {
	it("has MCM replace its Machine without a timeout or a drain, unless the Node turns out to be Ready", func(w *world) {
		w.breakVMs(w.VCD.Vanish, "a")
		Expect(w.Events("RepairReplace")).To(HaveLen(1))
		Expect(w.machine("a").Labels).To(HaveKeyWithValue("force-deletion", "True"))
		Expect(w.machine("a").Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout, "1s"))
		Expect(w.healthClock("a")).To(BeTemporally("<", time.Now().AddDate(-1, 0, 0)))
		Expect(w.wakes.Load()).NotTo(BeZero())

		w.nodeRecovers("a")
		Expect(w.machine("a").Labels).NotTo(HaveKey("force-deletion"))
		Expect(w.machine("a").Annotations).NotTo(Or(HaveKey(api.AnnotationRepairs), HaveKey(v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout)))
	})
})

var _ = Describe("Repair changes nothing", func() {
	it("in a dry run, but says once what it would do", func(w *world) {
		w.settings.DryRun = true
		w.Restart()
		w.AddNodes("pool", "b", "c", "d", "e", "f", "g", "h")
		w.breakVMs(w.VCD.PowerOff, "a")
		w.breakVMs(w.VCD.Vanish, "b")
		w.breakVMs(w.VCD.Hang, "c")
		w.Wait(2 * resetAfter)
		Expect(w.Events("RepairDryRun")).To(ConsistOf(
			event("Normal RepairDryRun Machine/a", "Would power on"),
			event("Normal RepairDryRun Machine/b", "replaced at once"),
			event("Normal RepairDryRun Machine/c", "Would reset"),
		))
		Expect(w.VCD.VMs()).To(HaveEach(HaveField("Boots", 1)))
		Expect(w.Store.CachedMachines()).To(HaveEach(HaveField("Annotations", Not(HaveKey(api.AnnotationRepairs)))))
	})

	it("of a preserved Machine, one that is updating, or a Ready Node under pressure", func(w *world) {
		w.AddNodes("pool", "preserved", "updating", "pressed")
		looptest.EditStatus(w.Nodes(), "pressed", func(node *corev1.Node) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionTrue})
		})
		w.SetPhase("pressed", v1alpha1.MachineUnknown)
		looptest.Edit(w.Nodes(), "updating", func(node *corev1.Node) {
			node.Labels = map[string]string{v1alpha1.LabelKeyNodeSelectedForUpdate: "true"}
		})
		looptest.EditStatus(w.Machines(), "preserved", func(machine *v1alpha1.Machine) {
			machine.Status.CurrentStatus.PreserveExpiryTime = new(metav1.NewTime(time.Now().Add(time.Hour)))
		})
		Expect(w.VCD.PowerOff("preserved")).To(Succeed())
		looptest.EditStatus(w.Nodes(), "preserved", func(node *corev1.Node) { node.Status.Conditions = nil })
		w.breakVMs(w.VCD.PowerOff, "updating", "a")
		w.Wait(resetAfter + time.Minute)
		Expect(w.VCD.VMs()).To(ContainElements(HaveField("Boots", 1), HaveField("Boots", 1), HaveField("Boots", 1), HaveField("Boots", 2)))
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("while a key under repair is misspelt", func(w *world) {
		w.SetClass("pool", `"repair": {"enabeld": false}`)
		w.breakVMs(w.VCD.PowerOff, "a")
		Expect(w.Events("RepairFrozen")).To(ConsistOf(event("Warning", "neither reset nor powered on", "repair.enabeld")))
		Expect(w.restarts("a")).To(BeZero())

		w.SetClass("pool")
		w.Wait(moment)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("while the annotation that switches it off is misspelt", func(w *world) {
		w.annotate("a", api.Prefix+"repiar", "false")
		w.breakVMs(w.VCD.PowerOff, "a")
		Expect(w.Events("RepairFrozen")).To(ConsistOf(event("Warning", "neither reset nor powered on", "repiar")))
		Expect(w.restarts("a")).To(BeZero())

		looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { delete(machine.Annotations, api.Prefix+"repiar") })
		w.Wait(moment)
		Expect(w.restarts("a")).To(Equal(1))
	})

	it("while the shoot's API server is down, and gives the Node resetAfter anew afterwards", func(w *world) {
		w.Target.Fail(func(clienttesting.Action) error { return errors.New("connection refused") })
		w.Wait(untilFrozen)
		w.breakVMs(w.VCD.Hang, "a")
		w.Wait(2 * resetAfter)
		Expect(w.Events("RepairFrozen")).To(ConsistOf(ContainSubstring("the shoot's API server cannot be reached")))

		w.Target.Fail(nil)
		w.Wait(resetAfter)
		Expect(w.restarts("a")).To(BeZero())
		w.Wait(untilFrozen)
		Expect(w.restarts("a")).To(Equal(1))
	})
})
