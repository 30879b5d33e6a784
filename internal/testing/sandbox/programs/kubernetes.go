// Package programs finds, fetches or builds the programs that a sandbox runs. Any number of
// processes may do so at once.
package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/child"
)

const (
	project           = "machine-controller-manager-provider-vcd"
	kubernetesMinor   = "1.34"
	kubernetesVersion = kubernetesMinor + ".3"
	etcdVersion       = "3.4.16"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// Kubernetes is a folder that holds etcd, kube-apiserver and kubectl.
type Kubernetes string

// Etcd returns the path of etcd.
func (k Kubernetes) Etcd() string { return filepath.Join(string(k), "etcd") }

// APIServer returns the path of kube-apiserver.
func (k Kubernetes) APIServer() string { return filepath.Join(string(k), "kube-apiserver") }

// Kubectl returns the path of kubectl.
func (k Kubernetes) Kubectl() string { return filepath.Join(string(k), "kubectl") }

func (k Kubernetes) all() []string { return []string{k.Etcd(), k.APIServer(), k.Kubectl()} }

func (k Kubernetes) check() error {
	for _, path := range k.all() {
		if _, err := exec.LookPath(path); err != nil {
			return err
		}
	}
	return nil
}

// FindKubernetes looks in KUBEBUILDER_ASSETS, then in the user's cache folder. Failing that it
// fills the cache: from conda-forge if micromamba is on PATH, else with setup-envtest.
func FindKubernetes(ctx context.Context, progress io.Writer) (Kubernetes, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		dir, err := filepath.Abs(dir)
		if err = errors.Join(err, Kubernetes(dir).check()); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS must name a folder with etcd, kube-apiserver and kubectl: %w", err)
		}
		return Kubernetes(dir), nil
	}

	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for etcd, kube-apiserver and kubectl: %w", err)
	}
	cache := Kubernetes(filepath.Join(root, project, "kubernetes-"+kubernetesMinor))
	if cache.check() == nil {
		return cache, nil
	}
	if err := cache.fill(ctx, progress); err != nil {
		return "", fmt.Errorf("fetch etcd, kube-apiserver and kubectl (or set KUBEBUILDER_ASSETS to a folder with them): %w", err)
	}
	return cache, nil
}

func (k Kubernetes) fill(ctx context.Context, progress io.Writer) error {
	unlock, err := takeTurn(ctx, progress, string(k), "etcd, kube-apiserver and kubectl")
	if err != nil {
		return err
	}
	defer unlock()
	if k.check() == nil {
		return nil
	}

	scratch := string(k) + ".download"
	defer func() { _ = remove(scratch) }() // What stays is removed before the next download.
	if err := errors.Join(remove(scratch), os.MkdirAll(string(k), 0o750)); err != nil {
		return err
	}
	source, download := "with setup-envtest", fromEnvtest
	if _, err := exec.LookPath("micromamba"); err == nil {
		source, download = "from conda-forge", fromCondaForge
	}
	fmt.Fprintf(progress, "Fetching etcd, kube-apiserver and kubectl %s into %s (once)\n", source, k)
	fetched, err := download(ctx, scratch)
	if err != nil {
		return err
	}
	return k.take(fetched)
}

// take moves the three programs here. Each rename is atomic, so whoever finds all three without
// taking the lock finds them whole.
func (k Kubernetes) take(from Kubernetes) error {
	if err := errors.Join(from.check(), makeWritable(string(from))); err != nil {
		return err
	}
	for _, path := range from.all() {
		if err := os.Rename(path, filepath.Join(string(k), filepath.Base(path))); err != nil {
			return err
		}
	}
	return nil
}

func fromCondaForge(ctx context.Context, dir string) (Kubernetes, error) {
	err := condaInstall(ctx, dir, "kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd="+etcdVersion)
	return Kubernetes(filepath.Join(dir, "bin")), err
}

func condaInstall(ctx context.Context, prefix string, packages ...string) error {
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	_, err := child.Command{Path: "micromamba", Args: append(args, packages...)}.Output(ctx)
	return err
}

func fromEnvtest(ctx context.Context, dir string) (Kubernetes, error) {
	// Envtest does not publish every patch release, so it picks the newest.
	args := []string{"use", kubernetesMinor + ".x", "--bin-dir", dir, "--print", "path"}
	command := child.Command{Path: "setup-envtest", Args: args}
	if _, err := exec.LookPath(command.Path); err != nil {
		command = child.Command{Path: "go", Args: append([]string{"run", setupEnvtest}, args...)}
	}
	path, err := command.Output(ctx)
	return Kubernetes(strings.TrimSpace(path)), err
}

// makeWritable undoes setup-envtest's write protection of its folders.
func makeWritable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700) //nolint:gosec // A folder of ours, which needs its search bit.
	})
}

func remove(dir string) error {
	if err := makeWritable(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}
