package gpu_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const reportAtOnce = "--report-waits-after=1s"

// awaitWait expects a wait in the Machine's annotation, which it returns, and in the metric.
func awaitWait(name string, reason waiting.Reason, parts ...string) *waiting.Wait {
	GinkgoHelper()
	wait := s.AwaitWait(name, reason, parts...)
	Expect(metrics()).To(ContainSubstring(fmt.Sprintf(`mcm_vcd_waiting_machines{class="gpu",reason=%q}`, reason)))
	return wait
}

var _ = Describe("A Running Machine", func() {
	It("says that it waits for its GPU, until it has one", func() {
		s.GPUs.Withhold(standin.AllNodes)
		start(settings{nodes: values{"timeout": "1h"}}, reportAtOnce)
		addGPUPool("gpu", 1)
		name := s.AwaitRunning(1)[0].Name
		wait := awaitWait(name, waiting.GPU, "allocatable GPU")
		Expect(wait.Deadline.Sub(wait.Since)).To(Equal(time.Hour))

		s.GPUs.Withhold(nil)
		s.AwaitRunning(1, Not(HaveField("Annotations", HaveKey(api.AnnotationWaiting))))
	})
})
