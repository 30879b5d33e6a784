package child

import (
	"context"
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
func tether(cmd *exec.Cmd) (release func(), err error) {
	guard := exec.CommandContext(context.Background(), "/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := guard.StdinPipe()
	if err != nil {
		return nil, fmt.Errorf("guard %s: %w", cmd.Path, err)
	}
	if err := guard.Start(); err != nil {
		return nil, fmt.Errorf("guard %s: %w", cmd.Path, err)
	}
	release = func() {
		_ = pipe.Close()
		_ = guard.Wait() // It always ends by its own signal.
	}

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
