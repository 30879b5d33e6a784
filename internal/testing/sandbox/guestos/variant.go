package guestos

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// files has a folder for each set of files that a variant can lay over the image.
//
//go:embed files
var files embed.FS

// The paths that make up each part of the image, for the variants that lack it.
var (
	// No variant has udev, which networking.service would start.
	udevPaths       = []string{"/usr/lib/systemd/system/systemd-udev*.service"}
	netplanPaths    = []string{"/usr/sbin/netplan", "/etc/netplan"}
	ifupdownPaths   = []string{"/usr/sbin/ifup", "/usr/sbin/ifdown", "/usr/sbin/ifquery", "/etc/network/interfaces", "/usr/lib/systemd/system/networking.service"}
	resolvedPaths   = []string{"/usr/sbin/resolvconf", "/usr/bin/resolvectl", "/etc/network/if-*.d/resolved", "/etc/dhcp/dhclient-e*-hooks.d/resolved*", "/usr/lib/systemd/system/systemd-resolved.service"}
	runtimePaths    = []string{"/usr/bin/containerd*", "/usr/bin/ctr", "/usr/*bin/runc", "/etc/containerd", "/usr/lib/systemd/system/containerd.service"}
	kubernetesPaths = []string{"/usr/bin/kubelet", "/usr/bin/kubeadm", "/opt/cni", "/etc/kubernetes"}
)

// variant is how the image of one kind of template differs from the root folder.
type variant struct {
	// os is the ID in /etc/os-release.
	os string
	// layers are folders of files.
	layers []string
	// lacks holds patterns of paths.
	lacks []string
	// network holds the units that bring the network up, and enabled those that start after it.
	network, enabled []string
}

// variantOf goes by the start and the end of a template's name.
func variantOf(template string) variant {
	v := variant{os: "ubuntu", layers: []string{"common"}, lacks: slices.Clone(udevPaths), enabled: []string{"ssh.service"}}
	for _, id := range []string{"debian", "gardenlinux", "flatcar", "rocky"} {
		if strings.HasPrefix(template, id) {
			v.os = id
		}
	}
	if v.os == "gardenlinux" || v.os == "flatcar" {
		v.layers = append(v.layers, v.os)
	}

	v.network = []string{"systemd-networkd.service", "systemd-resolved.service"}
	switch {
	case strings.HasSuffix(template, "-ifupdown"):
		v.network = []string{"networking.service"}
		v.lack(netplanPaths, resolvedPaths)
	case strings.HasSuffix(template, "-networkd"), v.os == "gardenlinux", v.os == "flatcar":
		v.lack(netplanPaths, ifupdownPaths)
	default:
		v.lack(ifupdownPaths)
	}

	switch {
	case strings.HasSuffix(template, "-bare"):
		v.lack(runtimePaths, kubernetesPaths)
	case v.os == "flatcar":
		v.lack(kubernetesPaths)
		v.layers, v.enabled = append(v.layers, "containerd"), append(v.enabled, "containerd.service")
	default:
		v.layers, v.enabled = append(v.layers, "containerd", "kubelet"), append(v.enabled, "containerd.service", "kubelet.service")
	}
	return v
}

func (v *variant) lack(parts ...[]string) {
	for _, paths := range parts {
		v.lacks = append(v.lacks, paths...)
	}
}

// install turns a new disk into the variant's image.
func (v variant) install() error {
	var errs []error
	for _, pattern := range v.lacks {
		paths, err := filepath.Glob(pattern)
		errs = append(errs, err)
		for _, path := range paths {
			errs = append(errs, os.RemoveAll(path))
		}
	}
	for _, layer := range v.layers {
		errs = append(errs, copyLayer("files/"+layer))
	}
	for _, path := range []string{"/usr/bin/systemctl", "/usr/bin/vmware-rpctool", "/usr/bin/vmtoolsd"} {
		errs = append(errs, os.RemoveAll(path), os.Symlink(Program, path))
	}
	if _, err := os.Stat("/usr/bin/resolvectl"); err == nil {
		errs = append(errs, os.Symlink("../run/systemd/resolve/stub-resolv.conf", "/etc/resolv.conf"))
	} else {
		errs = append(errs, put("/etc/resolv.conf", "", 0o644))
	}
	if v.os != "debian" {
		release := fmt.Sprintf("ID=%[1]s\nNAME=%[1]s\nPRETTY_NAME=\"Debian 12 standing in for %[1]s\"\nVERSION_ID=12\n", v.os)
		errs = append(errs, put("/usr/lib/os-release", release, 0o644))
	}
	return errors.Join(errs...)
}

func copyLayer(layer string) error {
	return fs.WalkDir(files, layer, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(path)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(string(content), "#!") {
			mode = 0o755 // An embedded file has no mode of its own.
		}
		return put(strings.TrimPrefix(path, layer), string(content), mode)
	})
}

// put writes a file, and makes its folder if need be.
func put(path, content string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}
