package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/child"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
)

// asCommand makes the test binary the command itself, which spares linking a second one.
const asCommand = "SANDBOX_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

func TestCommand(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Sandbox command", Label("slow"))
}

var _ = BeforeSuite(func(ctx context.Context) { Expect(sandbox.Prepare(ctx, GinkgoWriter)).To(Succeed()) })

var _ = Describe("sandbox", func() {
	var dir string
	BeforeEach(func() { dir = filepath.Join(GinkgoT().TempDir(), "a world") })
	in := func(name string) string { return filepath.Join(dir, name) }

	start := func(args ...string) *child.Process {
		GinkgoHelper()
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		log := child.LogFile(filepath.Join(GinkgoT().TempDir(), "output"))
		p, err := child.Command{Path: self, Args: args, Env: []string{asCommand + "=1"}}.Start(log)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(p.Kill)
		return p
	}
	serve := func(args ...string) *child.Process {
		GinkgoHelper()
		p := start(args...)
		Eventually(func() string {
			Expect(p.ExitCode()).To(Equal(-1), p.Log)
			return in("ready")
		}).Should(BeAnExistingFile())
		return p
	}
	exitOf := func(p *child.Process) int {
		GinkgoHelper()
		Eventually(p.Exited()).Should(BeClosed())
		return p.ExitCode()
	}
	// script runs in a shell that has read the env file, with the folder as $1.
	script := func(ctx context.Context, text string) (string, error) {
		return child.Command{Path: "/bin/sh", Args: []string{"-ec", `. "$1/env"; ` + text, "sh", dir}}.Output(ctx)
	}
	controllerPID := func() (int, error) {
		content, _ := os.ReadFile(in("controller.pid"))
		return strconv.Atoi(strings.TrimSpace(string(content)))
	}

	It("up serves the samples, restarts the controller, and leaves nothing running after kill -9", func(ctx context.Context) {
		p := serve("up", "--dir", dir, "--", "--v=2")
		Expect(in("target.kubeconfig")).To(BeARegularFile())
		Expect(in("controller.log")).To(BeARegularFile())

		const seed = `"$KUBECTL" --kubeconfig "$1/control.kubeconfig" --cache-dir "$1/cache" `
		Expect(script(ctx, seed+`apply -f "$1/secret.yaml" -f ../../kubernetes/machine-class.yaml -f ../../kubernetes/machine.yaml`)).
			To(ContainSubstring("single-machine created"))
		Eventually(script).WithArguments(ctx, seed+"get machines").WithPolling(time.Second).Should(ContainSubstring("Running"))

		first, err := controllerPID()
		Expect(err).NotTo(HaveOccurred())
		Expect(syscall.Kill(first, syscall.SIGKILL)).To(Succeed())
		Eventually(controllerPID).ShouldNot(Equal(first))

		config, err := clientcmd.BuildConfigFromFlags("", in("control.kubeconfig"))
		Expect(err).NotTo(HaveOccurred())
		p.Kill()
		Eventually(func() error { _, err := script(ctx, seed+"get machines"); return err }).
			Should(MatchError(And(ContainSubstring("refused"), ContainSubstring(strings.TrimPrefix(config.Host, "https://")))))
	})

	It("up fails with the end of the log of a controller that keeps exiting", func() {
		p := start("up", "--dir", dir, "--", "--no-such-flag")

		Expect(exitOf(p)).To(Equal(1))
		Expect(p.Log()).To(And(ContainSubstring("keeps exiting"), ContainSubstring("--no-such-flag")))
		Expect(in("ready")).NotTo(BeAnExistingFile())
	})

	It("vcd serves the simulator alone, in a folder of its own, until it is signalled", func(ctx context.Context) {
		p := serve("vcd", "--dir", dir)

		env, err := script(ctx, `printf '%s\n' "$VCD_URL" "$VCD_CA_FILE" "$NAMESPACE"`)
		Expect(err).NotTo(HaveOccurred())
		values := strings.Split(env, "\n")
		Expect(values[2]).To(Equal("shoot--dev--vcd"))
		Expect(loopback.Answers(ctx, trusting(values[1]), values[0]+"/sim/vms")).To(BeTrue())
		Expect(os.ReadFile(in("secret.yaml"))).To(ContainSubstring("url: " + values[0]))

		second := start("vcd", "--dir", dir)
		Expect(exitOf(second)).To(Equal(1))
		Expect(second.Log()).To(ContainSubstring("another sandbox is running"))
		Expect(in("ready")).To(BeAnExistingFile())

		Expect(p.Stop()).To(BeZero())
		Expect(in("ready")).NotTo(BeAnExistingFile())
	})

	It("demo shows a pool's whole life, and leaves VCD empty", func() {
		p := start("demo")

		Eventually(p.Exited(), 5*time.Minute).Should(BeClosed(), p.Log)
		Expect(p.ExitCode()).To(BeZero(), p.Log)
		Expect(p.Log()).To(MatchRegexp(`(?s)Running +POWERED_ON ubuntu-24.04 +Ready.*Running +POWERED_ON ubuntu-24.04-v2 +Ready.*VCD is empty`))
		Expect(p.Log()).To(MatchRegexp(`(?s)gpu-operator/gpu-operator is deployed.*Ready, GPU allocatable\n.*VCD is empty`))
	})

	It("demo removes its folder when it is interrupted", func() {
		temp := GinkgoT().TempDir()
		GinkgoT().Setenv("TMPDIR", temp)
		folders := func() ([]string, error) { return filepath.Glob(filepath.Join(temp, "vcd-sandbox-*")) }
		p := start("demo")
		Eventually(p.Log).Should(ContainSubstring("Starting etcd"))
		Expect(folders()).To(HaveLen(1))

		Expect(p.Signal(os.Interrupt)).To(Succeed())

		Expect(exitOf(p)).To(Equal(130), p.Log)
		Expect(folders()).To(BeEmpty())
	})

	DescribeTable("refuses a wrong command line",
		func(line, complaint string) {
			_, _, err := parse(strings.Fields(line))
			Expect(err).To(MatchError(ContainSubstring(complaint)))
		},
		Entry(nil, "", "name a command"),
		Entry(nil, "down", `unknown command "down"`),
		Entry(nil, "up", "--dir is required"),
		Entry(nil, "up --dir d --speed 0", "above 0"),
		Entry(nil, "up --dir d --guests virtual", `--guests must be simulated or real, not "virtual"`),
		Entry(nil, "up --dir d --with cloud-controller,dns", `--with does not know "dns"; choose from [cloud-controller`),
		Entry(nil, "vcd --dir d --with cloud-controller", "unknown flag: --with"),
		Entry(nil, "vcd --dir d --guests real", "unknown flag: --guests"),
		Entry(nil, "up --dir d --v=4", "unknown flag: --v"),
		Entry(nil, "up --dir d stray -- --v=4", `unexpected argument "stray"`),
		Entry(nil, "vcd --dir d -- --v=4", `unexpected argument "--v=4"`),
	)
})

func trusting(caFile string) *http.Client {
	GinkgoHelper()
	caPEM, err := os.ReadFile(caFile)
	Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	Expect(roots.AppendCertsFromPEM(caPEM)).To(BeTrue())
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}
