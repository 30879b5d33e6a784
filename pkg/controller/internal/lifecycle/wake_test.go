package lifecycle_test

import (
	"context"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
)

var _ = Describe("A mended Secret", func() {
	// The library would try again after 3 minutes, which no spec waits for.
	mend := func(h *host, start func(*host) *host) *host {
		h.driver.onCreate = func(_ context.Context, req *mcm.CreateMachineRequest) error {
			if string(req.Secret.Data["password"]) != "second" {
				return status.Error(codes.Unauthenticated, "wrong password")
			}
			return nil
		}
		h.addMachine("worker")
		start(h)
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineCrashLoopBackOff))
		h.awaitQuiet()
		h.setSecret("second")
		return h
	}

	It("goes unnoticed by the library", func() {
		h := mend(newHost(), (*host).startBare)
		Consistently(h.machine("worker")).Should(inPhase(v1alpha1.MachineCrashLoopBackOff))
	})

	It("is tried at once with the shim", func() {
		h := mend(newHost(), (*host).startShimmed)
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineAvailable))
	})
})

var _ = Describe("A Machine that has just got its finalizer", func() {
	// A create that never ends keeps the library from changing the spec, which would wake it too.
	begin := func(h *host, start func(*host) *host) (wakeUp string) {
		h.driver.onCreate = func(context.Context, *mcm.CreateMachineRequest) error { select {} }
		h.addMachine("worker", func(m *v1alpha1.Machine) { m.Finalizers = nil })
		start(h)
		return h.Store.Namespace + `/worker", reason: handling machine object UPDATE event`
	}

	It("waits for the library's timer", func() {
		wakeUp := begin(newHost(), (*host).startBare)
		Eventually(logs.Contents).Should(And(ContainSubstring(`/worker" after 5s`), ContainSubstring(`Skipping other non-spec updates for machine "worker"`)))
		Expect(logs.Contents()).NotTo(ContainSubstring(wakeUp))
	})

	It("wakes the library with the shim", func() {
		wakeUp := begin(newHost(), (*host).startShimmed)
		Eventually(logs.Contents).Should(ContainSubstring(wakeUp))
	})
})

var _ = Describe("The steps of a deletion", func() {
	wakeUps := func(h *host) int {
		return strings.Count(string(logs.Contents()), h.Store.Namespace+`/worker", reason: handling terminating machine object UPDATE event`)
	}
	begin := func(h *host) *host {
		h.addMachine("worker")
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineAvailable))
		h.deleteMachine("worker")
		return h
	}

	It("each wait for the library's timer", func() {
		h := begin(newHost().startBare())
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineTerminating))
		Eventually(logs).Should(gbytes.Say(`termination queue ".*/worker" after 5s`))
		Expect(wakeUps(h)).To(Equal(1))
	})

	It("each wake the library with the shim", func() {
		h := begin(newHost().startShimmed())
		Eventually(h.machine("worker")).Should(BeNil())
		Expect(wakeUps(h)).To(BeNumerically(">", 3))
	})
})

var _ = Describe("A lost class that comes back while a Running Machine is being deleted", func() {
	begin := func(start func(*host) *host) *host {
		h := newHost().withTarget()
		h.addJoined("worker", v1alpha1.CurrentStatus{Phase: v1alpha1.MachineRunning, LastUpdateTime: metav1.Now()})
		classes := h.Store.API.MachineClasses(h.Store.Namespace)
		Expect(classes.Patch(h.ctx, "class", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		Expect(classes.Delete(h.ctx, "class", metav1.DeleteOptions{})).To(Succeed())
		h.deleteMachine("worker")
		if start(h); h.shims != nil {
			Expect(h.Classes.Informer().AddEventHandler(queue.OnChange(h.shims.ClassChanged))).Error().NotTo(HaveOccurred())
		}
		Eventually(logs.Contents).Should(ContainSubstring(h.Store.Namespace + `/worker" after 10m0s`))

		template, _ := nodetemplate.Complete(&v1alpha1.MachineClass{})
		h.addClass("class", template)
		return h
	}

	It("goes unnoticed by the library", func() {
		Consistently(begin((*host).startBare).machine("worker")).Should(inPhase(v1alpha1.MachineRunning))
	})

	It("lets the deletion go on with the shim", func() {
		Eventually(begin((*host).startShimmed).machine("worker")).Should(BeNil())
	})
})
