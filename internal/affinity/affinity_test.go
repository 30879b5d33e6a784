package affinity_test

import (
	"errors"
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/affinity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// onlyRule returns the one rule that the Machines call for.
func onlyRule(w *world) (id record.RuleID, rule affinity.Rule) {
	GinkgoHelper()
	Expect(w.View.Identify(w.Ctx)).To(Succeed())
	rules := affinity.Wanted(w.View)
	Expect(rules).To(HaveLen(1))
	id = slices.Collect(maps.Keys(rules))[0]
	return id, rules[id]
}

func set(w *world, id record.RuleID, rule affinity.Rule) (changed bool, _ error) {
	return affinity.Set(w.Ctx, w.View, w.Open().VCD, id, rule, func() error { return nil })
}

func createPair(w *world) {
	w.Set(spec{"antiAffinity": "required"})
	w.Create("a", "b")
}

var _ = Describe("The wanted rules", func() {
	DescribeTable("have none for a pair, one of which", func(change func(*v1alpha1.Machine)) {
		drivertest.Run(vcdsim.Config{}, func(w *world) {
			createPair(w)
			onlyRule(w)
			w.Edit("b", change)
			Expect(affinity.Wanted(w.View)).To(BeEmpty())
		})
	},
		Entry("is being deleted", func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.Now()) }),
		Entry("has failed", func(m *v1alpha1.Machine) { m.Status.CurrentStatus.Phase = v1alpha1.MachineFailed }),
		Entry("has no VM yet", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "" }),
		Entry("has no placement", func(m *v1alpha1.Machine) { m.Annotations = nil }),
		Entry("is in another pool", func(m *v1alpha1.Machine) { m.Labels["name"] = "other" }),
		Entry("has a class that asks for no rule", func(m *v1alpha1.Machine) { m.Spec.Class.Name = "other" }),
	)

	it("have none for the copies of another cluster's Machines", func(w *world) {
		createPair(w)
		twin := w.Twin()
		twin.Set(spec{"antiAffinity": "required"})
		twin.Restore(w, "a")
		twin.Restore(w, "b")
		Expect(twin.View.Identify(w.Ctx)).To(Succeed())
		Expect(affinity.Wanted(twin.View)).To(BeEmpty())
	})

	it("make a pool's rule preferred while any of its classes says so", func(w *world) {
		createPair(w)
		next := w.Class.DeepCopy()
		next.Name = "next"
		w.Cluster.Classes = append(w.Cluster.Classes, next)
		w.Edit("b", func(m *v1alpha1.Machine) { m.Spec.Class.Name = next.Name })
		w.Set(spec{"antiAffinity": "preferred"})

		id, rule := onlyRule(w)
		Expect(rule.Classes).To(HaveExactElements("next", "small"))
		Expect(set(w, id, rule)).To(BeTrue())
		Expect(w.AffinityRules()).To(ConsistOf(And(HaveField("Mandatory", false), HaveField("VMs", ConsistOf("a", "b")))))
	})
})

var _ = Describe("Setting a rule", func() {
	it("reports a change only if there was one, and removes the rule for the zero value", func(w *world) {
		createPair(w)
		id, rule := onlyRule(w)
		Expect(set(w, id, rule)).To(BeTrue())
		Expect(set(w, id, rule)).To(BeFalse())
		Expect(w.AffinityRules()).To(ConsistOf(And(HaveField("Name", id.Name), HaveField("Mandatory", true))))

		w.Forget("b")
		Expect(set(w, id, affinity.Rule{})).To(BeTrue())
		Expect(w.AffinityRules()).To(BeEmpty())
	})

	it("makes none that the caller could not record", func(w *world) {
		createPair(w)
		id, rule := onlyRule(w)
		full := errors.New("etcd is full")
		Expect(affinity.Set(w.Ctx, w.View, w.Open().VCD, id, rule, func() error { return full })).Error().To(MatchError(full))
		Expect(w.AffinityRules()).To(BeEmpty())
	})

	it("does not remove another cluster's", func(w *world) {
		createPair(w)
		id, rule := onlyRule(w)
		Expect(set(w, id, rule)).To(BeTrue())
		Expect(set(w.Twin(), id, affinity.Rule{})).To(BeFalse())
		Expect(w.AffinityRules()).To(HaveLen(1))
	})

	it("names the right that the user lacks", func(w *world) {
		createPair(w)
		id, rule := onlyRule(w)
		w.Revoke(vcdsim.RightAffinity)
		Expect(set(w, id, rule)).Error().To(And(MatchError(spi.ErrForbidden), drivertest.Mention("VM-VM Affinity Edit")))
	})
})
