package journeys_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	mcmoptions "github.com/gardener/machine-controller-manager/pkg/util/provider/app/options"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/programs"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// run runs the binary to its end, outside any pod, and returns its output and exit code.
func run(ctx context.Context, args ...string) (string, int) {
	GinkgoHelper()
	path, err := programs.Controller(ctx, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{}
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

var _ = Describe("The binary", func() {
	It("takes, and explains, every flag of MCM's providers", func(ctx context.Context) {
		theirs := pflag.NewFlagSet("", pflag.ContinueOnError)
		mcmoptions.NewMCServer().AddFlags(theirs)
		args := []string{"--help"}
		theirs.VisitAll(func(flag *pflag.Flag) { args = append(args, fmt.Sprintf("--%s=%s", flag.Name, flag.DefValue)) })

		help, code := run(ctx, args...)
		Expect(code).To(BeZero(), help)
		theirs.VisitAll(func(flag *pflag.Flag) { Expect(help).To(ContainSubstring("--" + flag.Name)) })
		Expect(help).To(shoot.Containing("Usage:", "Leader election flags:", "--controllers", "4 adds a line for each VCD request"))
	})

	It("prints its version", func(ctx context.Context) {
		output, code := run(ctx, "--version")
		Expect(output).To(MatchRegexp(`^machine-controller \S+\n$`))
		Expect(code).To(BeZero())
	})

	DescribeTable("names the cause of a wrong command line",
		func(ctx context.Context, args, message string) {
			output, code := run(ctx, strings.Fields(args)...)
			Expect(output).To(ContainSubstring(message))
			Expect(code).To(Equal(2))
		},
		Entry(nil, "--nonsense", "unknown flag: --nonsense"),
		Entry(nil, "nonsense", `"nonsense"`),
		Entry(nil, "--controllers=*,-clas", `there is no loop "clas"; the loops are safety, class`),
		Entry(nil, "--target-kubeconfig=none", "--control-kubeconfig cannot be empty"),
		Entry(nil, "--control-kubeconfig=inClusterConfig", `--control-kubeconfig="inClusterConfig" means the pod's service account`),
		Entry(nil, "--control-kubeconfig=/no/such/file", "--control-kubeconfig: stat /no/such/file"),
	)

	It("serves health, readiness, metrics and flags, but no profiles", func() {
		url := s.Controller.URL()
		Expect(s.Get(url + "/healthz")()).To(Equal("200 ok\n"))
		Expect(s.Get(url + "/readyz")()).To(Equal("200 leading\n"))
		Eventually(s.Get(url + "/metrics")).Should(shoot.Containing("mcm_machine_items_total", `name="vcd_class"`))
		Expect(s.Get(url + "/configz")()).To(ContainSubstring(`"machine-drain-timeout": "2h0m0s"`))
		Expect(s.Get(url + "/debug/pprof/heap")()).To(HavePrefix("404"))
	})

	It("can be debugged by flags", func() {
		s.UseFlags("--profiling", "--v=4", "--controllers=*,-class")
		Expect(s.Get(s.Controller.URL() + "/debug/pprof/heap?debug=1")()).To(HavePrefix("200 heap profile"))

		s.AddClass("unchecked", nil)
		s.AddMachine("watched", "unchecked")
		s.AwaitRunning(1)
		Expect(s.Events("unchecked")()).To(BeEmpty())
		Expect(s.Controller.Log()).To(And(
			MatchRegexp(`"VCD request" method="POST" path="/api/vApp/vapp-[-0-9a-f]+/action/recomposeVApp" .*status=202 .*requestID="\w`),
			Not(ContainSubstring(vcdsim.Password)),
		))
	})

	It("exits cleanly on SIGTERM while VCD keeps it waiting, and carries on afterwards", func() {
		clones := s.VCD.Stats().Clones
		Expect(s.VCD.AddFault(vcdsim.Fault{Path: "reconfigureVm", Effect: vcdsim.Stall})).To(Succeed())
		s.AddClass("small", nil)
		s.AddMachine("interrupted", "small")
		Eventually(s.VCD.VMs).Should(ConsistOf(HaveField("Metadata", Not(BeEmpty()))))

		// A process that waited for VCD would get SIGKILL, which shows in the status.
		Expect(s.Controller.Stop()).To(BeZero())
		Expect(s.Machine("interrupted")()).To(HaveField("Status.LastOperation.State", BeEmpty()))

		s.VCD.ClearFaults()
		s.RestartController()
		s.AwaitRunning(1)
		Expect(s.VCD.Stats().Clones).To(Equal(clones + 1))
	})

	It("stands by, ready, while another holds the Lease", func() {
		standby, err := s.RunController("standby")
		Expect(err).NotTo(HaveOccurred())
		Eventually(s.Get(standby.URL() + "/readyz")).Should(HavePrefix("200 standing by"))
		Expect(standby.Signal(syscall.SIGTERM)).To(Succeed())
		Eventually(standby.ExitCode).Should(BeZero())
	})

	It("exits when it sees that the Lease has been taken, without waiting for its renew deadline", func() {
		s.UseFlags("--leader-elect-lease-duration=2h", "--leader-elect-renew-deadline=1h", "--leader-elect-retry-period=200ms")
		leader := s.Controller.Current()
		s.Patch("lease", "machine-controller", `{"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 1}}`)
		Eventually(leader.ExitCode).Should(Equal(1))
		Expect(s.Controller.Log()).To(ContainSubstring("lost the Lease machine-controller to usurper"))
	})
})
