// Package gpu_test follows GPU pools from a class to schedulable GPUs, with the
// real binary in the sandbox and the stand-in charts.
package gpu_test

import (
	"context"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/dynamic"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func TestGPU(t *testing.T) {
	shoot.RunJourneys(t, "GPU pools", Label("slow"))
}

// These serve all specs, since a sandbox takes seconds to start.
var (
	s       *shoot.Shoot
	objects dynamic.Interface
	ctx     = context.Background()
	// sizedPolicy is the URN of a second vGPU policy, t4-16q, which fixes 16 CPUs.
	sizedPolicy string
	// slicePolicy is the URN of a MIG-backed one.
	slicePolicy string
)

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{
		Speed:     2 * sandbox.DefaultSpeed,
		Simulator: vcdsim.Config{Switches: vcdsim.Switches{ReconfigureResetsPolicies: true}},
	})
	objects = must(dynamic.NewForConfig(s.TargetConfig))
	sizedPolicy = s.VCD.AddGPUPolicy(vcdsim.PolicyConfig{Name: "t4-16q", CPUs: 16})
	slicePolicy = s.VCD.AddGPUPolicy(vcdsim.PolicyConfig{Name: "a100-1-5c", MIGProfile: "1g.5gb"})
	watchTaints()
})

// Each journey begins with start, in a shoot without releases.
var _ = AfterEach(OncePerOrdered, func() {
	if CurrentSpecReport().Failed() {
		AddReportEntry("events", s.Run("get", "events"))
		AddReportEntry("releases", releases())
	}
	s.TearDown()
	s.Controller.Stop()
	forgetReleases()
	s.GPUs.Withhold(nil)
	s.GPUs.FailMIG(0)
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// addGPUClass creates the sample class with the default vGPU policy.
func addGPUClass(name string) {
	GinkgoHelper()
	s.AddClass(name, shoot.Spec{"vGPU": "gpu", "vGpuId": vcdsim.GPUPolicy}, func(class *v1alpha1.MachineClass) {
		class.NodeTemplate.Capacity["gpu"] = resource.MustParse("1")
	})
}

// addGPUPool creates a pool of a new class, both of that name.
func addGPUPool(name string, replicas int32) {
	GinkgoHelper()
	addGPUClass(name)
	s.AddPool(name, name, replicas)
}

func deleteClass(name string) {
	GinkgoHelper()
	s.Run("delete", "machineclass", name)
}

func metrics() (string, error) { return s.Get(s.Controller.URL() + "/metrics")() }

// told matches Events of which one holds all the parts.
func told(parts ...string) OmegaMatcher { return ContainElement(shoot.Containing(parts...)) }
