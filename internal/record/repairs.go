package record

import (
	"encoding/json"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Repairs is what the repair loop has done to a Machine since it was last healthy. An attempt
// is written here before it is made, so that a restart cannot lead to one attempt too many.
type Repairs struct {
	PowerOns int `json:"powerOns,omitempty"`
	Resets   int `json:"resets,omitempty"`
	// Last is when the latest attempt of either kind began.
	Last time.Time `json:"last,omitzero"`
	// LastReset is when the latest reset began.
	LastReset time.Time `json:"lastReset,omitzero"`
	// Gone is set once the VM has been proved gone.
	Gone bool `json:"gone,omitempty"`
}

// RepairsOf reads the Machine's api.AnnotationRepairs. One that is missing or cannot be read counts as no repairs.
func RepairsOf(machine *v1alpha1.Machine) Repairs {
	var repairs Repairs
	if json.Unmarshal([]byte(machine.Annotations[api.AnnotationRepairs]), &repairs) != nil {
		return Repairs{}
	}
	return repairs
}

// Encode returns the value of api.AnnotationRepairs, which is empty for no repairs.
func (r Repairs) Encode() string {
	if r == (Repairs{}) {
		return ""
	}
	return encode(r)
}

// LastWasPowerOn reports whether the latest attempt was a power-on.
func (r Repairs) LastWasPowerOn() bool { return !r.Last.Equal(r.LastReset) }
