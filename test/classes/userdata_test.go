package classes_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/userdata"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// simulatedGuest is booted from the same VM as the sandbox's own guest, so that a spec can look inside.
type simulatedGuest struct{ system *guest.System }

func (g simulatedGuest) Hostname() string { return g.system.Hostname }

func (g simulatedGuest) ReadFile(path string) (string, bool) {
	file, exists := g.system.Disk.Lookup(path)
	return file.Content, exists
}

func (g simulatedGuest) AuthorizedKeys() (lines []string) {
	for _, name := range g.system.Disk.Paths("/") {
		if strings.Contains(name, "/.ssh/authorized_keys") {
			content, _ := g.ReadFile(name)
			lines = append(lines, strings.Split(content, "\n")...)
		}
	}
	return lines
}

func (g simulatedGuest) ExpectNetwork(nics []vcdsim.NIC) {
	Expect(g.system.NetworkProblem).NotTo(HaveOccurred())
	Expect(g.system.Network.SharedIdentity).To(BeEmpty())
	var addresses []string
	for _, nic := range nics {
		addresses = append(addresses, cmp.Or(nic.IP, nic.DHCPLease))
	}
	Expect(fmt.Sprint(g.system.Network.Addresses)).To(Equal(fmt.Sprint(addresses)))
}

// ExpectValidToken waits for the Node, which the sandbox's own guest can register only with that token.
func (g simulatedGuest) ExpectValidToken(string) {
	Expect(g.system.Problem).NotTo(HaveOccurred())
	Eventually(s.Nodes).Should(ContainElement(HaveField("Name", g.Hostname())))
}

var _ = Describe("A simulated guest gets the table's verdict on user data", func() {
	for _, group := range userdata.Groups() {
		It(group.Name, func(ctx context.Context) {
			open := func(vm vcdsim.VM) userdata.Guest { return simulatedGuest{guest.Boot(ctx, vm, nil)} }
			userdata.Runner{Shoot: s, AtOnce: len(group.Cases), Open: open}.Run(ctx, group.Cases)
		})
	}
})
