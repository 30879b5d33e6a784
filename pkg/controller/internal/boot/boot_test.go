package boot_test

import (
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/boot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestBoot(t *testing.T) { looptest.RunSpecs(t, "Boot") }

const (
	// nextRead is enough for the loop to read each VM again, with its jitter.
	nextRead        = looptest.Period * 6 / 5
	failOnBootError = `"repair": {"failOnBootError": true}`
)

var event = looptest.Event

// world runs the boot loop. Its class is called "pool".
type world struct {
	*looptest.World
	loop *boot.Loop
	// dryRun takes effect at the next start.
	dryRun bool
}

func start(inner *looptest.World, classKeys ...string) *world {
	w := &world{World: inner}
	w.AddClass("pool", classKeys...)
	w.Start(func() {
		w.loop = boot.New(boot.Config{
			Store: w.Store, Driver: w.Driver, Nodes: w.Informers.Nodes.Lister(), Period: looptest.Period,
			Frozen: w.Frozen, FailingFrozen: w.FrozenOrPaused, DryRun: w.dryRun,
		})
		looptest.Watch(w.Informers.Machines, w.loop.MachineChanged)
		w.Go(w.loop.Run)
	})
	return w
}

// addPending adds Machines of one MachineDeployment, whose VMs run.
func (w *world) addPending(names ...string) {
	for _, name := range names {
		machine := looptest.NewMachine(name, "pool")
		machine.Labels = map[string]string{"name": "workers"}
		looptest.Create(w.Machines(), machine)
		w.CreateVM(name)
	}
}

func (w *world) guestFails(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(w.VCD.SetGuestInfo(name, "post_customization_script_execution_failure_reason", "no route\nto host")).To(Succeed())
		Expect(w.VCD.SetGuestInfo(name, "post_customization_script_execution_status", "7")).To(Succeed())
	}
}

func (w *world) addNode(name string, ready corev1.ConditionStatus, annotations map[string]string) {
	looptest.Create(w.Nodes(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, Message: "no CNI"}}},
	})
}

// failed returns the names of the Machines that are Failed.
func (w *world) failed() (names []string) {
	for _, machine := range w.Store.CachedMachines() {
		if machine.Status.CurrentStatus.Phase == v1alpha1.MachineFailed {
			names = append(names, machine.Name)
		}
	}
	return names
}

var _ = Describe("A Pending Machine", func() {
	looptest.It("gets one Event for each step of its boot", func(inner *looptest.World) {
		w := start(inner)
		w.addPending("a")
		Expect(w.VCD.Hang("a")).To(Succeed())
		w.Wait(5 * nextRead)
		description, toolsMissing := w.loop.Progress("a")
		Expect(description).To(ContainSubstring("powered on; VMware Tools is not running"))
		Expect(toolsMissing).To(BeTrue())

		Expect(w.VCD.SetGuestInfo("a", "postcustomization.kubeadm.join.status", "in_progress")).To(Succeed())
		w.Wait(nextRead)
		w.addNode("a", corev1.ConditionFalse, nil)
		w.Wait(nextRead)
		w.guestFails("a")
		w.Wait(5 * nextRead)
		Expect(w.Events("Booting", "BootFailed")).To(HaveExactElements(
			event("Normal Booting Machine/a", description),
			event("Normal Booting", "kubeadm.join: in_progress"),
			event("Normal Booting", `its Node has registered, but is not Ready: "no CNI"`),
			event("Warning BootFailed", "exit status 7: no route to host"),
		))
		Expect(w.failed()).To(BeEmpty())
	})

	looptest.It("shows its address once VMware Tools runs, and is forgotten once it has joined", func(inner *looptest.World) {
		w := start(inner)
		w.addPending("a")
		w.Wait(3 * nextRead)
		description, toolsMissing := w.loop.Progress("a")
		Expect(description).To(MatchRegexp(`VMware Tools is running; its address is \d`))
		Expect(toolsMissing).To(BeFalse())

		w.Join("a")
		Expect(w.RequestsDuring(func() { w.Wait(time.Hour) })).To(BeZero())
		Expect(w.loop.Progress("a")).To(BeEmpty())
	})

	looptest.It("costs no request if it joins within a period", func(inner *looptest.World) {
		w := start(inner)
		w.addPending("a")
		Expect(w.RequestsDuring(func() {
			w.Wait(looptest.Period - time.Second)
			w.Join("a")
			w.Wait(time.Hour)
		})).To(BeZero())
	})

	looptest.It("is followed again after a restart", func(inner *looptest.World) {
		w := start(inner)
		w.addPending("a")
		w.Restart()
		w.Wait(nextRead)
		Expect(w.Events("Booting")).To(HaveLen(1))
	})

	looptest.It("is reported on even if its class is invalid", func(inner *looptest.World) {
		w := start(inner)
		w.addPending("a")
		w.SetClass("pool", `"catalogName": ""`)
		w.Wait(nextRead)
		Expect(w.Events("Booting")).To(HaveLen(1))
	})
})

var _ = Describe("A guest that reports a failed boot", func() {
	looptest.It("fails its Machine once its class opts in", func(inner *looptest.World) {
		w := start(inner)
		w.addPending("a")
		w.guestFails("a")
		w.Wait(nextRead)
		Expect(w.failed()).To(BeEmpty())

		w.SetClass("pool", failOnBootError)
		w.Wait(nextRead)
		Expect(w.failed()).To(ConsistOf("a"))
		Expect(looptest.Get(w.Machines(), "a").Status.LastOperation.Description).To(ContainSubstring("no route to host"))
	})

	looptest.It("fails the Machines of a pool after a growing back-off, until one of them runs", func(inner *looptest.World) {
		w := start(inner, failOnBootError)
		w.addPending("a", "b", "c", "d", "good")
		w.guestFails("a", "b", "c", "d")
		nextFailure := func() time.Duration {
			began, before := time.Now(), len(w.failed())
			for len(w.failed()) == before && time.Since(began) < time.Hour {
				w.Wait(time.Second)
			}
			Expect(w.failed()).To(HaveLen(before + 1))
			return time.Since(began)
		}
		Expect(nextFailure()).To(BeNumerically("<=", nextRead))
		Expect(nextFailure()).To(BeNumerically(">=", time.Minute-time.Second))
		Expect(nextFailure()).To(BeNumerically(">=", 2*time.Minute-time.Second))
		w.Join("good")
		Expect(nextFailure()).To(BeNumerically("<=", nextRead))
	})

	optOut := map[string]string{api.AnnotationRepair: "false"}
	DescribeTable("is reported, but does not fail its Machine", func(arrange func(*world)) {
		looptest.Run(func(inner *looptest.World) {
			w := start(inner, failOnBootError)
			w.addPending("a")
			w.guestFails("a")
			arrange(w)
			w.Wait(5 * nextRead)
			Expect(w.Events("BootFailed")).NotTo(BeEmpty())
			Expect(w.failed()).To(BeEmpty())
		})
	},
		Entry("if the Node is Ready", func(w *world) { w.addNode("a", corev1.ConditionTrue, nil) }),
		Entry("if the Node has opted out of repair", func(w *world) { w.addNode("a", corev1.ConditionFalse, optOut) }),
		Entry("if the Machine has opted out of repair", func(w *world) {
			looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) {
				metav1.SetMetaDataAnnotation(&machine.ObjectMeta, api.AnnotationRepair, "false")
			})
		}),
		Entry("if the Machine is preserved", func(w *world) {
			looptest.EditStatus(w.Machines(), "a", func(machine *v1alpha1.Machine) {
				machine.Status.CurrentStatus.PreserveExpiryTime = new(metav1.NewTime(time.Now().Add(time.Hour)))
			})
		}),
		Entry("during a pause", func(w *world) { w.Pause("pool", time.Hour) }),
		Entry("in a dry run", func(w *world) {
			w.dryRun = true
			w.Restart()
		}),
	)

	DescribeTable("is not asked, until that has ended,", func(begin, end func(*looptest.World)) {
		looptest.Run(func(inner *looptest.World) {
			w := start(inner, failOnBootError)
			w.addPending("a")
			w.guestFails("a")
			begin(inner)
			Expect(w.RequestsDuring(func() { w.Wait(5 * nextRead) })).To(BeZero())
			Expect(w.failed()).To(BeEmpty())

			end(inner)
			w.Wait(5 * time.Minute)
			Expect(w.failed()).To(ConsistOf("a"))
		})
	},
		Entry("during a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("without a Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) { w.SetSecret(nil) }),
		Entry("without a class", func(w *looptest.World) { looptest.Delete(w.Classes(), "pool") }, func(w *looptest.World) { w.AddClass("pool", failOnBootError) }),
	)
})
