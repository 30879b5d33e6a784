package lifecycle_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A cache that lags behind the library's writes", func() {
	begin := func(h *host) *host {
		h.freezeCache()
		h.addMachine("worker", func(m *v1alpha1.Machine) { m.Finalizers = nil })
		return h
	}

	It("makes it repeat a step", func() {
		begin(newHost()).startBare()
		Eventually(logs.Contents).Should(ContainSubstring(`Failed to add finalizers for machine "worker"`))
	})

	It("does not with the shim", func() {
		h := begin(newHost()).startShimmed()
		Eventually(h.machine("worker")).Should(HaveField("Spec.ProviderID", Not(BeEmpty())))
	})
})
