package driver_test

import (
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("When capacity runs out", func() {
	for _, late := range []bool{false, true} {
		config := vcdsim.Config{Switches: vcdsim.Switches{LateQuotaErrors: late, FailedRecompose: vcdsim.KeepBroken}}
		for step, quota := range map[string]vcdsim.Quota{"clone": {VMs: 1}, "size": {StorageMiB: 70 << 10}, "power on": {CPUs: 6}} {
			inBothLayouts(fmt.Sprintf("at the step %q (late errors: %t), nothing is left behind", step, late), config, func(w *world) {
				w.SetQuota(quota)
				Expect(w.create("fits")).To(Succeed())
				Expect(w.create("too-much")).To(failWith(codes.ResourceExhausted, step+` VM "too-much"`, "ask its provider"))
				Expect(w.VMs()).To(HaveLen(1))
				Expect(w.VApps()).To(HaveLen(1))

				Expect(w.delete("fits")).To(Succeed())
				Expect(w.create("too-much")).To(Succeed())
			})
		}

		inBothLayouts(fmt.Sprintf("in the address pool (late errors: %t), the error names the network", late), config, func(w *world) {
			w.AddNetwork(vcdsim.NetworkConfig{Name: "tiny", PoolSize: 2})
			w.set(spec{"networkName": "tiny"})
			Expect(together(names(3), w.create)).To(ConsistOf(failWith(codes.ResourceExhausted, "insufficient IP addresses", "tiny")))
			Expect(w.VMs()).To(HaveLen(2))
		})
	}

	It("in the vApp, that is ResourceExhausted too", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{MaxVMsPerVApp: 2}}, func(w *world) {
			Expect(together(names(3), w.create)).To(ConsistOf(failWith(codes.ResourceExhausted)))
		})
	})

	inBothLayouts("on the hosts, so is that", vcdsim.Config{}, func(w *world) {
		w.fault(vcdsim.Fault{Path: "powerOn", Effect: vcdsim.FailTask, Message: "The operation failed because no suitable resource was found."})
		Expect(w.create("worker")).To(failWith(codes.ResourceExhausted))
		w.expectNothingLeft()
	})

	it("for a VM that has been a node, the VM is kept", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		Expect(w.PowerOff("worker")).To(Succeed())
		w.SetQuota(vcdsim.Quota{CPUs: 1})
		Expect(w.create("worker")).To(failWith(codes.ResourceExhausted))
		Expect(w.VMs()).To(HaveLen(1))
	})
})

var _ = Describe("A named disk", func() {
	withDisk := func(w *world) {
		GinkgoHelper()
		Expect(w.create("worker")).To(Succeed())
		w.AddDisk("data")
		Expect(w.AttachDisk("data", "worker")).To(Succeed())
	}
	const detachRoute = "POST /api/vApp/vm-{id}/disk/action/detach"

	it("is left to the CSI driver, with the guest running, if that is quick enough", func(w *world) {
		withDisk(w)
		time.AfterFunc(diskDetachWait-time.Second, func() {
			defer GinkgoRecover()
			Expect(w.vm("worker").Status).To(Equal("POWERED_ON"))
			Expect(w.DetachDisk("data")).To(Succeed())
		})
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.Stats().ByRoute).NotTo(HaveKey(detachRoute))
	})

	it("is detached, and survives, if nobody else does it", func(w *world) {
		withDisk(w)
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.Disks()).To(ConsistOf(vcdsim.Disk{Name: "data"}))
	})

	it("survives though it was attached while the VM was being stopped", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.AddDisk("data")
		time.AfterFunc(3*time.Second, func() { _ = w.AttachDisk("data", "worker") })
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.Disks()).To(HaveLen(1))
		Expect(w.Stats().ByRoute).To(HaveKey(detachRoute))
	})

	it("keeps its VM if it cannot be detached", func(w *world) {
		withDisk(w)
		w.Revoke(vcdsim.RightDisks)
		Expect(w.delete("worker")).To(failWith(codes.Unavailable, `named disk "data" could not be detached`, string(vcdsim.RightDisks)))
		Expect(w.Disks()).To(ConsistOf(vcdsim.Disk{Name: "data", AttachedTo: "worker"}))
	})
})

var _ = Describe("The root disk", func() {
	it("is consolidated to grow in a fast-provisioned VDC, or the missing right is named", func(w *world) {
		w.SetFastProvisioned(true)
		w.Revoke(vcdsim.RightConsolidate)
		Expect(w.create("worker")).To(failWith(codes.PermissionDenied, "Relocate, Consolidate"))
		Expect(w.vm("worker").Boots).To(BeZero())

		w.Grant(vcdsim.RightConsolidate)
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
	})

	it("needs no consolidation if it keeps its size", func(w *world) {
		w.SetFastProvisioned(true)
		w.Revoke(vcdsim.RightConsolidate)
		w.set(spec{"disk": nil})
		Expect(w.create("worker")).To(Succeed())
	})

	DescribeTable("that its template pins to a storage policy", func(class spec, elsewhere string) {
		inWorld(vcdsim.Config{}, func(w *world) {
			w.AddStoragePolicy("slow")
			Expect(w.PinTemplateDisk(vcdsim.Template, "slow")).To(Succeed())
			w.set(class)
			Expect(w.create("worker")).To(Succeed())
			Expect(w.vm("worker").DiskPolicy).To(Equal(elsewhere))
		})
	},
		Entry("moves to the class's as it grows", spec{"storagePolicy": vcdsim.FastStoragePolicy}, ""),
		Entry("moves though no size changes", spec{"storagePolicy": vcdsim.FastStoragePolicy, "vCPU": 2, "ram": nil, "disk": nil}, ""),
		Entry("stays if the class names none", spec{}, "slow"),
	)

	it("grows under a storage policy that limits IOPS", func(w *world) {
		Expect(w.SetDefaultIOPS(vcdsim.StoragePolicy, 3500)).To(Succeed())
		Expect(w.create("worker")).To(Succeed())
	})
})

var _ = Describe("A size that the VDC's policy fixes", func() {
	it("is not set again, and a real conflict is reported before any boot", func(w *world) {
		w.fault(vcdsim.Fault{Path: "reconfigureVm", Effect: vcdsim.Refuse, Status: 400, Message: "The CPU count is fixed by the sizing policy."})
		w.set(spec{"vCPU": 2, "ram": nil, "disk": nil})
		Expect(w.create("fits")).To(Succeed())
		w.set(spec{"vCPU": 8})
		Expect(w.create("conflict")).To(failWith(codes.FailedPrecondition, "fixed by the sizing policy"))
		Expect(w.vm("conflict").Boots).To(BeZero())
	})
})

var _ = Describe("A lease that the org caps", func() {
	const week = 7 * 24 * time.Hour
	for _, refuse := range []bool{false, true} {
		inBothLayouts(fmt.Sprint("is reported and renewed; longer ones refused: ", refuse), vcdsim.Config{Switches: vcdsim.Switches{RefuseLongLease: refuse}}, func(w *world) {
			w.SetMaxLease(week)
			Expect(together(names(2), w.create)).To(BeEmpty())
			for range 30 {
				length, firstEnd, err := w.driver.RenewLeases(w.ctx, w.class, w.secret)
				Expect(length, err).To(Equal(week))
				Expect(time.Until(firstEnd)).To(BeNumerically("~", week*3/4, week/4))
				time.Sleep(24 * time.Hour)
			}
			Expect(w.VMs()).To(HaveEach(HaveField("Status", "POWERED_ON")))

			time.Sleep(week)
			Expect(w.VMs()).NotTo(ContainElement(HaveField("Status", "POWERED_ON")), "the simulator must end a lease that is not renewed")
		})
	}

	it("costs no request beyond the listing where there is none", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		Expect(w.list()).To(HaveLen(1))
		before := w.Stats().Requests
		Expect(w.driver.RenewLeases(w.ctx, w.class, w.secret)).To(BeZero())
		Expect(w.Stats().Requests).To(Equal(before))
	})
})
