package classes_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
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

	It("with its pool address as Garden Linux and as Ubuntu's OVA, with no guest settings, also after a reboot", func() {
		// No DHCP server answers on this network.
		s.AddClass("garden", shoot.Spec{"networkName": vcdsim.OtherNetwork, "vAppTemplateName": vcdsim.GardenLinuxTemplate})
		s.AddClass("ubuntu", shoot.Spec{"networkName": vcdsim.OtherNetwork})
		s.AddMachine("garden", "garden")
		s.AddMachine("ubuntu", "ubuntu")
		s.AwaitRunning(2)

		for _, name := range s.MachineNames() {
			Expect(s.VCD.PowerOff(name)).To(Succeed())
			awaitEvent(name, "Repaired")
			Expect(addressesOf(name)).To(ContainElement(s.VM(name).NICs[0].IP))
		}
	})

	It("from each of two running clones of one template, by DHCP", func() {
		for _, template := range []string{vcdsim.Template, vcdsim.GardenLinuxTemplate, vcdsim.NetworkdTemplate} {
			name := strings.ReplaceAll(template, ".", "-")
			s.AddClass(name, shoot.Spec{"vAppTemplateName": template, "ipMode": "DHCP"})
			s.AddPool(name, name, 2)
		}
		s.AwaitRunning(6)
	})

	It("from an Ignition config, whose class is told that it cannot add cloud-config to it", func() {
		s.SetSecret("userData", `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "/token", "contents": {"source": "data:,<<BOOTSTRAP_TOKEN>>"}}]}}`)
		s.AddClass("flatcar", shoot.Spec{"vAppTemplateName": vcdsim.FlatcarTemplate})
		s.AddMachine("flatcar", "flatcar")
		s.AwaitRunning(1)

		s.EditClass("flatcar", shoot.Spec{"guest": shoot.Spec{"cloudConfig": "runcmd: [date]"}})
		awaitEvent("flatcar", "ClassInvalid", "Ignition", "providerSpec.guest.cloudConfig")
	})

	It("by kubeadm, on each image that the installer knows, beside the user data of the Secret", func() {
		s.AddClass("ubuntu", shoot.Spec{"join": shoot.Spec{"method": "kubeadm"}})
		s.AddClass("debian", shoot.Spec{"join": shoot.Spec{"method": "kubeadm"}, "vAppTemplateName": vcdsim.DebianTemplate, "ipMode": "DHCP"})
		s.AddMachine("ubuntu", "ubuntu")
		s.AddMachine("debian", "debian")
		s.AwaitRunning(2)

		s.SetSecret("userData", "")
		s.AddClass("flatcar", shoot.Spec{"join": shoot.Spec{"method": "kubeadm"}, "vAppTemplateName": vcdsim.FlatcarTemplate})
		s.AddMachine("flatcar", "flatcar")
		s.AwaitRunning(3)
		for _, name := range s.MachineNames() {
			awaitEvent(name, "CertificateApproved")
		}
	})
})
