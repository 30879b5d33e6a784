package child_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/child"
)

// parentOf makes the test binary a parent that starts this script and waits for it.
const parentOf = "CHILD_TEST_PARENT_OF"

func TestChild(t *testing.T) {
	if script := os.Getenv(parentOf); script != "" {
		_, _ = shell(script).Output(t.Context())
		return
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	RunSpecs(t, "Child")
}

func shell(script string) child.Command {
	return child.Command{Path: "/bin/sh", Args: []string{"-c", script}}
}

func readPID(path string) (int, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(content)))
}

// alive counts a zombie as dead: in a container, nothing may ever collect an orphan.
func alive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

var _ = Describe("A child", func() {
	var (
		dir string
		log child.LogFile
	)
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		log = child.LogFile(filepath.Join(dir, "child.log"))
	})
	pidIn := func(name string) int {
		GinkgoHelper()
		var pid int
		Eventually(func() (err error) { pid, err = readPID(filepath.Join(dir, name)); return err }).Should(Succeed())
		return pid
	}

	It("ends, and so does its own child, when its parent gets kill -9", func() {
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		script := "trap '' TERM HUP; sleep 120 & echo $! >grandchild; echo $$ >child; wait"
		parent, err := child.Command{Path: self, Dir: dir, Env: []string{parentOf + "=" + script}}.Start(log)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(parent.Kill)
		descendants := []int{pidIn("child"), pidIn("grandchild")}
		Expect(descendants).To(HaveEach(Satisfy(alive)))

		parent.Kill()

		Eventually(descendants).ShouldNot(ContainElement(Satisfy(alive)))
	})

	It("ends with its descendants when its context does", func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		command := shell("sleep 120 & echo $! >grandchild; wait")
		command.Dir = dir
		result := make(chan error, 1)
		go func() { _, err := command.Output(ctx); result <- err }()
		grandchild := pidIn("grandchild")

		cancel()

		Eventually(result).Should(Receive(MatchError(context.Canceled)))
		Eventually(alive).WithArguments(grandchild).Should(BeFalse())
	})

	It("fails with its own words", func(ctx context.Context) {
		output, err := shell("echo half; printf 'no %s' luck >&2; exit 3").Output(ctx)
		Expect(output).To(Equal("half\n"))
		Expect(err).To(MatchError(And(ContainSubstring("exit status 3"), ContainSubstring("no luck"))))
	})

	Context("under a supervisor", func() {
		var supervisor *child.Supervisor
		server := shell("trap 'exit 7' TERM; echo up; sleep 120 & wait")
		BeforeEach(func() {
			supervisor = child.NewSupervisor(log, filepath.Join(dir, "pid"))
			DeferCleanup(func() { supervisor.Stop() })
			Expect(supervisor.Start(server)).To(Succeed())
			Eventually(supervisor.Log).Should(Equal("up\n"))
		})

		It("is started again when it is killed, with one log and a new PID file", func() {
			first := supervisor.Current()
			Expect(syscall.Kill(pidIn("pid"), syscall.SIGKILL)).To(Succeed())

			Eventually(supervisor.Log).Should(Equal("up\nup\n"))
			Expect(first.ExitCode()).To(Equal(137))
			Expect(supervisor.Restarts()).To(Equal(1))
			Expect(pidIn("pid")).To(Equal(supervisor.Current().PID()))
		})

		It("stays down after Stop, until Start", func() {
			Expect(supervisor.Start(server)).NotTo(Succeed())
			Expect(supervisor.Stop()).To(Equal(7))
			Consistently(supervisor.Log, time.Second).Should(Equal("up\n"))
			Expect(filepath.Join(dir, "pid")).NotTo(BeAnExistingFile())

			Expect(supervisor.Start(server)).To(Succeed())
			Eventually(supervisor.Log).Should(Equal("up\nup\n"))
			Expect(supervisor.Restarts()).To(BeZero())
		})
	})
})
