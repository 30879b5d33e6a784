//go:build real

package real_test

import (
	"context"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/workload"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("A pool of real nodes", func() {
	const sample = "machine-class-kubeadm.yaml"

	// oneNode returns the name of the one Machine of a new pool, once it runs.
	oneNode := func(changes shoot.Spec) string {
		GinkgoHelper()
		s.AddClassFrom(sample, "first", changes)
		s.AddPool("pool", "first", 1)
		name := s.AwaitRunning(1)[0].Name
		s.AwaitBoot(name)
		return name
	}
	bootID := func(name string) string {
		GinkgoHelper()
		return s.InGuest(name, "cat /proc/sys/kernel/random/boot_id")
	}
	awaitReadyAfterBoot := func(name, earlierBoot string) {
		GinkgoHelper()
		Eventually(s.Node(name)).Should(And(
			HaveField("Status.NodeInfo.BootID", Not(Equal(earlierBoot))),
			WithTransform(state.NodeReadiness, Equal(corev1.ConditionTrue)),
		))
		s.AwaitBoot(name)
	}
	// fetch asks a pod for its page from a guest, which need not be the pod's own.
	fetch := func(from string, pod corev1.Pod) func() (string, error) {
		return s.TryInGuest(from, "curl --silent --show-error --max-time 5 http://"+pod.Status.PodIP+":8080")
	}

	It("scales up from the sample class, runs pods behind Services, and evicts them when it scales down", func(ctx context.Context) {
		taint := corev1.Taint{Key: "example.com/reserved", Value: "web", Effect: corev1.TaintEffectPreferNoSchedule}
		s.ApplySamples(sample)
		s.AddPool("pool", "vcd-kubeadm", 2, func(pool *v1alpha1.MachineDeployment) {
			pool.Spec.Template.Spec.NodeTemplateSpec.Spec.Taints = []corev1.Taint{taint}
		})
		s.AwaitRunning(2)

		By("registering each Node with what VCD and its pool say of it")
		for _, node := range s.Nodes() {
			vm := s.VM(node.Name)
			Expect(node.Spec.ProviderID).To(Equal("vmware-cloud-director://" + vm.ID))
			Expect(node.Spec.Taints).To(ContainElement(taint))
			Expect(node.Labels).To(And(
				HaveKeyWithValue("worker.gardener.cloud/pool", "workers"),
				HaveKeyWithValue(corev1.LabelTopologyZone, "zone-a"),
				HaveKeyWithValue(corev1.LabelTopologyRegion, "region-1"),
			))
			Expect(node.Status.Addresses).To(ContainElement(corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: vm.NICs[0].IP}))
		}

		By("running pods that the API server and both nodes can reach")
		pods := s.AddWorkload()
		for _, pod := range pods {
			greeting := workload.Greeting + pod.Spec.NodeName
			Eventually(s.InShoot("logs", pod.Name)).Should(ContainSubstring(greeting))
			Expect(s.InShoot("exec", pod.Name, "--", "cat", "/tmp/index.html")()).To(ContainSubstring(greeting))
			for _, node := range s.Nodes() {
				Expect(fetch(node.Name, pod)()).To(Equal(greeting))
			}
		}

		tryServices(ctx, pods)

		By("evicting the pods, and deleting the VMs with their disks")
		Expect(s.InShoot("delete", "poddisruptionbudget", workload.Name)()).Error().NotTo(HaveOccurred())
		disks := func() ([]string, error) { return filepath.Glob(s.Path(".state", "disks", "*")) }
		Expect(disks()).To(HaveLen(2))
		departed := s.WatchDeletedPods(ctx)
		s.Scale("pool", 0)
		s.AwaitRunning(0)
		Expect(len(departed())).To(BeNumerically(">=", workload.Replicas))
		Expect(departed()).To(HaveEach(HaveField("Status.Conditions", ContainElement(HaveField("Reason", "EvictionByEvictionAPI")))))
		Eventually(disks).Should(BeEmpty())
	})

	It("gets a node back that was powered off, with its disk and its pods, and joins it only once", func() {
		name := oneNode(shoot.Spec{"ipMode": "DHCP"})
		Expect(s.InGuest(name, "ip -4 -brief address show eth0")).To(ContainSubstring(" " + s.VM(name).NICs[0].IP + "/16"))
		s.AddWorkload()
		s.InGuest(name, "echo kept >/root/note; echo lost >/run/note")
		firstBoot, clones := bootID(name), s.CountClones()

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		Eventually(s.Events(name)).Should(ContainElement(ContainSubstring("RepairPowerOn")))
		awaitReadyAfterBoot(name, firstBoot)

		Expect(s.InGuest(name, "cat /root/note; test ! -e /run/note")).To(Equal("kept"))
		Eventually(func() (string, error) { return fetch(name, s.AwaitWorkload()[0])() }).Should(Equal(workload.Greeting + name))
		s.AwaitRunning(1, HaveField("Name", name))
		Expect(clones()).To(BeZero())
		Expect(strings.Count(s.Guests.Console(name), "This node has joined the cluster")).To(Equal(1))
	})

	It("resets a node that hangs", func() {
		name := oneNode(shoot.Spec{"repair": false})
		firstBoot, processes := bootID(name), processesOfGuest(name)
		Expect(processes).To(ContainElement(HaveField("Name", "kubelet")))

		Expect(s.VCD.Hang(name)).To(Succeed())
		Eventually(s.Node(name)).Should(WithTransform(state.NodeReadiness, Equal(corev1.ConditionUnknown)))
		Expect(processesOfGuest(name)).To(ContainElement(And(HaveField("Name", "kubelet"), HaveField("Stopped", true))))

		s.EditClass("first", shoot.Spec{"repair": shoot.Spec{"resetAfter": "1s", "attempts": 1}})
		awaitReadyAfterBoot(name, firstBoot)
		Eventually(s.Events(name)).Should(ContainElements(ContainSubstring("RepairReset"), ContainSubstring("Repaired")))
		Expect(s.VM(name).Boots).To(Equal(2))
		Expect(stillRunning(processes)).To(BeEmpty())
	})

	It("rolls under a PodDisruptionBudget with no moment without a Ready pod, and no failed request to a Service or to its endpoint", func(ctx context.Context) {
		// The endpoint leads to a port of the machines, at which kube-proxy listens for the Service.
		const nodePort = 30080
		endpoint := shoot.Spec{"name": "ingress", "port": 80, "targetPort": nodePort}
		old := oneNode(shoot.Spec{"endpoint": endpoint})
		s.AddService("web", toWorkload, func(service *corev1.Service) { service.Spec.Ports[0].NodePort = nodePort })
		s.AddWorkload()
		Eventually(s.Class("first")).Should(HaveField("Annotations", HaveKey(api.AnnotationEndpointAddress)))
		class, err := s.Class("first")()
		Expect(err).NotTo(HaveOccurred())
		stopAsking := map[netip.AddrPort]func() workload.Tally{}
		for _, target := range []netip.AddrPort{portOf("web", 80), netip.MustParseAddrPort(class.Annotations[api.AnnotationEndpointAddress])} {
			Eventually(answers(ctx, outside().Get, target)).Should(HaveEach(old))
			stopAsking[target] = outside().KeepAsking(ctx, target)
		}
		stopWatching, err := workload.WatchServing(ctx, s.Target)
		Expect(err).NotTo(HaveOccurred())

		s.AddClassFrom(sample, "second", shoot.Spec{"vAppTemplateName": vcdsim.NextTemplate, "endpoint": endpoint})
		s.Roll("pool", "second")
		next := s.AwaitRunning(1, HaveField("Name", Not(Equal(old))))[0].Name

		Expect(s.AwaitWorkload()).To(HaveEach(HaveField("Spec.NodeName", next)))
		Expect(stopWatching()).To(Equal(1), "the fewest pods that served at once")
		for target, stop := range stopAsking {
			tally := stop()
			AddReportEntry("requests to "+target.String(), tally.Total())
			Expect(tally.Err()).To(Succeed(), "requests to %s", target)
			Expect(tally.Answered).To(And(HaveKey(old), HaveKey(next)))
		}
	})
})
