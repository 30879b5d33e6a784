package systemd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// stopTimeout is how long a program has between SIGTERM and SIGKILL.
const stopTimeout = 10 * time.Second

// attempt is what the commands of one run of a service share.
type attempt struct {
	env    map[string]string
	output *os.File
	user   *syscall.Credential
}

// run runs the service once, until it ends or ctx does. It calls ready when systemd would call the
// service active.
func (m *Manager) run(ctx context.Context, u *unit, ready func()) error {
	kind, commands := u.value("Service.Type"), u.values["Service.ExecStart"]
	if kind != "oneshot" && len(commands) != 1 {
		return fmt.Errorf("it has %d ExecStart settings, and only a oneshot service may have other than one", len(commands))
	}
	a, err := m.prepare(u)
	if err != nil {
		return err
	}
	defer a.output.Close()
	if err := a.runEach(ctx, u.values["Service.ExecStartPre"]); err != nil {
		return err
	}

	switch kind {
	case "oneshot":
		a.output = m.Console // It is part of the boot, like cloud-init.
		if err := a.runEach(ctx, commands); err != nil {
			return err
		}
		if slices.Contains([]string{"yes", "true", "on", "1"}, u.value("Service.RemainAfterExit")) {
			ready()
			<-ctx.Done()
		}
		return nil
	case "", "simple", "exec", "notify":
		return m.runDaemon(ctx, a, commands[0], kind == "notify", ready)
	default:
		return fmt.Errorf("the sandbox's stand-in for systemd does not know Type=%s", kind)
	}
}

func (m *Manager) prepare(u *unit) (*attempt, error) {
	env, err := u.environment()
	if err != nil {
		return nil, err
	}
	a := &attempt{env: env}
	uid, gid := -1, -1
	if name := u.value("Service.User"); name != "" {
		account, err := user.Lookup(name)
		if err != nil {
			return nil, err
		}
		uid, _ = strconv.Atoi(account.Uid) // On Unix these are numbers.
		gid, _ = strconv.Atoi(account.Gid)
		a.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)} //nolint:gosec // They come from /etc/passwd.
	}
	for _, name := range u.words("Service.RuntimeDirectory") {
		dir := filepath.Join(m.Root, "run", name)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, uid, gid)); err != nil {
			return nil, err
		}
	}
	a.output, err = os.OpenFile(filepath.Join(m.Root, "var/log", u.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return a, err
}

func (a *attempt) runEach(ctx context.Context, lines []string) error {
	for _, line := range lines {
		command, err := parseCommand(line, a.env)
		if err != nil {
			return err
		}
		if err := a.command(ctx, command).Run(); err != nil && !command.mayFail {
			return fmt.Errorf("%s: %w", command.argv[0], err)
		}
	}
	return nil
}

func (a *attempt) command(ctx context.Context, line commandLine) *exec.Cmd {
	cmd := exec.CommandContext(ctx, line.argv[0], line.argv[1:]...)
	cmd.Env = cmd.Environ()
	for name, value := range a.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdout, cmd.Stderr = a.output, a.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !line.asRoot {
		cmd.SysProcAttr.Credential = a.user
	}
	// Only the main process is stopped, so containers outlive a restart of containerd.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopTimeout
	return cmd
}

func (m *Manager) runDaemon(ctx context.Context, a *attempt, line string, notifies bool, ready func()) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	command, err := parseCommand(line, a.env)
	if err != nil {
		return err
	}
	onReady := func() error { return nil }
	if hook := m.Hooks[filepath.Base(command.argv[0])]; hook != nil {
		if command.argv, onReady, err = hook(command.argv); err != nil {
			return err
		}
	}
	isReady := make(chan struct{})
	if !notifies {
		close(isReady)
	} else if a.env["NOTIFY_SOCKET"], err = listenForReady(ctx, isReady); err != nil {
		return err
	}

	cmd := a.command(ctx, command)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	if notifies {
		select {
		case err := <-exited:
			return errors.Join(errors.New("it ended before it was ready"), err)
		case <-isReady:
		}
	}
	if err := onReady(); err != nil {
		stop()
		return errors.Join(err, <-exited)
	}
	ready()
	return <-exited
}

// listenForReady returns the name of a socket, open until ctx ends, for a service of Type=notify.
func listenForReady(ctx context.Context, isReady chan<- struct{}) (string, error) {
	name := "@notify-" + rand.Text()
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: name})
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	go func() {
		// It reads on after READY, because a full socket would block the service.
		for message := make([]byte, 4096); ; {
			size, err := socket.Read(message)
			if err != nil {
				return
			}
			if isReady != nil && slices.Contains(strings.Fields(string(message[:size])), "READY=1") {
				close(isReady)
				isReady = nil
			}
		}
	}()
	return name, nil
}
