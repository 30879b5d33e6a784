package shoot

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// These functions wait until the controller has had its chance to act, so that a spec can assert that it did not.

// LogFromNow returns a poller for what the "controller" or the "manager" logs after this call.
func (s *Shoot) LogFromNow(service string) func() (string, error) {
	GinkgoHelper()
	path := s.Path(service + ".log")
	before, err := os.Stat(path)
	Expect(err).NotTo(HaveOccurred())

	return func() (string, error) {
		file, err := os.Open(path) //nolint:gosec // The path is the sandbox's.
		if err != nil {
			return "", err
		}
		defer file.Close()
		if _, err := file.Seek(before.Size(), io.SeekStart); err != nil {
			return "", err
		}
		text, err := io.ReadAll(file)
		return string(text), err
	}
}

// AddOrphan puts an hour-old VM beside that of a Machine in a shared vApp,
// marked as a clone of the same cluster is, and returns its name.
func (s *Shoot) AddOrphan(beside string) string {
	GinkgoHelper()
	return s.AddOrphanMadeAt(beside, time.Now().Add(-time.Hour))
}

// AddOrphanMadeAt is AddOrphan for a VM of any age.
func (s *Shoot) AddOrphanMadeAt(beside string, created time.Time) string {
	GinkgoHelper()
	model, name := s.VM(beside), "orphan-"+rand.String(5)
	description := strings.Replace(model.Description, fmt.Sprintf("%q", beside), fmt.Sprintf("%q", name), 1)
	Expect(s.VCD.AddVM(vcdsim.VM{Name: name, VApp: model.VApp, VDC: model.VDC, Description: description, Created: created})).Error().NotTo(HaveOccurred())
	return name
}

// AwaitSweep returns once an orphan sweep has dealt with every VM that exists
// now. A listing may be old, so it plants an orphan, which only a new one shows.
func (s *Shoot) AwaitSweep(beside string) {
	GinkgoHelper()
	log := s.LogFromNow("controller")
	s.AwaitSweepOf(s.AddOrphan(beside), log)
}

// AwaitSweepOf waits for the log to show the end of the sweep that deletes the orphan.
func (s *Shoot) AwaitSweepOf(orphan string, log func() (string, error)) {
	GinkgoHelper()
	Eventually(log).Should(MatchRegexp(`(?s)Orphan VM found and terminated VM: %s,.*SafetyOrphanVMs: End`, orphan))
	Expect(s.VMNames()).NotTo(ContainElement(orphan))
}
