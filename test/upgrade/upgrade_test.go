// Package upgrade_test lets the released binary build a cluster in the sandbox, and today's take it over.
package upgrade_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/programs"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func TestUpgrade(t *testing.T) {
	shoot.RunJourneys(t, "Upgrade", Label("slow"))
}

var (
	ctx = context.Background()
	s   *shoot.Shoot
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func metrics() (string, error) { return s.Get(s.Controller.URL() + "/metrics")() }

// poolsWithStandby each have a class of the same name, which keeps one standby.
var poolsWithStandby = []string{"ubuntu", "debian"}

// awaitStock waits until the running controller itself reports that the standbys and the charts are as they should be.
func awaitStock() {
	GinkgoHelper()
	for _, class := range poolsWithStandby {
		Eventually(readyStandbys(class)).Should(HaveLen(1))
		Eventually(metrics).Should(ContainSubstring(`mcm_vcd_standby_vms{class=%q,state="ready"} 1`, class))
	}
	for _, chart := range []string{charts.Stack, charts.Operator, charts.Adapter} {
		Eventually(metrics).Should(ContainSubstring(`mcm_vcd_gpu_release{chart=%q,state="current"} 1`, chart))
	}
}

func awaitRunningNodes(count int) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var running []v1alpha1.Machine
		g.Expect(s.AllMachines()).To(ContainElement(shoot.InPhase(v1alpha1.MachineRunning), &running))
		g.Expect(running).To(HaveLen(count))
		g.Expect(s.Nodes()).To(And(HaveLen(count), HaveEach(HaveField("Labels", HaveKey("vcd.gardener.cloud/vdc")))))
	}).Should(Succeed())
}

var _ = Describe("An upgrade from the release", Ordered, func() {
	// The sandbox runs the controller by this link, so pointing it elsewhere is the upgrade.
	var link string
	var released state

	BeforeAll(func() {
		link = filepath.Join(GinkgoT().TempDir(), "machine-controller")
		Expect(os.Symlink(releasedController(ctx), link)).To(Succeed())
		s = shoot.Start(sandbox.Options{Controller: link, Speed: 2 * sandbox.DefaultSpeed, ControllerFlags: []string{"--inventory-period=500ms"}})
	})

	It("begins with Machines, standbys, a rule and GPU releases that the release made", func() {
		// The release does not label the operator's namespace, so a shoot with a strict default had to.
		must(s.Target.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: "gpu-operator", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
		}}, metav1.CreateOptions{}))
		byOVF := shoot.Spec{"channel": "ovf"}
		s.AddClass("ubuntu", shoot.Spec{"guest": byOVF, "standby": 1, "antiAffinity": "preferred"})
		s.AddPool("ubuntu", "ubuntu", 2)
		s.AddClass("debian", shoot.Spec{"vAppTemplateName": vcdsim.DebianTemplate, "vAppName": nil, "standby": 1})
		s.AddPool("debian", "debian", 1)
		s.AddClass("gpu", shoot.Spec{"guest": byOVF, "vGPU": "gpu"}, func(class *v1alpha1.MachineClass) {
			class.NodeTemplate.Capacity["gpu"] = resource.MustParse("1")
		})
		s.AddPool("gpu", "gpu", 1)
		awaitRunningNodes(4)

		// The release uses guestinfo on Ubuntu's template, where today's default is OVF properties. The simulated
		// guest ignores it. One with a newer cloud-init would have joined, so one Node is registered by hand.
		s.AddClass("guestinfo", nil)
		for _, name := range []string{"guestinfo-joined", "guestinfo-waiting"} {
			s.AddMachine(name, "guestinfo")
			Eventually(s.Machine(name)).Should(shoot.InPhase(v1alpha1.MachinePending))
			Expect(s.VM(name).ExtraConfig).To(HaveKeyWithValue("guestinfo.userdata", Not(BeEmpty())))
			Expect(s.VM(name).Properties).To(HaveKeyWithValue("user-data", BeEmpty()))
		}
		must(s.Target.CoreV1().Nodes().Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "guestinfo-joined"},
			Spec:       corev1.NodeSpec{ProviderID: must(s.Machine("guestinfo-joined")()).Spec.ProviderID},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}, metav1.CreateOptions{}))
		awaitRunningNodes(5)

		Eventually(s.Nodes).Should(ContainElement(HaveField("Annotations", HaveKey("vcd.gardener.cloud/gpu-seen"))))
		for _, node := range s.Nodes() {
			Eventually(s.Node(node.Name)).Should(HaveField("Spec.Taints", BeEmpty()), node.Name)
		}
		Eventually(s.VCD.AffinityRules).Should(ConsistOf(HaveField("VMs", HaveLen(2))))
		awaitStock()
		s.Controller.Stop()
		released = currentState()
		Expect(released.VMs).To(HaveLen(8))
		Expect(released.HelmRevisions).To(HaveLen(3))
	})

	It("replaces nothing, and rewrites only the GPU operator's MIG strategy", func() {
		Expect(os.Remove(link)).To(Succeed())
		Expect(os.Symlink(must(programs.Controller(ctx, GinkgoWriter)), link)).To(Succeed())
		Expect(s.Control.CoreV1().Events(s.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
		log, readsBefore := s.LogFromNow("controller"), ruleReads()
		before := operatorValues(1)
		Expect(before).To(HaveKeyWithValue("mig", HaveKeyWithValue("strategy", "none")))
		s.RestartController(shoot.SweepOften)

		By("waiting until each loop has had its turn")
		awaitStock()
		Eventually(ruleReads).Should(BeNumerically(">", readsBefore))
		for class := range released.Classes {
			Eventually(s.Events(class)).Should(ContainElement(HavePrefix("Normal ClassValid")))
			Eventually(metrics).Should(ContainSubstring(`mcm_vcd_inventory_age_seconds{class=%q}`, class))
		}
		Eventually(s.Events("guestinfo-waiting")).Should(ContainElement(HavePrefix("Normal Booting")))
		Eventually(log).Should(MatchRegexp(`(?s)(SafetyOrphanVMs: End.*){3}`))

		for _, node := range s.Nodes() {
			Eventually(s.VM).WithArguments(node.Name).Should(HaveField("Metadata", HaveKey(identityKey)))
		}
		Expect(s.VM("guestinfo-waiting").Metadata).NotTo(HaveKey(identityKey), "it has no Node")
		before["mig"] = map[string]any{"strategy": "single"}
		Expect(operatorValues(2)).To(Equal(before))
		Expect(helmRevisions()).To(HaveLen(4))
		ofOperator := cmpopts.IgnoreSliceElements(func(revision corev1.Secret) bool { return revision.Labels["name"] == charts.Operator })
		Expect(currentState()).To(BeComparableTo(released, cmpopts.EquateEmpty(), ofOperator))
	})

	It("makes nodes of the release's standbys, and adds one to its rule", func() {
		for _, pool := range poolsWithStandby {
			standby := readyStandbys(pool)()[0]
			s.Scale(pool, int(must(s.Pool(pool)()).Spec.Replicas)+1)
			Eventually(s.Nodes).Should(ContainElement(HaveField("Spec.ProviderID", HaveSuffix(standby))))
		}
		awaitRunningNodes(7)
		Eventually(s.VCD.AffinityRules).Should(ConsistOf(And(HaveField("Name", released.Rules[0].Name), HaveField("VMs", HaveLen(3)))))
		for _, vm := range released.VMs {
			if vm.Status == "POWERED_ON" {
				current := s.VM(vm.Name)
				delete(current.Metadata, identityKey)
				Expect(current).To(Equal(vm))
			}
		}
	})

	It("removes everything in the end", func() {
		s.Controller.Stop()
		settings := append(must(os.ReadFile(s.Path(sandbox.GPUSettings))), "uninstallAfter: 0s\n"...)
		Expect(os.WriteFile(s.Path(sandbox.GPUSettings), settings, 0o600)).To(Succeed())
		s.RestartController()

		s.TearDown()
		Expect(s.VCD.VApps()).To(BeEmpty())
		Eventually(helmRevisions).Should(BeEmpty())
		Expect(s.Target.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
	})
})
