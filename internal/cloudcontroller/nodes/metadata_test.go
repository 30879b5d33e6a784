package nodes_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func labelled(instanceType, zone, region string) OmegaMatcher {
	return HaveField("Labels", And(
		HaveKeyWithValue(corev1.LabelInstanceTypeStable, instanceType), HaveKeyWithValue(corev1.LabelTopologyZone, zone), HaveKeyWithValue(corev1.LabelTopologyRegion, region),
	))
}

func initializedAs(vm vcdsim.VM) OmegaMatcher {
	return And(HaveField("Spec.ProviderID", providerID(vm)), HaveField("Spec.Taints", BeEmpty()))
}

var waiting = And(HaveField("Spec.ProviderID", ""), HaveField("Spec.Taints", ConsistOf(HaveField("Key", cloudapi.TaintExternalCloudProvider))))

var twoNICs = []vcdsim.NIC{{Network: vcdsim.Network}, {Network: vcdsim.OtherNetwork}}

var _ = Describe("A new Node", func() {
	it("gets its labels and address, in any vApp and VDC", func(w *world) {
		w.config.VDCs[0].Zone, w.config.Region = "Room A", "north"
		a := w.addVM(vcdsim.VM{Name: "a", CPUs: 4, MemoryMiB: 8192})
		b := w.addVM(vcdsim.VM{Name: "VM B", VDC: vcdsim.OtherVDC, CPUs: 1, MemoryMiB: 1536})
		w.register("a", external, on(a))
		w.register("b", external, on(b))
		w.start()

		Expect(w.node("a")).To(And(initializedAs(a), labelled("4cpu-8gb", "Room-A", "north")))
		Expect(w.node("b")).To(And(initializedAs(b), labelled("1cpu-1.5gb", vcdsim.OtherVDC, "north")))
		Expect(w.node("b").Status.Addresses).To(ConsistOf(internalIP(b.NICs[0].IP), hostname("b")))
		Expect(w.warnings()).To(BeEmpty())
	})

	it("gets the labels that its kubelet, its Machine and its class promise, in that order", func(w *world) {
		w.config.VDCs[0].Zone = "configured"
		w.Create("bare")
		w.Set(drivertest.Spec{"zone": "spec"})
		w.Class.NodeTemplate = &v1alpha1.NodeTemplate{InstanceType: "unknown", Zone: "unknown", Region: "unknown"}
		w.Create("spec")
		w.Class.NodeTemplate = &v1alpha1.NodeTemplate{InstanceType: "small", Zone: "template", Region: "south"}
		w.Edit("machine", func(m *v1alpha1.Machine) {
			m.Spec.NodeTemplateSpec.Labels = map[string]string{corev1.LabelTopologyZone: "machine"}
		})
		w.Create("template", "machine", "kubelet")
		for _, name := range []string{"bare", "spec", "template", "machine"} {
			w.register(name, external)
		}
		w.register("kubelet", external, func(node *corev1.Node) { node.Labels = map[string]string{corev1.LabelTopologyZone: "kubelet"} })
		w.start()

		Expect(w.node("bare")).To(labelled("4cpu-8gb", "configured", vcdsim.Org))
		Expect(w.node("spec")).To(labelled("4cpu-8gb", "spec", vcdsim.Org))
		for _, name := range []string{"template", "machine", "kubelet"} {
			Expect(w.node(name)).To(And(labelled("small", name, "south"), HaveField("Spec.ProviderID", w.Machine(name).Spec.ProviderID)))
		}
	})

	It("does not wait for a listing that lags, if it has a provider ID", func() {
		run(vcdsim.Switches{QueryLag: time.Hour}, func(w *world) {
			w.start()
			vm := w.addVM(vcdsim.VM{Name: "a"})
			w.register("a", external, on(vm))
			time.Sleep(10 * time.Second)
			Expect(w.node("a")).To(And(initializedAs(vm), labelled("2cpu-2gb", vcdsim.VDC, vcdsim.Org)))
		})
	})

	it("waits while VCD is down, says so, and is initialized once VCD is back", func(w *world) {
		vm := w.addVM(vcdsim.VM{Name: "a"})
		w.Refuse("", 503)
		w.register("a", external, on(vm))
		w.start()
		time.Sleep(time.Hour)
		Expect(w.taints("a")).To(ConsistOf(cloudapi.TaintExternalCloudProvider))
		Expect(w.warnings()).To(ContainElement(warning("NodeNotInitialized", "503")))

		w.ClearFaults()
		time.Sleep(90 * time.Second)
		Expect(w.node("a")).To(initializedAs(vm))
	})

	it("gets no zone that a misspelt VDC could make wrong", func(w *world) {
		w.config.VDCs = append(w.config.VDCs, config.VDC{Name: "wrokers-b", Zone: "b"})
		a, b := w.addVM(vcdsim.VM{Name: "a"}), w.addVM(vcdsim.VM{Name: "b", VDC: vcdsim.OtherVDC})
		w.register("a", external, on(a))
		w.register("b", external, on(b))
		w.start()
		Expect(w.node("a")).To(initializedAs(a))
		Expect(w.taints("b")).NotTo(BeEmpty())
		Expect(w.warnings()).To(ConsistOf(warning("NodeNotInitialized", `there is no VDC "wrokers-b"`)))
	})

	it("of another provider is not taken for the VM of its name", func(w *world) {
		w.Create("a")
		w.register("a", external, withID("aws:///eu-1a/i-0123"))
		w.start()
		Expect(w.taints("a")).NotTo(BeEmpty())
		Expect(w.warnings()).To(ConsistOf(warning("NodeNotInitialized", "aws:///eu-1a/i-0123")))
	})
})

var _ = Describe("A new Node without a provider ID", func() {
	it("never gets the VM of a twin cluster, a copy or a stranger that has its name", func(w *world) {
		twin := w.Twin()
		twin.Set(drivertest.Spec{"vAppName": "twin"})
		twin.Create("a")
		theirs := w.VM("a")
		w.Create("original")
		drivertest.Must(w.CopyVM("original", "a", "copies"))
		w.addVM(vcdsim.VM{Name: "a", VApp: "stranger"})
		// Neither a vApp nor an address outweighs another cluster's mark.
		w.config.VApps = []string{"twin", "copies"}
		w.register("a", external, nodeIP(theirs.NICs[0].IP))
		w.start()
		Expect(w.node("a")).To(waiting)
		Expect(w.warnings()).To(ConsistOf(warning("NodeNotInitialized", "nothing but the name says")))
	})

	it("gets the VM with the cluster's marks among its namesakes, whatever name the configuration gives the cluster", func(w *world) {
		twin := w.Twin()
		twin.Set(drivertest.Spec{"vAppName": "twin"})
		twin.Create("a")
		w.Create("a")
		w.addVM(vcdsim.VM{Name: "a", VApp: "by-hand"})
		w.config.Namespace, w.config.Cluster, w.config.VApps = "kube-system", "other", []string{"by-hand"}
		w.register("a", external)
		w.start()
		Expect(w.node("a").Spec.ProviderID).To(And(Equal(w.Machine("a").Spec.ProviderID), Not(Equal(twin.Machine("a").Spec.ProviderID))))
	})

	it("gets a VM without marks by the cluster's vApps or by its address, in any configured VDC", func(w *world) {
		w.config.VApps, w.config.VDCs = []string{"Capi"}, append(w.config.VDCs, config.VDC{Name: vcdsim.OtherVDC, Zone: "b"})
		wanted := map[string]vcdsim.VM{
			"a":             w.addVM(vcdsim.VM{Name: "a", VApp: "capi"}),
			"b":             w.addVM(vcdsim.VM{Name: "b", VApp: "capi_" + w.VDCID() + "_pool"}),
			"c.example.com": w.addVM(vcdsim.VM{Name: "C", VDC: vcdsim.OtherVDC}),
		}
		for _, name := range []string{"a", "b", "c"} {
			w.addVM(vcdsim.VM{Name: name, VApp: "capi_2"})
		}
		w.register("a", external)
		w.register("b", external)
		w.register("c.example.com", external, nodeIP(wanted["c.example.com"].NICs[0].IP))
		w.start()
		for name, vm := range wanted {
			Expect(w.node(name)).To(initializedAs(vm))
		}
		Expect(w.node("c.example.com").Labels).To(HaveKeyWithValue(corev1.LabelTopologyZone, "b"))
	})

	it("is not guessed at if two VMs fit equally well, or if none has its name", func(w *world) {
		w.config.VApps = []string{"one", "two"}
		w.addVM(vcdsim.VM{Name: "a", VApp: "one"})
		w.addVM(vcdsim.VM{Name: "a", VApp: "two"})
		w.register("a", external)
		w.register("b", external)
		w.start()
		Expect([]*corev1.Node{w.node("a"), w.node("b")}).To(HaveEach(waiting))
		Expect(w.warnings()).To(ConsistOf(warning("NodeNotInitialized", "several VMs"), warning("NodeNotInitialized", `no VM named "b"`)))
	})
})

var _ = Describe("A Node's addresses", func() {
	// vmware/cloud-provider-for-cloud-director#225
	it("are one InternalIP from the primary NIC, unless the kubelet names another NIC's", func(w *world) {
		a, b := w.addVM(vcdsim.VM{Name: "a", NICs: twoNICs}), w.addVM(vcdsim.VM{Name: "b", NICs: twoNICs})
		w.register("a", external, on(a))
		w.register("b", external, on(b), nodeIP(b.NICs[1].IP+",fd00::5"), showing(hostname("b.example.com")))
		w.start()
		for range 2 {
			Expect(w.node("a").Status.Addresses).To(ConsistOf(internalIP(a.NICs[0].IP), hostname("a")))
			Expect(w.node("b").Status.Addresses).To(HaveExactElements(internalIP(b.NICs[1].IP), internalIP("fd00::5"), hostname("b.example.com")))
			time.Sleep(2 * statusPeriod)
		}
	})

	it("hold up a Node whose --node-ip the VM lacks, or whose VM shows none", func(w *world) {
		silent := []vcdsim.NIC{{Network: vcdsim.OtherNetwork, Mode: "DHCP"}}
		w.register("wrong", external, on(w.addVM(vcdsim.VM{Name: "wrong"})), nodeIP("192.0.2.1"))
		w.register("silent", external, on(w.addVM(vcdsim.VM{Name: "silent", NICs: silent})))
		w.register("told", external, on(w.addVM(vcdsim.VM{Name: "told", NICs: silent})), nodeIP("192.0.2.2"))
		w.start()
		Expect(w.warnings()).To(ConsistOf(warning("NodeNotInitialized", "--node-ip is [192.0.2.1]"), warning("NodeNotInitialized", "VMware Tools")))
		Expect(w.node("told").Status.Addresses).To(ContainElement(internalIP("192.0.2.2")))
	})

	it("change only once the VM has lost them, and lose the ExternalIPs of VMware's controller", func(w *world) {
		moved, other, taken := w.addVM(vcdsim.VM{Name: "moved"}), w.addVM(vcdsim.VM{Name: "other", NICs: twoNICs}), w.addVM(vcdsim.VM{Name: "taken"})
		w.register("moved", on(moved), showing(internalIP("10.20.99.99")))
		w.register("other", on(other), showing(internalIP(other.NICs[1].IP)))
		w.register("taken", on(taken), showing(internalIP(taken.NICs[0].IP), corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: taken.NICs[0].IP}))
		w.register("without-id", showing(internalIP("192.0.2.1")))
		w.start()
		reads := w.Stats().ByRoute["GET /api/vApp/vm-{id}"]
		time.Sleep(3 * statusPeriod)

		Expect(w.node("moved").Status.Addresses).To(ConsistOf(internalIP(moved.NICs[0].IP), hostname("moved")))
		Expect(w.node("other").Status.Addresses).To(ConsistOf(internalIP(other.NICs[1].IP)))
		Expect(w.node("taken").Status.Addresses).To(ConsistOf(internalIP(taken.NICs[0].IP), hostname("taken")))
		Expect(w.node("without-id").Status.Addresses).To(ConsistOf(internalIP("192.0.2.1")))
		Expect(w.Stats().ByRoute["GET /api/vApp/vm-{id}"]).To(And(Equal(reads), Equal(2)))
	})
})
