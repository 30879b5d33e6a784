// Package shell runs the scripts of a simulated guest. It interprets them against the guest's disk in
// memory, and never starts a process.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

const (
	// A script may wait for something that no simulated program will ever do. These limits end it.
	maxCommands = 10_000
	maxRunTime  = time.Minute

	// The interpreter has no umask, and its cd looks at the real disk. Both are kept in variables
	// instead, which a subshell inherits and cannot change for its parent.
	umaskVariable  = "SIMULATED_UMASK"
	folderVariable = "SIMULATED_FOLDER"
)

// Shell runs the scripts of one boot.
type Shell struct {
	Disk *disk.Disk
	// StandIns holds, by path, what to do in place of running a script.
	StandIns map[string]func()
	// Programs holds, by name, those whose effect depends on the image. Each reports whether it succeeds.
	Programs map[string]func(args []string) bool
	// Missing names programs that the image lacks.
	Missing []string

	commands atomic.Int64

	mu       sync.Mutex
	hostname string
	started  []string
}

// Hostname returns the kernel's host name. Until something sets it, it is that of /etc/hostname.
func (s *Shell) Hostname() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, _ := s.Disk.Lookup("/etc/hostname")
	return cmp.Or(s.hostname, strings.TrimSpace(file.Content), "localhost")
}

// SetHostname sets the host name, for this boot and in /etc/hostname.
func (s *Shell) SetHostname(name string) {
	s.Disk.Write("/etc/hostname", disk.File{Mode: 0o644, Content: name + "\n"})
	s.setKernelHostname(name)
}

func (s *Shell) setKernelHostname(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hostname = name
}

// Started returns the text of each script that has been started.
func (s *Shell) Started() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.started)
}

// Execute runs a file as the kernel would, by its first line.
func (s *Shell) Execute(ctx context.Context, name string) error {
	if err := s.execute(ctx, process{stdout: io.Discard}, name); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Run runs a command line.
func (s *Shell) Run(ctx context.Context, line string) error {
	return s.interpret(ctx, process{stdout: io.Discard}, "sh", line)
}

func (s *Shell) execute(ctx context.Context, p process, name string) error {
	file, _ := s.Disk.Lookup(name)
	if file.Mode&0o100 == 0 {
		return errors.New("it is not executable")
	}
	firstLine, _, _ := strings.Cut(file.Content, "\n")
	command, isScript := strings.CutPrefix(firstLine, "#!")
	words := strings.Fields(command)
	if !isScript || len(words) == 0 || strings.HasSuffix(command, "\r") {
		return errors.New("its first line names no interpreter")
	}
	if path.Base(words[0]) == "env" && len(words) > 1 {
		words = words[1:]
	}
	p.args = slices.Concat(words[1:], []string{"--"}, p.args)
	return s.runFile(ctx, p, path.Base(words[0]), name)
}

func (s *Shell) runFile(ctx context.Context, p process, interpreter, name string) error {
	script, err := s.Disk.Read(name)
	if err != nil {
		return err
	}
	if standIn := s.StandIns[name]; standIn != nil {
		standIn()
		return nil
	}
	return s.interpret(ctx, p, interpreter, script)
}

// interpret takes a script in any language but the shell's to succeed and change nothing.
func (s *Shell) interpret(ctx context.Context, p process, interpreter, script string) error {
	language, isShell := map[string]syntax.LangVariant{"sh": syntax.LangPOSIX, "bash": syntax.LangBash}[interpreter]
	program := &syntax.File{}
	if isShell {
		var err error
		if program, err = syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(script), ""); err != nil {
			return fmt.Errorf("syntax error at %w", err)
		}
	} else {
		p.args = nil
	}
	s.mu.Lock()
	s.started = append(s.started, script)
	s.mu.Unlock()

	runner, err := interp.New(
		interp.Dir("/"), interp.Env(expand.ListEnviron("HOME=/root", "PATH=/nonexistent")), interp.Params(p.args...),
		interp.StdIO(p.stdin, p.stdout, io.Discard),
		interp.CallHandler(s.replaceBuiltin),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.runProgram }),
		interp.OpenHandler(s.open), interp.StatHandler(s.stat), interp.ReadDirHandler2(s.readFolder),
	)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maxRunTime)
	defer cancel()
	return runner.Run(ctx, program)
}

// replaceBuiltin sees every command first. It replaces the builtins that would ask the real machine.
func (s *Shell) replaceBuiltin(ctx context.Context, args []string) ([]string, error) {
	if s.commands.Add(1) > maxCommands {
		return nil, fmt.Errorf("it has not ended after %d commands", maxCommands)
	}
	switch {
	case len(args) == 2 && args[0] == "umask":
		return assignment(umaskVariable, args[1])
	case len(args) == 2 && args[0] == "cd":
		return assignment(folderVariable, resolve(ctx, args[1]))
	case args[0] == "[" || args[0] == "test":
		return s.replaceAccessTests(ctx, args), nil
	case len(args) == 3 && args[0] == "command" && args[1] == "-v":
		if slices.Contains(s.Missing, args[2]) {
			return []string{"false"}, nil
		}
		return []string{"echo", args[2]}, nil
	}
	return args, nil
}

// replaceAccessTests turns -r, -w and -x into tests that the disk answers. Scripts run as root.
func (s *Shell) replaceAccessTests(ctx context.Context, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args[:len(args)-1] {
		isOperator := i > 0 && slices.Contains([]string{"[", "test", "!", "-a", "-o"}, args[i-1]) && args[i+1] != "=" && args[i+1] != "]"
		if !isOperator || (arg != "-r" && arg != "-w" && arg != "-x") {
			continue
		}
		args[i], args[i+1] = "-e", resolve(ctx, args[i+1])
		if file, _ := s.Disk.Lookup(args[i+1]); arg == "-x" && file.Mode&0o111 == 0 {
			args[i+1] = "/nonexistent"
		}
	}
	return args
}

func assignment(variable, value string) ([]string, error) {
	quoted, err := syntax.Quote(value, syntax.LangBash)
	return []string{"eval", variable + "=" + quoted}, err
}
