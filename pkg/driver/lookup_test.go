package driver_test

import (
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("Finding things in VCD", func() {
	DescribeTable("follows every page",
		func(others, pageSize int) {
			inWorld(vcdsim.Config{}, func(w *world) {
				w.SetMaxPageSize(pageSize)
				for i := range others {
					w.addVM(vcdsim.VM{Name: fmt.Sprint("a-", i), VApp: fmt.Sprint("others-", i/100)})
					w.AddCatalog(vcdsim.Org, vcdsim.Catalog, fmt.Sprint("a-", i))
				}
				Expect(w.create("z-last")).To(Succeed())
				Expect(w.list()).To(ConsistOf("z-last"))
			})
		},
		Entry(nil, 24, 25), Entry(nil, 25, 25), Entry(nil, 128, 128), Entry(nil, 128, 10),
	)

	it("fails a whole list for one failed page", func(w *world) {
		w.SetMaxPageSize(1)
		Expect(together(names(2), w.create)).To(BeEmpty())
		w.fault(vcdsim.Fault{Path: "page=2", Effect: vcdsim.Refuse})
		Expect(w.list()).Error().To(failWith(codes.Unavailable))
	})

	it("matches a name in spite of white space around it in VCD", func(w *world) {
		w.AddCatalog(vcdsim.Org, " pasted", "ubuntu-pasted ")
		w.set(spec{"catalogName": "pasted", "vAppTemplateName": "ubuntu-pasted "})
		Expect(w.create("worker")).To(Succeed())
	})

	it("keeps awkward text as text", func(w *world) {
		const awkward = `Linux (prod); a,b <&"'> \ é%20+*`
		w.AddCatalog(vcdsim.Org, awkward, "ubuntu-v1.30+vmware.1")
		w.AddCatalog(vcdsim.Org, "Linux (test)", "ubuntu-v1.30+vmware.1")
		w.AddStoragePolicy("*")
		w.AddNetwork(vcdsim.NetworkConfig{Name: awkward, PoolSize: 5})
		w.set(spec{"catalogName": awkward, "vAppTemplateName": "ubuntu-v1.30+vmware.1", "storagePolicy": "*",
			"networkName": awkward, "vAppName": awkward, "cluster": awkward, "zone": awkward})

		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker")).To(And(HaveField("VApp", awkward), HaveField("StoragePolicy", "*"), HaveField("Metadata", HaveKeyWithValue("vcd.gardener.cloud/zone", awkward))))
		Expect(w.list()).To(ConsistOf("worker"))
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.VMs()).To(BeEmpty())
	})

	it("never guesses between catalogs of one name, and needs no rights in the org that shares one", func(w *world) {
		w.AddCatalog("provider", vcdsim.Catalog, "shared-image", vcdsim.Template)
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "providerSpec.catalogName", "of org acme", "of org provider", "catalogOrg"))

		w.set(spec{"catalogOrg": "provider"})
		Expect(w.create("worker")).To(Succeed())
		w.set(spec{"catalogOrg": "acme", "vAppTemplateName": "shared-image"})
		Expect(w.create("other")).To(failWith(codes.InvalidArgument, `no template "shared-image"`))
	})

	it("notices a template that was replaced under its name, and a network that was just added", func(w *world) {
		Expect(w.create("first")).To(Succeed())
		w.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
		w.AddCatalog(vcdsim.Org, vcdsim.Catalog, vcdsim.Template)
		w.AddNetwork(vcdsim.NetworkConfig{Name: "new", PoolSize: 5})
		w.set(spec{"networkName": "new"})
		Expect(w.create("second")).To(Succeed())
	})
})

var _ = Describe("A half-made VM", func() {
	It("that is a wreck is replaced after a restart", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{FailedRecompose: vcdsim.KeepBroken}}, func(w *world) {
			w.fault(vcdsim.Fault{Path: recompose, Effect: vcdsim.FailTask, Count: 1})
			w.interrupt("worker", 30*time.Second)
			time.Sleep(2 * time.Minute)
			Expect(w.vm("worker").Status).To(Equal("FAILED_CREATION"))
			Expect(w.create("worker")).To(Succeed())
			w.expectNode("worker")
		})
	})

	inBothLayouts("that cannot be seen yet is not cloned again", vcdsim.Config{Switches: vcdsim.Switches{HideUnfinishedVMs: true, AllowDuplicateVMNames: true}}, func(w *world) {
		w.interrupt("worker", 30*time.Second)
		Expect(w.create("worker")).To(Succeed())
		Expect(w.Stats().Clones).To(Equal(1))
	})

	it("that somebody has started is stopped and finished", func(w *world) {
		w.interrupt("worker", 30*time.Second)
		time.Sleep(2 * time.Minute)
		Expect(w.PowerOn("worker")).To(Succeed())
		Expect(w.status("worker")).Error().To(failWith(codes.NotFound))
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
	})

	it("gets the newest user data before its first boot, and never afterwards", func(w *world) {
		w.setSecret("userData", "#!/bin/sh\nold token")
		w.fault(vcdsim.Fault{Path: "powerOn", Effect: vcdsim.Refuse, Status: 400, Count: 1})
		Expect(w.create("worker")).NotTo(Succeed())
		w.setSecret("userData", userData)
		Expect(w.create("worker")).To(Succeed())

		Expect(w.PowerOff("worker")).To(Succeed())
		w.setSecret("userData", "#!/bin/sh\nlater token")
		w.set(spec{"vCPU": 16})
		found, err := w.status("worker")
		Expect(err).To(failWith(codes.Uninitialized))
		Expect(found.NodeName).To(Equal("worker"), "MCM reads this response too")
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
	})

	It("that VCD made twice is left once", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{AllowDuplicateVMNames: true}}, func(w *world) {
			w.interrupt("worker", 30*time.Second)
			time.Sleep(2 * time.Minute)
			Expect(w.CopyVM("worker", "worker", sharedVApp)).Error().NotTo(HaveOccurred())
			Expect(w.create("worker")).To(Succeed())
			w.expectNode("worker")
		})
	})
})
