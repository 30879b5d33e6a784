package driver_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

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

	it("whose vApp holds a second VM loses neither", func(w *world) {
		forkMachine(w, func(vcdsim.VM) string { return w.VApps()[0].ID })
		w.addVM(vcdsim.VM{Name: "bastion", VApp: "old-worker"})
		Expect(w.delete("old-worker")).To(failWith(codes.FailedPrecondition, "holds 2 VMs"))
		Expect(w.VMs()).To(HaveLen(2))
	})

	it("is kept while its VM is only refused", func(w *world) {
		forkMachine(w, func(vm vcdsim.VM) string { return vm.ID })
		w.fault(vcdsim.Fault{Method: "DELETE", Effect: vcdsim.Refuse, Status: 400, Count: 1})
		Expect(w.delete("old-worker")).NotTo(Succeed())
		w.fault(vcdsim.Fault{Path: "/vm-", Effect: vcdsim.Refuse, Status: 403})
		Expect(w.delete("old-worker")).To(failWith(codes.Unavailable, "is still in vApp"))
	})

	it("is kept while its VM is only refused, and its vApp has been renamed", func(w *world) {
		forkMachine(w, func(vm vcdsim.VM) string { return vm.ID })
		w.fault(vcdsim.Fault{Method: "DELETE", Effect: vcdsim.Refuse, Status: 400, Count: 1})
		Expect(w.delete("old-worker")).NotTo(Succeed())
		w.editPlacement("old-worker", "vApp", "its-former-name")
		time.Sleep(time.Minute)
		w.fault(vcdsim.Fault{Path: "/vm-", Effect: vcdsim.Refuse, Status: 403})
		Expect(w.delete("old-worker")).To(failWith(codes.Unavailable, `is still in vApp "old-worker"`))
	})

	it("with the UUID of a vApp that has been renamed is found by its VM's name, and leaves that vApp", func(w *world) {
		w.addVM(vcdsim.VM{Name: "old-worker", VApp: "renamed", Status: "POWERED_ON"})
		w.edit("old-worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "fptcloud://" + w.VApps()[0].ID })
		Expect(w.status("old-worker")).Error().NotTo(HaveOccurred())
		Expect(w.delete("old-worker")).To(Succeed())
		Expect(w.VMs()).To(BeEmpty())
		Expect(w.VApps()).To(HaveLen(1))
	})

	it("cannot name another shoot's VM of its name", func(w *world) {
		Expect(w.neighbour().create("worker")).To(Succeed())
		theirs := w.vm("worker")
		w.edit("worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "fptcloud://" + theirs.ID })
		Expect(w.delete("worker")).To(failWith(codes.FailedPrecondition, "is not this provider's"))
		Expect(w.VMs()).To(ConsistOf(theirs))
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
