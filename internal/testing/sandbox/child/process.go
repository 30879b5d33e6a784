// Package child runs programs that end with this process, even when it is killed.
package child

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// gracePeriod is twice what Gardener allows, so that a test can see a slow exit for what it is.
	gracePeriod = 10 * time.Second
	tailLines   = 20
)

// Command describes a program to run.
type Command struct {
	Path string
	Args []string
	// Dir is the working directory; empty for ours.
	Dir string
	// Env is added to our own environment.
	Env []string
	// Stdin may be nil.
	Stdin *os.File
	// Isolated makes the program process 1 of its own PID namespace, with its own mounts, host name
	// and IPC. All that it starts or mounts then ends with it. It needs Linux and root.
	Isolated bool
}

func (c Command) build(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), c.Env...)
	if c.Stdin != nil {
		cmd.Stdin = c.Stdin
	}
	return cmd
}

// Output runs the command to its end and returns its standard output. An error includes its
// standard error.
func (c Command) Output(ctx context.Context) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := c.build(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second // A grandchild may hold the pipes open after a cancellation.

	release, err := tether(cmd, c.Isolated)
	if err != nil {
		return "", err
	}
	defer release()
	if err := cmd.Wait(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s",
			filepath.Base(c.Path), strings.Join(c.Args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// Start runs the command in the background and appends its output to the log.
func (c Command) Start(log LogFile) (*Process, error) {
	out, err := os.OpenFile(string(log), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()

	p := &Process{LogFile: log, cmd: c.build(context.Background()), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = out, out
	release, err := tether(p.cmd, c.Isolated)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ExitCode tells how it ended.
		release()
		close(p.exited)
	}()
	return p, nil
}

// Run runs the command to its end, and appends its output to the log. An error ends with the
// last lines of the log.
func (c Command) Run(ctx context.Context, log LogFile) error {
	p, err := c.Start(log)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		p.Kill()
		return ctx.Err()
	case <-p.Exited():
	}
	if code := p.ExitCode(); code != 0 {
		return log.Explain(fmt.Errorf("%s exited with status %d", filepath.Base(c.Path), code))
	}
	return nil
}

// Process is one run of a command.
type Process struct {
	LogFile
	cmd    *exec.Cmd
	exited chan struct{}
}

// PID returns the ID of the program itself; there is no wrapper around it.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Args returns the arguments that the process was given.
func (p *Process) Args() []string { return slices.Clone(p.cmd.Args[1:]) }

// Signal sends a signal, and fails if the process has exited.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode returns the exit status as a shell would, so 128 plus the number of a fatal signal.
// While the process runs, it returns -1.
func (p *Process) ExitCode() int {
	select {
	case <-p.exited:
	default:
		return -1
	}
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop ends the process as a kubelet would, with SIGTERM and later SIGKILL, and returns its exit
// status.
func (p *Process) Stop() int {
	_ = p.Signal(syscall.SIGTERM) // It fails only if the process has ended already.
	select {
	case <-p.exited:
	case <-time.After(gracePeriod):
		p.Kill()
	}
	return p.ExitCode()
}

// Kill ends the process at once and waits until it has gone.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // It fails only if the process has ended already.
	<-p.exited
}

// LogFile is the path of the file that takes a program's output.
type LogFile string

// Log returns all that the program has written, or why that cannot be read.
func (f LogFile) Log() string {
	content, err := os.ReadFile(string(f))
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// Explain adds the last lines of the log to an error.
func (f LogFile) Explain(err error) error {
	lines := strings.Split(strings.TrimSpace(f.Log()), "\n")
	lines = lines[max(0, len(lines)-tailLines):]
	return fmt.Errorf("%w; %s ends with:\n  %s", err, filepath.Base(string(f)), strings.Join(lines, "\n  "))
}
