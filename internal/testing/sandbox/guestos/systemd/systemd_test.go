package systemd_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos/systemd"
)

func TestSystemd(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "The stand-in for systemd")
}

var _ = Describe("systemctl", func() {
	const (
		etc = "etc/systemd/system/"
		usr = "usr/lib/systemd/system/"
	)
	var manager *systemd.Manager

	// In a file's content, ROOT stands for the manager's root.
	write := func(path string, lines ...string) {
		GinkgoHelper()
		path = filepath.Join(manager.Root, path)
		Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
		Expect(os.WriteFile(path, []byte(strings.ReplaceAll(strings.Join(lines, "\n")+"\n", "ROOT", manager.Root)), 0o644)).To(Succeed())
	}
	read := func(path string) func() string {
		return func() string {
			content, _ := os.ReadFile(filepath.Join(manager.Root, path))
			return string(content)
		}
	}
	systemctl := func(line string) systemd.Result { return manager.Systemctl(strings.Fields(line)) }
	succeed := HaveField("Status", 0)
	console := read("console")

	BeforeEach(func() {
		root := GinkgoT().TempDir()
		Expect(os.MkdirAll(filepath.Join(root, "var/log"), 0o755)).To(Succeed())
		file, err := os.Create(filepath.Join(root, "console"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(file.Close)
		manager = &systemd.Manager{Root: root, Console: file}
		DeferCleanup(func() { systemctl("stop app") })
	})

	It("builds a command from drop-ins, variables and environment files", func() {
		write(usr+"app.service", "[Service]", "Type=oneshot", "ExecStart=echo replaced", `Environment="FLAGS=-a -b" KEPT=unit FILE=unit`)
		write(usr+"app.service.d/20-late.conf", "[Service]", "ExecStart=echo hidden")
		write(etc+"app.service.d/20-late.conf", "[Service]", "EnvironmentFile=ROOT/env", "EnvironmentFile=-ROOT/missing")
		write(etc+"app.service.d/10-early.conf", "[Service]", "ExecStart=", `ExecStart=printf [%%s] $FLAGS ${FLAGS} \`, `  $UNSET ${KEPT} ${FILE}`)
		write("env", "# A comment", `FILE="a \"b\" \$c"`)

		Expect(systemctl("start app")).To(succeed)
		Expect(console()).To(Equal(`[-a][-b][-a -b][unit][a "b" $c]`))
		Expect(systemctl("cat app").Stdout).To(MatchRegexp(`(?s)app.service\n.*10-early.conf\n.*etc/\S*20-late.conf\n`))
	})

	It("keeps a service running until it is stopped, and takes up a changed unit only after daemon-reload", func() {
		unit := func(word string) {
			write(etc+"app.service", "[Service]", "Restart=always", "ExecStart=sh -c 'echo "+word+"; test -e ROOT/stay && exec sleep 600'")
		}
		log := read("var/log/app.service.log")
		unit("old")
		Expect(systemctl("start app")).To(succeed)
		Eventually(log).Should(HavePrefix("old\nold\n"))

		write("stay")
		unit("new")
		Expect(systemctl("restart app")).To(succeed)
		Expect(systemctl("is-active app")).To(Equal(systemd.Result{Stdout: "active\n"}))
		Expect(log()).NotTo(ContainSubstring("new"))
		Expect(systemctl("daemon-reload")).To(succeed)
		Expect(systemctl("try-restart app")).To(succeed)
		Eventually(log).Should(HaveSuffix("old\nnew\n"))

		Expect(systemctl("stop app")).To(succeed)
		Expect(systemctl("try-restart app")).To(succeed)
		Expect(systemctl("is-active --quiet app")).To(Equal(systemd.Result{Status: 3}))
	})

	It("starts the enabled units at boot, in their order, if their conditions hold", func() {
		unit := func(name string, settings ...string) {
			write(etc+name+".service", "[Unit]", strings.Join(settings, "\n"), "[Service]", "Type=oneshot", "ExecStart=echo "+name, "[Install]", "WantedBy=multi-user.target")
		}
		unit("a", "After=b.service")
		unit("b", "Wants=c.service network-online.target", "After=c.service")
		unit("c")
		unit("disabled")
		unit("unmet", "ConditionPathExists=ROOT/missing")
		Expect(systemctl("enable a b disabled unmet")).To(succeed)
		Expect(systemctl("disable disabled")).To(succeed)
		Expect(systemctl("is-enabled a disabled")).To(Equal(systemd.Result{Stdout: "enabled\ndisabled\n", Status: 1}))

		(&systemd.Manager{Root: manager.Root, Console: manager.Console}).StartEnabled()

		Expect(console()).To(Equal("c\nb\na\n"))
	})

	It("lets a hook change a program's command line", func() {
		manager.Hooks = map[string]systemd.Hook{"echo": func(argv []string) ([]string, func() error, error) {
			return append(argv, "added"), func() error { return nil }, nil
		}}
		write(etc+"app.service", "[Service]", "ExecStart=/bin/echo own", "[Install]", "WantedBy=multi-user.target")

		Expect(systemctl("enable --now app")).To(succeed)
		Eventually(read("var/log/app.service.log")).Should(Equal("own added\n"))
	})

	DescribeTable("fails to start a broken service",
		func(settings, complaint string) {
			if runtime.GOOS != "linux" && strings.Contains(settings, "notify") {
				Skip("only Linux has abstract sockets")
			}
			write(etc+"app.service", "[Service]", settings)
			Expect(systemctl("start app")).To(And(HaveField("Status", 1), HaveField("Stderr", ContainSubstring(complaint))))
			Expect(systemctl("is-active app").Stdout).To(Equal("failed\n"))
		},
		Entry("with two commands", "ExecStart=true\nExecStart=true", "2 ExecStart settings"),
		Entry("without its environment file", "EnvironmentFile=ROOT/missing\nExecStart=true", "missing"),
		Entry("whose preparation fails", "ExecStartPre=-false\nExecStartPre=sh -c 'exit 7'\nExecStart=true", "exit status 7"),
		Entry("that never says it is ready", "Type=notify\nExecStart=true", "before it was ready"),
		Entry("of an unknown type", "Type=forking\nExecStart=true", "Type=forking"),
	)

	DescribeTable("refuses",
		func(line string, status int, complaint string) {
			Expect(systemctl(line)).To(And(HaveField("Status", status), HaveField("Stderr", ContainSubstring(complaint))))
		},
		Entry(nil, "cat app", 1, "app.service could not be found"),
		Entry(nil, "enable app", 1, "could not be found"),
		Entry(nil, "status app", 4, "could not be found"),
		Entry(nil, "isolate app", 1, "does not know"),
		Entry(nil, "start --user app", 1, "does not know"),
	)
})
