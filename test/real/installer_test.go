//go:build real

package real_test

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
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
			shoot.Spec{"guest": shoot.Spec{"proxy": shoot.Spec{"httpProxy": s.Proxy.URL, "noProxy": ".corp.example,192.0.2.0/25"}}})
		s.AwaitRunning(1)
		s.AwaitBoot("stock")

		Expect(s.InGuest("stock", "cat /was-bare")).To(Equal("stock"), "the user data runs too, and first")
		Expect(downloads()).To(everything)
		Expect(s.Mirror.Requests()[:2]).To(HaveEach(HaveField("Status", 503)))
		Expect(s.Proxy.Requests()).To(And(HaveLen(len(s.Mirror.Requests())), HaveEach(HaveField("Host", lab.MirrorName+":8443"))))
		Eventually(phases).WithArguments("stock").Should(And(HaveLen(6), HaveEach(Or(HaveSuffix(": successful"), Equal("0-user-data: ended")))))
		Expect(s.InGuest("stock", "cat /etc/containerd/config.toml")).To(shoot.Containing("SystemdCgroup = true", `sandbox_image = "`, "/pause:"))
		Expect(s.InGuest("stock", "ls /etc/vcd-join")).NotTo(ContainSubstring("bootstrap.conf"))

		By("giving apt the proxy too, with its exceptions")
		Expect(s.InGuest("stock", "apt-config dump Acquire::http::Proxy")).To(ContainSubstring(s.Proxy.URL))
		for host, direct := range map[string]bool{"apt.corp.example": true, "192.0.2.127:8080": true, "notcorp.example": false, "192.0.2.128": false} {
			answer := s.InGuest("stock", "/usr/lib/apt/apt-helper auto-detect-proxy http://"+host+"/debian")
			Expect(strings.Contains(answer, "DIRECT")).To(Equal(direct), answer)
		}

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

	It("replaces the settings that a package has given containerd, and has the kubelet follow any others", func() {
		// The guest's file is not the package's own, so the user data makes dpkg believe that it is.
		s.SetSecret("userData", `#!/bin/sh
echo 'version = 2' >/etc/containerd/config.toml
[ <<MACHINE_NAME>> = packaged ] || exit 0
sed -i "s|^ /etc/containerd/config.toml .*| $(md5sum /etc/containerd/config.toml | awk '{ print $2, $1 }')|" /var/lib/dpkg/status
`)
		addMachine("packaged", vcdsim.DebianTemplate, shoot.Spec{}, shoot.Spec{})
		addMachine("edited", vcdsim.DebianTemplate, shoot.Spec{}, shoot.Spec{})
		s.AwaitRunning(2)
		const look = "cat /etc/containerd/config.toml /etc/vcd-join/patches/*"
		Expect(s.InGuest("packaged", look)).To(And(ContainSubstring("SystemdCgroup = true"), Not(ContainSubstring("cgroupfs"))))
		Expect(s.InGuest("edited", look)).To(And(Not(ContainSubstring("SystemdCgroup")), ContainSubstring(`"cgroupDriver": "cgroupfs"`)))
	})

	It("shows user data that does not end, and joins after a reboot in the middle of it", func() {
		s.SetSecret("userData", "#cloud-config\nruncmd: [sleep infinity]\n")
		addMachine("waiting", vcdsim.Template, shoot.Spec{}, shoot.Spec{})
		Eventually(s.Events("waiting")).Should(ContainElement(ContainSubstring("0-user-data: running")))
		Expect(s.VCD.PowerOff("waiting")).To(Succeed())
		Expect(s.VCD.PowerOn("waiting")).To(Succeed())
		s.AwaitRunning(1)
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
