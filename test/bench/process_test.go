//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/client/informers/externalversions"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

const (
	pods = 10_000
	// standstill is longer than any wait of a healthy run. The longest is MCM's minute between two looks at a Pending Machine.
	standstill = 90 * time.Second
)

// figures are those of one controller.
type figures struct {
	removeOne, removeFifty, addFifty, addFiveHundred time.Duration
	heapMiB, rssMiB                                  float64
}

var _ = Describe("The whole process, with VCD's times at zero", Label("process"), Ordered, func() {
	var ours, stock figures

	It("is measured", func(ctx context.Context) { ours = measure(ctx, sandbox.Options{}) })

	It("is measured under MCM's own host", func(ctx context.Context) {
		program := filepath.Join(GinkgoT().TempDir(), "stock")
		output, err := exec.CommandContext(ctx, "go", "build", "-tags=bench", "-o", program, "./stock").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
		stock = measure(ctx, sandbox.Options{Controller: program, ControllerProbe: "/healthz"})
	})

	AfterAll(func() {
		timed := func(work string, ours, stock time.Duration) {
			row{work: work, ours: seconds(ours), baseline: seconds(stock), ratio: fmt.Sprintf("%.2f × as fast", stock.Seconds()/ours.Seconds())}.print()
		}
		timed("Process: remove 1 machine", ours.removeOne, stock.removeOne)
		timed("Process: remove 50", ours.removeFifty, stock.removeFifty)
		timed("Process: add 50", ours.addFifty, stock.addFifty)
		timed("Process: add 500", ours.addFiveHundred, stock.addFiveHundred)
		sized := func(work string, ours, stock float64) {
			row{work: work, ours: fmt.Sprintf("%.0f MiB", ours), baseline: fmt.Sprintf("%.0f MiB", stock), ratio: fmt.Sprintf("%.2f of stock's", ours/stock)}.print()
		}
		sized("Process: live heap with 10,000 pods", ours.heapMiB, stock.heapMiB)
		sized("Process: anonymous RSS with 10,000 pods", ours.rssMiB, stock.rssMiB)
	})
})

func measure(ctx context.Context, options sandbox.Options) (f figures) {
	options.Speed, options.ControllerFlags = math.Inf(1), []string{"--profiling"}
	s := shoot.Start(options)
	// An informer spares the API server, which shares the cores, a list at each look.
	informers := externalversions.NewSharedInformerFactory(s.Machines, 0)
	machines := informers.Machine().V1alpha1().Machines().Lister()
	informers.Start(ctx.Done())

	const pools = 5 // a vApp holds 128
	for i := range pools {
		name := fmt.Sprint("pool", i)
		s.AddClass(name, shoot.Spec{"vAppName": name})
		s.AddPool(name, name, 0)
	}
	scale := func(pools, each int) time.Duration {
		began := time.Now()
		for i := range pools {
			patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, each)
			must(s.API().MachineDeployments(s.Namespace).Patch(ctx, fmt.Sprint("pool", i), types.MergePatchType, patch, metav1.PatchOptions{}))
		}
		var last map[v1alpha1.MachinePhase]int
		changed := began
		Eventually(func() bool {
			all, phases := must(machines.List(labels.Everything())), map[v1alpha1.MachinePhase]int{}
			for _, machine := range all {
				phases[machine.Status.CurrentStatus.Phase]++
			}
			if !maps.Equal(phases, last) {
				last, changed = phases, time.Now()
			}
			if time.Since(changed) > standstill {
				StopTrying(explainStandstill(s, phases)).Now()
			}
			return len(all) == pools*each && phases[v1alpha1.MachineRunning] == len(all)
		}).WithPolling(20 * time.Millisecond).Should(BeTrue())
		return time.Since(began)
	}

	scale(1, 1) // so that both have started
	f.removeOne = scale(1, 0)
	f.addFifty = scale(1, 50)
	f.removeFifty = scale(1, 0)
	f.addFiveHundred = scale(pools, 100)
	scale(pools, 0)
	thaw(s)

	s.Controller.Stop()
	addPods(ctx, s)
	s.RestartController()
	scale(1, 1) // which only a controller with full caches can do
	scale(1, 0)
	f.heapMiB = numberIn(must(s.Get(s.Controller.URL()+"/debug/pprof/heap?gc=1&debug=1")()), `# HeapAlloc = (\d+)`) / (1 << 20)
	pid := strings.TrimSpace(string(must(os.ReadFile(s.Path("controller.pid")))))
	f.rssMiB = numberIn(string(must(os.ReadFile("/proc/"+pid+"/status"))), `RssAnon:\s+(\d+) kB`) / (1 << 10)
	return f
}

// thaw lifts the freeze that MCM's manager puts on a MachineSet which has overshot. Left
// alone, the manager thaws only one set a minute, and a frozen set makes no Machine.
func thaw(s *shoot.Shoot) {
	s.Run("label", "machinedeployments,machinesets", "--all", "freeze-")
}

func explainStandstill(s *shoot.Shoot, phases map[v1alpha1.MachinePhase]int) string {
	return fmt.Sprintf("No Machine has changed its phase for %s, so this run gives no figure; run it again. The phases are %v, and these MachineSets are frozen: %q. "+
		"docs/performance.md explains both known causes.", standstill, phases, s.Run("get", "machinesets", "--selector=freeze=True", "--output=name"))
}

func numberIn(text, pattern string) float64 {
	return must(strconv.ParseFloat(regexp.MustCompile(pattern).FindStringSubmatch(text)[1], 64))
}

func addPods(ctx context.Context, s *shoot.Shoot) {
	var model corev1.Pod
	Expect(yaml.UnmarshalStrict(must(os.ReadFile("testdata/pod.yaml")), &model)).To(Succeed())
	var creates errgroup.Group
	creates.SetLimit(16)
	for range pods {
		creates.Go(func() error {
			_, err := s.Target.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, model.DeepCopy(), metav1.CreateOptions{})
			return err
		})
	}
	Expect(creates.Wait()).To(Succeed())
}
