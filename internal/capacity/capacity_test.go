package capacity_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/capacity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func limits(w *world) ([]capacity.Limit, error) { return capacity.Limits(w.Ctx, w.Open(), 0) }

var _ = Describe("The limits of a class", func() {
	it("count what is used, round down, and begin with the tightest", func(w *world) {
		w.AddNetwork(vcdsim.NetworkConfig{Name: "small", PoolSize: 5})
		w.Set(spec{"networkName": "small"})
		w.Create("worker")
		w.SetQuota(vcdsim.Quota{CPUs: 15, MemoryMiB: 32 << 10, StorageMiB: 100 << 10, VMs: 6})
		Expect(limits(w)).To(HaveExactElements(
			capacity.Limit{Resource: "storage", Of: vcdsim.StoragePolicy, Free: 50 << 10, PerMachine: 50 << 10, Machines: 1},
			capacity.Limit{Resource: "cpu", Free: 11, PerMachine: 4, Machines: 2},
			capacity.Limit{Resource: "memory", Free: 24 << 10, PerMachine: 8 << 10, Machines: 3},
			capacity.Limit{Resource: "addresses", Of: "small", Free: 4, PerMachine: 1, Machines: 4},
			capacity.Limit{Resource: "vms", Free: 5, PerMachine: 1, Machines: 5},
			capacity.Limit{Resource: "vapp", Of: drivertest.SharedVApp, Free: 127, PerMachine: 1, Machines: 127},
		))
	})

	it("are none without a quota, a static pool or a shared vApp", func(w *world) {
		w.Set(spec{"ipMode": "DHCP", "vAppName": nil})
		Expect(limits(w)).To(BeEmpty())
	})

	it("do not go below zero when a quota is exceeded", func(w *world) {
		w.Create("worker")
		w.SetQuota(vcdsim.Quota{CPUs: 1})
		Expect(limits(w)).To(ContainElement(capacity.Limit{Resource: "cpu", PerMachine: 4}))
	})

	it("add up the disks of each storage policy", func(w *world) {
		w.SetQuota(vcdsim.Quota{StorageMiB: 1000 << 10})
		w.Set(spec{"dataDisks": []spec{{"size": 10}, {"size": 20, "storagePolicy": vcdsim.FastStoragePolicy}}})
		Expect(limits(w)).To(ContainElements(
			And(HaveField("Of", vcdsim.StoragePolicy), HaveField("PerMachine", int64(60<<10))),
			And(HaveField("Of", vcdsim.FastStoragePolicy), HaveField("PerMachine", int64(20<<10)))))
	})

	it("take the template's size where the class gives none", func(w *world) {
		w.SetQuota(vcdsim.Quota{CPUs: 10})
		w.Set(spec{"vCPU": nil})
		Expect(limits(w)).To(ContainElement(capacity.Limit{Resource: "cpu", Free: 10, PerMachine: 2, Machines: 5}))
	})

	it("count two NICs on one network as two addresses", func(w *world) {
		vcd := w.Open().VCD
		network := drivertest.Must(vcd.Network(w.Ctx, w.VDCID(), vcdsim.OtherNetwork))
		Expect(capacity.AddressLimits(w.Ctx, vcd, []spi.NICRequest{{Network: network}, {Network: network}, {Network: network, DHCP: true}})).To(ConsistOf(
			capacity.Limit{Resource: "addresses", Of: vcdsim.OtherNetwork, Free: 1000, PerMachine: 2, Machines: 500}))
	})

	it("are not guessed for an invalid class, or from a listing that fails", func(w *world) {
		w.Refuse(`/api/query\?.*type=vm(&|$)`, 400)
		Expect(limits(w)).Error().To(MatchError(spi.ErrRejected))
		w.Set(spec{"vCPU": -1})
		Expect(limits(w)).Error().To(drivertest.Mention("is invalid"))
	})
})

var _ = It("A limit is named with what it is of, if anything", func() {
	Expect(capacity.Limit{Resource: "cpu"}.String()).To(Equal("cpu"))
	Expect(capacity.Limit{Resource: "storage", Of: "fast"}.String()).To(Equal("storage of fast"))
})
