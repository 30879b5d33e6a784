package child

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// guardScript waits for the end of its input, then kills its whole process group.
const guardScript = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`

// tether starts cmd so that neither it nor its descendants can outlive this process, and returns
// the function that ends whatever is left of them.
//
// A shell leads a new process group and reads from a pipe that only we can write to. However we
// end, the kernel closes that pipe, and the shell kills the group. Linux's parent-death signal
// would not do: macOS lacks it, and it does not reach grandchildren. A group of their own also
// keeps the terminal's Ctrl-C from the children, so that we can stop them in order.
func tether(cmd *exec.Cmd, isolated bool) (release func(), err error) {
	if isolated {
		return tetherIsolated(cmd)
	}
	group, release, err := startGuard(0)
	if err != nil {
		return nil, fmt.Errorf("guard %s: %w", cmd.Path, err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// tetherIsolated has the guard join the command's group, because a process in a new PID namespace
// cannot see the guard's.
func tetherIsolated(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if _, release, err = startGuard(cmd.Process.Pid); err != nil {
		return nil, errors.Join(fmt.Errorf("guard %s: %w", cmd.Path, err), cmd.Process.Kill(), cmd.Wait())
	}
	return release, nil
}

// startGuard starts the shell in a process group, or in a new one if group is 0.
func startGuard(group int) (pid int, release func(), _ error) {
	guard := exec.CommandContext(context.Background(), "/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	pipe, err := guard.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := guard.Start(); err != nil {
		return 0, nil, err
	}
	return guard.Process.Pid, func() {
		_ = pipe.Close()
		_ = guard.Wait() // It always ends by its own signal.
	}, nil
}
