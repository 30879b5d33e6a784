package gpu_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func failWith(code string, parts ...string) OmegaMatcher {
	return And(shoot.InPhase(v1alpha1.MachineCrashLoopBackOff), HaveField("Status.LastOperation.ErrorCode", code), shoot.Saying(parts...))
}

var _ = Describe("A vGPU policy", func() {
	BeforeEach(func() { start(settings{stack: off, adapter: off, operator: off}, "--resource-exhausted-retry=1s") })

	It("that is wrong is refused with the choices, and nothing is made", func() {
		for name, spec := range map[string]shoot.Spec{
			"unknown":   {"vGpuId": "h100"},
			"ordinary":  {"vGpuId": vcdsim.DefaultComputePolicy},
			"unnamed":   {"vGPU": "gpu"},
			"elsewhere": {"vGpuId": vcdsim.GPUPolicy, "vdc": vcdsim.OtherVDC},
			"missized":  {"vGpuId": sizedPolicy},
		} {
			s.AddClass(name, spec)
			s.AddMachine(name+"-machine", name)
		}
		for _, name := range []string{"unknown", "ordinary", "unnamed"} {
			Eventually(s.Machine(name + "-machine")).Should(failWith("InvalidArgument", vcdsim.GPUPolicy, "t4-16q"))
		}
		Eventually(s.Machine("elsewhere-machine")).Should(failWith("InvalidArgument", "no vGPU policy"))
		Eventually(s.Machine("missized-machine")).Should(failWith("InvalidArgument", "fixes 16 CPUs"))
		Eventually(s.Events("unknown")).Should(told("Warning ClassInvalid", `"h100"`, vcdsim.GPUPolicy))
		Expect(s.VCD.VMs()).To(BeEmpty())
	})

	It("without a free GPU is ResourceExhausted and leaves no VM, until one is free", func() {
		s.VCD.SetFreeGPUs(vcdsim.GPUPolicy, 0)
		DeferCleanup(s.VCD.SetFreeGPUs, vcdsim.GPUPolicy, -1)
		addGPUClass("scarce")
		s.AddMachine("hopeful", "scarce")
		Eventually(s.Machine("hopeful")).Should(failWith("ResourceExhausted", "no suitable resource"))
		Eventually(s.VCD.VMs).Should(BeEmpty())

		s.VCD.SetFreeGPUs(vcdsim.GPUPolicy, 1)
		s.AwaitRunning(1)
		Expect(metrics()).To(inState("disabled", charts.Stack, charts.Operator, charts.Adapter))
		Expect(releases()).To(BeEmpty())
	})
})
