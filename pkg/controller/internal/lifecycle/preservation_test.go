package lifecycle_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("The end of a preservation", func() {
	preserved := HaveField("Status.CurrentStatus.PreserveExpiryTime", Not(BeNil()))
	// begin returns once the library has put the Machine off for ten minutes.
	begin := func(start func(*host) *host) *host {
		h := newHost().withTarget()
		h.Settings.SafetyOptions.MachinePreserveTimeout.Duration = 3 * time.Second
		h.addJoined("worker", v1alpha1.CurrentStatus{Phase: v1alpha1.MachineRunning, LastUpdateTime: metav1.Now()}, func(m *v1alpha1.Machine) {
			m.Annotations = map[string]string{machineutils.PreserveMachineAnnotationKey: machineutils.PreserveMachineAnnotationValueNow}
		})
		start(h)
		Eventually(logs.Contents).Should(ContainSubstring(h.Store.Namespace + `/worker" after 10m0s`))
		return h
	}

	It("goes unnoticed by the library", func() {
		h := begin((*host).startBare)
		Eventually(h.machine("worker")).Should(And(preserved, Satisfy(machineutils.IsPreservationExpired)))
		Consistently(h.machine("worker")).Should(preserved)
	})

	It("wakes the library with the shim", func() {
		h := begin((*host).startShimmed)
		Eventually(h.machine("worker")).Should(And(Not(preserved), Not(HaveField("Annotations", HaveKey(machineutils.PreserveMachineAnnotationKey)))))
	})
})
