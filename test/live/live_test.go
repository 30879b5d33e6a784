package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	samples "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/kubernetes"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func TestLive(t *testing.T) { virtual.RunSpecs(t, "The live test, against the simulator") }

func write(text string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "manifest.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func sample(file string) string {
	GinkgoHelper()
	text, err := samples.Files.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func sampleClass() string { return sample("machine-class.yaml") }

// classWith returns the sample class with more keys in its providerSpec, one for each line.
func classWith(lines ...string) string {
	return strings.Replace(sampleClass(), "\nproviderSpec:\n", "\nproviderSpec:\n  "+strings.Join(lines, "\n  ")+"\n", 1)
}

func secretFor(url string, caPEM []byte) string {
	return fmt.Sprintf(`{kind: Secret, metadata: {name: vcd}, stringData: {url: %q, caBundle: %q, org: %s, vdc: %s, username: %s, password: %s, userData: join-production}}`,
		url, caPEM, vcdsim.Org, vcdsim.VDC, vcdsim.User, vcdsim.Password)
}

// inhabited returns a VCD with a worker of the sample class's cluster, and a check that all is as before.
func inhabited(config vcdsim.Config) (sim *vcdsim.Simulator, expectUnchanged func()) {
	GinkgoHelper()
	sim = vcdsim.New(config)
	Expect(sim.AddVM(vcdsim.VM{
		Name: "worker", VApp: "dev", Status: "POWERED_ON",
		Description: api.Prefix + `v1 owner="shoot--dev--vcd/dev" machine="worker"`,
	})).Error().NotTo(HaveOccurred())
	// A person's objects are on the gateway, and their addresses are the first that would be chosen.
	if config.Switches.Gateway.IPSpaces {
		Expect(sim.AddAllocation("203.0.113.3", "")).Error().NotTo(HaveOccurred())
	}
	Expect(sim.AddLoadBalancer(vcdsim.LoadBalancer{Name: "theirs", Address: "203.0.113.3", Port: 80, Members: []string{"10.20.0.10"}})).Error().NotTo(HaveOccurred())
	Expect(sim.AddFirewallRule(vcdsim.FirewallRule{Name: "theirs", Ports: vcdsim.Port("TCP", 443)})).Error().NotTo(HaveOccurred())
	sim.AddNetwork(vcdsim.NetworkConfig{Name: "theirs", CIDR: "198.18.0.0/24"})
	vms, vApps, networks := sim.VMs(), sim.VApps(), sim.Networks()
	objects, balancers, rules, addresses := sim.GatewayObjects(), sim.LoadBalancers(), sim.FirewallRules(), sim.Addresses()
	return sim, func() {
		GinkgoHelper()
		Expect(sim.VMs()).To(Equal(vms))
		Expect(sim.VApps()).To(Equal(vApps))
		Expect(sim.NamedDisks()).To(BeEmpty())
		Expect(sim.Entities()).To(BeEmpty())
		Expect(sim.Networks()).To(Equal(networks))
		Expect(sim.GatewayObjects()).To(Equal(objects))
		sim.SetLoadBalancing(true) // A spec may have played the provider.
		Expect(sim.LoadBalancers()).To(Equal(balancers))
		Expect(sim.FirewallRules()).To(Equal(rules))
		Expect(sim.Addresses()).To(Equal(addresses))
		Expect(sim.Violations()).To(BeEmpty())
	}
}

type preparation func(sim *vcdsim.Simulator, t *trial, interrupt func())

// inVirtualTime runs the part about machines.
func inVirtualTime(config vcdsim.Config, prepare preparation) *report {
	GinkgoHelper()
	return runPart(machinesPart, config, prepare)
}

func runPart(only part, config vcdsim.Config, prepare preparation) *report {
	GinkgoHelper()
	return runClass(sampleClass(), only, config, prepare)
}

// runClass runs a trial in virtual time, at the pace of a real one. It checks that VCD is left as it was.
func runClass(class string, only part, config vcdsim.Config, prepare preparation) (r *report) {
	GinkgoHelper()
	t, err := newTrial(write(secretFor("https://vcd.invalid", nil)), write(class), GinkgoWriter, pace{warning: 10 * time.Second, poll: time.Second})
	Expect(err).NotTo(HaveOccurred())
	virtual.Run(func(ctx context.Context) {
		sim, expectUnchanged := inhabited(config)
		defer sim.Close()
		ctx, interrupt := context.WithCancel(ctx)
		defer interrupt()
		t.network, t.only = sim.Transport(), only
		if prepare != nil {
			prepare(sim, t, interrupt)
		}
		r = t.run(ctx)
		r.print(GinkgoWriter)
		expectUnchanged()
	})
	return r
}

func hasProbeDisk(sim *vcdsim.Simulator) bool {
	return slices.ContainsFunc(sim.NamedDisks(), func(disk vcdsim.NamedDisk) bool { return strings.Contains(disk.Name, "-probe-") })
}

var switchSets = []TableEntry{
	Entry("no switch", vcdsim.Switches{}),
	Entry("the strict switches", vcdsim.Switches{
		SerialClones: true, BusyDuringRecompose: true, DropCloneDescription: true, VAppStaysDeployed: true, APIVersion: "37.0",
		Disks: vcdsim.DiskSwitches{UUIDAfterAttach: true, NoGrowthWhileAttached: true},
	}),
	Entry("the lenient switches", vcdsim.Switches{OverlappingRecomposes: true, ListUnfinishedVMs: true, AllowDuplicateVMNames: true, ReconfigureIgnoresSizes: true, QueryLag: 3 * time.Second}),
}

func verdictsOf(switches vcdsim.Switches) map[question]string {
	oneReconfigure := yesIf(!switches.ReconfigureIgnoresSizes)
	if switches.APIVersion == "37.0" {
		oneReconfigure = unclear
	}
	return map[question]string{
		sizesInHardware:     oneReconfigure,
		parallelClones:      yesIf(!switches.SerialClones),
		operationBeside:     yesIf(!switches.BusyDuringRecompose),
		recomposeBeside:     yesIf(switches.OverlappingRecomposes),
		descriptionKept:     yesIf(!switches.DropCloneDescription),
		listedEarly:         yesIf(switches.ListUnfinishedVMs),
		queryLag:            yesIf(switches.QueryLag > 0),
		duplicateName:       yesIf(!switches.AllowDuplicateVMNames),
		earlyUUID:           yesIf(!switches.Disks.UUIDAfterAttach),
		attachedGrowth:      yesIf(!switches.Disks.NoGrowthWhileAttached),
		cloneShown:          yesIf(!switches.HideUnfinishedVMs),
		hostShown:           yesIf(switches.ShowHosts),
		undeployedWithVM:    yesIf(!switches.VAppStaysDeployed),
		vAppDescriptionKept: yesIf(!switches.RecomposeClearsDescription),
		// These need a class with a policy, or an org that caps leases.
		policiesKept: notAsked, longLeaseLowered: notAsked, emptyVAppExpires: notAsked,
		expiredKept: notAsked, leftovers: notAsked, namedDisks: notAsked, vAppLimit: notAsked, shortageWording: notAsked, toolsAwaited: notAsked, shutdownCancelled: notAsked,
	}
}

var _ = Describe("The report", Label("slow"), func() {
	DescribeTable("over HTTPS matches the simulator, with", func(ctx context.Context, switches vcdsim.Switches) {
		sim, expectUnchanged := inhabited(vcdsim.Config{Speed: 200, Switches: switches})
		defer sim.Close()
		server, err := sim.Serve()
		Expect(err).NotTo(HaveOccurred())
		defer server.Close()

		out := gbytes.NewBuffer()
		file := write(secretFor(server.URL, server.CAPEM) + "\n---\n" + sampleClass())
		Expect(execute(ctx, []string{"--secret", file, "--class", file, "--only", "machines"}, out, pace{poll: 20 * time.Millisecond})).To(BeZero(), func() string { return string(out.Contents()) })
		Expect(string(out.Contents())).NotTo(ContainSubstring(vcdsim.Password))
		expectUnchanged()

		for q, verdict := range verdictsOf(switches) {
			// A busy machine can spoil what rests on a clock. Virtual time, below, allows no such excuse.
			switch q {
			case parallelClones, queryLag, listedEarly, cloneShown:
				verdict = "(yes|no|unclear)"
			case operationBeside, recomposeBeside:
				verdict = "(" + verdict + "|unclear)"
			}
			Expect(string(out.Contents())).To(MatchRegexp(`%s.*\n +%s: \S`, regexp.QuoteMeta(q.text), verdict))
		}
	}, switchSets)

	DescribeTable("in virtual time matches the simulator in every answer, with", func(switches vcdsim.Switches) {
		r := inVirtualTime(vcdsim.Config{Switches: switches}, nil)
		Expect(r.passed()).To(BeTrue())
		for _, q := range questions {
			Expect(r.answers[q].verdict).To(Equal(verdictsOf(switches)[q]), q.text)
		}
	}, switchSets)

	It("says how long queries lag", func() {
		r := inVirtualTime(vcdsim.Config{Switches: vcdsim.Switches{QueryLag: time.Minute}}, nil)
		Expect(r.answers[queryLag].evidence).To(BeElementOf("by about 59s", "by about 1m0s", "by about 1m1s"))
		Expect(r.setting(queryLag)).To(MatchRegexp(`^QueryLag = (59|60|61) \* time.Second$`))
	})

	DescribeTable("says what a failed recompose leaves, where a duplicate name fails its task",
		func(kept vcdsim.Leftovers, verdict, advice string) {
			switches := vcdsim.Switches{AllowDuplicateVMNames: true, FailedRecompose: kept}
			r := inVirtualTime(vcdsim.Config{Switches: switches}, func(sim *vcdsim.Simulator, t *trial, _ func()) {
				Expect(sim.AddFault(vcdsim.Fault{Effect: vcdsim.FailTask, Path: "recompose", VM: t.id + "-first", Skip: 1, MinorCode: "DUPLICATE_NAME"})).To(Succeed())
			})
			Expect(r.answers[duplicateName].verdict).To(Equal(yes))
			Expect(r.answers[leftovers].verdict).To(Equal(verdict))
			Expect(slices.Contains(r.agreement().same, leftovers)).To(Equal(kept == vcdsim.Switches{}.FailedRecompose))
			Expect(regexp.MustCompile(`FailedRecompose = .*`).FindString(printed(r))).To(Equal(advice))
		},
		Entry(nil, vcdsim.KeepNothing, leavesNothing, "FailedRecompose = vcdsim.KeepNothing"),
		Entry(nil, vcdsim.KeepGood, leavesGood, ""),
		Entry(nil, vcdsim.KeepBroken, leavesBroken, "FailedRecompose = vcdsim.KeepBroken"),
	)

	It("leaves a question open, and goes on, if its probe meets a quota", func() {
		r := inVirtualTime(vcdsim.Config{}, func(sim *vcdsim.Simulator, _ *trial, _ func()) { sim.SetQuota(vcdsim.Quota{VMs: 4}) })
		Expect(r.passed()).To(BeTrue())
		Expect(r.answers[parallelClones].verdict).To(Equal(unclear))
		Expect(r.answers[parallelClones].evidence).To(ContainSubstring("quota"))
		Expect(r.answers[duplicateName].verdict).To(Equal(yes))
	})
})

var _ = Describe("A run", Label("slow"), func() {
	It("keeps to its plan, and gives no VM the Secret's user data", func() {
		var (
			sim  *vcdsim.Simulator
			mu   sync.Mutex
			most int
		)
		observe := func(vcdsim.Exchange) {
			mu.Lock()
			defer mu.Unlock()
			most = max(most, len(sim.VMs())-1)
		}
		switches := vcdsim.Switches{OverlappingRecomposes: true, AllowDuplicateVMNames: true}
		inVirtualTime(vcdsim.Config{Switches: switches, Observe: observe}, func(s *vcdsim.Simulator, t *trial, _ func()) {
			sim = s
			Expect(t.secret.Data).To(HaveKeyWithValue(api.UserDataKey, BeEquivalentTo(harmlessUserData)))
		})
		Expect(most).To(Equal(4))
		Expect(sim.Stats().Clones).To(Equal(10))
		Expect(sim.Stats().ByRoute).To(HaveKeyWithValue("POST /api/vApp/vm-{id}/power/action/powerOn", 2))
	})

	It("passes for a user who may make no named disk", func() {
		r := inVirtualTime(vcdsim.Config{}, func(sim *vcdsim.Simulator, _ *trial, _ func()) { sim.Revoke(vcdsim.RightCreateDisks) })
		Expect(r.passed()).To(BeTrue())
		Expect(r.answers[attachedGrowth]).To(Equal(answer{notAsked, `the user may not make a named disk, which needs the right "Organization vDC Named Disk: Create"`}))
	})

	It("cleans up after a failure", func() {
		r := inVirtualTime(vcdsim.Config{}, func(sim *vcdsim.Simulator, _ *trial, _ func()) { sim.Revoke(vcdsim.RightPower) })
		Expect(r.passed()).To(BeFalse())
		Expect(r.checks[1].err).To(MatchError(ContainSubstring(string(vcdsim.RightPower))))
	})

	It("cleans up after an interruption at any change", func() {
		for nth, reached := 1, true; reached; nth++ {
			var (
				sim       *vcdsim.Simulator
				mu        sync.Mutex
				changes   int
				interrupt func()
			)
			observe := func(e vcdsim.Exchange) {
				mu.Lock()
				defer mu.Unlock()
				// A probe of disks runs to its end, so the next spec stands for all of their changes.
				if e.Method != http.MethodGet && !hasProbeDisk(sim) {
					if changes++; changes == nth {
						interrupt()
					}
				}
			}
			r := inVirtualTime(vcdsim.Config{Speed: 10, Observe: observe}, func(s *vcdsim.Simulator, _ *trial, i func()) { sim, interrupt = s, i })
			reached = !r.passed()
			Expect(reached || nth > 20).To(BeTrue(), "an interrupted run must not pass")
		}
	})

	It("cleans up after an interruption in a probe of disks, and begins no further one", func() {
		var (
			sim       *vcdsim.Simulator
			interrupt func()
		)
		observe := func(vcdsim.Exchange) {
			if hasProbeDisk(sim) {
				interrupt()
			}
		}
		r := inVirtualTime(vcdsim.Config{Observe: observe}, func(s *vcdsim.Simulator, _ *trial, i func()) { sim, interrupt = s, i })
		Expect(r.passed()).To(BeFalse())
		Expect(r.answers[diskBusyByTask].verdict).To(Equal(no))
		Expect(r.answers[shareableEnough]).To(Equal(notReached))
	})

	It("tries a wrong password once, and makes nothing", func() {
		var sim *vcdsim.Simulator
		r := inVirtualTime(vcdsim.Config{}, func(s *vcdsim.Simulator, _ *trial, _ func()) {
			sim = s
			sim.SetPassword(vcdsim.User, "another")
		})
		Expect(r.checks).To(HaveLen(1))
		Expect(r.checks[0].err).To(MatchError(ContainSubstring("Authentication failed")))
		Expect(sim.Stats().FailedLogins).To(Equal(1))
	})

	virtual.It("names what it cannot remove", func(ctx context.Context) {
		sim := vcdsim.New(vcdsim.Config{})
		defer sim.Close()
		sim.Revoke(vcdsim.RightDelete)
		out := &strings.Builder{}
		t, err := newTrial(write(secretFor("https://vcd.invalid", nil)), write(sampleClass()), out, pace{poll: time.Second})
		Expect(err).NotTo(HaveOccurred())
		t.network, t.only = sim.Transport(), machinesPart
		t.run(ctx).print(out)
		Expect(out.String()).To(ContainSubstring("delete the vApps named %s... in VDC %q by hand", t.id, vcdsim.VDC))
	})
})
