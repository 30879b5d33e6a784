package record

import (
	"encoding/json"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// RuleID names the anti-affinity rule of one pool in one VDC.
type RuleID struct {
	VDCID string `json:"vdcID"`
	Name  string `json:"name"`
}

// ruleLedger lists the anti-affinity rules that a class's VMs have been put in. Once
// the Machines are gone, nothing else would know that a rule must be removed from VCD.
type ruleLedger struct {
	Version int      `json:"version"`
	Rules   []RuleID `json:"rules"`
}

// RulesOf returns the entries of the class's api.AnnotationAffinityRules.
func RulesOf(class *v1alpha1.MachineClass) ([]RuleID, error) {
	text := class.Annotations[api.AnnotationAffinityRules]
	if text == "" {
		return nil, nil
	}
	var ledger ruleLedger
	if json.Unmarshal([]byte(text), &ledger) != nil || ledger.Version != version {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it, or remove it to leave the rules in VCD", api.AnnotationAffinityRules)
	}
	return ledger.Rules, nil
}

// EncodeRules returns the value of api.AnnotationAffinityRules, which is empty for no rules.
func EncodeRules(rules []RuleID) string {
	if len(rules) == 0 {
		return ""
	}
	return encode(ruleLedger{Version: version, Rules: rules})
}
