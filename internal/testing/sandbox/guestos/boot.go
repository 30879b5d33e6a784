package guestos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos/systemd"
)

const (
	// installedFile marks a disk that has been through the start of a first boot.
	installedFile = "/var/lib/sandbox/installed"
	hostKey       = "/etc/ssh/ssh_host_ed25519_key"
	// onlineTimeout ends the wait for a default route, which a guest may never get.
	onlineTimeout = 15 * time.Second
)

// boot runs the stages of a boot in systemd's order, and then goes on as the service manager. Like
// systemd, it carries on after a stage has failed. It returns only if it cannot begin.
func boot() error {
	var spec Spec
	content, err := os.ReadFile(SpecFile)
	if err = errors.Join(err, json.Unmarshal(content, &spec)); err != nil {
		return err
	}
	v := variantOf(spec.Template)
	manager := &systemd.Manager{Root: "/", Console: os.Stdout, Hooks: map[string]systemd.Hook{"containerd": adaptContainerd}}
	if spec.Cluster.HasCloudController {
		manager.Hooks["kubelet"] = awaitCloudController
	}
	if err := errors.Join(prepareDisk(v, manager), serveSystemctl(manager)); err != nil {
		return err
	}
	// cloud-init and kubeadm take this folder as the sign that systemd runs.
	report(os.MkdirAll("/run/systemd/system", 0o755))
	report(run("ip", "link", "set", "lo", "up"))
	report(run("systemd-machine-id-setup"))
	report(run("hostname", "--file", "/etc/hostname"))
	report(run("/usr/lib/systemd/systemd-sysctl", "--prefix=net"))

	cloudInit := func(...string) {}
	if usesCloudInit(v) {
		cloudInit = func(args ...string) { report(run("cloud-init", args...)) }
	}
	cloudInit("init", "--local")
	startNetwork(v, manager)
	cloudInit("init")
	if _, err := os.Stat(hostKey); err != nil {
		// cloud-init has not run, or it would have made one.
		report(run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", hostKey))
	}
	go runAddOns(spec, manager)
	manager.StartEnabled()
	cloudInit("modules", "--mode=config")
	cloudInit("modules", "--mode=final")

	fmt.Println("The boot has ended")
	report(put(BootedFile, "", 0o644))
	select {}
}

// prepareDisk does what comes before systemd: it makes the image at the first boot, and runs Ignition.
func prepareDisk(v variant, manager *systemd.Manager) error {
	if _, err := os.Stat(installedFile); errors.Is(err, fs.ErrNotExist) {
		errs := []error{v.install()}
		for _, name := range v.enabled {
			errs = append(errs, manager.Enable(name))
		}
		if v.os == "flatcar" {
			errs = append(errs, ignite(manager))
		}
		if err := errors.Join(errs...); err != nil {
			return fmt.Errorf("the first boot has failed: %w", err)
		}
		report(put(installedFile, "", 0o644))
	}
	if v.os == "flatcar" {
		return protectUsr()
	}
	return nil
}

func usesCloudInit(v variant) bool {
	switch {
	case v.os == "flatcar":
		return false
	case v.os == "gardenlinux" && guestInfo("metadata")+guestInfo("userdata") != "":
		fmt.Println("No user data runs: Garden Linux finds none once guestinfo.metadata or guestinfo.userdata is set")
		return false
	case run("/usr/lib/cloud-init/ds-identify") != nil:
		fmt.Println("No user data runs: cloud-init has found no datasource")
		return false
	}
	return true
}

func startNetwork(v variant, manager *systemd.Manager) {
	// cloud-init does this at the first boot only. Later it is the job of a systemd generator.
	if _, err := os.Stat("/usr/sbin/netplan"); err == nil {
		report(run("/usr/lib/netplan/generate"))
	}
	report(manager.Start(v.network...))
	if v.network[0] == "networking.service" {
		return // ifup returns only when it is done.
	}
	// systemd-networkd-wait-online would also wait for IPv6, which takes seconds.
	for deadline := time.Now().Add(onlineTimeout); !hasDefaultRoute(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			fmt.Println("The boot goes on without a default route")
			return
		}
	}
}

func hasDefaultRoute() bool {
	table, _ := os.ReadFile("/proc/net/route") // Without the table there is no route.
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "00000000" {
			return true
		}
	}
	return false
}

// run runs a program with its output on the console.
func run(name string, args ...string) error {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return nil
}

// report puts an error on the console.
func report(err error) {
	if err != nil {
		fmt.Println("FAILED:", err)
	}
}
