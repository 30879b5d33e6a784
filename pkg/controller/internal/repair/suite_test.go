package repair_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcmoptions "github.com/gardener/machine-controller-manager/pkg/util/provider/app/options"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/repair"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/safety"
)

func TestRepair(t *testing.T) { looptest.RunSpecs(t, "Repair") }

const (
	resetAfter = 3 * time.Minute
	// moment is enough for a request to VCD and its task.
	moment = 10 * time.Second
	// untilFrozen is enough for the safety loop to freeze, or to thaw.
	untilFrozen = 2 * time.Minute
)

var event = looptest.Event

// world runs the repair loop with the gates of a real safety loop. Its class is called "pool".
type world struct {
	*looptest.World
	// settings take effect at the next start.
	settings repair.Settings
	loop     *repair.Loop
	// wakes counts how often the loop has woken MCM.
	wakes atomic.Int32
}

// it declares a spec in which the loop runs with the defaults of its flags, and has a healthy Machine called "a".
func it(text string, body func(w *world)) {
	It(text, Offset(1), func() {
		looptest.Run(func(inner *looptest.World) {
			w := &world{World: inner, settings: repair.Settings{Enabled: true, ResetAfter: resetAfter, Attempts: 2, ForgetAfter: 30 * time.Minute, MaxConcurrentResets: 2}}
			w.AddClass("pool")
			w.AddNodes("pool", "a")
			w.Start(w.setUp)
			w.Wait(moment)
			body(w)
		})
	})
}

func (w *world) setUp() {
	gates := safety.New(w.Store, w.Driver, mcmoptions.NewMCServer().SafetyOptions, w.Metrics)
	looptest.Watch(w.Informers.Classes, gates.ClassChanged)
	looptest.Watch(w.Informers.Secrets, gates.SecretChanged)
	w.Go(gates.Run)

	w.loop = repair.New(repair.Config{
		Settings: w.settings, Store: w.Store, Driver: w.Driver, Metrics: w.Metrics,
		Nodes: w.Informers.Nodes.Lister(), NodesSynced: w.Informers.Nodes.Informer().HasSynced, Deployments: w.Informers.Deployments.Lister(),
		Frozen:        gates.Gate(safety.Seed, safety.Shoot, safety.VCD, safety.NoPause),
		Unreplaceable: gates.Gate(safety.ValidClass, safety.VCDAnswering, safety.NoPause),
		Wake:          func(*v1alpha1.Machine) { w.wakes.Add(1) },
	})
	looptest.Watch(w.Informers.Machines, w.loop.MachineChanged)
	looptest.Watch(w.Informers.Classes, w.loop.ClassChanged)
	looptest.Watch(w.Informers.Nodes, w.loop.NodeChanged)
	w.Go(w.loop.Run)
}

// setReady does what Kubernetes and MCM do when a kubelet falls silent, or reports again.
func (w *world) setReady(name string, ready corev1.ConditionStatus, phase v1alpha1.MachinePhase) {
	looptest.EditStatus(w.Nodes(), name, func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.Now()}}
	})
	w.SetPhase(name, phase)
}

// breakVMs does something to each VM, such as w.VCD.Hang, which takes its Node down. It then lets a moment pass.
func (w *world) breakVMs(how func(name string) error, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(how(name)).To(Succeed())
		w.setReady(name, corev1.ConditionUnknown, v1alpha1.MachineUnknown)
	}
	w.Wait(moment)
}

func (w *world) nodeRecovers(name string) {
	w.setReady(name, corev1.ConditionTrue, v1alpha1.MachineRunning)
}

func (w *world) refuse(path string, status int) {
	GinkgoHelper()
	Expect(w.VCD.AddFault(vcdsim.Fault{Path: path, Effect: vcdsim.Refuse, Status: status})).To(Succeed())
}

func (w *world) annotate(name, key, value string) {
	looptest.Edit(w.Machines(), name, func(machine *v1alpha1.Machine) { metav1.SetMetaDataAnnotation(&machine.ObjectMeta, key, value) })
}

func (w *world) machine(name string) *v1alpha1.Machine { return looptest.Get(w.Machines(), name) }
func (w *world) history(name string) record.Repairs    { return record.RepairsOf(w.machine(name)) }

// restarts counts how often a VM has been powered on or reset since its first boot.
func (w *world) restarts(name string) int { return w.VM(name).Boots - 1 }

// healthClock is the time that MCM is shown for the Machine.
func (w *world) healthClock(name string) time.Time { return w.loop.HealthClock(w.machine(name)) }
