package child

import (
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC
	// When the mount namespace is asked for here, Go also makes its mounts private. Otherwise new
	// mounts could spread to the machine.
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
}
