package driver_test

import (
	"regexp"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

const reconfigureRoute = "POST /api/vApp/vm-{id}/action/reconfigureVm"

// idsIn returns the IDs that an error offers.
func idsIn(err error) []string {
	GinkgoHelper()
	Expect(err).To(failWith(codes.InvalidArgument, "is ambiguous"))
	return regexp.MustCompile(`[0-9a-f-]{36}`).FindAllString(err.Error(), -1)
}

var _ = Describe("Policies", func() {
	it("give the size and the place, and what they fix is not set again", func(w *world) {
		w.set(spec{"sizingPolicy": "MEDIUM", "placementPolicy": vcdsim.PlacementPolicy, "vCPU": nil, "disk": nil})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker")).To(And(HaveField("SizingPolicy", vcdsim.SizingPolicy), HaveField("PlacementPolicy", vcdsim.PlacementPolicy),
			HaveField("CPUs", 4), HaveField("CoresPerSocket", 2), HaveField("MemoryMiB", int64(8192))))
		Expect(w.Stats().ByRoute).NotTo(HaveKey(reconfigureRoute))
	})

	inBothLayouts("stay through a resize of what they leave open", vcdsim.Config{Switches: vcdsim.Switches{ReconfigureResetsPolicies: true}}, func(w *world) {
		w.set(spec{"sizingPolicy": w.AddSizingPolicy(vcdsim.PolicyConfig{Name: "cpu only", CPUs: 4}), "placementPolicy": w.AddPlacementPolicy("B"), "vCPU": nil})
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
		Expect(w.vm("worker")).To(And(HaveField("SizingPolicy", "cpu only"), HaveField("PlacementPolicy", "B")))
	})

	it("that are the VDC's default are warned of by the preflight, if a create would founder on them", func(w *world) {
		w.SetDefaultSizingPolicy(vcdsim.SizingPolicy)
		policies := func() (f driver.Finding) {
			Expect(w.driver.Preflight(w.ctx, w.class, w.secret, 1)).To(ContainElement(HaveField("Check", "policies"), &f))
			return f
		}
		Expect(policies().Result).To(Equal(driver.Pass))
		Expect(w.create("agreeing")).To(Succeed())

		w.set(spec{"vCPU": 8})
		Expect(policies()).To(And(HaveField("Result", driver.Warn), HaveField("Message", ContainSubstring(`default sizing policy "medium" fixes 4 CPUs, not 8`))))
		Expect(w.create("conflicting")).To(failWith(codes.FailedPrecondition, "compute policy"))

		w.set(spec{"sizingPolicy": vcdsim.DefaultComputePolicy})
		Expect(policies().Result).To(Equal(driver.Pass))
		Expect(w.create("overriding")).To(Succeed())
		Expect(w.vm("overriding").CPUs).To(Equal(8))
	})

	it("that conflict with the class, or are of another kind, make nothing", func(w *world) {
		w.set(spec{"sizingPolicy": vcdsim.SizingPolicy, "vCPU": 8, "placementPolicy": vcdsim.SizingPolicy})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument,
			`sizingPolicy: sizing policy "medium" fixes 4 CPUs, not 8`, `no placement policy "medium"; the choices are "Room A"`))
		w.set(spec{"vCPU": nil, "placementPolicy": nil, "coresPerSocket": 4})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "fixes 2 cores per socket, not 4"))
		w.set(spec{"sizingPolicy": nil})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "providerSpec.coresPerSocket: 4 cores per socket do not divide 2 CPUs"))
		Expect(w.VApps()).To(BeEmpty())
	})
})

var _ = Describe("A name that two things have", func() {
	it("is refused with their IDs, each of which is then taken", func(w *world) {
		w.AddCatalog("provider", vcdsim.Catalog, "theirs", "theirs")
		w.set(spec{"vAppTemplateName": "theirs"})
		catalogs := idsIn(w.create("worker")) // by org
		w.set(spec{"catalogName": "urn:vcloud:catalog:" + catalogs[1]})
		w.set(spec{"vAppTemplateName": strings.ToUpper(idsIn(w.create("worker"))[0])})

		w.AddStoragePolicy(vcdsim.FastStoragePolicy)
		w.restart()
		w.set(spec{"storagePolicy": vcdsim.FastStoragePolicy})
		w.set(spec{"storagePolicy": idsIn(w.create("worker"))[0]})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker")).To(And(HaveField("Template", "theirs"), HaveField("StoragePolicy", vcdsim.FastStoragePolicy)))
	})

	it("puts no NIC on the other network", func(w *world) {
		w.AddNetwork(vcdsim.NetworkConfig{Name: vcdsim.Network, PoolSize: 10})
		networks := idsIn(w.create("first"))
		w.set(spec{"networkName": networks[0]})
		Expect(w.create("first")).To(Succeed())
		Expect(metadataOf(w.vm("first"))).To(ContainSubstring(w.vm("first").NICs[0].Gateway))

		w.set(spec{"networkName": networks[1]})
		Expect(w.create("second")).To(failWith(codes.InvalidArgument, "cannot reach two of one name"))
		Expect(w.VMs()).To(HaveLen(1))
	})
})

var _ = Describe("Hardware", func() {
	it("has its cores, and data disks that die with the VM", func(w *world) {
		w.SetFastProvisioned(true)
		disks := []any{spec{"size": "1Ti", "storagePolicy": vcdsim.FastStoragePolicy}, 1, 2, 3, 4, 5, 6, 7, 8}
		w.set(spec{"coresPerSocket": 4, "dataDisks": disks})
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
		vm := w.vm("worker")
		Expect(vm).To(And(HaveField("CoresPerSocket", 4), HaveField("DataDisks", HaveLen(len(disks)))))
		Expect(vm.DataDisks[:2]).To(HaveExactElements(
			vcdsim.DataDisk{SizeMiB: 1 << 20, StoragePolicy: vcdsim.FastStoragePolicy}, vcdsim.DataDisk{SizeMiB: 1024, StoragePolicy: vcdsim.StoragePolicy}))

		Expect(w.delete("worker")).To(Succeed())
		w.expectNothingLeft()
		Expect(w.Disks()).To(BeEmpty())
	})

	inBothLayouts("is ResourceExhausted, and leaves nothing, if its data disks do not fit", vcdsim.Config{}, func(w *world) {
		w.SetQuota(vcdsim.Quota{StorageMiB: 100 << 10})
		w.set(spec{"dataDisks": 100})
		Expect(w.create("worker")).To(failWith(codes.ResourceExhausted, "storage quota"))
		w.expectNothingLeft()
	})

	inBothLayouts("has several NICs, of which only the primary one routes", vcdsim.Config{}, func(w *world) {
		w.set(spec{"ipMode": "DHCP", "additionalNetworks": []any{spec{"networkName": vcdsim.OtherNetwork, "isPrimary": true, "networkAdapterType": "e1000e"}, vcdsim.Network}})
		Expect(w.create("worker")).To(Succeed())
		nics := w.vm("worker").NICs
		Expect(nics).To(HaveExactElements(
			And(HaveField("Network", vcdsim.Network), HaveField("Mode", "DHCP"), HaveField("Primary", false)),
			And(HaveField("Network", vcdsim.OtherNetwork), HaveField("Adapter", "E1000E"), HaveField("Primary", true)),
			And(HaveField("Network", vcdsim.Network), HaveField("Mode", "POOL"), HaveField("Primary", false)),
		))
		told := metadataOf(w.vm("worker"))
		Expect(told).To(And(ContainSubstring(nics[1].IP+"/16"), ContainSubstring(nics[2].IP+"/16"), ContainSubstring(`"via":"10.21.0.1"`), ContainSubstring("route-metric")))
		Expect(strings.Count(told, "via")).To(Equal(1))
		Expect(w.status("worker")).To(HaveField("Addresses", HaveExactElements(HaveField("Address", nics[1].IP), Not(BeZero()), Not(BeZero()))))
	})

	it("has no address to report while its primary NIC has none", func(w *world) {
		w.set(spec{"networkName": vcdsim.OtherNetwork, "ipMode": "DHCP", "additionalNetworks": vcdsim.Network})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.status("worker")).To(HaveField("Addresses", BeEmpty()))
	})

	it("names the list item that VCD does not know", func(w *world) {
		w.set(spec{"additionalNetworks": "backup", "dataDisks": []any{1, spec{"size": 1, "storagePolicy": "gold"}}})
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "additionalNetworks.0.networkName", `"storage"`, "dataDisks.1.storagePolicy", `"fast"`))
	})

	it("carries the class's own metadata and extraConfig as text", func(w *world) {
		const awkward = "<a b=\"c\">&amp; 'é'\n\t]]>"
		w.set(spec{"metadata": spec{"team <&>": awkward}, "extraConfig": spec{"guestinfo.note": awkward, "numa.autosize": true}})
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
		Expect(w.vm("worker").Metadata).To(HaveKeyWithValue("team <&>", awkward))
		Expect(w.vm("worker").ExtraConfig).To(And(HaveKeyWithValue("guestinfo.note", awkward), HaveKeyWithValue("numa.autosize", "true")))
	})

	it("is compared with the nodeTemplate, which the autoscaler trusts", func(w *world) {
		w.set(spec{"sizingPolicy": vcdsim.SizingPolicy, "vCPU": nil, "ram": nil})
		claim := func(cpu, memory string) {
			w.class.NodeTemplate = &v1alpha1.NodeTemplate{Capacity: corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory), "gpu": {}}}
		}
		claim("4", "7900Mi")
		Expect(w.driver.Check(w.ctx, w.class, w.secret)).To(HaveField("Warnings", BeEmpty()))

		claim("2", "16Gi")
		w.set(spec{"vGPU": "gpu"})
		Expect(w.driver.Check(w.ctx, w.class, w.secret)).To(HaveField("Warnings", HaveExactElements(
			ContainSubstring("cpu is 2, but a VM has 4"), ContainSubstring("memory is 16Gi, but a VM has 8192 MiB"), ContainSubstring("gpu is 0"))))
	})
})
