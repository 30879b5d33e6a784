//go:build real

package real_test

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/test/internal/shoot"
)

var _ = Describe("The installer", func() {
	// addMachine makes a Machine, and a class of the same name that joins by kubeadm.
	addMachine := func(name, template string, join, changes shoot.Spec) {
		GinkgoHelper()
		join["method"], changes["vAppTemplateName"], changes["join"] = "kubeadm", template, join
		s.AddClassFrom("machine-class-kubeadm.yaml", name, changes)
		s.AddMachine(name, name)
	}
	downloads := func() (files []string) {
		for _, request := range s.Mirror.Requests() {
			if request.Status == 200 && !strings.Contains(request.Path, ".sha256") {
				files = append(files, request.Path[strings.LastIndex(request.Path, "/")+1:])
			}
		}
		return files
	}
	phases := func(name string) (lines []string) {
		for key, value := range s.VM(name).ExtraConfig {
			if phase, isPhase := strings.CutPrefix(key, "guestinfo.postcustomization."); isPhase {
				lines = append(lines, strings.TrimSuffix(phase, ".status")+": "+value)
			}
		}
		return lines
	}
	everything := ConsistOf("kubelet", "kubeadm", HavePrefix("runc."), HavePrefix("containerd-"), HavePrefix("cni-plugins-"))

	It("makes a node of a guest with no program of one, through a proxy, from a mirror that fails at first", func() {
		s.SetSecret("userData", "#!/bin/sh\n! command -v containerd runc kubelet kubeadm && [ ! -e /opt/cni ] && echo <<MACHINE_NAME>> >/was-bare\n")
		s.Mirror.FailNext(2)
		// The mirror goes by its name, since its address is also the API server's, which is reached without the proxy.
		addMachine("stock", vcdsim.BareTemplate,
			shoot.Spec{"mirror": "https://" + lab.MirrorName + ":8443", "mirrorCABundle": string(s.Mirror.CAPEM)},
			shoot.Spec{"guest": shoot.Spec{"proxy": s.Proxy.URL}})
		s.AwaitRunning(1)
		s.AwaitBoot("stock")

		Expect(s.InGuest("stock", "cat /was-bare")).To(Equal("stock"), "the user data runs too, and first")
		Expect(downloads()).To(everything)
		Expect(s.Mirror.Requests()[:2]).To(HaveEach(HaveField("Status", 503)))
		Expect(s.Proxy.Requests()).To(And(HaveLen(len(s.Mirror.Requests())), HaveEach(HaveField("Host", lab.MirrorName+":8443"))))
		Eventually(phases).WithArguments("stock").Should(And(HaveLen(5), HaveEach(HaveSuffix(": successful"))))
		Expect(s.InGuest("stock", "cat /etc/containerd/config.toml")).To(shoot.Containing("SystemdCgroup = true", `sandbox_image = "`, "/pause:"))
		Expect(s.InGuest("stock", "ls /etc/vcd-join")).NotTo(ContainSubstring("bootstrap.conf"))

		By("giving apt the proxy too")
		Expect(s.InGuest("stock", "apt-config dump Acquire::http::Proxy")).To(ContainSubstring(s.Proxy.URL))

		By("running pods on what it has installed")
		pod := s.AddWorkload()[0]
		Eventually(s.InShoot("exec", pod.Name, "--", "echo", "hello")).Should(Equal("hello\n"))
	})

	It("fetches only what the template lacks: nothing for one that has all, and no runtime for Flatcar", func() {
		addMachine("complete", vcdsim.DebianTemplate, shoot.Spec{"mirror": s.Mirror.URL}, shoot.Spec{})
		s.AwaitRunning(1)
		Expect(s.Mirror.Requests()).To(BeEmpty())
		Expect(phases("complete")).To(ContainElements("2-kubelet: in the template", "3-containerd: in the template", "4-cni-plugins: in the template"))

		addMachine("flatcar", vcdsim.FlatcarTemplate, shoot.Spec{"mirror": s.Mirror.URL}, shoot.Spec{})
		s.AwaitRunning(2)
		Expect(downloads()).To(ConsistOf("kubelet", "kubeadm", HavePrefix("cni-plugins-")))
		Expect(s.InGuest("flatcar", "hostname; ls /opt/bin")).To(Equal("flatcar\nkubeadm\nkubelet"))
	})

	It("says on the Machine where it has stopped, and goes on after a reboot once the cause is gone", func() {
		s.Mirror.Corrupt("/kubelet")
		addMachine("corrupt", vcdsim.BareTemplate, shoot.Spec{"mirror": s.Mirror.URL}, shoot.Spec{})
		addMachine("no-such-version", vcdsim.DebianTemplate, shoot.Spec{"mirror": strings.Replace(s.Mirror.URL, "//", "//me:hunter2@", 1), "version": "v1.33.1"}, shoot.Spec{})
		addMachine("other-system", vcdsim.GardenLinuxTemplate, shoot.Spec{}, shoot.Spec{})
		addMachine("no-api-server", vcdsim.DebianTemplate, shoot.Spec{"endpoint": lab.Gateway + ":8443"}, shoot.Spec{})
		described := func(name string) func() string { return func() string { return s.Run("describe", "machine", name) } }

		Eventually(described("other-system")).Should(shoot.Containing("BootFailed", "1-system: the template runs gardenlinux"))
		Eventually(described("corrupt")).Should(shoot.Containing("BootFailed", "2-kubelet: failed", "the checksum of dl.k8s.io/release/", "so it was not installed"))
		Expect(s.InGuest("corrupt", "ls /usr/local/bin")).NotTo(ContainSubstring("kubelet"))
		Eventually(described("no-such-version")).Should(shoot.Containing("BootFailed", "cannot download "+s.Mirror.URL+"/dl.k8s.io/release/v1.33.1/", "404"))
		Expect(described("no-such-version")()).NotTo(ContainSubstring("hunter2"))
		// That port is the mirror's, whose certificate is from another CA than the pinned one.
		Eventually(described("no-api-server")).Should(ContainSubstring("5-kubeadm-join: retrying"))
		Expect(s.Guests.Console("no-api-server")).To(ContainSubstring("certificate signed by unknown authority"))
		Expect(s.Nodes()).To(BeEmpty())

		s.Mirror.Reset()
		Expect(s.VCD.PowerOff("corrupt")).To(Succeed())
		Expect(s.VCD.PowerOn("corrupt")).To(Succeed())
		Eventually(s.Machine("corrupt")).Should(shoot.InPhase(v1alpha1.MachineRunning))
	})
})
