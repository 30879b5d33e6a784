package waits_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/options"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/waits"
)

func TestWaits(t *testing.T) { looptest.RunSpecs(t, "Waits") }

const (
	reportAfter      = 2 * time.Minute
	healthTimeout    = 10 * time.Minute
	drainTimeout     = 2 * time.Hour
	loadBalancerWait = 5 * time.Minute
	// nextCheck is the loop's period.
	nextCheck  = 5 * time.Second
	noDeadline = time.Duration(0)
)

// world runs the waits loop. It has a class called "pool", and a new Machine called "a".
type world struct {
	*looptest.World
	// config is what the other loops tell this one. A change takes effect at the next start.
	config waits.Config
}

func newWorld(inner *looptest.World) *world {
	w := &world{World: inner, config: waits.Config{VCDFrozen: inner.Frozen, ShootFrozen: func(string) error { return nil }}}
	w.AddClass("pool")
	w.addMachine("a", "workers")
	return w
}

func (w *world) start() *world {
	w.Start(func() {
		config := w.config
		config.Store, config.Metrics, config.After, config.JoinDeadline = w.Store, w.Metrics, reportAfter, w.Driver.JoinDeadline
		config.Timeouts = options.SafetyOptions{MachineHealthTimeout: metav1.Duration{Duration: healthTimeout}, MachineDrainTimeout: metav1.Duration{Duration: drainTimeout}}
		config.Pods, config.Budgets = w.Informers.Target.Core().V1().Pods().Lister(), w.Informers.Target.Policy().V1().PodDisruptionBudgets().Lister()
		config.Nodes, config.LoadBalancerWait = w.Informers.Target.Core().V1().Nodes().Lister(), loadBalancerWait
		l := waits.New(config)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		looptest.Watch(w.Informers.Nodes, l.NodeChanged)
		w.Go(l.Run)
	})
	return w
}

func (w *world) addMachine(name, deployment string) {
	machine := looptest.NewMachine(name, "pool")
	machine.Labels = map[string]string{"name": deployment, v1alpha1.NodeLabelKey: name}
	machine.Finalizers = []string{"example.com/slow"}
	looptest.Create(w.Machines(), machine)
}

func (w *world) setLastOperation(name string, last v1alpha1.LastOperation) {
	looptest.EditStatus(w.Machines(), name, func(machine *v1alpha1.Machine) { machine.Status.LastOperation = last })
}

func (w *world) setOwn(own v1alpha1.MachineConfiguration) {
	looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { machine.Spec.MachineConfiguration = &own })
}

// deleteAt deletes Machine "a", and puts its deletion at the given step.
func (w *world) deleteAt(step string) {
	looptest.Delete(w.Machines(), "a")
	w.setLastOperation("a", v1alpha1.LastOperation{Description: step})
}

// addPod adds a pod on Node "a", with the label app=name.
func (w *world) addPod(name string, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop", Labels: map[string]string{"app": name}}, Spec: corev1.PodSpec{NodeName: "a"}}
	for _, edit := range edits {
		edit(pod)
	}
	looptest.Create(w.TargetClient().CoreV1().Pods("shop"), pod)
}

func (w *world) addBudget(name, app string, allowed int32) {
	looptest.Create(w.TargetClient().PolicyV1().PodDisruptionBudgets("shop"), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}

// reported returns the wait in the annotation of Machine "a", or nil.
func (w *world) reported() *waiting.Wait {
	return waiting.Decode(looptest.Get(w.Machines(), "a").Annotations[api.AnnotationWaiting])
}

var outOfQuota = v1alpha1.LastOperation{State: v1alpha1.MachineStateFailed, ErrorCode: "ResourceExhausted", Description: "the VM quota is used up"}

var _ = DescribeTable("A Machine says in an annotation, an Event and a metric that it waits",
	func(reason waiting.Reason, eventType string, timeout time.Duration, text string, arrange func(*world)) {
		looptest.Run(func(inner *looptest.World) {
			w, began := newWorld(inner), time.Now()
			arrange(w)
			w.start().Wait(reportAfter)

			wait := w.reported()
			Expect(wait).To(And(HaveField("For", reason), HaveField("Since", BeTemporally("==", began)), HaveField("Message", MatchRegexp(text))))
			if timeout == noDeadline {
				Expect(wait.Deadline).To(BeZero())
			} else {
				Expect(wait.Deadline).To(BeTemporally("==", began.Add(timeout)))
			}
			Expect(w.Events()).To(ContainElement(eventType + " Waiting Machine/a: " + wait.String()))
			Expect(w.Metric("mcm_vcd_waiting_machines")).To(HaveKeyWithValue("class=pool,reason="+string(reason), 1.0))
		})
	},
	Entry("for its VM", waiting.Creation, "Normal", looptest.CreationTimeout, "clone, set up and start", func(*world) {}),
	Entry("for its VM, even during a pause", waiting.Creation, "Normal", looptest.CreationTimeout, "clone", func(w *world) { w.Pause("pool", time.Hour) }),
	Entry("for another attempt, if its class is invalid and its Secret missing", waiting.Creation, "Normal", looptest.CreationTimeout, "another attempt.*is invalid", func(w *world) {
		w.SetClass("pool", `"catalogName": ""`)
		w.DeleteSecret()
		w.setLastOperation("a", v1alpha1.LastOperation{State: v1alpha1.MachineStateFailed, Description: "the class is invalid"})
	}),
	Entry("for quota", waiting.Capacity, "Warning", looptest.CreationTimeout, "room in VCD.*quota", func(w *world) { w.setLastOperation("a", outOfQuota) }),
	Entry("for VCD", waiting.VCD, "Warning", looptest.CreationTimeout, "cannot be reached", func(w *world) { w.Freeze() }),
	Entry("for the shoot", waiting.Shoot, "Warning", noDeadline, "the shoot's API server", func(w *world) {
		w.config.ShootFrozen = func(string) error { return errors.New("down") }
	}),
	Entry("for its class", waiting.Class, "Warning", noDeadline, `"pool", which does not exist`, func(w *world) { looptest.Delete(w.Classes(), "pool") }),

	Entry("for VMware Tools", waiting.VMwareTools, "Warning", looptest.CreationTimeout, "open-vm-tools. The VM is powered on", func(w *world) {
		w.SetPhase("a", v1alpha1.MachinePending)
		w.config.BootProgress = func(string) (string, bool) { return "The VM is powered on", true }
	}),
	Entry("for its Node to register", waiting.Join, "Warning", looptest.CreationTimeout, "bootstrap token in the user data.*VMware Tools is running", func(w *world) {
		w.SetPhase("a", v1alpha1.MachinePending)
		w.config.BootProgress = func(string) (string, bool) { return "VMware Tools is running", false }
	}),
	Entry("for its new Node to become Ready", waiting.NodeReady, "Warning", looptest.CreationTimeout, "has registered", func(w *world) {
		w.SetPhase("a", v1alpha1.MachinePending)
		looptest.EditStatus(w.Machines(), "a", func(machine *v1alpha1.Machine) {
			machine.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady}}
		})
	}),
	Entry("for a GPU", waiting.GPU, "Normal", noDeadline, "no GPU yet", func(w *world) {
		w.SetPhase("a", v1alpha1.MachineRunning)
		w.config.GPUWait = func(machine *v1alpha1.Machine) *waiting.Wait {
			return &waiting.Wait{For: waiting.GPU, Since: machine.CreationTimestamp.Time, Message: "no GPU yet"}
		}
	}),

	Entry("for its Node to recover", waiting.NodeReady, "Warning", healthTimeout, "at the deadline the Machine is replaced", func(w *world) { w.SetPhase("a", v1alpha1.MachineUnknown) }),
	Entry("for a repair, since the Node's time and not one that MCM was shown", waiting.Hold, "Normal", noDeadline, "since it is being repaired", func(w *world) {
		w.config.Held = func(string) string { return "it is being repaired" }
		looptest.EditStatus(w.Machines(), "a", func(machine *v1alpha1.Machine) {
			machine.Status.CurrentStatus = v1alpha1.CurrentStatus{Phase: v1alpha1.MachineUnknown, LastUpdateTime: metav1.NewTime(time.Now().Add(time.Minute))}
			machine.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}}
		})
	}),
	Entry("for VCD, which holds its replacement", waiting.VCD, "Warning", noDeadline, "not replaced for now", func(w *world) {
		w.SetPhase("a", v1alpha1.MachineUnknown)
		w.config.Held = func(string) string { return "VCD cannot be reached" }
		w.Freeze()
	}),
	Entry("without a health timeout", waiting.Hold, "Normal", noDeadline, "disableHealthTimeout", func(w *world) {
		w.SetPhase("a", v1alpha1.MachineUnknown)
		w.setOwn(v1alpha1.MachineConfiguration{DisableHealthTimeout: new(true)})
	}),
	Entry("for its turn to be replaced, after its own health timeout", waiting.Replacement, "Warning", noDeadline, "its turn.*look at Machine leaving, Machine new$", func(w *world) {
		w.SetPhase("a", v1alpha1.MachineUnknown)
		w.setOwn(v1alpha1.MachineConfiguration{MachineHealthTimeout: &metav1.Duration{Duration: time.Minute}})
		for name, deployment := range map[string]string{"new": "workers", "leaving": "workers", "no-room": "workers", "stranger": "others"} {
			w.addMachine(name, deployment)
		}
		looptest.Delete(w.Machines(), "leaving")
		w.setLastOperation("no-room", outOfQuota)
	}),

	Entry("for the pods that a drain removes", waiting.Drain, "Normal", drainTimeout, "remove pod shop/p1, pod shop/p2, pod shop/p3, and 1 more$", func(w *world) {
		w.deleteAt(machineutils.InitiateDrain)
		for _, name := range []string{"p4", "p3", "p2", "p1"} {
			w.addPod(name)
		}
		w.addBudget("lenient", "p1", 1)
	}),
	Entry("for volumes, if only pods are left that a drain ignores", waiting.Drain, "Normal", drainTimeout, "no pod is left", func(w *world) {
		w.deleteAt(machineutils.InitiateDrain)
		w.addPod("elsewhere", func(pod *corev1.Pod) { pod.Spec.NodeName = "b" })
		w.addPod("finished", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		w.addPod("daemon", func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		})
		w.addPod("static", func(pod *corev1.Pod) { pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"} })
	}),
	Entry("for a budget", waiting.Budget, "Warning", drainTimeout, "PodDisruptionBudget shop/keep-one keeps pod shop/db", func(w *world) {
		w.deleteAt(machineutils.InitiateDrain)
		w.addPod("db")
		w.addBudget("keep-one", "db", 0)
	}),
	Entry("for two budgets of one pod, though each allows its eviction", waiting.Budget, "Warning", drainTimeout, "shop/first keeps.*shop/second keeps", func(w *world) {
		w.deleteAt(machineutils.InitiateDrain)
		w.addPod("db")
		w.addBudget("first", "db", 1)
		w.addBudget("second", "db", 1)
	}),
	Entry("for its Node to leave the load balancers", waiting.LoadBalancer, "Normal", loadBalancerWait, "take the Node out of the load balancers", func(w *world) {
		w.deleteAt(machineutils.InitiateVMDeletion)
		looptest.Create(w.TargetClient().CoreV1().Nodes(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{
			api.AnnotationLoadBalanced: "10.0.0.2", api.AnnotationLeavingSince: time.Now().Format(time.RFC3339),
		}}})
	}),
	Entry("to be taken out of its endpoint", waiting.LoadBalancer, "Normal", loadBalancerWait, `endpoint "api"`, func(w *world) {
		w.deleteAt(machineutils.GetVMStatus)
		wait := &waiting.Wait{For: waiting.LoadBalancer, Since: time.Now(), Deadline: time.Now().Add(loadBalancerWait), Message: `Waiting to be taken out of endpoint "api"`}
		w.config.EndpointWait = func(*v1alpha1.Machine) *waiting.Wait { return wait }
	}),
	Entry("for its deletion, even while the shoot is down", waiting.Deletion, "Normal", noDeadline, "no VM is left behind. The vApp is busy", func(w *world) {
		w.deleteAt("The vApp is busy")
		w.config.ShootFrozen = func(string) error { return errors.New("down") }
	}),
	Entry("for VCD, to be deleted", waiting.VCD, "Warning", noDeadline, "cannot be reached", func(w *world) {
		w.deleteAt("")
		w.Freeze()
	}),
)

var _ = Describe("A wait", func() {
	looptest.It("is reported only from --report-waits-after until it ends", func(inner *looptest.World) {
		w := newWorld(inner).start()
		w.Wait(reportAfter - time.Second)
		Expect(w.reported()).To(BeNil())
		Expect(w.Events()).To(BeEmpty())

		w.Wait(time.Minute + time.Second)
		Expect(w.reported()).NotTo(BeNil())
		Expect(w.Metric("mcm_vcd_longest_wait_seconds")).To(Equal(map[string]float64{"class=pool,reason=creation": 180}))

		w.SetPhase("a", v1alpha1.MachineRunning)
		Expect(looptest.Get(w.Machines(), "a").Annotations).NotTo(HaveKey(api.AnnotationWaiting))
		Expect(w.Metric("mcm_vcd_waiting_machines")).To(BeEmpty())
	})

	looptest.It("gets a new Event for a new cause, but not for new details or after a restart", func(inner *looptest.World) {
		w := newWorld(inner).start()
		w.Wait(reportAfter)
		w.setLastOperation("a", v1alpha1.LastOperation{State: v1alpha1.MachineStateFailed, Description: "the clone has failed"})
		w.Restart()
		w.Wait(time.Minute)
		Expect(w.reported().Message).To(ContainSubstring("the clone has failed"))
		Expect(w.Metric("mcm_vcd_waiting_machines")).To(HaveLen(1))
		Expect(w.Events()).To(HaveLen(1))

		w.Freeze()
		w.Wait(nextCheck)
		Expect(w.Events()).To(HaveLen(2))
	})

	looptest.It("for a budget is reported after seconds, anew for another budget, and no more once the Machine is gone", func(inner *looptest.World) {
		w := newWorld(inner).start()
		w.addPod("db")
		w.addBudget("first", "db", 0)
		w.deleteAt(machineutils.InitiateDrain)
		w.Wait(3 * nextCheck)
		w.addBudget("second", "db", 0)
		w.Wait(nextCheck)
		Expect(w.Events()).To(HaveExactElements(ContainSubstring("shop/first"), ContainSubstring("shop/second")))

		looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { machine.Finalizers = nil })
		Expect(w.Metric("mcm_vcd_waiting_machines")).To(BeEmpty())
	})

	looptest.It("is not reported for another provider's Machine", func(inner *looptest.World) {
		w := newWorld(inner)
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Provider = "AWS" })
		w.start().Wait(2 * reportAfter)
		Expect(w.reported()).To(BeNil())
	})
})
