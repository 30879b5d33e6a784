package systemd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// The exit statuses of systemctl.
const (
	exitFailure    = 1
	exitNotRunning = 3
	exitNoSuchUnit = 4
)

// Result is what a command prints, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func resultOf(err error) Result {
	if err != nil {
		return Result{Stderr: err.Error() + "\n", Status: exitFailure}
	}
	return Result{}
}

// Systemctl does what systemctl would with these arguments. It fails for a command that it does
// not know, so that nothing passes by being ignored.
func (m *Manager) Systemctl(args []string) Result {
	flags := pflag.NewFlagSet("systemctl", pflag.ContinueOnError)
	flags.Usage = func() {}
	now, noBlock, quiet := flags.Bool("now", false, ""), flags.Bool("no-block", false, ""), flags.BoolP("quiet", "q", false, "")
	flags.Bool("no-pager", false, "")
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return unsupported(args)
	}

	verb, names := flags.Arg(0), flags.Args()[1:]
	switch verb {
	case "daemon-reload":
		m.daemonReload()
		return Result{}
	case "is-system-running":
		return Result{Stdout: "running\n"}
	}
	act := m.action(verb, *now)
	if act == nil || len(names) == 0 {
		return unsupported(args)
	}
	var all Result
	for _, name := range names {
		if *noBlock {
			go act(fullName(name))
			continue
		}
		one := act(fullName(name))
		all = Result{Stdout: all.Stdout + one.Stdout, Stderr: all.Stderr + one.Stderr, Status: max(all.Status, one.Status)}
	}
	if *quiet {
		all.Stdout = ""
	}
	return all
}

func unsupported(args []string) Result {
	return resultOf(fmt.Errorf("the sandbox's stand-in for systemd does not know `systemctl %s`", strings.Join(args, " ")))
}

// action returns what a verb does with one unit, or nil.
func (m *Manager) action(verb string, now bool) func(name string) Result {
	start := func(name string) error { return m.Start(name) }
	change := func(first, ifNow func(string) error) func(string) Result {
		return func(name string) Result {
			err := first(name)
			if err == nil && now && ifNow != nil {
				err = ifNow(name)
			}
			return resultOf(err)
		}
	}
	return map[string]func(string) Result{
		"start":             change(start, nil),
		"stop":              change(m.stop, nil),
		"restart":           change(m.restart, nil),
		"reload-or-restart": change(m.restart, nil),
		"try-restart":       change(m.tryRestart, nil),
		"enable":            change(m.Enable, start),
		"disable":           change(m.disable, m.stop),
		"is-active":         m.isActive,
		"is-enabled":        m.isEnabled,
		"status":            m.status,
		"cat":               m.cat,
	}[verb]
}

func (m *Manager) tryRestart(name string) error {
	if m.service(name).running() {
		return m.restart(name)
	}
	_, err := m.load(name)
	return err
}

func (m *Manager) isActive(name string) Result {
	state := m.service(name).activeState()
	if state == active {
		return Result{Stdout: state + "\n"}
	}
	return Result{Stdout: state + "\n", Status: exitNotRunning}
}

func (m *Manager) isEnabled(name string) Result {
	if _, err := m.load(name); err != nil {
		return resultOf(err)
	}
	if len(m.links(name)) == 0 {
		return Result{Stdout: "disabled\n", Status: exitFailure}
	}
	return Result{Stdout: "enabled\n"}
}

func (m *Manager) status(name string) Result {
	u, err := m.definition(name)
	if errors.Is(err, errNotFound) {
		return Result{Stderr: err.Error() + ".\n", Status: exitNoSuchUnit}
	} else if err != nil {
		return resultOf(err)
	}
	result := m.isActive(name)
	result.Stdout = fmt.Sprintf("%s\n  Loaded: loaded (%s)\n  Active: %s", name, u.files[0], result.Stdout)
	return result
}

func (m *Manager) cat(name string) Result {
	u, err := m.load(name)
	if err != nil {
		return resultOf(err)
	}
	var text strings.Builder
	for _, path := range u.files {
		content, err := os.ReadFile(path)
		if err != nil {
			return resultOf(err)
		}
		fmt.Fprintf(&text, "# %s\n%s\n", path, content)
	}
	return Result{Stdout: text.String()}
}
