package driver_test

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A VM of a GPU pool", func() {
	it("gets the policy that is named by name, UUID or URN, even one that is new", func(w *world) {
		w.set(spec{"vGPU": "gpu"})
		Expect(w.create("the-only-one")).To(Succeed())
		Expect(w.vm("the-only-one").GPUPolicy).To(Equal(vcdsim.GPUPolicy))

		urn := w.AddGPUPolicy(vcdsim.PolicyConfig{Name: "l4-24q"})
		for name, id := range map[string]string{"by-name": "L4-24Q", "by-urn": urn, "by-uuid": urn[strings.LastIndex(urn, ":")+1:]} {
			w.set(spec{"vGPU": nil, "vGpuId": id})
			Expect(w.create(name)).To(Succeed())
			w.expectNode(name)
			Expect(w.vm(name).GPUPolicy).To(Equal("l4-24q"))
		}
	})

	it("is not made from a wrong or open choice, which lists only the vGPU policies", func(w *world) {
		w.AddGPUPolicy(vcdsim.PolicyConfig{Name: "l4-24q"})
		for _, id := range []string{"h100", "System Default", ""} {
			w.set(spec{"vGPU": "gpu", "vGpuId": id})
			Expect(w.create("worker")).To(And(
				failWith(codes.InvalidArgument, "providerSpec.vGpuId"),
				MatchError(MatchRegexp(`(are|of) "a100-40c" \(\S+\), "l4-24q" \(\S+\)]$`)),
			))
		}
		w.set(spec{"vdc": vcdsim.OtherVDC})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "has no vGPU policy"))
		Expect(w.VApps()).To(BeEmpty())
	})

	it("takes a size that the policy fixes, and refuses another before it clones", func(w *world) {
		w.AddGPUPolicy(vcdsim.PolicyConfig{Name: "sized", CPUs: 16, MemoryMiB: 65536})
		w.set(spec{"vGpuId": "sized"})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "fixes 16 CPUs, not 4"))
		Expect(w.Stats().Clones).To(BeZero())

		w.set(spec{"vCPU": nil, "ram": "64Gi"})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker")).To(And(HaveField("CPUs", 16), HaveField("DiskMiB", int64(50<<10))))
	})

	inBothLayouts("is ResourceExhausted, and removed, when no GPU is free", vcdsim.Config{}, func(w *world) {
		w.SetFreeGPUs(vcdsim.GPUPolicy, 1)
		w.set(spec{"vGPU": "gpu"})
		Expect(together(names(2), w.create)).To(ConsistOf(failWith(codes.ResourceExhausted)))
		Expect(w.VMs()).To(HaveLen(1))
	})
})
