package lifecycle_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heldBack is what the library logs when it leaves an unhealthy Machine for later. The libraries of
// earlier specs go on logging, so each spec gives its Machines a prefix of its own.
func heldBack(prefix string) OmegaMatcher {
	return MatchRegexp(`machine "` + prefix + `-\d" couldn't be marked FAILED`)
}

// addDead makes Machines whose health timeout has run out.
func (h *host) addDead(names ...string) *host {
	for _, name := range names {
		h.addJoined(name, v1alpha1.CurrentStatus{Phase: v1alpha1.MachineUnknown, LastUpdateTime: metav1.NewTime(time.Now().Add(-time.Hour))})
	}
	return h
}

func hasPhase(machine *v1alpha1.Machine) bool { return machine.Status.CurrentStatus.Phase != "" }

func (h *host) failed() (names []string) {
	list, err := h.Store.API.Machines(h.Store.Namespace).List(h.ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	for _, machine := range list.Items {
		if machine.Status.CurrentStatus.Phase == v1alpha1.MachineFailed {
			names = append(names, machine.Name)
		}
	}
	return names
}

var _ = Describe("Two dead Machines of a pool, while the cache is behind,", func() {
	It("are both failed by the library", func() {
		h := newHost().withTarget().freezeCacheOnce(hasPhase).addDead("dead-1", "dead-2").startBare()
		Eventually(h.failed).Should(HaveLen(2))
	})

	It("are failed one at a time with the shim", func() {
		h := newHost().withTarget().freezeCacheOnce(hasPhase).addDead("late-1", "late-2").startShimmed()
		Eventually(logs.Contents).Should(heldBack("late"))
		Expect(h.failed()).To(HaveLen(1))
	})
})
