package affinity

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

const ledgerVersion = 1

var ledger = store.Ledger{Annotation: api.AnnotationAffinityRules, Finalizer: api.FinalizerAffinity}

type entries struct {
	Version int             `json:"version"`
	Rules   []driver.RuleID `json:"rules"`
}

func parse(text string) ([]driver.RuleID, error) {
	var e entries
	if text != "" && (json.Unmarshal([]byte(text), &e) != nil || e.Version != ledgerVersion) {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it, or remove it to leave the rules in VCD", ledger.Annotation)
	}
	return e.Rules, nil
}

func listedBy(class *v1alpha1.MachineClass) []driver.RuleID {
	rules, _ := parse(class.Annotations[ledger.Annotation]) // reported when the class is tended
	return rules
}

// list adds a rule to the class's ledger, or takes it out.
func (l *Loop) list(ctx context.Context, class string, id driver.RuleID, listed bool) error {
	return l.store.EditLedger(ctx, class, ledger, func(current *v1alpha1.MachineClass) (string, error) {
		text := current.Annotations[ledger.Annotation]
		rules, err := parse(text)
		if err != nil || slices.Contains(rules, id) == listed {
			return text, err
		}
		if rules = slices.DeleteFunc(rules, func(other driver.RuleID) bool { return other == id }); listed {
			rules = append(rules, id)
		}
		if len(rules) == 0 {
			return "", nil
		}
		encoded, err := json.Marshal(entries{Version: ledgerVersion, Rules: rules})
		return string(encoded), err
	})
}
