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

func listedBy(class *v1alpha1.MachineClass) []driver.RuleID {
	rules, _ := record.RulesOf(class) // reported when the class is tended
	return rules
}

// list adds a rule to the class's ledger, or takes it out.
func (l *Loop) list(ctx context.Context, class string, id driver.RuleID, listed bool) error {
	return l.store.EditLedger(ctx, class, ledger, func(current *v1alpha1.MachineClass) (string, error) {
		text := current.Annotations[ledger.Annotation]
		rules, err := record.RulesOf(current)
		if err != nil || slices.Contains(rules, id) == listed {
			return text, err
		}
		if rules = slices.DeleteFunc(rules, func(other driver.RuleID) bool { return other == id }); listed {
			rules = append(rules, id)
		}
		return record.EncodeRules(rules), nil
	})
}
