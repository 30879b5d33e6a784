//go:build real

package real_test

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	certutil "k8s.io/client-go/util/cert"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A guest whose class has no guest settings", func() {
	const secondDHCP = "backup"
	templates := []string{vcdsim.Template, vcdsim.NetworkdTemplate, vcdsim.IfupdownTemplate, vcdsim.GardenLinuxTemplate}
	nameOf := func(template string) string { return "on-" + strings.ReplaceAll(template, ".", "") }

	boot := func(templates []string, changes shoot.Spec) {
		GinkgoHelper()
		for _, template := range templates {
			changes["vAppTemplateName"] = template
			s.AddClass(nameOf(template), changes)
			s.AddMachine(nameOf(template), nameOf(template))
		}
		for _, template := range templates {
			s.AwaitBoot(nameOf(template))
		}
	}
	// expectNetwork checks what the guest has made of its settings, whichever programs it has used.
	expectNetwork := func(name string) {
		GinkgoHelper()
		nics := s.VM(name).NICs
		Eventually(func(g Gomega) {
			inGuest := func(script string) string {
				output, err := s.TryInGuest(name, script)()
				g.Expect(err).NotTo(HaveOccurred())
				return output
			}
			g.Expect(inGuest("hostname")).To(Equal(name))
			g.Expect(inGuest("ip -4 address")).To(shoot.Containing(" "+nics[0].IP+"/16", " "+nics[1].IP+"/16"))
			g.Expect(inGuest("ip route get 192.0.2.1")).To(ContainSubstring("via " + nics[0].Gateway))
			servers := inGuest("grep -h ^nameserver $(ls /run/systemd/resolve/resolv.conf /etc/resolv.conf 2>/dev/null | tail -n 1)")
			g.Expect(servers).To(Equal("nameserver 10.20.0.2\nnameserver 10.20.0.3"))
			g.Expect(inGuest("getent hosts mirror")).To(HavePrefix(lab.Gateway), "the search domain")
		}).Should(Succeed(), name)
	}

	addNetwork := sync.OnceFunc(func() { s.VCD.AddNetwork(vcdsim.NetworkConfig{Name: secondDHCP, DHCP: true}) })
	BeforeEach(func() {
		addNetwork()
		s.SetSecret("userData", "#!/bin/sh\necho ran >>/ran\n")
	})
	second := shoot.Spec{"networkName": secondDHCP, "ipMode": "DHCP"}

	It("has its name and its pool address, and the route and DNS of its primary NIC, also after a reboot", func() {
		boot(templates, shoot.Spec{"additionalNetworks": second})
		for _, template := range templates {
			name := nameOf(template)
			expectNetwork(name)
			Expect(s.InGuest(name, "hostname -f && sudo true 2>&1")).To(Equal(name))
			if template != vcdsim.IfupdownTemplate {
				Expect(s.InGuest(name, "hostname -i")).To(ContainSubstring(s.VM(name).NICs[0].IP), "user data takes the node's address from this")
			}
			Expect(s.VCD.PowerOff(name)).To(Succeed())
			Eventually(s.Guests.Booted).WithArguments(name).Should(BeFalse())
			Expect(s.VCD.PowerOn(name)).To(Succeed())
		}
		for _, template := range templates {
			s.AwaitBoot(nameOf(template))
			expectNetwork(nameOf(template))
			Expect(s.InGuest(nameOf(template), "cat /ran")).To(Equal("ran"), "the user data runs once")
		}
	})

	It("asks for each DHCP lease by MAC address, and routes by the primary NIC", func() {
		boot(templates, shoot.Spec{"ipMode": "DHCP", "additionalNetworks": second})
		for _, template := range templates {
			name := nameOf(template)
			expectNetwork(name)
			if template == vcdsim.IfupdownTemplate {
				continue // dhclient never goes by the machine ID.
			}
			var wanted []string
			for _, nic := range s.VM(name).NICs {
				wanted = append(wanted, "CLIENTID=01"+strings.ReplaceAll(nic.MAC, ":", ""))
			}
			Expect(strings.Fields(s.InGuest(name, "grep -h ^CLIENTID= /run/systemd/netif/leases/*"))).To(ConsistOf(wanted), name)
		}
	})

	It("has its name and its pool address under Ignition", func() {
		s.SetSecret("userData", `{"ignition": {"version": "3.3.0"}}`)
		boot([]string{vcdsim.FlatcarTemplate}, shoot.Spec{"additionalNetworks": second})
		expectNetwork(nameOf(vcdsim.FlatcarTemplate))
	})
})

var _ = Describe("A real guest", func() {
	It("uses our files for networkd if its class says so, although netplan has written others", func() {
		s.SetSecret("userData", "#!/bin/sh\ntrue\n")
		s.AddClass("networkd", shoot.Spec{"guest": shoot.Spec{"network": "networkd"}})
		s.AddMachine("worker", "networkd")
		s.AwaitBoot("worker")
		Expect(s.InGuest("worker", "ls /run/systemd/network")).To(ContainSubstring("10-netplan-nic0.network"))
		Eventually(s.TryInGuest("worker", "grep -h ^NETWORK_FILE= /run/systemd/netif/links/*")).Should(HaveSuffix("/05-vcd-nic0.network"))
	})

	It("lets the class's key log in, although the user data names other users", func(ctx context.Context) {
		_, private, err := ed25519.GenerateKey(nil)
		Expect(err).NotTo(HaveOccurred())
		signer, err := ssh.NewSignerFromKey(private)
		Expect(err).NotTo(HaveOccurred())
		s.SetSecret("userData", "#cloud-config\nusers: [{name: ops}]\n")
		s.AddClass("keyed", shoot.Spec{"publicKey": string(ssh.MarshalAuthorizedKey(signer.PublicKey()))})
		s.AddMachine("worker", "keyed")
		s.AwaitBoot("worker")

		address := s.VM("worker").NICs[0].IP + ":22"
		Eventually(func(g Gomega) {
			socket, err := s.Lab.Dial(ctx, "tcp", address)
			g.Expect(err).NotTo(HaveOccurred())
			defer socket.Close()
			config := &ssh.ClientConfig{User: "debian", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
			connection, channels, requests, err := ssh.NewClientConn(socket, address, config)
			g.Expect(err).NotTo(HaveOccurred())
			session, err := ssh.NewClient(connection, channels, requests).NewSession()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(session.Output("id -un; id -un ops")).To(BeEquivalentTo("debian\nops\n"))
		}).Should(Succeed())
	})

	It("joins by a kubeadm command in the user data, with no flag for the token's group, and gets its provider ID", func() {
		authority, err := certutil.ParseCertsPEM(s.TargetConfig.CAData)
		Expect(err).NotTo(HaveOccurred())
		s.SetSecret("userData", fmt.Sprintf("#cloud-config\nruncmd:\n- kubeadm join %s --token <<BOOTSTRAP_TOKEN>> --discovery-token-ca-cert-hash sha256:%x\n",
			sandbox.ShootEndpoint, sha256.Sum256(authority[0].RawSubjectPublicKeyInfo)))
		s.AddClass("by-hand", shoot.Spec{})
		s.AddMachine("worker", "by-hand")
		s.AwaitRunning(1)
	})
})
