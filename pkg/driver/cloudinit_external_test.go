//go:build external

package driver_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// readAsGuest is what testdata/read_user_data.py prints.
type readAsGuest struct {
	Scripts, Boothooks []string
	Config             struct {
		Runcmd, Packages []string
		Keys             []string `json:"ssh_authorized_keys"`
		Timezone         string
	}
	Metadata json.RawMessage
}

var _ = Describe("cloud-init", Label("cloud-init"), func() {
	var root, folder string
	BeforeEach(func() {
		root, folder = os.Getenv("CLOUD_INIT_ROOT"), GinkgoT().TempDir()
		Expect(root).NotTo(BeEmpty(), "CLOUD_INIT_ROOT must name a folder with Debian's cloud-init and its Python modules, unpacked")
	})
	run := func(ctx context.Context, env []string, command ...string) string {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		var complaints strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), env...), &complaints
		output, err := cmd.Output()
		Expect(err).NotTo(HaveOccurred(), "%s%s", output, &complaints)
		return string(output)
	}
	python := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		return run(ctx, []string{"PYTHONPATH=" + root + "/usr/lib/python3/dist-packages", "PYTHONDONTWRITEBYTECODE=1"}, append([]string{"/usr/bin/python3"}, args...)...)
	}
	// Its other commands look for metadata servers.
	cloudInit := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		return python(ctx, append([]string{root + "/usr/bin/cloud-init"}, args...)...)
	}
	write := func(name, content string) {
		GinkgoHelper()
		Expect(os.WriteFile(filepath.Join(folder, name), []byte(content), 0o700)).To(Succeed())
	}
	read := func(name string) string { return string(must(os.ReadFile(filepath.Join(folder, name)))) }

	boot := func(ctx context.Context, channel, data string) (vm vcdsim.VM, guest readAsGuest) {
		GinkgoHelper()
		inWorld(vcdsim.Config{}, func(w *world) {
			settings := spec{"channel": channel}
			maps.Copy(settings, additions["guest"].(spec))
			w.set(spec{"publicKey": awkwardKey, "guest": settings, "additionalNetworks": []any{vcdsim.OtherNetwork, spec{"networkName": vcdsim.Network, "ipMode": "DHCP"}}})
			w.setSecret("userData", data)
			Expect(w.create("worker")).To(Succeed())
			vm = w.vm("worker")
		})
		write("vm.json", string(must(json.Marshal(map[string]map[string]string{"extraConfig": vm.ExtraConfig, "ovf": vm.Properties}))))
		Expect(json.Unmarshal([]byte(python(ctx, must(filepath.Abs("testdata/read_user_data.py")), channel)), &guest)).To(Succeed())
		return vm, guest
	}

	for _, channel := range []string{"extraConfig", "ovf"} {
		It("keeps all of the user's parts, in order, and adds ours, by "+channel, func(ctx context.Context) {
			long := userData + strings.Repeat("# padding\n", 10000)
			_, guest := boot(ctx, channel, long)
			Expect(guest.Scripts).To(HaveExactElements(long))
			Expect(guest.Config.Keys).To(HaveExactElements(awkwardKey))

			_, guest = boot(ctx, channel, mimeMessage)
			Expect(guest.Scripts).To(HaveExactElements("#!/bin/sh\nfirst", "#!/bin/sh\nsecond"))
			Expect(guest.Config.Runcmd).To(HaveExactElements("join", "extra"))

			_, guest = boot(ctx, channel, cloudConfig)
			Expect(guest.Config).To(And(HaveField("Runcmd", HaveExactElements("join é", "extra")), HaveField("Timezone", "Europe/Berlin"),
				HaveField("Keys", HaveExactElements("ssh-rsa AAAAtheirs", awkwardKey)), HaveField("Packages", HaveExactElements("jq"))))
			Expect(cloudInit(ctx, "schema", "--config-file", "cloud-config.yaml")).To(ContainSubstring("Valid"))
		})

		It("renders every NIC's address, by "+channel, func(ctx context.Context) {
			vm, guest := boot(ctx, channel, userData)
			Expect(guest.Metadata).To(And(ContainSubstring(`"local-hostname": "worker"`), ContainSubstring(strings.TrimPrefix(vm.ID, "urn:vcloud:vm:"))))
			args := []string{"devel", "net-convert", "--network-data", "network.json", "--kind", "yaml", "--distro", "ubuntu", "--directory", "out", "--output-kind"}
			cloudInit(ctx, append(args, "netplan")...)
			Expect(read("out/etc/netplan/50-cloud-init.yaml")).To(And(ContainSubstring(vm.NICs[0].IP+"/16"), ContainSubstring(vm.NICs[1].IP+"/16"), ContainSubstring("via: 10.20.0.1")))
			// Unlike netplan's, this renderer interprets the config instead of passing it on.
			cloudInit(ctx, append(args, "eni")...)
			Expect(read("out/etc/network/interfaces.d/50-cloud-init.cfg")).To(And(
				ContainSubstring("address "+vm.NICs[0].IP+"/16"), ContainSubstring("address "+vm.NICs[1].IP+"/16"), ContainSubstring("default gw 10.20.0.1"), ContainSubstring("inet dhcp")))
		})
	}

	It("finds a boot hook that writes its files, awkward text and all, at every boot", func(ctx context.Context) {
		vm, guest := boot(ctx, "extraConfig", userData)
		Expect(guest.Boothooks).To(HaveLen(1))
		// The hook runs in the folder, with programs that only note their calls.
		write("hook", strings.NewReplacer(" /etc/", " etc/", ">/etc/", ">etc/", " /run/", " run/").Replace(guest.Boothooks[0]))
		write("systemctl", "#!/bin/sh\necho \"$*\" >>calls\n")
		write("networkctl", read("systemctl"))
		write("ip", "#!/bin/sh\necho default\n")
		write("getent", "#!/bin/sh\n")
		for range 2 {
			run(ctx, []string{"PATH=" + folder + ":/usr/bin:/bin"}, "sh", "hook")
		}
		Expect(read("calls")).To(MatchRegexp(`^reload\n(daemon-reload\n--no-block try-restart containerd kubelet .*\n){2}$`))
		Expect(read("etc/systemd/network/05-vcd-nic1.network")).To(And(ContainSubstring(vm.NICs[1].MAC), ContainSubstring(vm.NICs[1].IP+"/16")))
		Expect(read("run/systemd/system/kubelet.service.d/10-vcd-proxy.conf")).To(ContainSubstring("EnvironmentFile=/etc/vcd-proxy.env"))
		Expect(read("etc/apt/apt.conf.d/00vcd-proxy")).To(ContainSubstring(`Acquire::http::Proxy "http://me:`))
		Expect(must(os.Stat(folder + "/etc/vcd-proxy.env")).Mode().Perm()).To(BeEquivalentTo(0o600))

		// Between double quotes, systemd's environment files follow the shell.
		proxy, direct, _ := strings.Cut(run(ctx, nil, "sh", "-c", `. etc/vcd-proxy.env; printf '%s %s' "$HTTPS_PROXY" "$no_proxy"`), " ")
		Expect(must(url.Parse(proxy)).User).To(Equal(must(url.Parse(awkwardProxy)).User))
		Expect(direct).To(Equal("localhost,127.0.0.1,10.0.0.0/8,`x`\"\\$y"))
	})
})
