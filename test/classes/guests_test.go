package classes_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/test/internal/shoot"
)

func addressesOf(name string) (addresses []string) {
	for _, node := range s.Nodes() {
		for _, address := range node.Status.Addresses {
			if node.Name == name {
				addresses = append(addresses, address.Address)
			}
		}
	}
	return addresses
}

var _ = Describe("A node joins", func() {
	It("from the full sample class, and is labelled with where it runs", func() {
		s.ApplySamples("machine-class-full.yaml")
		s.AddMachine("worker", "vcd-full")
		s.AwaitRunning(1)
		awaitEvent("vcd-full", "ClassValid")
		Expect(s.Events("vcd-full")()).NotTo(ContainElement(HavePrefix("Warning")))
		vm := s.VM("worker")
		Expect(addressesOf("worker")).To(ContainElements(vm.NICs[0].IP, vm.NICs[1].IP))

		labelled := func(key, value string) OmegaMatcher {
			return ConsistOf(HaveField("Labels", HaveKeyWithValue(key, value)))
		}
		Eventually(s.Nodes).Should(And(labelled(api.LabelVDC, vcdsim.VDC), labelled(api.LabelVApp, "dev"),
			labelled(api.LabelPlacementPolicy, "Room-A"), labelled(api.LabelHost, "esx-01.dc.example")))
		Expect(s.VCD.Migrate("worker", "esx 2")).To(Succeed())
		Eventually(s.Nodes).Should(labelled(api.LabelHost, "esx-2"))
		Expect(s.VCD.Migrate("worker", "")).To(Succeed())
		Eventually(s.Nodes).Should(ConsistOf(HaveField("Labels", And(HaveKey(api.LabelVDC), Not(HaveKey(api.LabelHost))))))
	})

	It("with its pool address as Garden Linux and by OVF properties, also after a reboot", func() {
		s.VCD.AddCatalog(vcdsim.Org, vcdsim.Catalog, "gardenlinux-1877")
		// No DHCP server answers on this network.
		s.AddClass("garden", shoot.Spec{"networkName": vcdsim.OtherNetwork, "vAppTemplateName": "gardenlinux-1877", "guest": shoot.Spec{"network": "networkd"}})
		s.AddClass("ubuntu", shoot.Spec{"networkName": vcdsim.OtherNetwork, "publicKey": "ssh-ed25519 AAAAC3", "guest": shoot.Spec{"channel": "ovf"}})
		s.AddMachine("garden", "garden")
		s.AddMachine("ubuntu", "ubuntu")
		s.AwaitRunning(2)

		for _, name := range s.MachineNames() {
			Expect(s.VCD.PowerOff(name)).To(Succeed())
			awaitEvent(name, "Repaired")
			Expect(addressesOf(name)).To(ContainElement(s.VM(name).NICs[0].IP))
		}
	})

	It("from an Ignition config, whose class is told that it cannot add to it", func() {
		s.SetSecret("userData", `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "/token", "contents": {"source": "data:,<<BOOTSTRAP_TOKEN>>"}}]}}`)
		s.AddClass("flatcar", nil)
		s.AddMachine("flatcar", "flatcar")
		s.AwaitRunning(1)

		s.EditClass("flatcar", shoot.Spec{"publicKey": "ssh-ed25519 AAAAC3"})
		awaitEvent("flatcar", "ClassInvalid", "Ignition", "providerSpec.publicKey")
	})
})
