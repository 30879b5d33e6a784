package vcdsim_test

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A VM", func() {
	It("takes one task at a time, each as long as the model says", in(func(t *tenant) {
		vm := t.vm("a")
		start := time.Now()
		tagging := t.tag(vm, "key", "value")
		Expect(time.Since(start)).To(Equal(100 * time.Millisecond))
		Expect(t.power(vm, "powerOn")).To(busyWith("METADATA_UPDATE"))

		Expect([]time.Duration{
			t.done(tagging), t.done(t.reconfigure("a", "")), t.done(t.power(vm, "powerOn")),
			t.done(t.power(vm, "reset")), t.done(t.undeploy(vm)), t.done(t.delete(vm)),
		}).To(Equal([]time.Duration{2 * time.Second, 5 * time.Second, 8 * time.Second, 8 * time.Second, 5 * time.Second, 5 * time.Second}))
	}))

	It("cannot be deleted until it is undeployed, and then answers 403", in(func(t *tenant) {
		vm := t.vm("a")
		Expect(t.undeploy(vm)).To(refused(http.StatusBadRequest, "is not running"))
		t.done(t.power(vm, "powerOn"))
		t.done(t.power(vm, "powerOff"))
		Expect(t.power(vm, "reset")).To(refused(http.StatusBadRequest, "is not running"))
		Expect(t.delete(vm)).To(refused(http.StatusBadRequest, "Stop the VM"))
		t.done(t.undeploy(vm))
		t.done(t.delete(vm))
		Expect(t.get(vm)).To(refused(http.StatusForbidden, "[VAPP_VM_VIEW]"))
	}))

	It("stops and goes with its vApp", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.recompose(vApp, "", t.item("a", "")+t.item("b", "")))
		t.done(t.undeploy(vApp))
		Expect(t.listed("status==POWERED_OFF;isDeployed==false")).To(ConsistOf("a", "b"))
		t.done(t.delete(vApp))
		Expect(t.VMs()).To(BeEmpty())
		Expect(t.listed("")).To(BeEmpty())
		Expect(t.query("vApp", "").VAppRecord).To(BeEmpty())
	}))

	It("shows a DHCP address only while it runs, and keeps its MAC", in(func(t *tenant) {
		vm := t.vm("a")
		mac := t.truth("a").NICs[0].MAC
		reported := func() *types.NetworkConnection {
			return parse[types.Vm](t.get(vm)).NetworkConnectionSection.NetworkConnection[0]
		}
		t.done(t.reconfigure("a", connection(vcdsim.Network, "DHCP")))
		Expect(reported()).To(And(HaveField("IPAddress", ""), HaveField("MACAddress", mac)))
		t.done(t.power(vm, "powerOn"))
		Expect(reported().IPAddress).To(And(HavePrefix("10.20.128."), Equal(t.truth("a").NICs[0].DHCPLease)))
	}))

	DescribeTable("refuses settings that vSphere would",
		func(content, words string) {
			world(vcdsim.Config{}, func(t *tenant) {
				t.done(t.power(t.vm("a"), "powerOn"))
				Expect(t.reconfigure("a", content)).To(refused(http.StatusBadRequest, words))
			})
		},
		Entry("CPUs that the cores do not divide", spec("<NumCpus>3</NumCpus>"), "cores per socket"),
		Entry("odd memory", spec("<MemoryResourceMb><Configured>2049</Configured></MemoryResourceMb>"), "multiple of 4"),
		Entry("more CPUs while on", spec("<NumCpus>4</NumCpus>"), "powered on"),
		Entry("a dot in the computer name",
			"<GuestCustomizationSection><ovf:Info/><ComputerName>a.b</ComputerName></GuestCustomizationSection>", "computer name"),
	)

	It("loses its description, and its ExtraConfig beside a modified spec", in(func(t *tenant) {
		t.done(t.reconfigure("a", t.hardwareWith(t.vm("a"), "key", "value")+disks("", 20480, 512)))
		Expect(t.truth("a")).To(And(
			HaveField("DiskMiB", int64(20480)), HaveField("DataDisks", ConsistOf(HaveField("SizeMiB", int64(512)))),
			HaveField("Description", ""), HaveField("ExtraConfig", BeEmpty()),
		))
	}))

	It("merges ExtraConfig, deletes an empty value and limits a long one", in(func(t *tenant) {
		vm := t.vm("a")
		second := t.hardwareWith(vm, "second", "2")
		t.done(t.setExtraConfig(vm, "first", "1"))
		t.done(t.putHardware(vm, second))
		Expect(t.truth("a").ExtraConfig).To(Equal(map[string]string{"first": "1", "second": "2"}))

		t.done(t.setExtraConfig(vm, "first", ""))
		Expect(t.truth("a")).To(And(HaveField("ExtraConfig", map[string]string{"second": "2"}), HaveField("Description", "ours")))
		Expect(t.setExtraConfig(vm, "big", strings.Repeat("x", 64<<10+1))).To(refused(http.StatusBadRequest, "longer than"))
	}))

	It("is resized back by a stale hardware section", in(func(t *tenant) {
		vm := t.vm("a")
		stale := t.hardwareWith(vm, "key", "value")
		t.done(t.reconfigure("a", spec("<NumCpus>8</NumCpus>")))
		t.done(t.putHardware(vm, stale))
		Expect(t.truth("a").CPUs).To(Equal(2))
	}))

	It("merges metadata", in(func(t *tenant) {
		vm := t.vm("a")
		t.done(t.tag(vm, "one", "1"))
		t.done(t.tag(vm, "two", "2"))
		Expect(t.tag(vm, "a;b", "3")).To(refused(http.StatusBadRequest, "Invalid metadata key"))
		Expect(t.truth("a").Metadata).To(Equal(map[string]string{"one": "1", "two": "2"}))
	}))
})

var _ = Describe("Named disks", func() {
	It("show on their VM, and outlive it once detached", in(func(t *tenant) {
		vm := t.vm("a")
		t.AddDisk("pvc")
		t.done(t.moveDisk(vm, "attach", "pvc"))
		Expect(parse[types.Vm](t.get(vm)).VmSpecSection.DiskSection.DiskSettings[1].Disk.Name).To(Equal("pvc"))
		Expect(t.Disks()).To(ConsistOf(vcdsim.Disk{Name: "pvc", AttachedTo: "a"}))
		Expect(t.reconfigure("a", disks("", 20480))).To(refused(http.StatusBadRequest, "detaching"))

		t.done(t.moveDisk(vm, "detach", "pvc"))
		Expect(t.moveDisk(vm, "detach", "pvc")).To(refused(http.StatusBadRequest, "not attached"))
		t.done(t.delete(vm))
		Expect(t.Disks()).To(ConsistOf(vcdsim.Disk{Name: "pvc"}))
	}))

	It("stay detached when that happens during a reconfigure", in(func(t *tenant) {
		t.vm("a")
		t.AddDisk("pvc")
		Expect(t.AttachDisk("pvc", "a")).To(Succeed())
		task := t.reconfigure("a", "")
		Expect(t.DetachDisk("pvc")).To(Succeed())
		t.done(task)
		Expect(t.truth("a").NamedDisks).To(BeEmpty())
	}))

	It("are hot-added to running VMs only", in(func(t *tenant) {
		t.vm("a")
		t.AddDisk("pvc")
		Expect(t.HotAddDisk("pvc", "a")).To(MatchError(ContainSubstring("POWERED_OFF")))
		Expect(t.PowerOn("a")).To(Succeed())
		Expect(t.HotAddDisk("pvc", "a")).To(Succeed())
		Expect(t.truth("a").NamedDisks).To(ConsistOf("pvc"))
	}))

	DescribeTable("when their VM is deleted",
		func(spare bool, left int) {
			world(vcdsim.Config{Switches: vcdsim.Switches{DeleteSparesNamedDisks: spare}}, func(t *tenant) {
				vm := t.vm("a")
				t.AddDisk("pvc")
				Expect(t.AttachDisk("pvc", "a")).To(Succeed())
				t.done(t.delete(vm))
				Expect(t.Disks()).To(HaveLen(left))
			})
		},
		Entry("are destroyed", false, 0),
		Entry("survive under DeleteSparesNamedDisks", true, 1),
	)
})

var _ = Describe("Interventions", func() {
	It("hang a guest until it is reset", in(func(t *tenant) {
		vm := t.vm("a")
		Expect(t.Hang("a")).NotTo(Succeed())
		Expect(t.PowerOn("a")).To(Succeed())
		Expect(t.Hang("a")).To(Succeed())
		Expect(t.truth("a")).To(And(HaveField("Hung", true), HaveField("Status", "POWERED_ON")))
		t.done(t.power(vm, "reset"))
		Expect(t.truth("a")).To(And(HaveField("Hung", false), HaveField("Boots", 2)))
		Expect(t.PowerOff("a")).To(Succeed())
		Expect(t.listed("status==POWERED_OFF;isDeployed==true")).To(ConsistOf("a"))
	}))

	It("fail the task of a VM that vanishes", in(func(t *tenant) {
		task := t.power(t.vm("a"), "powerOn")
		Expect(t.Vanish("a")).To(Succeed())
		Expect(t.await(task).Status).To(Equal("error"))
		Expect(t.listed("")).To(BeEmpty())
		Expect(t.Vanish("a")).To(MatchError(vcdsim.ErrNoSuchVM))
	}))

	It("copy a VM with its marks, under a new ID", in(func(t *tenant) {
		original := must(t.AddVM(vcdsim.VM{Name: "a", Status: "POWERED_ON", Description: "mark", Metadata: map[string]string{"k": "v"}}))
		Expect(t.CopyVM("a", "b", "backup")).To(And(
			HaveField("ID", Not(Equal(original.ID))), HaveField("Status", "POWERED_OFF"), HaveField("Description", "mark"), HaveField("VApp", "backup"),
		))
		t.done(t.tag(t.href("a"), "k", "changed"))
		Expect(t.listed("metadata:k==STRING:v")).To(ConsistOf("b"))
	}))

	It("keep a VM or vApp busy", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.clone(vApp, "a"))
		Expect(t.Occupy("a", time.Minute)).To(Succeed())
		Expect(t.Occupy("app", time.Minute)).To(Succeed())
		Expect(t.power(t.href("a"), "powerOn")).To(busyWith("VAPP_UPDATE_VM"))
		Expect(t.clone(vApp, "b")).To(busyWith("VDC_RECOMPOSE_VAPP"))
		time.Sleep(time.Minute)
		t.done(t.delete(vApp))
	}))
})
