package instance_test

import (
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// place saves the Machine's placement, as a create does before its clone.
func place(w *world, name string) *instance.Scope {
	GinkgoHelper()
	scope := w.Scope(name)
	Expect(scope.SavePlacement(w.Ctx, drivertest.Must(scope.PlaceToUse(w.Ctx)))).To(Succeed())
	return scope
}

// clone leaves the Machine as a create does that is cut short just after its clone.
func clone(w *world, name string) (*instance.Scope, *instance.VM) {
	GinkgoHelper()
	scope := place(w, name)
	return scope, drivertest.Must(scope.Clone(w.Ctx))
}

func ownedBySet(m *v1alpha1.Machine) {
	m.OwnerReferences = []metav1.OwnerReference{{Kind: "MachineSet", Name: "pool", Controller: new(true)}}
}

var _ = Describe("A Machine's placement", func() {
	it("is only proposed until it is saved, and then outlasts an edit of the class", func(w *world) {
		Expect(w.Scope("worker").PlaceToUse(w.Ctx)).To(HaveField("VApp", drivertest.SharedVApp))
		Expect(instance.NeverCloned(w.Machine("worker"))).To(BeTrue())

		place(w, "worker")
		Expect(instance.NeverCloned(w.Machine("worker"))).To(BeFalse())
		w.Set(spec{"vAppName": "other", "cluster": "renamed"})
		Expect(w.Scope("worker").PlaceToUse(w.Ctx)).To(HaveField("VApp", drivertest.SharedVApp))
		Expect(w.Scope("worker").Owner().Cluster).To(Equal("dev"))
	})

	it("does not count if it could not be saved", func(w *world) {
		scope := w.Scope("worker")
		w.Cluster.AnnotateFails = errors.New("etcd is full")
		Expect(scope.SavePlacement(w.Ctx, drivertest.Must(scope.PlaceToUse(w.Ctx)))).To(MatchError(w.Cluster.AnnotateFails))
		Expect(scope.Placement).To(BeNil())
	})

	it("may hide a clone if it cannot be read", func(w *world) {
		w.Edit("worker", func(m *v1alpha1.Machine) { m.Annotations = map[string]string{api.AnnotationPlacement: "edited"} })
		Expect(instance.NeverCloned(w.Machine("worker"))).To(BeFalse())
	})

	it("is ignored in a copy of the Machine in another cluster", func(w *world) {
		place(w, "worker")
		twin := w.Twin()
		twin.Restore(w, "worker")
		Expect(twin.Scope("worker").Placement).To(BeNil())
	})

	it("follows a new address of its VCD", func(w *world) {
		place(w, "worker")
		w.SetSecret("url", "new.example.com")
		Expect(w.Scope("worker").FollowAddress(w.Ctx)).To(Succeed())
		Expect(w.Placement("worker").Host).To(Equal("https://new.example.com"))
	})

	DescribeTable("differs from its class", func(before, after spec, want bool) {
		drivertest.Run(vcdsim.Config{}, func(w *world) {
			w.Set(before)
			place(w, "worker")
			w.Set(after)
			Expect(w.Scope("worker").PlacementDiffers()).To(Equal(want))
		})
	},
		Entry("after a change of the VDC", spec{}, spec{"vdc": vcdsim.OtherVDC}, true),
		Entry("after a change of the vApp", spec{}, spec{"vAppName": "other"}, true),
		Entry("after a change to a vApp for each Machine", spec{}, spec{"vAppName": nil}, true),
		Entry("after a change to a shared vApp", spec{"vAppName": nil}, spec{"vAppName": "dev"}, true),
		Entry("not after a change of case", spec{}, spec{"vAppName": "DEV", "vdc": "WORKERS"}, false),
		Entry("not after a change of size", spec{"vAppName": nil}, spec{"vCPU": 8}, false),
	)
})

var _ = Describe("The look before a clone", func() {
	findAt := func(w *world) (*instance.VM, error) {
		scope := w.Scope("worker")
		return scope.FindAt(w.Ctx, drivertest.Must(scope.PlaceToUse(w.Ctx)))
	}

	it("finds nothing at first, and then the clone of an earlier call", func(w *world) {
		Expect(findAt(w)).To(BeNil())
		_, vm := clone(w, "worker")
		Expect(findAt(w)).To(And(HaveField("ID", vm.ID), HaveField("Tagged", false)))
	})

	it("removes the Machine's failed clone", func(w *world) {
		mark := place(w, "worker").Owner().VMMark("worker")
		drivertest.Must(w.AddVM(vcdsim.VM{Name: "worker", VApp: drivertest.SharedVApp, Description: mark, Status: "FAILED_CREATION"}))
		Expect(findAt(w)).To(BeNil())
		Expect(w.VMs()).To(BeEmpty())
	})

	it("takes an unmarked VM for the clone only if it appeared after the placement", func(w *world) {
		place(w, "worker")
		unmarked := vcdsim.VM{Name: "worker", VApp: drivertest.SharedVApp, Created: time.Now().Add(-time.Hour)}
		drivertest.Must(w.AddVM(unmarked))
		Expect(findAt(w)).Error().To(drivertest.FailWith(codes.AlreadyExists, "that this cluster did not make"))

		Expect(w.Vanish("worker")).To(Succeed())
		unmarked.Created = time.Now()
		added := drivertest.Must(w.AddVM(unmarked))
		drivertest.Settle()
		Expect(findAt(w)).To(HaveField("ID", drivertest.UUID(added.ID)))
	})

	it("allows no clone at another address than the placement's", func(w *world) {
		place(w, "worker")
		w.SetSecret("url", "new.example.com")
		Expect(findAt(w)).Error().To(drivertest.Mention("has never shown it"))
	})
})

var _ = Describe("Provisioning", func() {
	recordSteps := func(w *world) *[]string {
		var steps []string
		w.Instances.StepTook = func(step string, _ time.Duration) { steps = append(steps, step) }
		return &steps
	}

	it("runs each step once, with the power last, and then has nothing to do", func(w *world) {
		steps := recordSteps(w)
		scope, vm := clone(w, "worker")
		Expect(scope.Provisioned(vm)).To(BeFalse())
		Expect(scope.Provision(w.Ctx, vm)).To(Succeed())
		Expect(w.VM("worker")).To(And(HaveField("Status", "POWERED_ON"), HaveField("CPUs", 4), HaveField("Metadata", HaveKeyWithValue(owner.KeyPool, "pool"))))

		found := drivertest.Must(scope.Find(w.Ctx))
		Expect(scope.Provisioned(found)).To(BeTrue())
		Expect(scope.Provision(w.Ctx, found)).To(Succeed())
		Expect(*steps).To(HaveExactElements("clone", "metadata", "size", "user data", "power on"))
		Expect(w.Cluster.Progress).To(HaveExactElements(HavePrefix("VMCloning"), HavePrefix("VMCloned"), HavePrefix("VMStarted")))
	})

	it("only starts a VM that has been a node, whatever its class says by now", func(w *world) {
		w.Create("worker")
		Expect(w.PowerOff("worker")).To(Succeed())
		w.Set(spec{"vCPU": 8})
		steps, scope := recordSteps(w), w.Scope("worker")
		Expect(scope.Provision(w.Ctx, drivertest.Must(scope.Find(w.Ctx)))).To(Succeed())
		Expect(*steps).To(HaveExactElements("power on"))
		Expect(w.VM("worker").CPUs).To(Equal(4))
	})

	it("waits for an address from DHCP if it is asked to", func(w *world) {
		w.Set(spec{"ipMode": "DHCP"})
		scope, vm := clone(w, "worker")
		Expect(vm.Addresses()).To(BeEmpty())
		w.Instances.AwaitAddress = true
		Expect(scope.Provision(w.Ctx, vm)).To(Succeed())
		Expect(vm.Addresses()).To(ConsistOf(corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: w.VM("worker").NICs[0].IP}))
	})

	DescribeTable("tells a lack of room at the power-on from one at an earlier step", func(quota vcdsim.Quota, step string, atPowerOn bool) {
		drivertest.Run(vcdsim.Config{}, func(w *world) {
			w.SetQuota(quota)
			scope, vm := clone(w, "worker")
			err := scope.Provision(w.Ctx, vm)
			Expect(err).To(And(MatchError(spi.ErrExhausted), drivertest.Mention(step+` VM "worker"`)))
			Expect(instance.FailedAtPowerOn(err)).To(Equal(atPowerOn))
		})
	},
		Entry("CPUs", vcdsim.Quota{CPUs: 2}, "power on", true),
		Entry("storage", vcdsim.Quota{StorageMiB: 20 << 10}, "size", false),
	)

	it("sizes no VM by a class that has become invalid", func(w *world) {
		_, vm := clone(w, "worker")
		w.Set(spec{"ram": "much"})
		Expect(w.Scope("worker").Size(w.Ctx, vm)).Error().To(drivertest.FailWith(codes.InvalidArgument, "ram"))
		Expect(w.VM("worker").CPUs).To(Equal(2))
	})

	it("lets no other metadata overwrite the proof of ownership", func(w *world) {
		scope, vm := clone(w, "worker")
		Expect(scope.Mark(w.Ctx, vm.VM, map[string]string{"team": "a", owner.KeyMachine: "other"})).To(Succeed())
		Expect(w.VM("worker").Metadata).To(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue(owner.KeyMachine, "worker"), HaveKeyWithValue(owner.KeyClass, "small")))
	})
})

var _ = Describe("A Machine's deadlines", func() {
	it("come from its annotation, else its spec, else the flag, and leave time to join after the clone", func(w *world) {
		machine := w.Machine("worker")
		expect := func(join, clone time.Duration) {
			GinkgoHelper()
			Expect(w.Instances.JoinDeadline(machine).Sub(machine.CreationTimestamp.Time)).To(Equal(join))
			Expect(w.Instances.CloneDeadline(machine).Sub(machine.CreationTimestamp.Time)).To(Equal(clone))
		}
		expect(20*time.Minute, 16*time.Minute)
		machine.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: time.Hour}}
		expect(time.Hour, 56*time.Minute)
		machine.Annotations = map[string]string{v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout: "5m"}
		expect(5*time.Minute, 4*time.Minute)
	})

	it("are cut short by Expire only if a MachineSet will replace the Machine", func(w *world) {
		Expect(w.Instances.Expire(w.Ctx, w.Machine("alone"), spi.ErrTooLate)).To(And(MatchError(spi.ErrTooLate), drivertest.Mention("creationTimeout")))
		Expect(w.Machine("alone").Annotations).To(BeEmpty())

		w.Edit("worker", ownedBySet)
		Expect(w.Instances.Expire(w.Ctx, w.Machine("worker"), spi.ErrTooLate)).To(And(MatchError(spi.ErrTooLate), drivertest.Mention("gives way")))
		Expect(time.Until(w.Instances.JoinDeadline(w.Machine("worker")))).To(BeNumerically("<=", time.Second))

		w.Cluster.AnnotateFails = errors.New("etcd is full")
		Expect(w.Instances.Expire(w.Ctx, w.Machine("worker"), spi.ErrTooLate)).To(And(MatchError(spi.ErrTooLate), drivertest.Mention("etcd is full")))
	})
})

var _ = Describe("The VM of a lost Machine", func() {
	takeOver := func(w *world, name string) (*instance.VM, error) {
		scope := w.Scope(name)
		return scope.TakeOverEarlierVM(w.Ctx, *drivertest.Must(scope.PlaceToUse(w.Ctx)))
	}

	it("goes only to a Machine of its name, whose placement then says where it is", func(w *world) {
		w.Set(spec{"vAppName": nil})
		w.Create("worker")
		w.Forget("worker")
		w.Set(spec{"vAppName": "other"})
		Expect(takeOver(w, "another")).To(BeNil())

		vm := w.VM("worker")
		Expect(takeOver(w, "worker")).To(HaveField("ID", drivertest.UUID(vm.ID)))
		Expect(w.Placement("worker")).To(And(HaveField("VMID", drivertest.UUID(vm.ID)), HaveField("VApp", vm.VApp), HaveField("Shared", false)))
	})

	it("may go unseen while queries fail, which only a Machine of a MachineSet can risk", func(w *world) {
		vdcID := w.VDCID()
		w.Refuse(`/api/query\?.*type=vm(&|$)`, 400)
		_, _, err := w.Scope("alone").ListForReuse(w.Ctx, vdcID)
		Expect(err).To(drivertest.FailWith(codes.Unavailable, "an earlier Machine of this name"))

		w.Edit("worker", ownedBySet)
		_, ok, err := w.Scope("worker").ListForReuse(w.Ctx, vdcID)
		Expect(err).NotTo(HaveOccurred())
		Expect(ok).To(BeFalse())
	})

	it("does not go to another cluster's Machine of its name", func(w *world) {
		w.Create("worker")
		Expect(takeOver(w.Twin(), "worker")).To(BeNil())
	})
})
