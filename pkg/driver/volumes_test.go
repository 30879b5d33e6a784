package driver_test

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/contract"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("Volume IDs", func() {
	it("are the handles of named disks in either form, as regular expressions", func(w *world) {
		csi := func(driver, handle string) *corev1.PersistentVolumeSpec {
			return &corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle}}}
		}
		const urn = "urn:vcloud:disk:6f1d2c3e-0a4b-4c5d-8e9f-0123456789ab"
		Expect(w.driver.GetVolumeIDs(w.ctx, &mcm.GetVolumeIDsRequest{PVSpecs: []*corev1.PersistentVolumeSpec{
			csi(contract.DriverName, "pvc-1"), csi("nfs.csi.k8s.io", "share"), {}, nil,
			csi(contract.DriverName, "data (old"), csi(contract.DriverName, urn),
		}})).To(HaveField("VolumeIDs", Equal([]string{"pvc-1", `data \(old`, urn})))
	})
})

// nodeWorld has a target cluster, and a Machine "worker" with a Node.
type nodeWorld struct {
	*world
	target *fake.Clientset
}

func withNode(switches vcdsim.Switches, body func(nodeWorld)) {
	GinkgoHelper()
	inWorld(vcdsim.Config{Switches: switches}, func(inner *world) {
		w := nodeWorld{inner, drivertest.NewTarget()}
		w.options.Target = w.target
		w.restart()
		Expect(w.create("worker")).To(Succeed())
		w.addNode("worker", w.machine("worker").Spec.ProviderID)
		body(w)
	})
}

func (w nodeWorld) addNode(name, providerID string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
	must(w.target.CoreV1().Nodes().Create(w.root, node, metav1.CreateOptions{}))
}

func (w nodeWorld) removeNode(name string) {
	Expect(w.target.CoreV1().Nodes().Delete(w.root, name, metav1.DeleteOptions{})).To(Succeed())
}

func (w nodeWorld) volumesInUse(name string) []corev1.UniqueVolumeName {
	return must(w.target.CoreV1().Nodes().Get(w.root, name, metav1.GetOptions{})).Status.VolumesInUse
}

func (w nodeWorld) pods() []string { return drivertest.PodNames(w.root, w.target) }

// setAttachment writes the VolumeAttachment "data" of a Node, as Kubernetes and the attacher do.
func (w nodeWorld) setAttachment(attacher, node string, attached bool) {
	w.removeAttachment(node)
	must(w.target.StorageV1().VolumeAttachments().Create(w.root, &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "data-" + node},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: attacher, NodeName: node},
		Status:     storagev1.VolumeAttachmentStatus{Attached: attached},
	}, metav1.CreateOptions{}))
}

func (w nodeWorld) removeAttachment(node string) {
	_ = w.target.StorageV1().VolumeAttachments().Delete(w.root, "data-"+node, metav1.DeleteOptions{}) // There may be none.
}

func (w nodeWorld) timeToDelete(name string) time.Duration {
	GinkgoHelper()
	began := time.Now()
	Expect(w.delete(name)).To(Succeed())
	return time.Since(began)
}

var _ = Describe("The volumes of a Node whose VM is deleted", func() {
	it := func(text string, body func(nodeWorld)) {
		It(text, Offset(1), func() {
			withNode(vcdsim.Switches{}, func(w nodeWorld) {
				w.addNode("other", "")
				drivertest.UseVolume(w.root, w.target, "other", "elsewhere")
				drivertest.UseVolume(w.root, w.target, "worker", "database")
				body(w)
				Expect(w.volumesInUse("other")).To(HaveLen(1))
			})
		})
	}

	it("are released once the VM is off, even if VCD then refuses to delete it", func(w nodeWorld) {
		pods := w.target.CoreV1().Pods(metav1.NamespaceDefault)
		must(pods.Create(w.root, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{NodeName: "worker"}}, metav1.CreateOptions{}))
		w.fault(vcdsim.Fault{Path: "undeploy", Effect: vcdsim.Refuse, Status: 400})
		Expect(w.delete("worker")).To(failWith(codes.Unavailable, "undeploy"))
		Expect(w.volumesInUse("worker")).To(HaveLen(1))
		Expect(w.pods()).To(ConsistOf("database", "web", "elsewhere"))

		w.ClearFaults()
		w.fault(vcdsim.Fault{Method: "DELETE", Effect: vcdsim.Refuse, Status: 400})
		Expect(w.delete("worker")).NotTo(Succeed())
		Expect(w.volumesInUse("worker")).To(BeEmpty())
		Expect(w.pods()).To(ConsistOf("web", "elsewhere"))
		Expect(w.target.Actions()).To(ContainElement(And(
			BeAssignableToTypeOf(clienttesting.DeleteActionImpl{}), HaveField("DeleteOptions.GracePeriodSeconds", HaveValue(BeZero())))))

		w.ClearFaults()
		Expect(w.delete("worker")).To(Succeed())
		var events []string
		Expect(w.cluster.Progress).To(ContainElement(HavePrefix("VolumesReleased"), &events))
		Expect(events).To(ConsistOf(HaveSuffix("(volumes released: 1, pods deleted: 1)")))
	})

	it("are not released a second time after the VM's deletion", func(w nodeWorld) {
		w.target.ClearActions()
		Expect(w.delete("worker")).To(Succeed())
		var podLists []clienttesting.Action
		Expect(w.target.Actions()).To(ContainElement(And(HaveField("GetVerb()", "list"), HaveField("GetResource().Resource", "pods")), &podLists))
		Expect(podLists).To(HaveLen(1))
	})

	it("are released after the VM's deletion if that failed before it", func(w nodeWorld) {
		w.target.PrependReactor("patch", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			return len(w.VMs()) > 0, nil, errors.New("connection refused")
		})
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.cluster.Events).To(ContainElement(HavePrefix("VolumesNotReleased")))
		Expect(w.volumesInUse("worker")).To(BeEmpty())
	})

	it("are released if the VM was gone already", func(w nodeWorld) {
		Expect(w.Vanish("worker")).To(Succeed())
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.volumesInUse("worker")).To(BeEmpty())
		Expect(w.pods()).To(ConsistOf("elsewhere"))
	})

	it("stay in use if only an annotation says that the VM is gone", func(w nodeWorld) {
		w.fault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: 500})
		w.edit("worker", func(m *v1alpha1.Machine) { m.Annotations[api.AnnotationVMGone] = "true" })
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.volumesInUse("worker")).To(HaveLen(1))
		Expect(w.pods()).To(ContainElement("database"))
	})

	it("are released if the VM is an orphan", func(w nodeWorld) {
		w.forget("worker")
		time.Sleep(creationTimeout)
		w.watchOrphans()
		w.sweep()
		Expect(w.VMs()).To(BeEmpty())
		Expect(w.volumesInUse("worker")).To(BeEmpty())
		Expect(w.pods()).To(ConsistOf("elsewhere"))
	})

	it("lose their VolumeAttachments if the Node has gone first", func(w nodeWorld) {
		w.setAttachment(contract.DriverName, "worker", true)
		w.setAttachment(contract.DriverName, "other", true)
		w.removeNode("worker")
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.pods()).To(ConsistOf("elsewhere"))
		Expect(w.target.StorageV1().VolumeAttachments().List(w.root, metav1.ListOptions{})).To(HaveField("Items", ConsistOf(HaveField("Spec.NodeName", "other"))))
	})

	it("stay in use if the Node of that name runs on another VM", func(w nodeWorld) {
		w.removeNode("worker")
		w.addNode("worker", providerID(w.addVM(vcdsim.VM{Name: "namesake"})))
		drivertest.UseVolume(w.root, w.target, "worker", "alive")
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.volumesInUse("worker")).To(HaveLen(1))
		Expect(w.pods()).To(ContainElement("alive"))
	})

	it("do not keep the VM for long if the API server is down", func(w nodeWorld) {
		down := true
		w.target.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return down && action.GetResource().Resource != "secrets", nil, errors.New("connection refused")
		})
		Expect(w.timeToDelete("worker")).To(BeNumerically("~", 2*time.Minute, 30*time.Second))
		Expect(w.cluster.Events).To(ContainElement(And(HavePrefix("VolumesNotReleased"), ContainSubstring("connection refused"))))
		down = false
	})

	DescribeTable("hold up the deletion only for an attach of a named disk to that Node", func(attacher, node string, attached, waits bool) {
		withNode(vcdsim.Switches{}, func(w nodeWorld) {
			w.setAttachment(attacher, node, attached)
			took := w.timeToDelete("worker")
			waited := took > 90*time.Second
			Expect(waited).To(Equal(waits), "it took %s", took)
			Expect(took).To(BeNumerically("<", 150*time.Second))
		})
	},
		Entry("such an attach", contract.DriverName, "worker", false, true),
		Entry("one that is done", contract.DriverName, "worker", true, false),
		Entry("one to another Node", contract.DriverName, "other", false, false),
		Entry("one of another driver", "iscsi.csi.k8s.io", "worker", false, false),
	)
})

var _ = Describe("A disk that a person attaches", func() {
	It("is detached from a VM that must run for that, once no pod is left that would mount it", func() {
		withNode(vcdsim.Switches{Disks: vcdsim.DiskSwitches{NoDetachWhileOff: true}}, func(w nodeWorld) {
			drivertest.UseVolume(w.root, w.target, "worker", "database")
			podsAtStart := []string{"the VM was not started"}
			w.transport = roundTripFunc(func(request *http.Request) (*http.Response, error) {
				if strings.HasSuffix(request.URL.Path, "/powerOn") {
					podsAtStart = w.pods()
				}
				return w.Transport().RoundTrip(request)
			})
			w.restart()
			must(w.SeedDisk(vcdsim.NamedDisk{Name: "data", Holders: []string{"worker"}}))
			Expect(w.PowerOff("worker")).To(Succeed())
			Expect(w.delete("worker")).To(Succeed())
			Expect(podsAtStart).To(BeEmpty())
			Expect(w.VMs()).To(BeEmpty())
			Expect(w.Disks()).To(ConsistOf(vcdsim.Disk{Name: "data"}))
		})
	})

	DescribeTable("stays through a reconfigure that began with an older copy of the VM", func(omitted vcdsim.Switches) {
		inWorld(vcdsim.Config{Switches: omitted}, func(w *world) {
			vcd := w.otherClient(w.Transport())
			stale := must(vcd.VM(w.ctx, drivertest.UUID(w.addVM(vcdsim.VM{Name: "worker"}).ID)))
			must(w.SeedDisk(vcdsim.NamedDisk{Name: "data", Holders: []string{"worker"}}))

			must(vcd.Reconfigure(w.ctx, stale, spi.Shape{Name: "worker", Hardware: spi.Hardware{DiskMiB: 100 << 10}}))
			Expect(w.vm("worker").DiskMiB).To(BeEquivalentTo(100 << 10))
			Expect(w.Disks()).To(ConsistOf(vcdsim.Disk{Name: "data", AttachedTo: "worker"}))
		})
	},
		Entry("where VCD would refuse that", vcdsim.Switches{}),
		Entry("where VCD would detach it", vcdsim.Switches{Disks: vcdsim.DiskSwitches{OmittedDisk: vcdsim.DetachOmitted}}),
	)

	drivertest.InWorld("to a standby reaches no new node, and outlives that standby", func(w *drivertest.World) {
		standby := w.FillStandbys(1)[0]
		must(w.SeedDisk(vcdsim.NamedDisk{Name: "data", Holders: []string{standby.Name}}))
		w.Create("worker")
		Expect(w.VM("worker").ID).NotTo(Equal(standby.ID))
		Expect(w.FillStandbys(0)).To(BeEmpty())
		Expect(w.Disks()).To(ConsistOf(vcdsim.Disk{Name: "data"}))
	})
})
