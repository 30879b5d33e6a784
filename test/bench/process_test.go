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
	"sync"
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

	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pods = 10_000
	// standstill is longer than any wait of a healthy run. The longest is MCM's minute between two looks at a Pending Machine.
	standstill = 90 * time.Second
)

// figures are those of one controller.
type figures struct {
	removeOne, removeFifty, addFifty, addFiveHundred time.Duration
	// cpu and requests are what the controller has used to add 500.
	cpu              time.Duration
	requests         int
	heapMiB, peakMiB float64
}

var _ = Describe("The whole process, with VCD's times at zero,", Label("process"), func() {
	It("scales, beside stock", func(ctx context.Context) {
		ours, stock := besideStock(ctx, (*process).measureScaling)
		timed := func(work string, ours, stock time.Duration) {
			row{work: work, ours: seconds(ours), baseline: seconds(stock), ratio: fmt.Sprintf("%.2f × as fast", stock.Seconds()/ours.Seconds())}.print()
		}
		timed("Process: remove 1 machine", ours.removeOne, stock.removeOne)
		timed("Process: remove 50", ours.removeFifty, stock.removeFifty)
		timed("Process: add 50", ours.addFifty, stock.addFifty)
		timed("Process: add 500", ours.addFiveHundred, stock.addFiveHundred)
		row{work: "Process: CPU time to add 500", ours: seconds(ours.cpu), baseline: seconds(stock.cpu), ratio: ofStock(ours.cpu.Seconds(), stock.cpu.Seconds())}.print()
	})

	It("makes just 500 Machines, beside stock", func(ctx context.Context) {
		ours, stock := besideStock(ctx, (*process).measureWithoutManager)
		requests := fmt.Sprintf("%.1f and %.1f a machine", float64(ours.requests)/500, float64(stock.requests)/500)
		ratio := fmt.Sprintf("%.2f × as fast", stock.addFiveHundred.Seconds()/ours.addFiveHundred.Seconds())
		row{work: "Process: add 500 without a set", ours: seconds(ours.addFiveHundred), baseline: seconds(stock.addFiveHundred), ratio: ratio, requests: requests}.print()
		row{work: "Process: CPU time for that", ours: seconds(ours.cpu), baseline: seconds(stock.cpu), ratio: ofStock(ours.cpu.Seconds(), stock.cpu.Seconds())}.print()
	})

	It("caches pods, beside stock", func(ctx context.Context) {
		ours, stock := besideStock(ctx, (*process).measureMemory)
		sized := func(work string, ours, stock float64) {
			row{work: work, ours: mebibytes(ours), baseline: mebibytes(stock), ratio: ofStock(ours, stock)}.print()
		}
		sized("Process: live heap with 10,000 pods", ours.heapMiB, stock.heapMiB)
		sized("Process: peak anonymous RSS with 10,000 pods", ours.peakMiB, stock.peakMiB)
	})

	It("rests with 2,000 machines", func(ctx context.Context) {
		const pools, each, settling, resting = 20, 100, time.Minute, 10 * time.Minute
		p := startProcess(ctx, sandbox.Options{With: []sandbox.AddOn{sandbox.CloudController, sandbox.CSI}}, pools)
		// In steps, the manager makes fewer Machines too many.
		for n := 1; n <= pools; n++ {
			p.scale(ctx, n, each)
		}
		time.Sleep(settling)

		cpu, before, stop := p.cpuTime(), p.VCD.Stats(), p.watchMemory()
		time.Sleep(resting) // MCM looks at each Machine once in this time.
		share := (p.cpuTime() - cpu).Seconds() / resting.Seconds()
		rate := float64(p.VCD.Stats().Requests-before.Requests) / resting.Minutes()
		row{work: "Process: 2,000 machines at rest", ours: fmt.Sprintf("%.1f %% of a core, at most %s", 100*share, mebibytes(stop())), requests: fmt.Sprintf("%.1f a minute, with the cloud controller and the CSI driver", rate)}.print()
		GinkgoWriter.Println(before.ByRoute, p.VCD.Stats().ByRoute)
	})
})

func mebibytes(size float64) string      { return fmt.Sprintf("%.0f MiB", size) }
func ofStock(ours, stock float64) string { return fmt.Sprintf("%.2f of stock's", ours/stock) }

// besideStock measures our controller, and then the same driver under MCM's own host.
func besideStock(ctx context.Context, measure func(*process, context.Context) figures) (ours, stock figures) {
	program := filepath.Join(GinkgoT().TempDir(), "stock")
	output, err := exec.CommandContext(ctx, "go", "build", "-tags=bench", "-o", program, "./stock").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)

	run := func(options sandbox.Options) figures {
		p := startProcess(ctx, options, 5)
		// The sandbox must not take cores from the next.
		defer func() { Expect(p.Stop()).To(Succeed()) }()
		return measure(p, ctx)
	}
	return run(sandbox.Options{}), run(sandbox.Options{Controller: program, ControllerProbe: "/healthz"})
}

// process is a controller in its sandbox.
type process struct {
	*shoot.Shoot
	machines machinelisters.MachineLister
}

// startProcess makes that many empty pools. Each has a vApp, which holds 128 VMs.
func startProcess(ctx context.Context, options sandbox.Options, pools int) *process {
	options.Speed, options.ControllerFlags = math.Inf(1), []string{"--profiling"}
	// The manager makes too many Machines when it scales up fast, and would then freeze their sets for minutes.
	options.ManagerFlags = []string{"--safety-up=1000"}
	p := &process{Shoot: shoot.Start(options)}
	// An informer spares the API server, which shares the cores, a list at each look.
	informers := externalversions.NewSharedInformerFactory(p.Machines, 0)
	p.machines = informers.Machine().V1alpha1().Machines().Lister()
	informers.Start(ctx.Done())
	for i := range pools {
		name := fmt.Sprint("pool", i)
		p.AddClass(name, shoot.Spec{"vAppName": name})
		p.AddPool(name, name, 0)
	}
	return p
}

// scale sets the replicas of the first pools, and returns how long it takes until there are just those Machines, all Running.
func (p *process) scale(ctx context.Context, pools, each int) time.Duration {
	began := time.Now()
	for i := range pools {
		patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, each)
		must(p.API().MachineDeployments(p.Namespace).Patch(ctx, fmt.Sprint("pool", i), types.MergePatchType, patch, metav1.PatchOptions{}))
	}
	p.awaitRunning(pools * each)
	return time.Since(began)
}

// awaitRunning waits until there are just that many Machines, all Running.
func (p *process) awaitRunning(count int) {
	var last map[v1alpha1.MachinePhase]int
	changed := time.Now()
	Eventually(func() bool {
		all, phases := must(p.machines.List(labels.Everything())), map[v1alpha1.MachinePhase]int{}
		for _, machine := range all {
			phases[machine.Status.CurrentStatus.Phase]++
		}
		if !maps.Equal(phases, last) {
			last, changed = phases, time.Now()
		}
		if time.Since(changed) > standstill {
			StopTrying(explainStandstill(p.Shoot, phases)).Now()
		}
		return len(all) == count && phases[v1alpha1.MachineRunning] == len(all)
	}).WithPolling(20 * time.Millisecond).Should(BeTrue())
}

func (p *process) measureScaling(ctx context.Context) (f figures) {
	p.scale(ctx, 1, 1) // so that both have started
	f.removeOne = p.scale(ctx, 1, 0)
	f.addFifty = p.scale(ctx, 1, 50)
	f.removeFifty = p.scale(ctx, 1, 0)
	before := p.cpuTime()
	f.addFiveHundred = p.scale(ctx, 5, 100)
	f.cpu = p.cpuTime() - before
	return f
}

// measureWithoutManager creates the Machines itself, so that both controllers get the same work. The manager's surplus differs from run to run.
func (p *process) measureWithoutManager(ctx context.Context) (f figures) {
	p.scale(ctx, 1, 1) // so that the controller has started
	p.scale(ctx, 1, 0)
	began, cpu, requests := time.Now(), p.cpuTime(), p.VCD.Stats().Requests
	for i := range 500 {
		// MCM names a bootstrap token after the three characters before the last two, so no two of these share one.
		p.AddMachine(fmt.Sprintf("worker-%03d-a", i), fmt.Sprint("pool", i%5))
	}
	p.awaitRunning(500)
	return figures{addFiveHundred: time.Since(began), cpu: p.cpuTime() - cpu, requests: p.VCD.Stats().Requests - requests}
}

func (p *process) measureMemory(ctx context.Context) (f figures) {
	p.Controller.Stop()
	addPods(ctx, p.Shoot)
	Expect(p.Controller.Start("--profiling")).To(Succeed())
	stop := p.watchMemory()
	p.scale(ctx, 1, 1) // which only a controller with full caches can do
	p.scale(ctx, 1, 0)
	f.peakMiB = stop()
	f.heapMiB = numberIn(must(p.Get(p.Controller.URL()+"/debug/pprof/heap?gc=1&debug=1")()), `# HeapAlloc = (\d+)`) / (1 << 20)
	return f
}

func (p *process) procFile(name string) string {
	pid := strings.TrimSpace(string(must(os.ReadFile(p.Path("controller.pid")))))
	return string(must(os.ReadFile(filepath.Join("/proc", pid, name))))
}

// cpuTime adds up the controller's time in user and kernel mode, which Linux counts in hundredths of a second.
func (p *process) cpuTime() time.Duration {
	stat := p.procFile("stat")
	ticks := numberIn(stat, `\) (?:\S+ ){11}(\d+)`) + numberIn(stat, `\) (?:\S+ ){12}(\d+)`)
	return time.Duration(ticks) * 10 * time.Millisecond
}

// watchMemory samples the controller's anonymous RSS, of which Linux keeps no peak. stop returns the highest in MiB.
func (p *process) watchMemory() (stop func() float64) {
	var peak float64
	var sampling sync.WaitGroup
	stopped := make(chan struct{})
	sampling.Go(func() {
		defer GinkgoRecover()
		wait.Until(func() { peak = max(peak, numberIn(p.procFile("status"), `RssAnon:\s+(\d+) kB`)/(1<<10)) }, 20*time.Millisecond, stopped)
	})
	return func() float64 {
		close(stopped)
		sampling.Wait()
		return peak
	}
}

func explainStandstill(s *shoot.Shoot, phases map[v1alpha1.MachinePhase]int) string {
	return fmt.Sprintf("No Machine has changed its phase for %s, so this run gives no figure; run it again. The phases are %v, and these MachineSets are frozen: %q. "+
		"docs/performance.md explains the known cause.", standstill, phases, s.Run("get", "machinesets", "--selector=freeze=True", "--output=name"))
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
