package affinity

import (
	"context"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

var ledger = store.Ledger{Annotation: api.AnnotationAffinityRules, Finalizer: api.FinalizerAffinity}

func rulesListedBy(class *v1alpha1.MachineClass) []driver.RuleID {
	rules, _ := record.RulesOf(class) // queueChangedRules reports a ledger that cannot be read.
	return rules
}

func (l *Loop) addToLedger(ctx context.Context, class string, id driver.RuleID) error {
	return l.Store.EditLedger(ctx, class, ledger, func(current *v1alpha1.MachineClass) (string, error) {
		rules, err := record.RulesOf(current)
		if err != nil || slices.Contains(rules, id) {
			return current.Annotations[ledger.Annotation], err
		}
		return record.EncodeRules(append(rules, id)), nil
	})
}

func (l *Loop) removeFromLedger(ctx context.Context, class string, id driver.RuleID) error {
	return l.Store.EditLedger(ctx, class, ledger, func(current *v1alpha1.MachineClass) (string, error) {
		rules, err := record.RulesOf(current)
		if err != nil || !slices.Contains(rules, id) {
			return current.Annotations[ledger.Annotation], err
		}
		return record.EncodeRules(slices.DeleteFunc(rules, func(other driver.RuleID) bool { return other == id })), nil
	})
}
