package driver_test

import (
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

func warnOf(text string) OmegaMatcher {
	return And(HaveField("Result", driver.Warn), HaveField("Message", ContainSubstring(text)))
}

var _ = Describe("Firmware and MMIO", func() {
	const use, size = "pciPassthru.use64bitMMIO", "pciPassthru.64bitMMIOSizeGB"

	it("let a large vGPU start, by the class's key or by the template", func(w *world) {
		w.AddGPUPolicy(vcdsim.PolicyConfig{Name: "large", MMIOGiB: 128})
		w.AddCatalog(vcdsim.Org, vcdsim.Catalog, "ubuntu-efi")
		w.set(spec{"vGpuId": "large", "firmware": "efi"})
		Expect(w.finding("firmware").Result).To(Equal(driver.Pass))
		Expect(w.create("by-key")).To(Succeed())

		w.set(spec{"firmware": nil, "vAppTemplateName": "ubuntu-efi"})
		Expect(w.finding("firmware").Result).To(Equal(driver.Pass))
		Expect(w.create("by-template")).To(Succeed())
		Expect(w.VMs()).To(HaveEach(And(HaveField("Firmware", "efi"), HaveField("Status", "POWERED_ON"))))
	})

	it("are not changed unasked, or against the class's own keys", func(w *world) {
		Expect(w.create("plain")).To(Succeed())
		Expect(w.vm("plain").ExtraConfig).NotTo(HaveKey(use))

		w.set(spec{"vGPU": "gpu", "extraConfig": spec{"pcipassthru.64bitmmiosizegb": "64"}})
		Expect(w.finding("firmware")).To(warnOf("BIOS"))
		Expect(w.create("small")).To(Succeed())
		Expect(w.vm("small")).To(And(HaveField("Firmware", "bios"), HaveField("ExtraConfig", And(HaveKeyWithValue(use, "TRUE"), Not(HaveKey(size))))))
	})

	Context("on VCD 10.4.0", func() {
		inBothLayouts("must come from the template", vcdsim.Config{Switches: vcdsim.Switches{APIVersion: "37.0"}}, func(w *world) {
			w.set(spec{"vGPU": "gpu"})
			Expect(w.finding("firmware")).To(And(warnOf("does not show"), HaveField("Advice", ContainSubstring("10.4.0"))))

			w.set(spec{"firmware": "efi"})
			Expect(w.finding("firmware").Result).To(Equal(driver.Fail))
			Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "providerSpec.firmware", "use a template"))
			Expect(w.Stats().Clones).To(BeZero())
		})
	})
})
