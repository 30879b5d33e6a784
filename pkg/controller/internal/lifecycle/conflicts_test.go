package lifecycle_test

import (
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var _ = Describe("A Machine whose change by somebody else does not reach the cache", func() {
	// begin returns the count of the library's updates, all of which conflict.
	begin := func(start func(*host) *host) func() int32 {
		h := newHost().freezeCache()
		var updates atomic.Int32
		h.Store.API = versioned.NewForConfigOrDie(intercepted(func(req *http.Request) error {
			if req.Method == http.MethodPut && strings.HasSuffix(req.URL.Path, "/machines/worker") {
				updates.Add(1)
			}
			return nil
		})).MachineV1alpha1()
		h.addMachine("worker", func(m *v1alpha1.Machine) { m.Finalizers = nil })
		h.startSeed()
		Eventually(h.Store.CachedMachines).Should(HaveLen(1))
		Expect(h.Store.API.Machines(h.Store.Namespace).Patch(h.ctx, "worker", types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		start(h)
		return updates.Load
	}

	It("is written again and again by the library", func() {
		Eventually(begin((*host).startBare)).Should(BeNumerically(">", 5))
	})

	It("waits for the cache with the shim", func() {
		updates := begin((*host).startShimmed)
		Eventually(updates).Should(BeNumerically(">", 0))
		Consistently(updates).Should(BeEquivalentTo(1))
	})
})
