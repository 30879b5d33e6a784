package guest

import (
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

// image is the operating system of a template, as far as it decides how a guest boots.
type image struct {
	// id is the ID in /etc/os-release.
	id       string
	renderer renderer
}

const (
	ubuntu      = "ubuntu"
	debian      = "debian"
	gardenLinux = "gardenlinux"
	flatcar     = "flatcar"
	rocky       = "rocky"
)

// renderer is what an image makes of the network config in its datasource.
type renderer int

const (
	// netplanRenderer passes all of it on to systemd-networkd.
	netplanRenderer renderer = iota
	// networkdRenderer writes files for systemd-networkd itself, and drops the settings for DHCP.
	networkdRenderer
	// ifupdownRenderer drops those too, and the image cannot apply its routes. It has no systemd-networkd.
	ifupdownRenderer
	// noRenderer ignores it.
	noRenderer
)

// imageOf goes by the template's name, as the simulator does for a template's OVF properties.
func imageOf(template string) image {
	switch {
	case strings.HasPrefix(template, gardenLinux):
		return image{id: gardenLinux, renderer: noRenderer}
	case strings.HasPrefix(template, flatcar):
		return image{id: flatcar}
	case strings.HasPrefix(template, rocky):
		return image{id: rocky}
	case !strings.HasPrefix(template, debian):
		return image{id: ubuntu}
	case strings.HasSuffix(template, "-networkd"):
		return image{id: debian, renderer: networkdRenderer}
	case strings.HasSuffix(template, "-ifupdown"):
		return image{id: debian, renderer: ifupdownRenderer}
	default:
		return image{id: debian}
	}
}

// newDisk returns the disk of a fresh clone.
func (i image) newDisk() *disk.Disk {
	d := disk.New("/etc/systemd/system", "/etc/ssh", "/home", "/opt", "/root", "/run", "/tmp", "/usr/local/bin", "/var/lib", "/var/log")
	d.Write("/etc/os-release", disk.File{Mode: 0o644, Content: "ID=" + i.id + "\n"})
	d.Write("/etc/hosts", disk.File{Mode: 0o644, Content: "127.0.0.1 localhost\n"})
	if i.id != flatcar && i.id != rocky {
		d.MakeFolder("/etc/apt/apt.conf.d")
	}
	if i.renderer != ifupdownRenderer {
		d.MakeFolder(networkdFolder)
	}
	return d
}

func (i image) missingPrograms() []string {
	if i.renderer == ifupdownRenderer {
		return []string{"netplan", "networkctl", "resolvconf", "resolvectl", "route"}
	}
	return []string{"ifup", "ifdown"}
}

// systemctl succeeds at everything, but tells the truth about systemd-networkd.
func (i image) systemctl(args []string) bool {
	asksForNetworkd := slices.Contains(args, "is-active") && slices.Contains(args, "systemd-networkd")
	return !asksForNetworkd || i.renderer != ifupdownRenderer
}
