// Package stored_test gives today's binary all that release ad562a5 stored, from the golden files in
// testdata. That release wrote them, and nothing writes them again: if a spec fails, mend the code.
package stored_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestStored(t *testing.T) {
	shoot.RunJourneys(t, "Stored data", Label("slow"))
}

const goldenDir = "testdata/ad562a5"

var (
	ctx = context.Background()
	s   *shoot.Shoot
)

// flags keep the age of the files from timing a Machine out.
var flags = []string{"--machine-creation-timeout=876000h", "--machine-health-timeout=876000h", "--inventory-period=500ms"}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// gpuSettings names the sources that the release had. A digest holds the repository's address, so
// that must not have a port of the sandbox's. The charts' server is the proxy, and gets every request.
const gpuSettings = `charts:
  kube-prometheus-stack: {repository: "http://charts.invalid/", version: 1.0.0, proxyURL: "%[1]s"}
  gpu-operator: {repository: "http://charts.invalid", version: 1.0.0, proxyURL: "%[1]s"}
  prometheus-adapter: {archive: "%[2]s"}
%[3]s
`

// startController runs it with further GPU settings, as YAML, and further flags.
func startController(settings string, extraFlags ...string) {
	GinkgoHelper()
	s.Controller.Stop()
	archive := must(filepath.Abs(filepath.Join(goldenDir, "prometheus-adapter.tgz")))
	Expect(os.WriteFile(s.Path(sandbox.GPUSettings), fmt.Appendf(nil, gpuSettings, s.Charts.RepositoryURL, archive, settings), 0o600)).To(Succeed())
	s.RestartController(extraFlags...)
}

func metrics() (string, error) { return s.Get(s.Controller.URL() + "/metrics")() }

func awaitEvent(object string, parts ...string) {
	GinkgoHelper()
	Eventually(s.Events(object)).Should(ContainElement(shoot.Containing(parts...)))
}
