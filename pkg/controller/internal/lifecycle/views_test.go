package lifecycle_test

import (
	"context"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("A class without nodeTemplate", func() {
	It("makes the library panic", func() {
		h := newHost().startBare()
		h.addClass("class", nil)
		h.addMachine("worker")
		Eventually(panics).Should(gbytes.Say("inconsistent label cardinality"))
	})

	It("works with the shim", func() {
		h := newHost().startShimmed()
		h.addClass("class", nil)
		h.addMachine("worker")
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineAvailable))
	})
})

var _ = Describe("A class with half a nodeTemplate", func() {
	half := &v1alpha1.NodeTemplate{Capacity: corev1.ResourceList{}, InstanceType: "small"}

	It("makes the library ignore its Machines", func() {
		h := newHost().startBare()
		h.addClass("class", half)
		h.addMachine("worker")
		Eventually(logs).Should(gbytes.Say("cannot reconcile machine worker: .*NodeTemplate"))
		Expect(h.driver.creates.Load()).To(BeZero())
	})

	It("works with the shim", func() {
		h := newHost().startShimmed()
		h.addClass("class", half)
		h.addMachine("worker")
		Eventually(h.machine("worker")).Should(inPhase(v1alpha1.MachineAvailable))
	})
})

var _ = Describe("A tombstone", func() {
	It("makes the library panic", func() {
		Expect(newHost().startBare().handlers.sendTombstone).To(Panic())
	})

	It("is harmless with the shim", func() {
		Expect(newHost().startShimmed().handlers.sendTombstone).NotTo(Panic())
	})
})

var _ = Describe("A create that annotates its Machine and then fails", func() {
	failing := func(h *host, own func(*v1alpha1.Machine) *v1alpha1.Machine) *host {
		h.driver.onCreate = func(ctx context.Context, req *mcm.CreateMachineRequest) error {
			if err := h.Store.Annotate(ctx, own(req.Machine), "placed", "here"); err != nil {
				return err
			}
			return status.Error(codes.ResourceExhausted, fmt.Sprint("full at attempt ", h.driver.creates.Load()))
		}
		h.addMachine("worker")
		return h
	}

	It("has its error dropped by the library, and is run again", func() {
		h := failing(newHost(), (*v1alpha1.Machine).DeepCopy).startBare()
		Eventually(h.machine("worker")).Should(HaveField("Status.LastOperation.Description", MatchRegexp("full at attempt [2-9]")))
	})

	It("has its first error saved with the shim", func() {
		h := failing(newHost(), func(m *v1alpha1.Machine) *v1alpha1.Machine { return m }).startShimmed()
		Eventually(h.machine("worker")).Should(HaveField("Status.LastOperation.Description", ContainSubstring("full at attempt 1")))
	})
})
