package mirror

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"runtime"
	"strings"
	"sync"
)

// download is a file and its checksum file, as their maker publishes them.
type download struct {
	// In these paths, VERSION stands for any version.
	path, sumPath string
	// sumFormat takes the sum and the file's name.
	sumFormat string
	content   func() ([]byte, error)
}

var versionInPath = regexp.MustCompile(`/v(\d+\.\d+\.\d+[^/]*)/`)

func downloads(root fs.FS, kubernetesVersion string) []*download {
	const (
		arch       = runtime.GOARCH
		containerd = "/github.com/containerd/containerd/releases/download/vVERSION/containerd-VERSION-linux-" + arch + ".tar.gz"
		runc       = "/github.com/opencontainers/runc/releases/download/vVERSION/runc"
		plugins    = "/github.com/containernetworking/plugins/releases/download/vVERSION/cni-plugins-linux-" + arch + "-vVERSION.tgz"

		bareSum  = "%[1]x"
		namedSum = "%x  %s\n"
	)
	kubernetes := "/dl.k8s.io/release/" + kubernetesVersion + "/bin/linux/" + arch
	// runc has one checksum file for all architectures, so a client must pick its line.
	runcSums := strings.Repeat("0", 2*sha256.Size) + "  runc.s390x\n" + namedSum

	file := func(name string) func() ([]byte, error) {
		return func() ([]byte, error) { return fs.ReadFile(root, name) }
	}
	archive := func(folder string, patterns ...string) func() ([]byte, error) {
		return sync.OnceValues(func() ([]byte, error) { return pack(root, folder, patterns) })
	}
	return []*download{
		{kubernetes + "/kubelet", kubernetes + "/kubelet.sha256", bareSum, file("usr/bin/kubelet")},
		{kubernetes + "/kubeadm", kubernetes + "/kubeadm.sha256", bareSum, file("usr/bin/kubeadm")},
		{containerd, containerd + ".sha256sum", namedSum, archive("bin/", "usr/bin/containerd", "usr/bin/containerd-shim-runc-v2", "usr/bin/ctr")},
		{runc + "." + arch, runc + ".sha256sum", runcSums, file("usr/sbin/runc")},
		{plugins, plugins + ".sha256", namedSum, archive("./", "opt/cni/bin/*")},
	}
}

// read returns the file at a URL's path.
func (m *Mirror) read(urlPath string) ([]byte, error) {
	version := versionInPath.FindStringSubmatch(urlPath)
	if version == nil {
		return nil, fs.ErrNotExist
	}
	versioned := strings.NewReplacer("VERSION", version[1]).Replace
	for _, d := range m.downloads {
		switch urlPath {
		case versioned(d.path):
			return d.content()
		case versioned(d.sumPath):
			content, err := d.content()
			return fmt.Appendf(nil, d.sumFormat, sha256.Sum256(content), path.Base(versioned(d.path))), err
		}
	}
	return nil, fs.ErrNotExist
}

// pack returns a gzipped tar archive that has the matching programs in one folder.
func pack(root fs.FS, folder string, patterns []string) ([]byte, error) {
	var packed bytes.Buffer
	// Compressing 100 MB would take seconds, and the lab's network is as fast as memory.
	zipper, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	archive := tar.NewWriter(zipper)
	for _, pattern := range patterns {
		names, err := fs.Glob(root, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			content, err := fs.ReadFile(root, name)
			if err != nil {
				return nil, err
			}
			if err := archive.WriteHeader(&tar.Header{Name: folder + path.Base(name), Mode: 0o755, Size: int64(len(content))}); err != nil {
				return nil, err
			}
			if _, err := archive.Write(content); err != nil {
				return nil, err
			}
		}
	}
	err = errors.Join(archive.Close(), zipper.Close())
	return packed.Bytes(), err
}
