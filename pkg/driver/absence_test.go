package driver_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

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

	inBothLayouts("not when it is refused and unlisted, and its class has moved on", vcdsim.Config{Switches: vcdsim.Switches{QueryLag: time.Hour}}, func(w *world) {
		Expect(together([]string{"worker", "sibling"}, w.create)).To(BeEmpty())
		w.set(spec{"vAppName": "elsewhere"})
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

		w.fault(vcdsim.Fault{Path: "/vapp-", Effect: vcdsim.Refuse})
		Expect(w.delete("worker")).To(failWith(codes.Unavailable, "cannot prove"))
		w.ClearFaults()

		By("deleting it for real")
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
		Expect(w.status("hidden")).Error().To(failWith(codes.Unavailable), "the word counts only for a deletion")
		w.edit("hidden", func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.Now()) })
		Expect(w.status("hidden")).Error().To(failWith(codes.NotFound))
		Expect(w.delete("hidden")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(HaveField("Name", "hidden")))
		Expect(w.cluster.Events).To(ConsistOf(HavePrefix("VMNotChecked")))
	})

	inBothLayouts("and never while its clone is running, unseen", vcdsim.Config{Switches: vcdsim.Switches{HideUnfinishedVMs: true}}, func(w *world) {
		w.interrupt("worker", 5*time.Second)
		Expect(w.Stats().RunningTasks).To(Equal(1))
		Expect(w.delete("worker")).To(Succeed())
		time.Sleep(time.Hour)
		w.expectNothingLeft()
	})
})
