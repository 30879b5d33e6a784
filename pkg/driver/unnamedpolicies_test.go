package driver_test

import (
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

var _ = Describe("A policy that the class does not name", func() {
	it("fixes the size before any clone, if the template makes it final", func(w *world) {
		w.SetFinalPolicy(vcdsim.Template, vcdsim.SizingPolicy)
		w.set(spec{"vCPU": 8})
		Expect(w.finding("policies").Result).To(Equal(driver.Fail))
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "the template's final sizing policy", "fixes 4 CPUs, not 8"))
		Expect(w.Stats().Clones).To(BeZero())

		w.set(spec{"vCPU": 4})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker").SizingPolicy).To(Equal(vcdsim.SizingPolicy))
	})

	it("cannot be replaced if it is final, and is warned of if it takes a GPU", func(w *world) {
		w.SetFinalPolicy(vcdsim.Template, vcdsim.GPUPolicy)
		Expect(w.finding("vgpu")).To(warnOf("the template's final policy"))

		w.AddGPUPolicy(vcdsim.PolicyConfig{Name: "l4-24q"})
		w.set(spec{"vGpuId": "l4-24q"})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, vcdsim.GPUPolicy, "cannot be replaced", "l4-24q"))
		w.set(spec{"vGpuId": vcdsim.GPUPolicy})
		Expect(w.create("worker")).To(Succeed())
	})

	it("is warned of if it is the VDC's default, and takes a GPU", func(w *world) {
		w.SetDefaultGPUPolicy(vcdsim.GPUPolicy)
		Expect(w.finding("vgpu")).To(warnOf("the VDC's default"))
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker").GPUPolicy).To(Equal(vcdsim.GPUPolicy))

		w.set(spec{"vGPU": "gpu"})
		Expect(w.driver.Preflight(w.ctx, w.class, w.secret, 1)).NotTo(ContainElement(HaveField("Check", "vgpu")))
	})
})
