package guest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/cloudinit"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/ignition"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/shell"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var (
	bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	placeholder    = regexp.MustCompile(`<<(BOOTSTRAP_TOKEN|MACHINE_NAME)>>`)
)

// System is a guest once cloud-init or Ignition has ended, and before it joins a cluster.
type System struct {
	Hostname string
	Disk     *disk.Disk
	Network  Network
	// Problem holds all that has gone wrong with the datasource and the user data. As on a real guest,
	// the rest may have worked.
	Problem error
	// NetworkProblem says why the guest cannot reach the cluster.
	NetworkProblem error

	image image
	// scripts holds the text of those that this boot has started.
	scripts []string
	// ranJoinScript is true if one of them was the product's script for joining by kubeadm.
	ranJoinScript bool
	// addedGateway is that of a default route which one of them has added.
	addedGateway string
}

// Boot starts the guest of a VM. The disk is that of its last boot, or nil for the first one.
func Boot(ctx context.Context, vm vcdsim.VM, d *disk.Disk) *System {
	s := &System{Disk: d, image: imageOf(vm.Template)}
	firstBoot := d == nil
	if firstBoot {
		s.Disk = s.image.newDisk()
	}
	sh := &shell.Shell{
		Disk:     s.Disk,
		StandIns: map[string]func(){joinScript: func() { s.ranJoinScript = true }},
		Programs: map[string]func([]string) bool{"systemctl": s.image.systemctl, "ip": s.ip, "apt-get": s.aptGet},
		Missing:  s.image.missingPrograms(),
	}

	source, err := s.image.datasource(vm)
	if err != nil {
		s.Problem = err
	} else if err := s.provision(ctx, source, sh, firstBoot); err != nil {
		s.Problem = fmt.Errorf("%s: %w", source.userDataName, err)
	}
	s.Hostname, s.scripts = sh.Hostname(), sh.Started()
	s.Network, s.NetworkProblem = s.bringUp(source.Network, vm.NICs)
	return s
}

func (s *System) provision(ctx context.Context, source datasource, sh *shell.Shell, firstBoot bool) error {
	if s.image.id != flatcar {
		source.Network.save(s.Disk, s.image.renderer)
		return cloudinit.Run(ctx, cloudinit.Instance{ID: source.InstanceID, Hostname: source.Hostname, UserData: source.userData}, s.image.id, sh)
	}
	if firstBoot {
		if source.userData == "" {
			return errors.New("it is not set")
		}
		if err := ignition.Apply(source.userData, s.Disk); err != nil {
			// The guest stops before it has started anything, so no file that was written has an effect.
			s.Disk = s.image.newDisk()
			return err
		}
	}
	return ignition.StartUnits(ctx, sh)
}

// checkPlaceholders looks at all that the user data has left on the disk, and at the scripts that ran.
func (s *System) checkPlaceholders() error {
	for _, name := range s.Disk.Paths("/") {
		file, _ := s.Disk.Lookup(name)
		if unfilled := placeholder.FindString(file.Content); unfilled != "" {
			return fmt.Errorf("%s was not filled in, in %s", unfilled, name)
		}
	}
	if unfilled := placeholder.FindString(strings.Join(s.scripts, "\n")); unfilled != "" {
		return fmt.Errorf("%s was not filled in, in a script", unfilled)
	}
	return nil
}

// findToken stands in for a node agent such as Gardener's. It takes a bootstrap token from a file that
// the user data has written, or from a script that has been started.
func (s *System) findToken() string {
	for _, name := range s.Disk.Paths("/") {
		// What cloud-init has only stored does not count, nor do the files of a join that never began.
		if strings.HasPrefix(name, cloudinit.StateFolder) || strings.HasPrefix(name, joinFolder) {
			continue
		}
		file, _ := s.Disk.Lookup(name)
		if token := bootstrapToken.FindString(file.Content); token != "" {
			return token
		}
	}
	return bootstrapToken.FindString(strings.Join(s.scripts, "\n"))
}
