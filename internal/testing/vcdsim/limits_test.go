package vcdsim_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("Quotas", func() {
	second := func(t *tenant) response { return t.power(t.href("b"), "powerOn") }
	third := func(t *tenant) response { return t.clone(t.vApp("more"), "c") }
	grow := func(t *tenant) response { return t.reconfigure("b", disks("", 20480)) }

	DescribeTable("refuse the request or, under LateQuotaErrors, fail its task",
		func(quota vcdsim.Quota, resource string, request func(*tenant) response) {
			for _, late := range []bool{false, true} {
				world(vcdsim.Config{Switches: vcdsim.Switches{LateQuotaErrors: late}}, func(t *tenant) {
					t.SetQuota(quota)
					t.done(t.power(t.vm("a"), "powerOn"))
					t.vm("b")
					before := t.VMs()
					if late {
						Expect(t.await(request(t))).To(failed(resource + " limit"))
					} else {
						Expect(request(t)).To(refused(http.StatusBadRequest, resource+" quota"))
					}
					Expect(t.VMs()).To(Equal(before))

					t.SetQuota(vcdsim.Quota{})
					t.done(t.power(t.href("b"), "powerOn"))
				})
			}
		},
		Entry("VMs at a clone", vcdsim.Quota{VMs: 2}, "VM", third),
		Entry("storage at a clone", vcdsim.Quota{StorageMiB: 20480}, "storage", third),
		Entry("storage at a resize", vcdsim.Quota{StorageMiB: 20480}, "storage", grow),
		Entry("running VMs at power-on", vcdsim.Quota{RunningVMs: 1}, "running VM", second),
		Entry("CPUs at power-on", vcdsim.Quota{CPUs: 3}, "CPU", second),
		Entry("memory at power-on", vcdsim.Quota{MemoryMiB: 2048}, "memory", second),
	)

	It("count a VM that is still starting", in(func(t *tenant) {
		t.SetQuota(vcdsim.Quota{RunningVMs: 1})
		a, b := t.vm("a"), t.vm("b")
		starting := t.power(a, "powerOn")
		Expect(t.power(b, "powerOn")).To(refused(http.StatusBadRequest, "quota"))
		t.done(starting)
	}))

	It("let the members that fit through when late", under(vcdsim.Switches{LateQuotaErrors: true}, func(t *tenant) {
		t.SetQuota(vcdsim.Quota{VMs: 2})
		Expect(t.await(t.clone(t.vApp("app"), "a", "b", "c"))).To(failed("limit"))
		Expect(t.listed("")).To(ConsistOf("a", "b"))
		Expect(t.Stats().Clones).To(Equal(2))
	}))
})

var _ = Describe("An address pool", func() {
	It("runs dry, is not needed for DHCP, and gets its addresses back", in(func(t *tenant) {
		t.AddNetwork(vcdsim.NetworkConfig{Name: "small", PoolSize: 1})
		vApp := t.vApp("app", "small")
		pool := func(name string) string { return t.item(name, connection("small", "POOL")) }

		Expect(t.recompose(vApp, stayOff, pool("a")+pool("b"))).To(refused(http.StatusBadRequest, "insufficient IP addresses"))
		t.done(t.recompose(vApp, stayOff, pool("a")+t.item("dhcp", connection("small", "DHCP"))))
		Expect(t.truth("dhcp").NICs[0].DHCPLease).To(BeEmpty(), "the network has no DHCP server")
		t.done(t.delete(t.href("a")))
		t.done(t.recompose(vApp, stayOff, pool("b")))
		Expect(t.truth("b").NICs[0].IP).To(Equal("10.22.0.10"))
	}))
})

var _ = Describe("A runtime lease", func() {
	const day = 24 * time.Hour

	It("stops a vApp after the org's seven days", in(func(t *tenant) {
		t.done(t.power(t.vm("a"), "powerOn"))
		Expect(t.VApps()).To(ConsistOf(And(HaveField("RuntimeLease", 7*day), HaveField("StorageLease", 30*day))))
		time.Sleep(7*day - time.Minute)
		Expect(t.truth("a").Status).To(Equal("POWERED_ON"))
		time.Sleep(2 * time.Minute)
		Expect(t.truth("a")).To(And(HaveField("Status", "POWERED_OFF"), HaveField("Deployed", false)))
	}))

	It("never ends when set to zero", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.recompose(vApp, "", t.item("a", "")))
		t.done(t.setLease(vApp, 0))
		time.Sleep(100 * day)
		Expect(t.truth("a").Status).To(Equal("POWERED_ON"))
	}))

	It("is silently lowered to the maximum, and can be renewed", in(func(t *tenant) {
		t.SetMaxLease(20 * time.Minute)
		vApp := t.vApp("app")
		t.done(t.recompose(vApp, "", t.item("a", "")))
		for range 3 {
			time.Sleep(15 * time.Minute)
			t.done(t.setLease(vApp, 0))
		}
		Expect(parse[types.VApp](t.get(vApp))).To(And(HaveField("Deployed", true), HaveField("LeaseSettingsSection.DeploymentLeaseInSeconds", 1200)))
		time.Sleep(21 * time.Minute)
		Expect(t.listed("status==POWERED_OFF")).To(ConsistOf("a"))
	}))

	It("is refused above the maximum under RefuseLongLease", under(vcdsim.Switches{RefuseLongLease: true}, func(t *tenant) {
		t.SetMaxLease(time.Hour)
		vApp := t.vApp("app")
		Expect(t.setLease(vApp, 0)).To(refused(http.StatusBadRequest, "lease"))
		t.done(t.setLease(vApp, 3600))
	}))
})

var _ = Describe("Rights", func() {
	It("are missed in the words for a deleted VM", in(func(t *tenant) {
		vm := t.vm("a")
		t.Revoke(vcdsim.RightPower)
		t.Revoke(vcdsim.RightDelete)
		Expect([]response{t.power(vm, "powerOn"), t.delete(vm)}).To(HaveEach(refused(http.StatusForbidden, "target entity is invalid")))
		t.Grant(vcdsim.RightDelete)
		t.done(t.delete(vm))
	}))

	It("drop ExtraConfig without an error", in(func(t *tenant) {
		t.Revoke(vcdsim.RightExtraConfig)
		t.done(t.setExtraConfig(t.vm("a"), "key", "value"))
		Expect(t.truth("a").ExtraConfig).To(BeEmpty())
	}))
})

var _ = Describe("Storage", func() {
	It("grows a fast-provisioned root disk only after a consolidation", in(func(t *tenant) {
		t.SetFastProvisioned(true)
		vm := t.vm("a")
		Expect(t.reconfigure("a", disks("", 20480))).To(refused(http.StatusBadRequest, "Consolidate"))
		t.done(t.send(http.MethodPost, vm+"/action/consolidate", "", ""))
		t.done(t.reconfigure("a", disks("", 20480)))
	}))

	It("refuses zero IOPS where the policy has a default", in(func(t *tenant) {
		t.vm("a")
		t.done(t.reconfigure("a", disks("<iops>0</iops>", 10240)))
		Expect(t.SetDefaultIOPS(vcdsim.StoragePolicy, 3500)).To(Succeed())
		for _, zero := range []string{"<iops>0</iops>", "<IopsAllocation><Reservation>0</Reservation></IopsAllocation>"} {
			Expect(t.reconfigure("a", disks(zero, 20480))).To(refused(http.StatusBadRequest, "IOPS"))
		}
		t.done(t.reconfigure("a", disks("", 20480)))
	}))

	It("moves a VM to another policy", in(func(t *tenant) {
		t.AddStoragePolicy("*")
		t.vm("a")
		policies := parse[types.Vdc](t.get(t.vdc)).VdcStorageProfiles.VdcStorageProfile
		t.done(t.reconfigure("a", `<StorageProfile href="`+policies[2].HREF+`"/>`))
		Expect(t.truth("a").StoragePolicy).To(Equal("*"))
	}))
})
