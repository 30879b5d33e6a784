package drift_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/drift"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestDrift(t *testing.T) { looptest.RunSpecs(t, "The drift loop") }

const (
	gauge = "mcm_vcd_drifted_machines"
	// onePass is longer than the time between two passes, together with that for which a name is remembered.
	onePass = 25 * time.Minute

	sized     = `"vCPU": 4, "ram": "8Gi", "disk": "50Gi"`
	replacing = `"replaceDrifted": true`
)

func start(w *looptest.World) {
	w.Start(func() {
		l := drift.New(drift.Config{
			Store: w.Store, Driver: w.Driver, InventoryPeriod: looptest.Period,
			Frozen: w.Frozen, ReplacementFrozen: w.FrozenOrPaused, Nodes: w.Informers.Nodes.Lister(), Metrics: w.Metrics,
			GPUWait: func(machine *v1alpha1.Machine) *waiting.Wait {
				return waiting.Decode(machine.Annotations[api.AnnotationWaiting])
			},
		})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
}

// startPool runs the loop on the class and the MachineDeployment "pool", whose Machines match the class.
func startPool(w *looptest.World, maxUnavailable intstr.IntOrString, names []string, keys ...string) {
	start(w)
	w.AddClass("pool", append(keys, sized)...)
	w.AddDeployment("pool", "pool")
	looptest.Edit(w.Deployments(), "pool", func(pool *v1alpha1.MachineDeployment) {
		pool.Spec.Replicas = int32(len(names))
		pool.Spec.Strategy = v1alpha1.MachineDeploymentStrategy{
			Type:          v1alpha1.RollingUpdateMachineDeploymentStrategyType,
			RollingUpdate: &v1alpha1.RollingUpdateMachineDeployment{UpdateConfiguration: v1alpha1.UpdateConfiguration{MaxUnavailable: &maxUnavailable}},
		}
	})
	for _, name := range names {
		addMember(w, name)
		w.Join(name)
	}
	w.Wait(onePass)
	ExpectWithOffset(1, w.Events()).NotTo(ContainElement(ContainSubstring("Drift")))
}

// addMember does what the pool's MachineSet and MCM do for a new Machine, which is then Pending.
func addMember(w *looptest.World, name string) {
	machine := looptest.NewMachine(name, "pool")
	machine.Labels, machine.Finalizers = map[string]string{"name": "pool"}, []string{"test/drain"}
	machine.OwnerReferences = []metav1.OwnerReference{{Kind: "MachineSet", Name: "pool-1", Controller: new(true)}}
	looptest.Create(w.Machines(), machine)
	w.CreateVM(name)
	w.Wait(time.Second)
}

func endDrain(w *looptest.World, name string) {
	looptest.Edit(w.Machines(), name, func(machine *v1alpha1.Machine) { machine.Finalizers = nil })
}

func beingDeleted(w *looptest.World) (names []string) {
	list, err := w.Machines().List(w.Ctx, metav1.ListOptions{})
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	for _, machine := range list.Items {
		if machine.DeletionTimestamp != nil {
			names = append(names, machine.Name)
		}
	}
	return names
}

func driftOf(w *looptest.World, name string) *record.Drift {
	return record.DriftOf(looptest.Get(w.Machines(), name))
}

func resize(cpus int, memoryMiB, diskMiB int64) func(*looptest.World) {
	return func(w *looptest.World) { Expect(w.VCD.Resize("a", cpus, memoryMiB, diskMiB)).To(Succeed()) }
}

func editClass(keys ...string) func(*looptest.World) {
	return func(w *looptest.World) { w.SetClass("pool", append([]string{sized}, keys...)...) }
}

func replaceTemplate(w *looptest.World) {
	w.VCD.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
	w.VCD.AddCatalog(vcdsim.Org, vcdsim.Catalog, vcdsim.Template)
}

var (
	one   = intstr.FromInt32(1)
	alone = []string{"a"}
	three = []string{"a", "b", "c"}
)

var _ = Describe("A VM that differs from its class", func() {
	DescribeTable("shows in one Event, the metric and its Machine, and is kept,", func(change func(*looptest.World), aspect record.Aspect, words string) {
		looptest.Run(func(w *looptest.World) {
			startPool(w, one, alone)
			change(w)
			w.Wait(onePass)
			w.Restart()
			w.Wait(onePass)

			Expect(w.Events("VMDrifted")).To(ConsistOf(ContainSubstring(words)))
			Expect(w.Metric(gauge)).To(Equal(map[string]float64{"aspect=" + string(aspect) + ",class=pool": 1}))
			Expect(driftOf(w, "a").String()).To(ContainSubstring(words))
			Expect(beingDeleted(w)).To(BeEmpty())
		})
	},
		Entry("with other CPUs", resize(8, 0, 0), record.AspectCPUs, "it has 8 CPUs, not 4"),
		Entry("with other memory", resize(0, 4096, 0), record.AspectMemory, "it has 4096 MiB of memory, not 8192"),
		Entry("with a larger root disk, which no listing shows", resize(0, 0, 61440), record.AspectDisks, "it has 61440 MiB on its root disk, not 51200"),
		Entry("without a data disk", editClass(`"dataDisks": [10]`), record.AspectDisks, "it has 0 data disks, not 1"),
		Entry("without a NIC", editClass(fmt.Sprintf(`"additionalNetworks": [%q]`, vcdsim.OtherNetwork)), record.AspectNICs, vcdsim.OtherNetwork),
		Entry("without a storage policy", editClass(fmt.Sprintf(`"storagePolicy": %q`, vcdsim.FastStoragePolicy)), record.AspectPolicies, "storage policy"),
		Entry("without a vGPU policy", editClass(`"vGPU": "gpu"`), record.AspectPolicies, "it lacks vGPU policy"),
		Entry("when the class names another template", editClass(fmt.Sprintf(`"vAppTemplateName": %q`, vcdsim.DebianTemplate)), record.AspectTemplate, vcdsim.DebianTemplate),
		Entry("when its template is replaced under its name", replaceTemplate, record.AspectTemplate, "was not cloned from"),
		Entry("when its template is replaced, and the first release has made it", func(w *looptest.World) {
			looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) {
				at, _ := record.PlacementOf(machine)
				at.TemplateID = ""
				machine.Annotations[api.AnnotationPlacement] = at.Encode()
			})
			w.Wait(onePass)
			Expect(driftOf(w, "a")).To(BeNil())
			replaceTemplate(w)
		}, record.AspectTemplate, "was not cloned from"),
	)

	looptest.It("shows if the class has moved to another VDC, for a policy that the VM's lacks", func(w *looptest.World) {
		startPool(w, one, alone, fmt.Sprintf(`"vdc": %q`, vcdsim.OtherVDC))
		editClass(`"vGPU": "gpu"`)(w)
		w.Wait(onePass)
		Expect(w.Events("VMDrifted")).To(ConsistOf(ContainSubstring("it lacks vGPU policy")))
	})

	looptest.It("stops showing when the change is undone", func(w *looptest.World) {
		startPool(w, one, alone)
		resize(8, 0, 0)(w)
		w.Wait(onePass)
		resize(4, 0, 0)(w)
		w.Wait(onePass)
		Expect(w.Events("VMMatchesClass")).To(HaveLen(1))
		Expect(w.Metric(gauge)).To(BeEmpty())
		Expect(looptest.Get(w.Machines(), "a").Annotations).NotTo(HaveKey(api.AnnotationDrift))
	})

	looptest.It("is not one with all that a class can ask for, and a named disk", func(w *looptest.World) {
		startPool(w, one, alone, `"vGPU": "gpu"`, fmt.Sprintf(`"storagePolicy": %[1]q, "dataDisks": [10, {"size": 20, "storagePolicy": %[1]q}], "additionalNetworks": [%q]`,
			vcdsim.FastStoragePolicy, vcdsim.OtherNetwork))
		w.VCD.AddDisk("data")
		Expect(w.VCD.AttachDisk("data", "a")).To(Succeed())
		w.Wait(2 * onePass)
		Expect(driftOf(w, "a")).To(BeNil())
	})

	looptest.It("is found among many by its listing at once, and otherwise in its turn", func(w *looptest.World) {
		var names []string
		for i := range 40 {
			names = append(names, fmt.Sprint("node-", i))
		}
		startPool(w, one, names)
		reads := func() int { return w.VCD.Stats().ByRoute["GET /api/vApp/vm-{id}"] }
		before := reads()
		for _, name := range names[:20] {
			Expect(w.VCD.Resize(name, 8, 0, 0)).To(Succeed())
		}
		Expect(w.VCD.Resize("node-39", 0, 0, 61440)).To(Succeed())

		w.Wait(17 * time.Minute)
		Expect(w.Metric(gauge)).To(HaveKeyWithValue("aspect=cpus,class=pool", 20.0))
		Expect(reads() - before).To(BeNumerically("<=", 20+2*10))
		w.Wait(4 * 17 * time.Minute)
		Expect(driftOf(w, "node-39")).NotTo(BeNil())
	})

	looptest.It("is not looked for during a freeze", func(w *looptest.World) {
		startPool(w, one, alone)
		w.Freeze()
		resize(8, 0, 0)(w)
		Expect(w.RequestsDuring(func() { w.Wait(onePass) })).To(BeZero())
		w.Thaw()
		w.Wait(time.Minute)
		Expect(driftOf(w, "a")).NotTo(BeNil())
	})
})

var _ = Describe("With replaceDrifted, the drifted Machines of a pool", func() {
	looptest.It("are replaced one by one, each after the last has gone and its successor has joined", func(w *looptest.World) {
		startPool(w, one, three, replacing)
		replaceTemplate(w)
		w.Wait(onePass)

		for i, name := range three {
			successor := "new-" + name
			Expect(beingDeleted(w)).To(ConsistOf(name))
			addMember(w, successor)
			// Either alone is not enough.
			first, second := func() { endDrain(w, name) }, func() { w.Join(successor) }
			if i == 1 {
				first, second = second, first
			}
			first()
			w.Restart()
			w.Wait(5 * time.Minute)
			Expect(beingDeleted(w)).To(Or(BeEmpty(), ConsistOf(name)))
			second()
			w.Wait(time.Minute)
		}
		w.Wait(onePass)
		Expect(beingDeleted(w)).To(BeEmpty())
		Expect(w.Events("DriftReplacing")).To(HaveLen(2 * len(three)))
		Expect(w.Metric(gauge)).To(BeEmpty())
	})

	DescribeTable("lose as many as maxUnavailable allows:", func(maxUnavailable intstr.IntOrString, unhealthy bool, deleted []string) {
		looptest.Run(func(w *looptest.World) {
			startPool(w, maxUnavailable, three, replacing)
			if unhealthy {
				w.SetPhase("c", v1alpha1.MachineUnknown)
			}
			replaceTemplate(w)
			w.Wait(2 * onePass)
			Expect(beingDeleted(w)).To(ConsistOf(deleted))
		})
	},
		Entry("2", intstr.FromInt32(2), false, []string{"a", "b"}),
		Entry("2, less an unhealthy one", intstr.FromInt32(2), true, alone),
		Entry("1, less an unhealthy one", one, true, []string{}),
		Entry("50 %, rounded down", intstr.FromString("50%"), false, alone),
	)

	DescribeTable("stay while a Running successor", func(hinder func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startPool(w, one, three, replacing)
			replaceTemplate(w)
			w.Wait(onePass)
			endDrain(w, "a")
			addMember(w, "new")
			w.Join("new")
			hinder(w)
			w.Wait(onePass)
			Expect(beingDeleted(w)).To(BeEmpty())
		})
	},
		Entry("has no GPU", func(w *looptest.World) {
			looptest.Edit(w.Machines(), "new", func(machine *v1alpha1.Machine) { machine.Annotations[api.AnnotationWaiting] = `{"for":"gpu"}` })
		}),
		Entry("is not initialized", func(w *looptest.World) {
			looptest.Edit(w.Nodes(), "new", func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: corev1.TaintEffectNoSchedule}}
			})
		}),
	)

	looptest.It("are replaced although the oldest cannot be read", func(w *looptest.World) {
		startPool(w, one, three)
		replaceTemplate(w)
		w.Wait(onePass)
		Expect(w.VCD.AddFault(vcdsim.Fault{VM: "a", Effect: vcdsim.Refuse, Status: 403})).To(Succeed())
		editClass(replacing)(w)
		w.Wait(onePass)
		Expect(beingDeleted(w)).To(ConsistOf("b"))
	})

	looptest.It("go on being replaced if the class was edited while a successor booted", func(w *looptest.World) {
		startPool(w, one, three, replacing)
		editClass(replacing, `"vCPU": 8`)(w)
		w.Wait(time.Minute)
		endDrain(w, "a")
		addMember(w, "new")
		editClass(replacing, `"vCPU": 16`)(w)
		w.Join("new")
		w.Wait(time.Minute)
		Expect(beingDeleted(w)).To(ConsistOf("b"))
	})

	looptest.It("stay if none may be unavailable, and the pool says so once", func(w *looptest.World) {
		startPool(w, intstr.FromInt32(0), three, replacing)
		replaceTemplate(w)
		w.Wait(2 * onePass)
		Expect(beingDeleted(w)).To(BeEmpty())
		Expect(w.Events("DriftNotReplaced")).To(ConsistOf(ContainSubstring("Raise its maxUnavailable")))
	})

	looptest.It("stay once a successor has differed from its start, until the class is edited", func(w *looptest.World) {
		startPool(w, one, three, replacing)
		for _, name := range three {
			Expect(w.VCD.Resize(name, 8, 0, 0)).To(Succeed())
		}
		w.Wait(onePass)
		endDrain(w, "a")
		addMember(w, "new")
		Expect(w.VCD.Resize("new", 8, 0, 0)).To(Succeed())
		w.Join("new")
		w.Wait(time.Minute)
		w.Restart()
		w.Wait(onePass)
		Expect(beingDeleted(w)).To(BeEmpty())
		Expect(w.Events("DriftNotReplaced")).To(ContainElement(ContainSubstring("Machine new already differed")))

		editClass(replacing, `"zone": "edited"`)(w)
		w.Wait(time.Minute)
		Expect(beingDeleted(w)).To(ConsistOf("b"))
	})

	annotateMachine := func(key, value string) func(*looptest.World) {
		return func(w *looptest.World) {
			looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { machine.Annotations[key] = value })
		}
	}
	editPool := func(edit func(*v1alpha1.MachineDeployment)) func(*looptest.World) {
		return func(w *looptest.World) { looptest.Edit(w.Deployments(), "pool", edit) }
	}
	DescribeTable("stay", func(hinder func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startPool(w, one, alone)
			resize(8, 0, 0)(w)
			w.Wait(onePass)
			Expect(driftOf(w, "a")).NotTo(BeNil())

			hinder(w)
			editClass(replacing)(w)
			w.Wait(onePass)
			Expect(beingDeleted(w)).To(BeEmpty())
		})
	},
		Entry("during a freeze", (*looptest.World).Freeze),
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", 2*time.Hour) }),
		Entry("without a Secret", (*looptest.World).DeleteSecret),
		Entry("if the change has just been undone", resize(4, 0, 0)),
		Entry("if no successor could be cloned", func(w *looptest.World) {
			w.VCD.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
			w.Wait(onePass)
		}),
		Entry("if the Machine is to be preserved", annotateMachine(machineutils.PreserveMachineAnnotationKey, "when-failed")),
		Entry("if repair is switched off on the Machine", annotateMachine(api.AnnotationRepair, "false")),
		Entry("if that was probably meant", annotateMachine(api.AnnotationRepair, "flase")),
		Entry("if repair is switched off on the Node", func(w *looptest.World) {
			looptest.Edit(w.Nodes(), "a", func(node *corev1.Node) { node.Annotations = map[string]string{api.AnnotationRepair: "false"} })
		}),
		Entry("if no MachineSet owns them", func(w *looptest.World) {
			looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { machine.OwnerReferences = nil })
		}),
		Entry("while the pool is paused", editPool(func(pool *v1alpha1.MachineDeployment) { pool.Spec.Paused = true })),
		Entry("while the pool rolls", func(w *looptest.World) {
			w.AddClass("next", replacing)
			editPool(func(pool *v1alpha1.MachineDeployment) { pool.Spec.Template.Spec.Class.Name = "next" })(w)
		}),
	)
})
