package record

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Standby is the entry of one standby VM in its class's ledger. It is written before the clone is requested.
type Standby struct {
	Placement
	// Shape is a hash of what the class asked for when the clone began. A standby whose shape is no longer the class's is replaced.
	Shape string `json:"shape"`
}

type standbyLedger struct {
	Version int       `json:"version"`
	VMs     []Standby `json:"vms"`
}

// StandbysOf returns the entries of the class's api.AnnotationStandbys.
func StandbysOf(class *v1alpha1.MachineClass) ([]Standby, error) {
	text := class.Annotations[api.AnnotationStandbys]
	if text == "" {
		return nil, nil
	}
	var ledger standbyLedger
	if err := json.Unmarshal([]byte(text), &ledger); err != nil || ledger.Version != version {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it, or remove it so that the controller finds the standby VMs again by their metadata", api.AnnotationStandbys)
	}
	return ledger.VMs, nil
}

// EncodeStandbys returns the value of api.AnnotationStandbys, which is empty for no standbys.
func EncodeStandbys(entries []Standby) string {
	if len(entries) == 0 {
		return ""
	}
	return encode(standbyLedger{Version: version, VMs: entries})
}

// HasStandby reports whether one of the entries is for the standby VM of that name.
func HasStandby(entries []Standby, name string) bool {
	return slices.ContainsFunc(entries, func(entry Standby) bool { return entry.Machine == name })
}
