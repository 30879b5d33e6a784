package stored_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/test/internal/shoot"
)

func TestRecord(t *testing.T) { shoot.RunJourneys(t, "Recording") }

var ctx = context.Background()

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

const dir = "testdata/ad562a5"

// The charts' server also works as a proxy, which keeps its port out of the digests.
const settings = `charts:
  kube-prometheus-stack: {repository: "http://charts.invalid/", version: 1.0.0, proxyURL: "%[1]s"}
  gpu-operator: {repository: "http://charts.invalid", version: 1.0.0, proxyURL: "%[1]s"}
  prometheus-adapter: {archive: "%[2]s"}
nodes: %[3]s
`

var _ = It("writes down all that the controller stores", func() {
	if _, err := os.Stat(dir); err == nil {
		Skip("the files exist")
	}
	s := shoot.Start(sandbox.Options{
		Speed:           140,
		ControllerFlags: []string{"--inventory-period=500ms", "--repair-reset-after=5s"},
		Simulator:       vcdsim.Config{Switches: vcdsim.Switches{ShowHosts: true}},
	})
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			fmt.Println(s.Run("get", "machines,events"), string(must(os.ReadFile(s.Path(sandbox.GuestsLog)))))
		}
	})
	archive := must(charts.Archive(charts.Adapter, charts.Version))
	Expect(os.WriteFile(s.Path("adapter.tgz"), archive, 0o600)).To(Succeed())
	setNodes := func(nodes string) {
		s.Controller.Stop()
		Expect(os.WriteFile(s.Path(sandbox.GPUSettings), fmt.Appendf(nil, settings, s.Charts.RepositoryURL, s.Path("adapter.tgz"), nodes), 0o600)).To(Succeed())
		s.RestartController()
	}
	running := func(name string) {
		GinkgoHelper()
		Eventually(s.Machine(name)).Should(shoot.InPhase(v1alpha1.MachineRunning))
	}
	told := func(name, text string) {
		GinkgoHelper()
		Eventually(s.Events(name)).Should(ContainElement(ContainSubstring(text)))
	}
	node := func(name string) func() (*corev1.Node, error) {
		return func() (*corev1.Node, error) { return s.Target.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}) }
	}
	standbys := func(class, state string) func() []string {
		return func() (names []string) {
			for _, vm := range s.VCD.VMs() {
				if vm.Metadata[api.Prefix+"class"] == class && strings.HasPrefix(vm.Metadata[api.Prefix+"standby"], state) {
					names = append(names, vm.Name)
				}
			}
			return names
		}
	}
	stall := func(fault vcdsim.Fault) { fault.Effect = vcdsim.Stall; Expect(s.VCD.AddFault(fault)).To(Succeed()) }
	stalled := func(count int) {
		GinkgoHelper()
		Eventually(s.VCD.Stats).Should(HaveField("Faults", HaveKeyWithValue(vcdsim.Stall, count)))
	}

	By("making Machines with a vApp each, and repairing one")
	setNodes("{migRetries: 1, migRetryAfter: 3s}")
	s.AddClass("own", shoot.Spec{"vAppName": nil, "metadata": map[string]string{"cost-centre": "4711"}})
	for _, name := range []string{"by-guestinfo", "repaired", "vanished"} {
		s.AddMachine(name, "own")
	}
	s.AwaitRunning(3)
	Expect(s.VCD.Hang("repaired")).To(Succeed())
	told("repaired", "RepairReset")
	told("repaired", "Repaired")
	Expect(s.VCD.PowerOff("repaired")).To(Succeed())
	told("repaired", "RepairPowerOn")
	s.AwaitRunning(3)

	By("making a pool in a shared vApp, with a standby, a handed-over VM and a rule")
	s.AddClass("full", shoot.Spec{
		"vAppName": "Hà Nội", "workerPoolName": "a-worker-pool-whose-name-is-longer-than-the-sixty-characters-of-a-rule",
		"vCPU": nil, "ram": nil, "sizingPolicy": vcdsim.SizingPolicy, "placementPolicy": vcdsim.PlacementPolicy,
		"dataDisks": []shoot.Spec{{"size": "200Gi", "storagePolicy": vcdsim.FastStoragePolicy}, {"size": 20}},
		"ipMode":    "DHCP", "additionalNetworks": []string{vcdsim.OtherNetwork},
		"guest": shoot.Spec{"channel": "ovf"}, "antiAffinity": "preferred", "standby": 1,
	})
	s.AddPool("full", "full", 0)
	Eventually(standbys("full", "v1:")).Should(HaveLen(1))
	Eventually(s.Get(s.Controller.URL() + "/metrics")).Should(ContainSubstring(`mcm_vcd_standby_vms{class="full",state="ready"} 1`))
	s.AddMachine("claimant", "full")
	told("claimant", "VMClaimed")
	running("claimant")
	Expect(s.VCD.Migrate("claimant", strings.Repeat("esx-01.", 9)+"example")).To(Succeed())
	s.EditClass("full", shoot.Spec{"standby": 0})
	Eventually(standbys("full", "v1:")).Should(BeEmpty())
	Eventually(s.Class("full")).ShouldNot(HaveField("Finalizers", ContainElement(api.FinalizerStandby)))
	s.AddMachine("by-ovf", "full")
	running("by-ovf")
	s.EditClass("full", shoot.Spec{"standby": 1})
	Eventually(standbys("full", "v1:")).Should(HaveLen(1))
	Eventually(s.VCD.AffinityRules).Should(HaveLen(1))

	s.AddClass("plain", shoot.Spec{"vAppName": nil, "vCPU": nil, "ram": nil, "disk": nil, "storagePolicy": nil, "workerPoolName": nil, "antiAffinity": "required"})
	handed := must(s.VCD.AddVM(vcdsim.VM{Name: "by-hand", VApp: "operators", NICs: []vcdsim.NIC{{Network: vcdsim.Network}}}))
	Expect(s.VCD.Tag(handed.Name, api.Prefix+"hand-over", s.Namespace+"/dev/plain/"+handed.ID)).To(Succeed())
	s.AddPool("plain", "plain", 0)
	told("plain", "HandOverAccepted")
	inPool := func(m *v1alpha1.Machine) { m.Labels = map[string]string{"name": "plain"} }
	s.Run("delete", "machinedeployment", "plain")
	s.AddMachine("handed-over", "plain", inPool)
	running("handed-over")
	s.AddMachine("plain-clone", "plain", inPool)
	running("plain-clone")
	Eventually(s.VCD.AffinityRules).Should(HaveLen(2))
	s.AddClass("spare", shoot.Spec{"vAppName": nil, "vCPU": nil, "ram": nil, "disk": nil, "storagePolicy": nil, "standby": 1})
	s.AddPool("spare", "spare", 0)
	Eventually(standbys("spare", "v1:")).Should(HaveLen(1))

	By("making GPU Nodes")
	s.AddClass("gpu", shoot.Spec{"vGPU": "gpu"}, func(class *v1alpha1.MachineClass) { class.NodeTemplate.Capacity["gpu"] = resource.MustParse("1") })
	s.AddMachine("gpu-ready", "gpu")
	told("gpu-ready", "GPUReady")
	s.GPUs.Withhold(func(name string) bool { return name != "gpu-ready" })
	s.GPUs.FailMIG(100)
	sliced := func(m *v1alpha1.Machine) {
		m.Spec.NodeTemplateSpec.Labels = map[string]string{"nvidia.com/mig.config": "all-1g.5gb"}
	}
	s.AddMachine("mig-given-up", "gpu", sliced)
	told("mig-given-up", "MIGFailed")
	setNodes("{migRetries: 1, migRetryAfter: 1h}")
	s.AddMachine("mig-retried", "gpu", sliced)
	told("mig-retried", "MIGRetry")
	setNodes("{migRetries: 1, migRetryAfter: 1h, timeout: 1s, replace: true}")
	s.AddPool("starved", "gpu", 1)
	Eventually(s.Pool("starved")).Should(HaveField("Annotations", HaveKeyWithValue(api.AnnotationGPUReplaced, ContainSubstring(","))))
	replaced := strings.Split(must(s.Pool("starved")()).Annotations[api.AnnotationGPUReplaced], ",")
	Eventually(s.MachineNames).Should(And(HaveLen(11), Not(ContainElement(BeElementOf(replaced)))))
	for _, name := range s.MachineNames() {
		running(name)
		Eventually(node(name)).Should(HaveField("Labels", HaveKey(api.LabelVDC)))
	}
	Eventually(node("claimant")).Should(HaveField("Labels", HaveKeyWithValue(api.LabelHost, HavePrefix("esx-01.esx-01"))))
	Eventually(node("mig-retried")).Should(HaveField("Labels", HaveKeyWithValue("nvidia.com/mig.config.state", "failed")))

	By("making a Machine that never joins, by Ignition")
	secret := must(s.Control.CoreV1().Secrets(s.Namespace).Get(ctx, shoot.SecretName, metav1.GetOptions{}))
	secret.ObjectMeta = metav1.ObjectMeta{Name: "ignition"}
	secret.Data["userData"] = []byte(`{"ignition": {"version": "3.3.0"}}`)
	must(s.Control.CoreV1().Secrets(s.Namespace).Create(ctx, secret, metav1.CreateOptions{}))
	s.AddClass("ignition", nil, func(class *v1alpha1.MachineClass) { class.SecretRef.Name = "ignition" })
	s.AddMachine("by-ignition", "ignition")
	Eventually(s.Machine("by-ignition")).Should(shoot.InPhase(v1alpha1.MachinePending))

	By("losing a VM")
	Expect(s.VCD.Vanish("vanished")).To(Succeed())
	told("vanished", "RepairReplace")

	By("stopping in the middle of four changes")
	s.AddClass("shrinking", shoot.Spec{"standby": 1})
	s.AddPool("shrinking", "shrinking", 0)
	Eventually(standbys("shrinking", "v1:")).Should(HaveLen(1))
	stall(vcdsim.Fault{Method: "DELETE", VM: standbys("shrinking", "v1:")()[0]})
	s.EditClass("shrinking", shoot.Spec{"standby": 0})
	stalled(1)
	stall(vcdsim.Fault{Path: "reconfigureVm", Count: 1})
	s.AddClass("growing", shoot.Spec{"standby": 1})
	s.AddPool("growing", "growing", 0)
	stalled(2)
	stall(vcdsim.Fault{Method: "POST", Path: "metadata", VM: "untagged"})
	stall(vcdsim.Fault{Path: "powerOn", VM: "unstarted"})
	s.AddMachine("untagged", "own")
	s.AddMachine("unstarted", "own")
	stalled(4)
	s.Controller.Stop()
	s.Manager.Stop()

	By("writing the files")
	client := connect(s.VCD)
	file := vcdFile{URL: s.VCDURL, Inventory: inventory(client)}
	locations := must(client.Locations(ctx, file.Inventory["vdc"]))
	for _, vApp := range s.VCD.VApps() {
		file.VApps = append(file.VApps, storedVApp{vApp.Name, vApp.Description})
	}
	for _, vm := range s.VCD.VMs() {
		id := strings.TrimPrefix(vm.ID, "urn:vcloud:vm:")
		stored := storedVM{
			Name: vm.Name, ID: id, VApp: vm.VApp, Description: vm.Description, Metadata: vm.Metadata, ExtraConfig: vm.ExtraConfig, Properties: vm.Properties,
			Template: vm.Template, PoweredOn: vm.Status == "POWERED_ON", Host: locations[id].Host, PlacementPolicy: vm.PlacementPolicy, GPUPolicy: vm.GPUPolicy,
		}
		for _, nic := range vm.NICs {
			stored.NICs = append(stored.NICs, storedNIC{nic.Network, nic.Mode == "DHCP", nic.Primary})
		}
		file.VMs = append(file.VMs, stored)
	}
	for _, rule := range s.VCD.AffinityRules() {
		file.Rules = append(file.Rules, storedRule{rule.Name, rule.Mandatory, rule.VMs})
	}
	Expect(os.MkdirAll(dir, 0o755)).To(Succeed())
	target := "--kubeconfig=" + s.Path(sandbox.TargetKubeconfig)
	for name, content := range map[string]string{
		"vcd.yaml":               string(must(yaml.Marshal(file))),
		"seed.yaml":              s.Run("get", "machineclasses,machinedeployments,machines,leases", "-o", "yaml"),
		"nodes.yaml":             s.Run(target, "get", "nodes", "-o", "yaml"),
		"secrets.yaml":           s.Run(target, "get", "secrets", "--all-namespaces", "-o", "yaml"),
		"prometheus-adapter.tgz": string(archive),
	} {
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)).To(Succeed())
	}
})
