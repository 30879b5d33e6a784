package driver_test

import (
	"errors"
	"regexp"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// interrupt kills the driver a while into a create, and starts a new one.
func (w *world) interrupt(name string, after time.Duration) {
	GinkgoHelper()
	time.AfterFunc(after, w.kill)
	Expect(w.create(name)).To(failWith(codes.Aborted))
	w.restart()
}

func (w *world) addVM(vm vcdsim.VM) vcdsim.VM {
	GinkgoHelper()
	added, err := w.AddVM(vm)
	Expect(err).NotTo(HaveOccurred())
	return added
}

// editPlacement stands in for a change in VCD that makes a placement untrue.
func (w *world) editPlacement(name, key, value string) {
	field := regexp.MustCompile(`"` + key + `":"[^"]*"`)
	w.edit(name, func(m *v1alpha1.Machine) {
		m.Annotations[api.AnnotationPlacement] = field.ReplaceAllString(m.Annotations[api.AnnotationPlacement], `"`+key+`":"`+value+`"`)
	})
}

func providerID(vm vcdsim.VM) string { return "vmware-cloud-director://" + vm.ID }

var _ = Describe("A name alone proves nothing:", func() {
	it("a hand-made VM of the Machine's name is neither adopted nor deleted", func(w *world) {
		foreign := w.addVM(vcdsim.VM{Name: "worker", VApp: sharedVApp})
		for range 2 {
			Expect(w.create("worker")).To(failWith(codes.AlreadyExists, "did not make", "left alone"))
		}
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(foreign))
	})

	it("nor is one that was there before the placement, though it has moved in since", func(w *world) {
		w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("worker")).NotTo(Succeed())
		w.ClearFaults()
		foreign := w.addVM(vcdsim.VM{Name: "worker", VApp: sharedVApp, Created: time.Now().Add(-time.Hour)})

		Expect(w.create("worker")).To(failWith(codes.AlreadyExists))
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(foreign))
	})

	it("nor a younger one that somebody has started", func(w *world) {
		w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("worker")).NotTo(Succeed())
		foreign := w.addVM(vcdsim.VM{Name: "worker", VApp: sharedVApp, Status: "POWERED_ON"})
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(foreign))
	})

	it("nor a younger one that is off, but has user data or a named disk", func(w *world) {
		w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
		Expect(together([]string{"configured", "database"}, w.create)).To(HaveLen(2))
		w.addVM(vcdsim.VM{Name: "configured", VApp: sharedVApp, ExtraConfig: map[string]string{"guestinfo.userdata": "theirs"}})
		w.addVM(vcdsim.VM{Name: "database", VApp: sharedVApp})
		w.AddDisk("data")
		Expect(w.AttachDisk("data", "database")).To(Succeed())
		Expect(together([]string{"configured", "database"}, w.delete)).To(BeEmpty())
		Expect(w.VMs()).To(HaveLen(2))
	})

	It("but an unmarked clone that has just been asked for is ours, though VCD's clock is behind", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{DropCloneDescription: true}}, func(w *world) {
			w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
			Expect(w.create("worker")).NotTo(Succeed())
			w.ClearFaults()
			w.editPlacement("worker", "time", time.Now().Add(time.Hour).Format(time.RFC3339))
			Expect(w.create("worker")).To(Succeed())
			w.expectNode("worker")
		})
	})

	it("nor does it prove a VM gone that stands in a renamed vApp, and may not be deleted", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.editPlacement("worker", "vApp", "its-former-name")
		w.fault(vcdsim.Fault{Path: "action/undeploy", Effect: vcdsim.Refuse, Status: 403})
		Expect(w.delete("worker")).To(failWith(codes.Unavailable, "is still in vApp"))
	})

	it("nor another shoot's, with the same class in the same vApp", func(w *world) {
		Expect(w.neighbour().create("worker")).To(Succeed())
		theirs := w.vm("worker")
		Expect(w.create("worker")).To(failWith(codes.AlreadyExists))
		Expect(w.list()).To(BeEmpty())
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(theirs))
	})

	it("nor another shoot's clone that is younger than the placement, and not yet tagged", func(w *world) {
		w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("worker")).NotTo(Succeed())
		w.ClearFaults()
		w.fault(vcdsim.Fault{Method: "POST", Path: "metadata", Count: 1, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.neighbour().create("worker")).NotTo(Succeed())
		theirs := w.vm("worker")

		Expect(w.create("worker")).To(failWith(codes.AlreadyExists))
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(theirs))
	})

	it("two shoots with a vApp each can have Machines of one name", func(w *world) {
		other := w.neighbour()
		for _, shoot := range []*world{w, other} {
			shoot.set(spec{"vAppName": nil})
			Expect(shoot.create("worker")).To(Succeed())
		}
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(WithTransform(providerID, Equal(other.machine("worker").Spec.ProviderID))))
	})

	It("a copy that has taken a vanished VM's place does not replace its provider ID", func() {
		inWorld(vcdsim.Config{}, func(w *world) {
			Expect(w.create("worker")).To(Succeed())
			Expect(w.CopyVM("worker", "backup", "backups")).Error().NotTo(HaveOccurred())
			Expect(w.Vanish("worker")).To(Succeed())
			Expect(w.CopyVM("backup", "worker", sharedVApp)).Error().NotTo(HaveOccurred())

			Expect(w.status("worker")).Error().To(failWith(codes.NotFound))
			Expect(w.list()).To(BeEmpty())
			Expect(w.delete("worker")).To(Succeed())
			Expect(w.VMs()).To(HaveLen(2))
		})
	})

	it("a provider ID that names somebody else's VM deletes nothing", func(w *world) {
		Expect(w.create("victim")).To(Succeed())
		for _, target := range []vcdsim.VM{w.vm("victim"), w.addVM(vcdsim.VM{Name: "thief"})} {
			w.edit("thief", func(m *v1alpha1.Machine) { m.Spec.ProviderID = providerID(target) })
			Expect(w.delete("thief")).To(failWith(codes.FailedPrecondition, "not marked as this Machine's", "vm-gone"))
		}
		Expect(w.VMs()).To(HaveLen(2))
	})
})

var _ = Describe("The placement", func() {
	for key, value := range map[string]any{"vdc": vcdsim.OtherVDC, "vAppName": "elsewhere", "cluster": "renamed"} {
		inBothLayouts("outranks a class whose "+key+" has changed", vcdsim.Config{}, func(w *world) {
			Expect(w.create("running")).To(Succeed())
			w.interrupt("half-made", 30*time.Second)
			w.interrupt("unwanted", 30*time.Second)
			w.set(spec{key: value})

			Expect(w.create("half-made")).To(Succeed())
			w.expectNode("half-made")
			Expect(w.vm("half-made")).To(And(HaveField("VDC", vcdsim.VDC), HaveField("Description", ContainSubstring("/dev"))))
			Expect(together([]string{"running", "half-made", "unwanted"}, w.delete)).To(BeEmpty())
			w.expectNothingLeft()
		})
	}

	it("is recorded before the first change in VCD, or nothing is changed", func(w *world) {
		w.cluster.AnnotateFails = errors.New("etcd is full")
		Expect(w.create("worker")).To(failWith(codes.Unavailable, "etcd is full"))
		Expect(w.VApps()).To(BeEmpty())
	})

	it("is pointed out when it keeps a failing Machine from following its class", func(w *world) {
		w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("worker")).NotTo(MatchError(ContainSubstring("bound")))
		w.set(spec{"vAppName": "roomier"})
		Expect(w.create("worker")).To(failWith(codes.FailedPrecondition, `the Machine was placed in vApp "dev"`))
	})

	it("is written once", func(w *world) {
		w.interrupt("worker", 30*time.Second)
		first := w.machine("worker").Annotations
		Expect(w.create("worker")).To(Succeed())
		Expect(w.machine("worker").Annotations).To(Equal(first))
	})

	it("does not carry over to a Machine that was copied from another", func(w *world) {
		w.set(spec{"vAppName": nil})
		Expect(w.create("original")).To(Succeed())
		annotations := w.machine("original").Annotations
		w.edit("copy", func(m *v1alpha1.Machine) { m.Annotations = annotations })
		Expect(w.create("copy")).To(Succeed())
		Expect(w.vm("copy").VApp).NotTo(Equal(w.vm("original").VApp))
	})

	it("stops everything if it cannot be read", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.edit("worker", func(m *v1alpha1.Machine) { m.Annotations["vcd.gardener.cloud/placement"] = `{"version": 2}` })
		Expect(w.delete("worker")).To(failWith(codes.InvalidArgument, "vcd.gardener.cloud/placement", "later release"))
		Expect(w.VMs()).To(HaveLen(1))
	})

	inBothLayouts("can be lost without a VM being doubled or left", vcdsim.Config{}, func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.forget("worker")
		Expect(w.create("worker")).To(Succeed())
		Expect(w.Stats().Clones).To(Equal(1))

		w.edit("worker", func(m *v1alpha1.Machine) { m.Annotations = nil })
		Expect(w.delete("worker")).To(Succeed())
		w.expectNothingLeft()
	})
})
