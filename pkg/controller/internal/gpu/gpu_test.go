package gpu_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestGPU(t *testing.T) { looptest.RunSpecs(t, "The gpu loop") }

const (
	// noCharts leaves all charts to somebody else, so that the loop needs no Helm.
	noCharts     = "charts: {gpu-operator: {enabled: false}, kube-prometheus-stack: {enabled: false}, prometheus-adapter: {enabled: false}}\n"
	alwaysTaint  = noCharts + "nodes: {taint: always}"
	releaseState = "mcm_vcd_gpu_release"
	soon         = 10 * time.Second
)

var _ = Describe("The gpu loop", func() {
	var (
		file string
		loop *gpu.Loop
	)
	BeforeEach(func() { file = filepath.Join(GinkgoT().TempDir(), "settings.yaml") })

	write := func(content string) { Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed()) }

	start := func(w *looptest.World, content string) {
		write(content)
		w.Start(func() {
			loop = gpu.New(gpu.Config{
				Store: w.Store, Deployments: w.Informers.Deployments.Lister(), Nodes: w.Informers.Nodes.Lister(),
				SettingsFile: file, ShootFrozen: w.Frozen, ReplacementFrozen: w.FrozenOrPaused, Metrics: w.Metrics,
				ChartAccess: func() (*rest.Config, error) { return nil, errors.New("there is no kubeconfig") },
			})
			looptest.Watch(w.Informers.Classes, loop.ClassChanged)
			looptest.Watch(w.Informers.Deployments, loop.DeploymentChanged)
			looptest.Watch(w.Informers.Machines, loop.MachineChanged)
			looptest.Watch(w.Informers.Nodes, loop.NodeChanged)
			w.Go(loop.Run)
		})
	}

	addNode := func(w *looptest.World, name string, keys ...string) {
		w.AddClass(name, keys...)
		looptest.Create(w.Machines(), looptest.NewMachine(name, name))
		w.Join(name)
		w.Wait(soon)
	}
	const withGPU = `"vGPU": "gpu"`

	looptest.It("does nothing without a GPU pool", func(w *looptest.World) {
		start(w, "nodes: {taint: always}")
		addNode(w, "plain")
		w.Wait(time.Hour)
		Expect(looptest.Get(w.Nodes(), "plain").Spec.Taints).To(BeEmpty())
		Expect(loop.WaitOf(looptest.Get(w.Machines(), "plain"))).To(BeNil())
		Expect(w.Events()).To(BeEmpty())
		Expect(w.Metric(releaseState)).To(BeEmpty())
	})

	looptest.It("does nothing during a freeze, and catches up after it", func(w *looptest.World) {
		w.Freeze()
		start(w, alwaysTaint)
		addNode(w, "gpu", withGPU)
		Expect(looptest.Get(w.Nodes(), "gpu").Spec.Taints).To(BeEmpty())
		Expect(w.Metric(releaseState)).To(BeEmpty())

		w.Thaw()
		w.Wait(soon)
		Expect(looptest.Get(w.Nodes(), "gpu").Spec.Taints).To(HaveLen(1))
		Expect(loop.WaitOf(looptest.Get(w.Machines(), "gpu"))).To(HaveField("For", waiting.GPU))
		Expect(w.Metric(releaseState)).To(HaveKeyWithValue("chart=gpu-operator,state=disabled", 1.0))
	})

	looptest.It("follows its settings file, and keeps an invalid one visible without obeying it", func(w *looptest.World) {
		start(w, alwaysTaint)
		addNode(w, "gpu", withGPU)
		write("nodes: {taint: sometimes}")
		w.Wait(20 * time.Minute)
		Expect(w.Events("GPUSettingsInvalid")).To(ConsistOf(looptest.Event("Warning GPUSettingsInvalid MachineClass/gpu", "earlier settings stay", "nodes.taint")))
		w.Wait(20 * time.Minute)
		Expect(w.Events("GPUSettingsInvalid")).To(HaveLen(2))
		Expect(looptest.Get(w.Nodes(), "gpu").Spec.Taints).To(HaveLen(1))

		write(noCharts + "nodes: {taint: never}")
		w.Wait(soon)
		Expect(looptest.Get(w.Nodes(), "gpu").Spec.Taints).To(BeEmpty())

		write("nodes: {taint: sometimes}")
		w.Wait(soon)
		Expect(w.Events("GPUSettingsInvalid")).To(HaveLen(3))
	})

	looptest.It("reports once that it cannot install the charts, and then taints no Node", func(w *looptest.World) {
		start(w, "")
		addNode(w, "gpu", withGPU)
		w.Wait(time.Minute)
		Expect(w.Events()).To(ConsistOf(looptest.Event("Warning ChartFailed MachineClass/gpu", "there is no kubeconfig")))
		Expect(w.Metric(releaseState)).To(HaveKeyWithValue("chart=gpu-operator,state=failed", 1.0))
		Expect(looptest.Get(w.Nodes(), "gpu").Spec.Taints).To(BeEmpty())
	})
})
