package driver_test

import (
	"errors"
	"regexp"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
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
		w.cluster.annotateFails = errors.New("etcd is full")
		Expect(w.create("worker")).To(failWith(codes.Unavailable, "etcd is full"))
		Expect(w.VApps()).To(BeEmpty())
	})

	it("is pointed out when it keeps a failing Machine from following its class", func(w *world) {
		w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("worker")).NotTo(MatchError(ContainSubstring("bound")))
		w.set(spec{"vAppName": "roomier"})
		Expect(w.create("worker")).To(failWith(codes.FailedPrecondition, `the Machine is bound to vApp "dev"`))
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

var _ = Describe("A VM counts as gone only with proof:", func() {
	asIntern := func(w *world) { w.setSecret("username", vcdsim.OtherUser, "password", vcdsim.OtherPassword) }
	forbidden := vcdsim.Fault{Effect: vcdsim.Refuse, Status: 403, MinorCode: "ACCESS_TO_RESOURCE_IS_FORBIDDEN", Message: "No access."}
	refusing := func(path string) vcdsim.Fault {
		f := forbidden
		f.Path = path
		return f
	}

	inBothLayouts("not when only the VM is refused", vcdsim.Config{}, func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.fault(refusing("/vm-"))
		Expect(w.delete("worker")).To(failWith(codes.Unavailable, "is still in vApp"))
	})

	inBothLayouts("not when it is refused, and has been moved or its vApp renamed", vcdsim.Config{}, func(w *world) {
		Expect(together([]string{"worker", "sibling"}, w.create)).To(BeEmpty())
		w.addVM(vcdsim.VM{Name: "bastion"})
		time.Sleep(time.Minute)
		w.fault(refusing("/vm-"))
		for _, former := range []string{"bastion", "its-former-name"} {
			w.editPlacement("worker", "vApp", former)
			Expect(w.delete("worker")).To(failWith(codes.Unavailable, "is still in vApp"))
		}

		By("deleting it for real, which the listing does not show yet")
		Expect(w.Vanish("worker")).To(Succeed())
		Expect(w.delete("worker")).To(Succeed())
	})

	inBothLayouts("not when its vApp or VDC cannot be read either", vcdsim.Config{}, func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		for _, faults := range [][]vcdsim.Fault{
			{refusing("/api/vApp/")},
			{refusing("/api/vApp/|/api/vdc/")},
			{refusing("/vm-"), {Path: "/vapp-", Effect: vcdsim.Refuse}},
			{refusing("/vm-"), {Path: "/vapp-|/vdc/", Effect: vcdsim.Refuse, Status: 200, Body: "<html>Maintenance</html>"}},
			{refusing("/vm-"), {Path: "/vapp-|/vdc/", Effect: vcdsim.TruncateReply}},
		} {
			for _, f := range faults {
				w.fault(f)
			}
			Expect(w.delete("worker")).To(failWith(codes.Unavailable, "cannot prove that the VM is gone"))
			w.ClearFaults()
		}
	})

	inBothLayouts("not to a user who sees less, even one who has VMs of its own", vcdsim.Config{}, func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		asIntern(w)
		w.set(spec{"vAppName": nil})
		Expect(w.create("intern")).To(Succeed())

		Expect(w.delete("worker")).To(failWith(codes.Unavailable, `user "intern" does not see`, "vcd.gardener.cloud/vm-gone=true"))
		Expect(w.VMs()).To(HaveLen(2))
	})

	inBothLayouts("and that user makes no second one", vcdsim.Config{}, func(w *world) {
		w.interrupt("worker", 30*time.Second)
		asIntern(w)
		Expect(w.create("worker")).To(failWith(codes.Unavailable, "belongs to another user"))
		Expect(w.Stats().Clones).To(Equal(1))
	})

	inBothLayouts("yes to another user who sees the cluster's other VMs", vcdsim.Config{}, func(w *world) {
		Expect(together([]string{"worker", "sibling"}, w.create)).To(BeEmpty())
		before := w.machine("worker")
		Expect(w.delete("worker")).To(Succeed())
		w.edit("worker", func(m *v1alpha1.Machine) { *m = *before })

		w.setSecret("username", vcdsim.AdminUser, "password", vcdsim.AdminPassword)
		Expect(w.delete("worker")).To(Succeed())
	})

	it("or on the operator's word, which spares no VM that can be found", func(w *world) {
		vouch := func(m *v1alpha1.Machine) { m.Annotations["vcd.gardener.cloud/vm-gone"] = "true" }
		Expect(together([]string{"found", "hidden"}, w.create)).To(BeEmpty())
		w.edit("found", vouch)
		Expect(w.delete("found")).To(Succeed())

		asIntern(w)
		w.edit("hidden", vouch)
		Expect(w.delete("hidden")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(HaveField("Name", "hidden")))
		Expect(w.cluster.events).To(ConsistOf(HavePrefix("VMNotChecked")))
	})

	inBothLayouts("and never while its clone is running, unseen", vcdsim.Config{Switches: vcdsim.Switches{HideUnfinishedVMs: true}}, func(w *world) {
		w.interrupt("worker", 5*time.Second)
		Expect(w.Stats().RunningTasks).To(Equal(1))
		Expect(w.delete("worker")).To(Succeed())
		time.Sleep(time.Hour)
		w.expectNothingLeft()
	})
})

var _ = Describe("A Machine of the fork", func() {
	forkMachine := func(w *world, id func(vcdsim.VM) string) {
		vm := w.addVM(vcdsim.VM{Name: "old-worker", Status: "POWERED_ON"})
		w.edit("old-worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "fptcloud://" + id(vm) })
	}
	for kind, id := range map[string]func(*world, vcdsim.VM) string{
		"VM":   func(_ *world, vm vcdsim.VM) string { return vm.ID },
		"vApp": func(w *world, _ vcdsim.VM) string { return w.VApps()[0].ID },
	} {
		it("with its "+kind+"'s UUID is started unchanged, never listed, and deleted with its vApp", func(w *world) {
			forkMachine(w, func(vm vcdsim.VM) string { return id(w, vm) })
			original := w.machine("old-worker").Spec.ProviderID
			Expect(w.PowerOff("old-worker")).To(Succeed())
			Expect(w.create("old-worker")).To(Succeed())
			Expect(w.status("old-worker")).To(HaveField("ProviderID", original))
			Expect(w.vm("old-worker")).To(And(HaveField("Status", "POWERED_ON"), HaveField("CPUs", 2), HaveField("Metadata", BeEmpty())))
			Expect(w.list()).To(BeEmpty())

			// The first try gets as far as the vApp, so the second must do without the VM.
			w.fault(vcdsim.Fault{Method: "DELETE", Path: "/vapp-", Effect: vcdsim.Refuse, Status: 400, Count: 1})
			Expect(w.delete("old-worker")).NotTo(Succeed())
			Expect(w.delete("old-worker")).To(Succeed())
			Expect(w.VApps()).To(BeEmpty())
		})
	}

	it("whose vApp is empty takes that vApp with it", func(w *world) {
		forkMachine(w, func(vcdsim.VM) string { return w.VApps()[0].ID })
		Expect(w.Vanish("old-worker")).To(Succeed())
		Expect(w.delete("old-worker")).To(Succeed())
		Expect(w.VApps()).To(BeEmpty())
	})

	it("is not any Machine with a foreign ID", func(w *world) {
		stranger := w.addVM(vcdsim.VM{Name: "stranger"})
		for _, id := range []string{"aws:///i-0123", "openstack:///9bb33684-8642-4279-8af2-24eed5f129a6", "fptcloud://" + stranger.ID, "fptcloud://" + w.VApps()[0].ID} {
			w.edit("worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID = id })
			Expect(w.delete("worker")).To(failWith(codes.FailedPrecondition, id, "is not this provider's"))
		}
		Expect(w.VMs()).To(ConsistOf(stranger))
	})
})
