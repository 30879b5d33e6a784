package driver_test

import (
	"maps"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

const handOverKey = "vcd.gardener.cloud/hand-over"

// handOver makes a VM that fits the default class, but for the edits, and hands it to the pool.
func (w *world) handOver(name string, edits ...func(*vcdsim.VM)) vcdsim.VM {
	GinkgoHelper()
	model := vcdsim.VM{Name: name, VApp: sharedVApp, CPUs: 4, MemoryMiB: 8192, NICs: []vcdsim.NIC{{Network: vcdsim.Network}}}
	for _, edit := range edits {
		edit(&model)
	}
	vm := must(w.AddVM(model))
	Expect(w.Tag(name, handOverKey, namespace+"/dev/pool/"+vm.ID)).To(Succeed())
	time.Sleep(2 * time.Minute)
	return w.vm(name)
}

var _ = Describe("A VM that is handed over", func() {
	offers := func(w *world) ([]driver.Offer, error) {
		return w.driver.Offers(w.ctx, w.class, w.secret, []string{"pool"})
	}

	inBothLayouts("is claimed instead of a clone, and then dies with its Machine", vcdsim.Config{}, func(w *world) {
		vm := w.handOver("prepared", func(vm *vcdsim.VM) { vm.Metadata = map[string]string{"vcd.gardener.cloud/standby": "v1:copied"} })
		Expect(offers(w)).To(ConsistOf(driver.Offer{VM: "prepared"}))
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
		Expect(w.vm("worker")).To(And(HaveField("ID", vm.ID), HaveField("GuestCustomization", false)))
		Expect(offers(w)).To(BeEmpty())
		Expect(w.list()).To(HaveLen(1))

		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(BeEmpty())
		Expect(w.VApps()).To(HaveLen(1), "the operator's vApp")
	})

	it("is left as it is, with the reason, if it does not fit", func(w *world) {
		misfits := map[string]func(*vcdsim.VM){
			"it has 2 CPUs, not 4":            func(vm *vcdsim.VM) { vm.CPUs = 2 },
			"it has 4096 MiB of memory":       func(vm *vcdsim.VM) { vm.MemoryMiB = 4096 },
			"it is powered on":                func(vm *vcdsim.VM) { vm.Status = "POWERED_ON" },
			`it is in vApp "elsewhere"`:       func(vm *vcdsim.VM) { vm.VApp = "elsewhere" },
			"its NICs are on (storage)":       func(vm *vcdsim.VM) { vm.NICs[0].Network = vcdsim.OtherNetwork },
			"(nodes by DHCP), not on (nodes)": func(vm *vcdsim.VM) { vm.NICs[0].Mode = "DHCP" },
			"it has user data already":        func(vm *vcdsim.VM) { vm.ExtraConfig = map[string]string{"guestinfo.userdata": "x"} },
		}
		for i, why := range slices.Sorted(maps.Keys(misfits)) {
			w.handOver(names(len(misfits))[i], misfits[why])
		}
		w.handOver("original")
		must(w.CopyVM("original", "copy", sharedVApp))
		Expect(w.Vanish("original")).To(Succeed())
		before := w.VMs()

		Expect(w.create("cloned")).To(Succeed())
		Expect(w.VMs()).To(And(HaveLen(len(before)+1), ContainElements(before)))
		for _, why := range append(slices.Collect(maps.Keys(misfits)), "does not end in its own ID") {
			Expect(w.cluster.Events).To(ContainElement(And(HavePrefix("HandOverRefused"), ContainSubstring(why))))
			Expect(offers(w)).To(ContainElement(HaveField("Misfit", ContainSubstring(why))))
		}
	})

	it("is not claimed for another pool or cluster, nor without the entry, and is never swept", func(w *world) {
		for name, entry := range map[string]string{"other-pool": namespace + "/dev/other/", "other-shoot": "shoot--other--vcd/dev/pool/", "plain": ""} {
			vm := w.handOver(name)
			Expect(w.Tag(name, handOverKey, entry+vm.ID)).To(Succeed())
		}
		Expect(w.create("worker")).To(Succeed())
		Expect(w.Stats().Clones).To(Equal(1))
		w.handOver("waiting")
		Expect(w.list()).To(HaveLen(1))
		Expect(w.removeClass()).To(Succeed())
		Expect(w.VMs()).To(HaveLen(5))
	})

	it("goes by the class's workerPoolName and primary NIC, where it has them", func(w *world) {
		w.set(spec{"workerPoolName": "pool", "additionalNetworks": []any{spec{"networkName": vcdsim.OtherNetwork, "isPrimary": true}}})
		w.handOver("prepared", func(vm *vcdsim.VM) { vm.NICs = []vcdsim.NIC{{Network: vcdsim.OtherNetwork}, {Network: vcdsim.Network}} })
		Expect(w.driver.Offers(w.ctx, w.class, w.secret, []string{"pool-z1"})).To(ConsistOf(driver.Offer{VM: "prepared"}))
	})

	it("can be withdrawn until it is tagged, though a Machine has recorded its claim", func(w *world) {
		w.handOver("prepared")
		w.fault(vcdsim.Fault{Method: "POST", Path: "metadata", Count: 1, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("worker")).NotTo(Succeed())
		Expect(w.Tag("prepared", handOverKey, "withdrawn")).To(Succeed())
		withdrawn := w.vm("prepared")

		Expect(w.create("worker")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(withdrawn, HaveField("Name", "worker")))
	})

	it("outlives a Machine that goes before it has tagged it, and a full quota", func(w *world) {
		vm := w.handOver("prepared")
		w.fault(vcdsim.Fault{Method: "POST", Path: "metadata", Count: 1, Effect: vcdsim.Refuse, Status: 400})
		Expect(w.create("first")).NotTo(Succeed())
		Expect(w.delete("first")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(vm))

		w.SetQuota(vcdsim.Quota{CPUs: 1})
		Expect(w.create("second")).To(failWith(codes.ResourceExhausted))
		Expect(idsOf(w.VMs())).To(ConsistOf(vm.ID))
	})
})
