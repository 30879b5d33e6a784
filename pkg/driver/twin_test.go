package driver_test

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

const identityKey = api.Prefix + "identity"

// withTarget gives the shoot an API server of its own, and so an identity. Without one it marks things as the first release did.
func (w *world) withTarget() *world {
	w.options.Target = drivertest.NewTarget()
	w.restart()
	return w
}

// twin returns another shoot that is made, a minute later, from a backup of this one's class and of these Machines.
func (w *world) twin(machines ...string) *world {
	time.Sleep(time.Minute)
	twin := newWorld(w.root, w.Simulator, namespace).withTarget()
	w.class.DeepCopyInto(twin.class)
	twin.class.CreationTimestamp = metav1.Now()
	for _, name := range machines {
		twin.edit(name, func(m *v1alpha1.Machine) {
			w.machine(name).DeepCopyInto(m)
			m.CreationTimestamp = metav1.Now()
		})
	}
	return twin
}

func (w *world) tendMarks() driver.Clash {
	GinkgoHelper()
	return must(w.driver.TendMarks(w.ctx, w.class, w.secret, 0, true))
}

// takeOver runs the command that the clash names, and returns the Secret that it has changed.
func (w *world) takeOver() *corev1.Secret {
	GinkgoHelper()
	pair := regexp.MustCompile(`'(\S+)=(\S+)'$`).FindStringSubmatch(w.tendMarks().Message)
	secrets := w.options.Target.CoreV1().Secrets("kube-system")
	secret := must(secrets.Get(w.ctx, identity.SecretName, metav1.GetOptions{}))
	secret.Annotations[pair[1]] = pair[2]
	return must(secrets.Update(w.ctx, secret, metav1.UpdateOptions{}))
}

// tendAll makes one pass of each loop that keeps a ledger on the class.
func (w *world) tendAll() {
	GinkgoHelper()
	must(w.driver.TendStandbys(w.ctx, w.class, w.secret, true, func(text string) error {
		w.AnnotateClass(api.AnnotationStandbys, text)
		return nil
	}))
	w.AnnotateClass(api.AnnotationVApps, must(w.driver.TendVApps(w.ctx, w.class, w.secret)))
	Expect(w.driver.SweepVApps(w.ctx, w.class, w.secret)).To(Succeed())
	rules := w.driver.Rules()
	for _, id := range w.rules {
		if _, wanted := rules[id]; !wanted {
			rules[id] = driver.Rule{}
		}
	}
	w.rules = nil
	for id, rule := range rules {
		must(w.driver.SetRule(w.ctx, w.class, w.secret, id, rule, func() error { return nil }))
		w.rules = append(w.rules, id)
	}
}

var _ = Describe("A cluster that is made from a copy of another", func() {
	// first has two Machines, a standby and a rule, all older than the creation timeout.
	first := func(w *world, identified bool) {
		GinkgoHelper()
		if identified {
			w.withTarget()
		}
		w.set(spec{"standby": 1, "antiAffinity": "preferred"})
		Expect(together(names(2), w.create)).To(BeEmpty())
		w.tendAll()
		time.Sleep(2 * creationTimeout)
		Expect(w.VMs()).To(HaveLen(3))
		Expect(w.AffinityRules()).To(HaveLen(1))
	}

	for _, identified := range []bool{true, false} {
		made := map[bool]string{true: "with an ID", false: "as the first release did"}[identified]

		inBothLayouts("changes nothing that the other has made "+made+", and is told of the clash", vcdsim.Config{}, func(w *world) {
			first(w, identified)
			vms, vApps, rules := w.VMs(), w.VApps(), w.AffinityRules()

			twin := w.twin(names(2)...)
			twin.rules = w.rules
			twin.set(spec{"standby": 0})
			twin.tendAll()
			Expect(twin.class.Annotations).To(HaveEach(BeEmpty()), "the copied ledgers are dropped")
			Expect(twin.tendMarks()).To(And(HaveField("VMs", 3), HaveField("Message", ContainSubstring("give this one another providerSpec.cluster"))))

			Expect(twin.driver.Reset(twin.ctx, twin.machine("worker-000"), twin.class, twin.secret)).To(MatchError(ContainSubstring("another cluster has made")))
			Expect(twin.delete("worker-000")).To(failWith(codes.FailedPrecondition, "another cluster has made"))
			twin.forget("worker-000")
			twin.forget("worker-001")
			Expect(twin.list()).To(BeEmpty())
			twin.class.DeletionTimestamp = new(metav1.Now())
			twin.tendAll()

			Expect(w.VMs()).To(Equal(vms))
			Expect(w.VApps()).To(Equal(vApps))
			Expect(w.AffinityRules()).To(Equal(rules))
		})

		it("takes over, by the command that it is told, what the other has made "+made, func(w *world) {
			first(w, identified)
			rebuilt := w.twin("worker-000")
			secret := rebuilt.takeOver()

			By("giving nothing to a third cluster that has a copy of that Secret")
			third := w.twin()
			must(third.options.Target.CoreV1().Secrets("kube-system").Create(w.ctx, secret, metav1.CreateOptions{}))
			Expect(third.tendMarks().VMs).To(Equal(3))

			Expect(rebuilt.tendMarks()).To(BeZero())
			Expect(rebuilt.delete("worker-000")).To(Succeed())
			Expect(rebuilt.list()).To(ConsistOf("worker-001"))
		})
	}

	it("takes over the vApp of an upgraded VM too, which has no ID", func(w *world) {
		w.set(spec{"vAppName": nil})
		Expect(w.create("worker")).To(Succeed())
		w.withTarget().joined("worker")
		w.tendMarks()
		rebuilt := w.twin("worker")
		rebuilt.takeOver()
		time.Sleep(time.Minute)
		Expect(rebuilt.delete("worker")).To(Succeed())
		Expect(w.VApps()).To(BeEmpty())
	})

	it("has VMs, standbys, a rule and orphans of its own beside the other's", func(w *world) {
		first(w, true)
		twin := w.twin()
		By("putting nothing into the other's vApp")
		Expect(twin.driver.Check(twin.ctx, twin.class, twin.secret)).To(HaveField("Warnings", ContainElement(ContainSubstring(`vApp "dev" was made by another cluster`))))
		Expect(twin.create("twin-a")).To(failWith(codes.FailedPrecondition, `vApp "dev" was made by another cluster`))
		_, err := twin.driver.TendStandbys(twin.ctx, twin.class, twin.secret, true, func(string) error { return nil })
		Expect(err).To(MatchError(ContainSubstring(`vApp "dev" was made by another cluster`)))
		Expect(w.VMs()).To(HaveLen(3))

		twin.set(spec{"vAppName": "twin"})
		Expect(together([]string{"twin-a", "twin-b"}, twin.create)).To(BeEmpty())
		twin.tendAll()
		Expect(w.Stats().Clones).To(Equal(6), "no standby of the other's is claimed")
		Expect(w.AffinityRules()).To(HaveLen(2))
		Expect(twin.list()).To(ConsistOf("twin-a", "twin-b"))
		Expect(w.list()).To(ConsistOf(names(2)))

		w.set(spec{"cluster": "renamed"})
		Expect(w.driver.Check(w.ctx, w.class, w.secret)).To(HaveField("Warnings", BeEmpty()))
	})

	it("inherits nothing on account of a Machine of its own that has lost its placement", func(w *world) {
		first(w, false)
		twin := w.twin()
		Expect(twin.create("twin-a")).To(Succeed())
		twin.joined("twin-a")
		twin.edit("twin-a", func(m *v1alpha1.Machine) { m.Annotations = nil })
		Expect(twin.status("twin-a")).Error().NotTo(HaveOccurred())
		time.Sleep(time.Minute)
		Expect(twin.list()).To(ConsistOf("twin-a"))
	})

	it("inherits nothing on account of a restored Machine of the fork, but keeps that one's VM", func(w *world) {
		first(w, false)
		forked := w.addVM(vcdsim.VM{Name: "old-worker", Status: "POWERED_ON"})
		twin := w.twin()
		twin.edit("old-worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "fptcloud://" + forked.ID })
		Expect(twin.status("old-worker")).Error().To(failWith(codes.FailedPrecondition, "is no Node of this cluster"))
		twin.joined("old-worker")
		Expect(twin.status("old-worker")).Error().NotTo(HaveOccurred())
		Expect(twin.list()).To(BeEmpty())
	})

	it("leaves an upgraded VM alone though it has no target cluster itself", func(w *world) {
		first(w, false)
		w.withTarget().joined("worker-000")
		w.tendMarks()
		twin := w.twin("worker-000")
		twin.options.Target = nil
		twin.restart()
		Expect(twin.delete("worker-000")).To(failWith(codes.FailedPrecondition, "another cluster has made"))
	})

	it("claims no VM that may have been handed to the other, and renews no lease of the other's", func(w *world) {
		w.SetMaxLease(4 * time.Hour)
		first(w, true)
		offered := w.addVM(vcdsim.VM{Name: "offered"})
		Expect(w.Tag("offered", api.Prefix+"hand-over", namespace+"/dev/pool/"+offered.ID)).To(Succeed())
		twin := w.twin("worker-000")
		twin.set(spec{"vAppName": nil, "standby": 0, "vCPU": nil, "ram": nil})
		Expect(twin.create("twin-a")).To(Succeed())
		Expect(twin.cluster.Progress).NotTo(ContainElement(HavePrefix("VMClaimed")))
		Expect(twin.cluster.Events).NotTo(ContainElement(HavePrefix("HandOverRefused")))

		Expect(twin.delete("twin-a")).To(Succeed())
		time.Sleep(2 * time.Hour)
		renewals := func() int {
			const route = "PUT /api/vApp/vapp-{id}/leaseSettingsSection/"
			before := w.Stats().ByRoute[route]
			_, _, err := twin.driver.RenewLeases(twin.ctx, twin.class, twin.secret)
			Expect(err).NotTo(HaveOccurred())
			return w.Stats().ByRoute[route] - before
		}
		Expect(renewals()).To(BeZero())

		By("renewing that of its own node, as after the loss of its identity")
		twin.joined("worker-000")
		Expect(renewals()).To(Equal(1))
	})

	it("is seen by the check of its files", func(w *world) {
		first(w, true)
		files := newWorld(w.root, w.Simulator, namespace)
		Expect(files.driver.Preflight(w.ctx, files.class, files.secret, 1)).To(ContainElement(And(
			HaveField("Check", "owner"), HaveField("Result", driver.Warn), HaveField("Message", ContainSubstring("3 VMs")))))
	})
})

var _ = Describe("A cluster's identity", func() {
	it("goes to an older VM only once a Machine and a Node both name it", func(w *world) {
		Expect(together(names(2), w.create)).To(BeEmpty())
		w.withTarget().joined("worker-000")
		Expect(w.tendMarks()).To(BeZero())
		Expect(w.vm("worker-000").Metadata).To(HaveKeyWithValue(identityKey, HaveLen(16)))
		Expect(w.vm("worker-001").Metadata).NotTo(HaveKey(identityKey))
		Expect(w.delete("worker-001")).To(Succeed(), "the Machine is older than its placement, and so no copy")
	})

	for _, identified := range []bool{true, false} {
		it(fmt.Sprint("outlasts a control plane that is moved, and then has no Machine; VMs with an ID: ", identified), func(w *world) {
			if identified {
				w.withTarget()
			}
			Expect(together(names(2), w.create)).To(BeEmpty())
			moved := w.twin(names(2)...)
			if identified {
				moved.options.Target = w.options.Target
				moved.restart()
			}
			moved.joined("worker-000")
			Expect(moved.delete("worker-000")).To(Succeed())
			moved.forget("worker-001")
			moved.restart()
			Expect(moved.list()).To(ConsistOf("worker-001"))
		})
	}

	it("is of no use to anybody until it is known what the cluster has inherited", func(w *world) {
		w.set(spec{"standby": 1})
		w.tendAll()
		refuse := true
		w.withTarget().options.Target.(*fake.Clientset).PrependReactor("create", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
			isRecord := action.(clienttesting.CreateAction).GetObject().(*corev1.Secret).Name != identity.SecretName
			return refuse && isRecord, nil, errors.New("etcd is busy")
		})
		for range 2 {
			Expect(w.driver.Identify(w.ctx)).To(MatchError(ContainSubstring("etcd is busy")))
		}
		refuse = false
		w.tendAll()
		Expect(w.Stats().Clones).To(Equal(1))
	})

	it("keeps orphans without an ID once another cluster is seen to have the same name", func(w *world) {
		Expect(together(names(2), w.create)).To(BeEmpty())
		w.withTarget().forget("worker-001")
		Expect(w.list()).To(ContainElement("worker-001"))
		Expect(w.twin().create("twin-a")).To(Succeed())
		time.Sleep(time.Minute)
		Expect(w.list()).NotTo(ContainElement("worker-001"))
	})
})

var _ = Describe("A Secret that is pointed at another address", func() {
	it("does not tell MCM that a Machine without a provider ID has no VM, and so no Node to delete", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		Expect(w.Vanish("worker")).To(Succeed())
		w.edit("worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID, m.DeletionTimestamp = "", new(metav1.Now()) })
		Expect(w.status("worker")).Error().To(failWith(codes.NotFound))
		w.setSecret("url", "restored.example.com")
		Expect(w.status("worker")).Error().To(failWith(codes.Unavailable, "restored.example.com"))
	})

	it("proves no VM gone there, unless that VCD has shown it", func(w *world) {
		Expect(together(names(3), w.create)).To(BeEmpty())
		Expect(w.Vanish("worker-000")).To(Succeed())
		w.setSecret("url", "restored.example.com")
		Expect(w.delete("worker-000")).To(failWith(codes.Unavailable, "has never shown it", "restored.example.com"))
		Expect(w.delete("worker-001")).To(Succeed())

		time.Sleep(time.Minute)
		w.tendMarks()
		Expect(w.Vanish("worker-002")).To(Succeed())
		Expect(w.delete("worker-002")).To(Succeed())
	})

	it("does not tell MCM that a deleted Machine without a provider ID has no Node to drain and remove", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.edit("worker", func(m *v1alpha1.Machine) { m.Spec.ProviderID, m.DeletionTimestamp = "", new(metav1.Now()) })
		Expect(w.Vanish("worker")).To(Succeed())
		w.setSecret("url", "restored.example.com")
		Expect(w.status("worker")).Error().To(failWith(codes.Unavailable, "has never shown it"))
		Expect(w.cluster.Events).To(ContainElement(HavePrefix("DeleteFailed: cannot prove that the VM is gone")))

		w.edit("worker", func(m *v1alpha1.Machine) { m.Annotations[api.AnnotationVMGone] = "true" })
		Expect(w.status("worker")).Error().To(failWith(codes.NotFound))
	})
})
