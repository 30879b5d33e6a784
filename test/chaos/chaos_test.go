package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = It("Machines, VMs and Nodes match after a storm, and nothing else is harmed", func(ctx context.Context) {
	run := readSettings()
	d := dice{rand.New(rand.NewPCG(run.seed, 0))}
	switches := drawSwitches(d)
	GinkgoWriter.Printf("CHAOS_SEED=%d\nSwitches: %+v\n", run.seed, switches)

	killer := &killer{}
	s := shoot.Start(sandbox.Options{
		Dir:       logFolder(),
		Simulator: vcdsim.Config{Speed: 200, TaskJitter: 0.5, Seed: run.seed, Switches: switches, Observe: killer.observe},
		ControllerFlags: []string{
			"--v=2", "--disk-detach-wait=1s", "--resource-exhausted-retry=2s",
			// A starved process must not lose its Lease, so that any exit but a kill is a crash.
			"--leader-elect-lease-duration=2h", "--leader-elect-renew-deadline=1h",
		},
		// A pool that shrinks fast looks to the manager like one that overshoots, and is frozen for this long.
		ManagerFlags: []string{"--v=2", "--machine-safety-overshooting-period=2s"},
	})
	killer.controller = s.Controller
	others := addBystanders(s.VCD)
	storm := &storm{Shoot: s, dice: d, goal: run, killer: killer, others: others, census: startCensus(s, others)}

	By("raging")
	began := time.Now()
	DeferCleanup(func() {
		AddReportEntry("Figures", fmt.Sprintf("CHAOS_SEED=%d, %s\n%s", run.seed, time.Since(began).Round(time.Second), storm.figures()))
	})
	storm.rage(ctx)

	By("calming down")
	storm.calm()
	Eventually(func(g Gomega) {
		storm.census.verify()
		storm.hurrySlowRetries()
		storm.expectSettled(g)
	}).WithPolling(250 * time.Millisecond).Should(Succeed())
	others.expectUnharmed()

	By("deleting the cluster")
	s.Run("delete", "machinedeployments", "--all", "--wait=false")
	Eventually(s.AllMachines).Should(BeEmpty())
	s.Run("delete", "machineclasses", "--all", "--wait=false")
	Eventually(func() string { return s.Run("get", "machineclasses", "-o", "name") }).Should(BeEmpty())
	Eventually(s.Nodes).Should(BeEmpty())
	Expect(others.workers()).To(BeEmpty())
	Expect(s.VCD.AffinityRules()).To(BeEmpty())
	for _, vApp := range emptyVApps(s.VCD) {
		// A shared vApp is never undeployed, so it stays on a VCD that does not do that by itself.
		Expect(vApp).To(And(HaveField("Name", BeElementOf(sharedVApps)), HaveField("Deployed", true)))
	}

	storm.census.verify()
	others.expectUnharmed()
	Expect(s.VCD.Violations()).To(BeEmpty())
	Expect(s.Controller.Restarts()).To(Equal(killer.kills()), "the controller must exit only when it is killed")
	Expect(strings.Contains(s.Controller.Log(), "panic")).To(BeFalse(), "the controller's log must tell of no panic")
	Expect(storm.census.tally().lives).To(BeNumerically(">=", run.lives))
	Expect(killer.kills()).To(BeNumerically(">=", run.kills))
})

// drawSwitches leaves DeleteSparesNamedDisks off, since it would forgive a missed detach.
func drawSwitches(d dice) vcdsim.Switches {
	return vcdsim.Switches{
		SerialClones:          d.oneIn(2),
		BusyDuringRecompose:   d.oneIn(2),
		OverlappingRecomposes: d.oneIn(2),
		FailedRecompose:       pick(d, []vcdsim.Leftovers{vcdsim.KeepGood, vcdsim.KeepNothing, vcdsim.KeepBroken}),
		DropCloneDescription:  d.oneIn(2),
		ListUnfinishedVMs:     d.oneIn(2),
		QueryLag:              pick(d, []time.Duration{0, time.Second, 10 * time.Second}),
		AllowDuplicateVMNames: d.oneIn(2),
		VAppStaysDeployed:     d.oneIn(2),
		APIVersion:            pick(d, []string{"37.0", "38.1", "39.1"}),
	}
}

// logFolder outlives a failure, which a seed alone cannot bring back: timing plays its part.
func logFolder() string {
	GinkgoHelper()
	dir, err := os.MkdirTemp("", "vcd-chaos-")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() error {
		if CurrentSpecReport().Failed() {
			AddReportEntry("The logs are kept in", dir)
			return nil
		}
		return os.RemoveAll(dir)
	})
	return dir
}

// expectSettled wants each pool at its size and class, one running VM and one
// Node for each Machine, nothing more but standbys, and no empty vApp but those that classes name.
func (s *storm) expectSettled(g Gomega) {
	var wanted, vms, nodes []string
	machines := s.AllMachines()
	for _, machine := range machines {
		g.Expect(machine.DeletionTimestamp == nil && machine.Status.CurrentStatus.Phase == v1alpha1.MachineRunning).To(BeTrue(),
			"Machine %s is %s: %s", machine.Name, machine.Status.CurrentStatus.Phase, machine.Status.LastOperation.Description)
		wanted = append(wanted, machine.Name+" "+machine.Spec.ProviderID)
	}
	for _, p := range s.pools {
		g.Expect(p.settled(machines)).To(BeTrue(), "pool %s must have %d Machines of class %s", p.name, p.replicas, p.class)
	}
	for _, vm := range s.others.workers() {
		if strings.HasPrefix(vm.Name, "standby-") && vm.Status != poweredOn {
			continue
		}
		g.Expect(vm.Status).To(Equal(poweredOn), "VM %s", vm.Name)
		vms = append(vms, vm.Name+" "+providerID(vm))
	}
	for _, node := range s.Nodes() {
		nodes = append(nodes, node.Name+" "+node.Spec.ProviderID)
	}
	g.Expect(vms).To(ConsistOf(wanted), "VMs")
	g.Expect(nodes).To(ConsistOf(wanted), "Nodes")
	for _, vApp := range emptyVApps(s.VCD) {
		g.Expect(vApp.Name).To(BeElementOf(sharedVApps), "empty vApps")
	}
}

func emptyVApps(vcd *vcdsim.Simulator) (empty []vcdsim.VApp) {
	inhabited := map[string]bool{}
	for _, vm := range vcd.VMs() {
		inhabited[vm.VDC+"/"+vm.VApp] = true
	}
	for _, vApp := range vcd.VApps() {
		if !inhabited[vApp.VDC+"/"+vApp.Name] {
			empty = append(empty, vApp)
		}
	}
	return empty
}
