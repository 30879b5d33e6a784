//go:build real

package real_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
)

// process is one of the machine's processes.
type process struct {
	// Dir is its folder in /proc.
	Dir, Name string
	Stopped   bool
	// began tells it from a later process with the same ID.
	began  string
	parent string
}

// readProcess fails for a process that has ended, even if no one has reaped it yet.
func readProcess(dir string) (process, error) {
	stat, err := os.ReadFile(filepath.Join(dir, "stat"))
	if err != nil {
		return process{}, err
	}
	_, rest, _ := strings.Cut(string(stat), "(")
	end := strings.LastIndex(rest, ")")
	fields := strings.Fields(rest[end+1:])
	if fields[0] == "Z" {
		return process{}, fmt.Errorf("%s has ended", dir)
	}
	return process{Dir: dir, Name: rest[:end], Stopped: fields[0] == "T", began: fields[19], parent: "/proc/" + fields[1]}, nil
}

// processTree returns a process with all its descendants.
func processTree(pid string) []process {
	GinkgoHelper()
	root, err := readProcess("/proc/" + pid)
	Expect(err).NotTo(HaveOccurred())
	children := map[string][]process{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if p, err := readProcess(dir); err == nil {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	tree := []process{root}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].Dir]...)
	}
	return tree
}

func processesOfGuest(name string) []process {
	GinkgoHelper()
	pid, err := os.ReadFile(s.Path(sandbox.ConsolesDir, name+".pid"))
	Expect(err).NotTo(HaveOccurred())
	return processTree(strings.TrimSpace(string(pid)))
}

func stillRunning(processes []process) (running []process) {
	for _, p := range processes {
		if now, err := readProcess(p.Dir); err == nil && now.began == p.began {
			running = append(running, now)
		}
	}
	return running
}
