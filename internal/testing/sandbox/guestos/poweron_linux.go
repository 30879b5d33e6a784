package guestos

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// powerOn is the guest's process 1. It makes the guest's file system, starts the boot, and then
// only reaps orphans, so that the boot can wait for its own children in the usual way.
func powerOn() error {
	// Anywhere else, the mounts and signals below would hit the machine.
	if os.Getpid() != 1 {
		return errors.New("a guest can be powered on only by `sandbox up --guests real`, in namespaces of its own")
	}
	fromHost := bufio.NewReader(os.Stdin)
	line, err := fromHost.ReadBytes('\n')
	if err != nil {
		return fmt.Errorf("read the description of the VM: %w", err)
	}
	var spec Spec
	if err := json.Unmarshal(line, &spec); err != nil {
		return fmt.Errorf("read the description of the VM: %w", err)
	}

	unix.Umask(0o022)
	if err := enterRoot(spec); err != nil {
		return fmt.Errorf("set up the guest's file system: %w", err)
	}
	if err := os.WriteFile(SpecFile, line, 0o600); err != nil {
		return err
	}
	bootPID, err := startBoot()
	if err != nil {
		return err
	}

	ended := make(chan error)
	go func() { ended <- obeyHost(fromHost) }()
	go func() { ended <- reapUntil(bootPID) }()
	return <-ended
}

// startBoot starts the boot without the capabilities that reach past namespaces into the machine.
func startBoot() (pid int, _ error) {
	// Capabilities belong to a thread, and a child gets those of the thread that starts it.
	runtime.LockOSThread()
	for _, capability := range []uintptr{unix.CAP_SYS_MODULE, unix.CAP_SYS_TIME, unix.CAP_SYS_BOOT, unix.CAP_SYS_RAWIO} {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return 0, fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	process, err := os.StartProcess(Program, []string{Program, "boot"}, &os.ProcAttr{
		Env: Environment, Files: []*os.File{null, os.Stdout, os.Stderr}, Sys: &unix.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, err
	}
	return process.Pid, nil
}

// obeyHost stops every other process of the guest when the host sends a line, and returns when the
// host has gone.
func obeyHost(fromHost *bufio.Reader) error {
	for {
		if _, err := fromHost.ReadBytes('\n'); err != nil {
			return errors.New("the sandbox has gone")
		}
		const allInThisNamespace = -1
		if err := unix.Kill(allInThisNamespace, unix.SIGSTOP); err != nil {
			return fmt.Errorf("hang the guest: %w", err)
		}
	}
}

func reapUntil(bootPID int) error {
	for {
		pid, err := unix.Wait4(-1, nil, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if pid == bootPID {
			return errors.New("the guest's service manager has ended")
		}
	}
}
