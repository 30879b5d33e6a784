package driver_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("Merged clones", func() {
	for name, leftovers := range map[string]vcdsim.Leftovers{"the good VMs": vcdsim.KeepGood, "nothing": vcdsim.KeepNothing, "wrecks": vcdsim.KeepBroken} {
		It("fail only the member that fails alone, where a failure leaves "+name, func() {
			inWorld(vcdsim.Config{Switches: vcdsim.Switches{FailedRecompose: leftovers}}, func(w *world) {
				w.fault(vcdsim.Fault{Path: recompose, VM: "worker-005", Effect: vcdsim.FailTask, Status: 400, Message: "Bad apple."})
				failures := together(names(8), w.create)
				Expect(failures).To(HaveLen(1))
				Expect(failures["worker-005"]).To(failWith(codes.FailedPrecondition, `clone VM "worker-005"`, "task ", "Bad apple."))
				Expect(w.VMs()).To(And(HaveLen(7), HaveEach(HaveField("Status", "POWERED_ON"))))
			})
		})
	}

	for _, late := range []bool{false, true} {
		It(fmt.Sprint("fill a quota exactly, and do not find it full once per Machine; late errors: ", late), func() {
			inWorld(vcdsim.Config{Switches: vcdsim.Switches{LateQuotaErrors: late, FailedRecompose: vcdsim.KeepNothing}}, func(w *world) {
				w.SetQuota(vcdsim.Quota{VMs: 3})
				Expect(together(names(40), w.create)).To(And(HaveLen(37), HaveEach(failWith(codes.ResourceExhausted))))
				Expect(w.VMs()).To(HaveLen(3))
				Expect(w.Stats().ByRoute[recomposeRoute]).To(BeNumerically("<=", 6))
			})
		})
	}

	it("go on when a member is cancelled, whose VM is removed afterwards", func(w *world) {
		cancelled, cancel := context.WithTimeout(w.ctx, 10*time.Second)
		defer cancel()
		Expect(together([]string{"going", "staying"}, func(name string) error {
			if name == "staying" {
				return w.create(name)
			}
			_, err := w.driver.CreateMachine(cancelled, &mcm.CreateMachineRequest{Machine: w.machine(name), MachineClass: w.class, Secret: w.secret})
			Expect(err).To(failWith(codes.DeadlineExceeded, "waiting for task"))
			return w.delete(name)
		})).To(BeEmpty())

		Expect(w.VMs()).To(ConsistOf(HaveField("Name", "staying")))
		Expect(w.Stats()).To(And(HaveField("Clones", 2), HaveField("ByRoute", HaveKeyWithValue(recomposeRoute, 1))))
	})

	it("never mix credentials", func(w *world) {
		Expect(w.create("first")).To(Succeed())
		rotated := *w
		rotated.secret = w.secret.DeepCopy()
		rotated.setSecret("apiToken", vcdsim.APIToken)
		Expect(together([]string{"old", "new"}, func(name string) error {
			return map[string]*world{"old": w, "new": &rotated}[name].create(name)
		})).To(BeEmpty())
		Expect(w.Stats().ByRoute[recomposeRoute]).To(Equal(3))
	})

	It("leave room for VM operations, on a VCD that refuses those during a recompose", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{BusyDuringRecompose: true}}, func(w *world) {
			var first sync.Once
			Expect(together(names(80), func(name string) error {
				defer first.Do(func() { Expect(w.Stats().Clones).To(BeNumerically("<", 80), "no node came before all were cloned") })
				return w.create(name)
			})).To(BeEmpty())
		})
	})
})

var _ = Describe("Asked for far more than VCD can make in the creation timeout", func() {
	const timeToJoin = 2 * time.Minute

	// fill does a MachineSet's job for one replica: a Machine that fails is replaced by a new one.
	fill := func(w *world, replica string) error {
		for generation := 0; generation < 100; generation++ {
			name := fmt.Sprint(replica, "-", generation)
			w.edit(name, func(m *v1alpha1.Machine) { m.OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}} })
			born := time.Now()
			err := w.create(name)
			if err == nil {
				Expect(time.Since(born)).To(BeNumerically("<", creationTimeout-timeToJoin))
				return nil
			}
			Expect(err).To(failWith(codes.DeadlineExceeded, "gives way"))
			Expect(w.machine(name).Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout, "1s"))
			Expect(w.delete(name)).To(Succeed())
		}
		return fmt.Errorf("%s never got a VM", replica)
	}

	DescribeTableSubtree("with", func(replicas, slots int, serial bool) {
		config := vcdsim.Config{CloneSlots: slots, TaskJitter: 0.1, Switches: vcdsim.Switches{SerialClones: serial, MaxVMsPerVApp: replicas}}
		inBothLayouts("the pool fills, no clone is wasted, and VCD is kept busy", config, func(w *world) {
			began := time.Now()
			Expect(together(names(replicas), func(replica string) error { return fill(w, replica) })).To(BeEmpty())
			Expect(w.VMs()).To(HaveLen(replicas))
			Expect(w.Stats().Clones).To(Equal(replicas))

			cloning := time.Duration(replicas) * 70 * time.Second / time.Duration(slots)
			Expect(time.Since(began)).To(BeNumerically("<", cloning*13/10))
		})
	},
		Entry("8 clones at a time", 300, 8, false),
		Entry("2 clones at a time", 80, 2, false),
		Entry("1 clone at a time", 40, 1, true),
	)

	it("a Machine that nothing would replace is told that it is too old", func(w *world) {
		w.machine("worker")
		time.Sleep(creationTimeout)
		Expect(w.create("worker")).To(failWith(codes.DeadlineExceeded, "too old to join"))
		Expect(w.Stats().Clones).To(BeZero())
	})

	it("a clone that has waited too long for a busy vApp is not sent", func(w *world) {
		Expect(w.create("first")).To(Succeed())
		Expect(w.Occupy(sharedVApp, creationTimeout-2*time.Minute)).To(Succeed())
		Expect(w.create("worker")).To(failWith(codes.DeadlineExceeded))
		Expect(w.Stats().Clones).To(Equal(1))
	})

	it("a timeout that is shorter than one clone does not stop all cloning", func(w *world) {
		Expect(w.create("first")).To(Succeed())
		w.edit("hasty", func(m *v1alpha1.Machine) {
			m.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: time.Minute}}
		})
		Expect(w.create("hasty")).To(Succeed())
	})
})
