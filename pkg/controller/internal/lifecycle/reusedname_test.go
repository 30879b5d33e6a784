package lifecycle_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var _ = Describe("A Machine that has the name of one whose deletion the library has not forgotten", func() {
	// replace takes a Machine away between two steps of its deletion, and makes another of its name.
	replace := func(h *host, name string) {
		GinkgoHelper()
		h.addMachine(name)
		Eventually(h.machine(name)).Should(inPhase(v1alpha1.MachineAvailable))
		h.deleteMachine(name)
		Eventually(logs).Should(gbytes.Say(`termination queue "\S+/` + name + `" after 5s`))
		_, _ = h.Store.API.Machines(h.Store.Namespace).Patch(h.ctx, name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{}) // it may be gone already
		Eventually(h.machine(name)).Should(BeNil())
		h.addMachine(name)
	}

	It("is terminated by the library", func() {
		h := newHost().startBare()
		replace(h, "first")
		Eventually(h.machine("first")).Should(And(inPhase(v1alpha1.MachineTerminating), HaveField("DeletionTimestamp", BeNil())))
	})

	It("is left alone with the shim, and can still be deleted", func() {
		h := newHost().startShimmed()
		replace(h, "second")
		Eventually(logs).Should(gbytes.Say("has the name of a Machine that was"))
		Eventually(logs).Should(gbytes.Say(`/second": Not doing work because it is not found`))
		Eventually(h.machine("second")).Should(inPhase(v1alpha1.MachineAvailable))

		h.deleteMachine("second")
		Eventually(h.machine("second")).Should(BeNil())
	})
})
