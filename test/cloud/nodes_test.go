package cloud_test

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func tainted(key string) OmegaMatcher {
	return HaveField("Spec.Taints", ContainElement(HaveField("Key", key)))
}

var _ = Describe("Nodes", func() {
	It("wait for the cloud controller, which initializes them in any vApp and VDC", func() {
		s.CloudController.Stop()
		DeferCleanup(func() { s.RestartCloudController() })
		s.AddClass("shared", nil)
		s.AddClass("alone", shoot.Spec{"vAppName": nil, "ipMode": "DHCP"})
		s.AddClass("distant", shoot.Spec{"vAppName": "dev-b", "vdc": vcdsim.OtherVDC})
		s.AddClassFrom("machine-class-kubeadm.yaml", "kubeadm", shoot.Spec{"vAppName": nil, "vdc": vcdsim.OtherVDC})
		classes := []string{"shared", "alone", "distant", "kubeadm"}
		for _, class := range classes {
			s.AddMachine(class, class)
		}
		Eventually(s.Nodes).Should(And(HaveLen(len(classes)), HaveEach(tainted(cloudapi.TaintExternalCloudProvider))))
		Expect(s.Node("shared")()).To(And(HaveField("Spec.ProviderID", ""), HaveField("Status.Addresses", BeEmpty())))

		s.RestartCloudController()

		s.AwaitRunning(len(classes))
		Eventually(s.Nodes).Should(HaveEach(Not(tainted(cloudapi.TaintExternalCloudProvider))))
		for _, name := range classes {
			Eventually(s.Node(name)).Should(And(
				HaveField("Status.Addresses", ConsistOf(
					corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: s.VM(name).NICs[0].IP},
					corev1.NodeAddress{Type: corev1.NodeHostName, Address: name},
				)),
				HaveField("Labels", And(
					HaveKeyWithValue(corev1.LabelTopologyZone, "zone-a"),
					HaveKeyWithValue(corev1.LabelTopologyRegion, "region-1"),
					HaveKeyWithValue(corev1.LabelInstanceTypeStable, HavePrefix("vcd-")),
				)),
			))
		}
	})

	Describe("whose VMs have stopped answering", func() {
		var name, other string
		BeforeEach(func() {
			nodes := addNodes(2)
			name, other = nodes[0].Name, nodes[1].Name
			Eventually(s.Nodes).Should(HaveEach(HaveField("Annotations", HaveKey(record.AnnotationSite))))
			// Otherwise it would repair or replace the Machine, and delete the Node itself.
			s.Controller.Stop()
			DeferCleanup(func() { s.RestartController() })
		})
		// deleted also counts a Node that waits for MCM to remove its finalizer.
		deleted := func(name string) (bool, error) {
			node, err := s.Node(name)()
			if apierrors.IsNotFound(err) {
				return true, nil
			}
			return err == nil && node.DeletionTimestamp != nil, err
		}

		It("are tainted if the VM is off, and deleted if it has vanished", func() {
			Expect(s.VCD.PowerOff(other)).To(Succeed())
			Expect(s.VCD.Vanish(name)).To(Succeed())

			Eventually(deleted).WithArguments(name).Should(BeTrue())
			Eventually(s.Node(other)).Should(tainted(cloudapi.TaintNodeShutdown))
			Expect(deleted(other)).To(BeFalse())
		})

		It("are kept, with an Event, while the user has no right to see the VM", func() {
			s.VCD.SetPassword("visitor", vcdsim.Password)
			useFile(filepath.Join(sandbox.CredentialsDir, "username"), "visitor")

			Expect(s.VCD.Hang(name)).To(Succeed())

			Eventually(s.ShootEvents(name)).Should(ContainElement(shoot.Containing("Warning VMStateUnknown", "visitor")))
			Expect(deleted(name)).To(BeFalse())
		})
	})
})
