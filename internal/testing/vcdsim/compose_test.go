package vcdsim_test

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("Cloning", func() {
	It("makes stopped copies of the template, which are busy until the task ends", in(func(t *tenant) {
		vApp := t.vApp("app")
		task := t.clone(vApp, "a", "b")
		Expect(parse[types.VApp](t.get(vApp))).To(And(HaveField("Status", 0), HaveField("Children.VM", HaveLen(2))))
		Expect(t.power(t.href("a"), "powerOn")).To(busyWith("VDC_RECOMPOSE_VAPP"))
		Expect(t.listed("")).To(BeEmpty())

		t.done(task)
		Expect(t.listed("status==POWERED_OFF;isBusy==false")).To(ConsistOf("a", "b"))
		Expect(t.truth("b")).To(And(
			HaveField("Template", vcdsim.Template), HaveField("Description", "ours"), HaveField("Deployed", false),
			HaveField("ComputerName", "ubuntu"), HaveField("GuestCustomization", true), HaveField("StoragePolicy", vcdsim.StoragePolicy),
			HaveField("NICs", ConsistOf(And(HaveField("IP", "10.20.0.11"), HaveField("Primary", true)))),
		))
	}))

	DescribeTable("takes the time of the model",
		func(config vcdsim.Config, vms int, want time.Duration) {
			world(config, func(t *tenant) {
				Expect(t.done(t.clone(t.vApp("app"), numbered(vms)...))).To(Equal(want))
				Expect(t.Stats().Clones).To(Equal(vms))
			})
		},
		Entry("8 VMs at once", vcdsim.Config{}, 8, 70*time.Second),
		Entry("the ninth after them", vcdsim.Config{}, 9, 140*time.Second),
		Entry("with 4 slots", vcdsim.Config{CloneSlots: 4}, 9, 210*time.Second),
		Entry("at ten times the speed", vcdsim.Config{Speed: 10}, 1, 7*time.Second),
		Entry("at infinite speed", vcdsim.Config{Speed: math.Inf(1)}, 20, time.Duration(0)),
		Entry("under SerialClones", vcdsim.Config{Switches: vcdsim.Switches{SerialClones: true}}, 3, 210*time.Second),
	)

	It("shares the slots among vApps, and queues the rest", in(func(t *tenant) {
		first, second := t.vApp("first"), t.vApp("second")
		t.clone(first, numbered(8)...)
		waiting := t.clone(second, "late")
		Expect(parse[types.Task](waiting).Status).To(Equal("queued"))
		Expect(t.done(waiting)).To(Equal(140*time.Second - 100*time.Millisecond))
	}))

	It("fills five vApps with 500 VMs, which then all start at once", in(func(t *tenant) {
		var last response
		for names := range slices.Chunk(numbered(500), 100) {
			last = t.clone(t.vApp(names[0]), names...)
		}
		time.Sleep(time.Hour)
		t = t.as(vcdsim.User, vcdsim.Password)
		t.done(last)

		var clients sync.WaitGroup
		for _, vm := range t.VMs() {
			href := strings.Replace(vm.ID, "urn:vcloud:vm:", host+"/api/vApp/vm-", 1)
			clients.Go(func() { _, _ = t.try(http.MethodPost, href+"/power/action/powerOn", "", "") })
		}
		clients.Wait()
		time.Sleep(8 * time.Second)
		Expect(t.query("vm", "status==POWERED_ON").Total).To(Equal(500.0))
	}))

	It("varies times by the jitter, alike for one seed", func() {
		timeFor := func(seed uint64) (d time.Duration) {
			world(vcdsim.Config{TaskJitter: 0.2, Seed: seed}, func(t *tenant) { d = t.done(t.clone(t.vApp("app"), "a")) })
			return d
		}
		Expect(timeFor(1)).To(And(BeNumerically("~", 70*time.Second, 14*time.Second), Equal(timeFor(1)), Not(Equal(timeFor(2)))))
	})

	It("starts every VM of the vApp unless told not to", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.clone(vApp, "old"))
		t.done(t.recompose(vApp, "", t.item("new", "")))
		Expect(t.listed("status==POWERED_ON")).To(ConsistOf("old", "new"))
	}))

	It("composes a vApp with VMs, and removes one by recompose", in(func(t *tenant) {
		created := t.compose("app", t.item("a", "")+t.item("b", ""))
		t.done(created)
		t.done(t.recompose(parse[types.VApp](created).HREF, stayOff, `<DeleteItem href="`+t.href("a")+`"/>`))
		Expect(t.listed("")).To(ConsistOf("b"))
	}))

	It("needs a NIC's network in the vApp, and keeps it there", in(func(t *tenant) {
		vApp, item := t.vApp("app"), t.item("a", connection(vcdsim.OtherNetwork, "POOL"))
		Expect(t.recompose(vApp, stayOff, item)).To(refused(http.StatusBadRequest, "does not exist in the vApp"))
		Expect(t.done(t.setNetworks(vApp, vcdsim.OtherNetwork))).To(Equal(5 * time.Second))
		t.done(t.recompose(vApp, stayOff, item))
		Expect(t.setNetworks(vApp, vcdsim.Network)).To(refused(http.StatusBadRequest, "in use"))
	}))

	It("answers 403 for a template that is gone", in(func(t *tenant) {
		t.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
		Expect(t.clone(t.vApp("app"), "a")).To(refused(http.StatusForbidden, "target entity is invalid"))
		Expect(t.query("vAppTemplate", "name==ubuntu*").VappTemplateRecord).To(ConsistOf(HaveField("Name", vcdsim.NextTemplate)))
	}))

	It("works from the catalog of another org, which stays closed", in(func(t *tenant) {
		t.AddCatalog("provider", vcdsim.Catalog, "shared")
		record := t.query("vAppTemplate", "name==shared").VappTemplateRecord[0]
		Expect([]response{t.get(record.Org), t.get(record.Vdc)}).To(HaveEach(HaveField("Status", http.StatusForbidden)))

		t.source = parse[types.VAppTemplate](t.get(record.HREF)).Children.VM[0].HREF
		t.vm("a")
		Expect(t.truth("a").Template).To(Equal("shared"))
	}))
})

var _ = Describe("The switches", func() {
	It("by default allow VM operations beside one recompose, but no second one", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.clone(vApp, "a", "b"))
		t.power(t.href("a"), "powerOn")
		Expect(t.clone(vApp, "c").Status).To(Equal(http.StatusAccepted))
		t.done(t.power(t.href("b"), "powerOn"))
		Expect(t.clone(vApp, "d")).To(busyWith("VDC_RECOMPOSE_VAPP"))
	}))

	It("BusyDuringRecompose excludes each by the other", under(vcdsim.Switches{BusyDuringRecompose: true}, func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.clone(vApp, "a"))
		booting := t.power(t.href("a"), "powerOn")
		Expect(t.clone(vApp, "b")).To(busyWith("VAPP_DEPLOY"))
		t.done(booting)
		t.clone(vApp, "b")
		Expect(t.power(t.href("a"), "reset")).To(busyWith("VDC_RECOMPOSE_VAPP"))
	}))

	It("OverlappingRecomposes runs two at once", under(vcdsim.Switches{OverlappingRecomposes: true}, func(t *tenant) {
		vApp := t.vApp("app")
		t.clone(vApp, "a")
		Expect(t.done(t.clone(vApp, "b"))).To(Equal(70 * time.Second))
	}))

	DescribeTable("FailedRecompose decides what remains",
		func(leftovers vcdsim.Leftovers, want map[string]string) {
			world(vcdsim.Config{Switches: vcdsim.Switches{FailedRecompose: leftovers}}, func(t *tenant) {
				t.inject(vcdsim.Fault{Effect: vcdsim.FailTask, VM: "bad", Count: 1, Message: "no luck"})
				t.inject(vcdsim.Fault{Effect: vcdsim.FailTask, VM: "worse", Count: 1})
				Expect(t.await(t.clone(t.vApp("app"), "good", "bad", "worse"))).To(failed("no luck"))
				Expect(t.statuses()).To(Equal(want))
				Expect(t.listed("")).To(HaveLen(len(want)))
			})
		},
		Entry("KeepGood", vcdsim.KeepGood, map[string]string{"good": "POWERED_OFF"}),
		Entry("KeepNothing", vcdsim.KeepNothing, map[string]string{}),
		Entry("KeepBroken", vcdsim.KeepBroken, map[string]string{"good": "POWERED_OFF", "bad": "FAILED_CREATION", "worse": "FAILED_CREATION"}),
	)

	It("KeepBroken leaves a vApp that can only be deleted", under(vcdsim.Switches{FailedRecompose: vcdsim.KeepBroken}, func(t *tenant) {
		t.inject(vcdsim.Fault{Effect: vcdsim.FailTask, Count: 1})
		created := t.compose("app", "")
		t.await(created)
		vApp := parse[types.VApp](created).HREF
		Expect(t.clone(vApp, "a")).To(refused(http.StatusBadRequest, "FAILED_CREATION"))
		t.done(t.delete(vApp))
	}))

	It("DropCloneDescription keeps the template's", under(vcdsim.Switches{DropCloneDescription: true}, func(t *tenant) {
		t.vm("a")
		Expect(t.truth("a").Description).To(Equal(parse[types.VAppTemplate](t.get(t.source)).Description))
	}))

	It("ListUnfinishedVMs shows a clone in progress", under(vcdsim.Switches{ListUnfinishedVMs: true}, func(t *tenant) {
		t.clone(t.vApp("app"), "a")
		Expect(t.listed("status==UNRESOLVED")).To(ConsistOf("a"))
	}))

	It("QueryLag delays both a VM's coming and its going", under(vcdsim.Switches{QueryLag: time.Minute}, func(t *tenant) {
		vm := t.vm("a")
		Expect(t.listed("")).To(BeEmpty())
		time.Sleep(time.Minute)
		t.done(t.delete(vm))
		Expect(t.listed("")).To(ConsistOf("a"))
		time.Sleep(time.Minute)
		Expect(t.listed("")).To(BeEmpty())
	}))

	It("by default refuse a second VM of one name, and with it the whole request", in(func(t *tenant) {
		Expect(t.clone(t.vApp("app"), "a", "b", "a")).To(refused(http.StatusBadRequest, "DUPLICATE_NAME"))
		Expect(t.VMs()).To(BeEmpty())
	}))

	It("AllowDuplicateVMNames accepts it", under(vcdsim.Switches{AllowDuplicateVMNames: true}, func(t *tenant) {
		t.done(t.clone(t.vApp("app"), "a", "a"))
		Expect(t.Vanish("a")).To(MatchError(ContainSubstring("several")))
		Expect(t.Vanish(t.VMs()[0].ID)).To(Succeed())
		Expect(t.VMs()).To(HaveLen(1))
	}))

	It("MaxVMsPerVApp caps a vApp", under(vcdsim.Switches{MaxVMsPerVApp: 2}, func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.clone(vApp, "a", "b"))
		Expect(t.clone(vApp, "c")).To(refused(http.StatusBadRequest, "limit of 2"))
	}))

	It("VAppStaysDeployed wants the vApp undeployed too", under(vcdsim.Switches{VAppStaysDeployed: true}, func(t *tenant) {
		vApp := t.vApp("app")
		t.done(t.recompose(vApp, "", t.item("a", "")))
		t.done(t.undeploy(t.href("a")))
		Expect(t.delete(vApp)).To(refused(http.StatusBadRequest, "Stop the vApp"))
		t.done(t.undeploy(vApp))
		t.done(t.delete(vApp))
	}))

	It("APIVersion 37.0 stores ExtraConfig unseen", under(vcdsim.Switches{APIVersion: "37.0"}, func(t *tenant) {
		vm := t.vm("a")
		t.done(t.setExtraConfig(vm, "key", "value"))
		Expect(t.truth("a").ExtraConfig).To(HaveKey("key"))
		Expect(t.get(vm).Body).NotTo(ContainSubstring("ExtraConfig"))
	}))
})
