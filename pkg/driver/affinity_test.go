package driver_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// setRules makes one pass of the affinity loop.
func (w *world) setRules() (err error) {
	rules := w.driver.Rules()
	for id := range rules {
		w.rules = append(w.rules, id)
	}
	for _, id := range w.rules {
		_, failure := w.driver.SetRule(w.ctx, w.class, w.secret, id, rules[id], func() error { return nil })
		err = errors.Join(err, failure)
	}
	return err
}

var _ = Describe("An anti-affinity rule", func() {
	it("is one for each pool, VDC and cluster, and is written only when it differs", func(w *world) {
		other := w.neighbour()
		for i, shoot := range []*world{w, other} {
			shoot.set(spec{"antiAffinity": "preferred", "vAppName": nil})
			Expect(together([]string{fmt.Sprint("a", i), fmt.Sprint("b", i)}, shoot.create)).To(BeEmpty())
		}
		w.set(spec{"vdc": vcdsim.OtherVDC})
		w.edit("alone", func(m *v1alpha1.Machine) { m.Labels["name"] = "another" })
		Expect(together([]string{"c0", "d0", "alone"}, w.create)).To(BeEmpty())
		Expect(errors.Join(w.setRules(), other.setRules(), w.setRules())).To(Succeed())

		Expect(w.AffinityRules()).To(ConsistOf(HaveField("VMs", ConsistOf("a0", "b0")), HaveField("VMs", ConsistOf("a1", "b1")), HaveField("VMs", ConsistOf("c0", "d0"))))
		Expect(w.AffinityRules()).To(HaveEach(And(HaveField("Name", HavePrefix("pool-")), HaveField("Mandatory", false))))
		Expect(w.Stats().ByRoute).NotTo(HaveKey(HavePrefix("PUT /api/vdc/")))
	})

	for _, m := range faultmatrix.All() {
		It("ends up right if any of its requests "+string(m), func() {
			for target, requests := 1, 1; target <= requests; target++ {
				inWorld(vcdsim.Config{Speed: 100}, func(w *world) {
					w.set(spec{"antiAffinity": "required"})
					Expect(together(names(3), w.create)).To(BeEmpty())
					s := w.sabotage(faultmatrix.Strike{Mishap: m, Target: target})

					for _, leaving := range names(3) {
						if err := w.setRules(); err != nil {
							Expect(m.Hidden()).To(BeFalse(), "%v", err)
							w.restart()
							Expect(w.setRules()).To(Succeed())
						}
						time.Sleep(time.Minute)
						if staying := names(3)[slices.Index(names(3), leaving):]; len(staying) > 1 {
							Expect(w.AffinityRules()).To(ConsistOf(And(HaveField("VMs", ConsistOf(staying)), HaveField("Mandatory", true))))
						}
						w.edit(leaving, func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.Now()) })
					}
					Expect(w.AffinityRules()).To(BeEmpty())
					requests = len(s.Seen())
				})
			}
		})
	}
})
