package record

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// MIGStep is how far a Node has come in changing its MIG layout.
type MIGStep string

const (
	// MIGWaiting means that another Node has the turn.
	MIGWaiting MIGStep = "waiting"
	// MIGDraining means that the Node is cordoned, and its pods are being evicted.
	MIGDraining MIGStep = "draining"
	// MIGApplying means that the Node has the new label, and its MIG manager has not yet reported success.
	MIGApplying MIGStep = "applying"
	// MIGPostponed follows a drain that has run out of time. The Node is back in service, and has given up its turn.
	MIGPostponed MIGStep = "postponed"
)

// MIGChange is the value of api.AnnotationMIGChange. An empty one marks a Node whose change has not begun.
type MIGChange struct {
	Step MIGStep `json:"step,omitempty"`
	// Since is when the Node began to wait for the layout, and Until when its drain or its postponement ends.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Cordoned is true if we cordoned the Node, and so have to uncordon it.
	Cordoned bool `json:"cordoned,omitempty"`
	// BlockedBy is the last pod whose eviction was refused, so that this is reported only once.
	BlockedBy string `json:"blockedBy,omitempty"`
	// Refusal is the API server's reason, which names the PodDisruptionBudget.
	Refusal string `json:"refusal,omitempty"`
}

// MIGChangeOf returns nil for a Node that has no change ahead. For a value that cannot be read it returns an empty
// change, so that the change starts anew.
func MIGChangeOf(node *corev1.Node) *MIGChange {
	recorded, exists := node.Annotations[api.AnnotationMIGChange]
	if !exists {
		return nil
	}
	var change MIGChange
	if err := json.Unmarshal([]byte(recorded), &change); err != nil {
		return &MIGChange{}
	}
	return &change
}

// Encode returns the value of the annotation.
func (c MIGChange) Encode() string { return encode(c) }

// MIGRetries is the value of api.AnnotationMIGRetries.
type MIGRetries struct {
	// Config is the layout that failed. Another one gets retries of its own.
	Config string    `json:"config"`
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
	GaveUp bool      `json:"gaveUp,omitempty"`
}

// MIGRetriesOf returns how often a layout has been retried on the Node. It returns a fresh count
// if the annotation is missing, cannot be read, or is about another layout.
func MIGRetriesOf(node *corev1.Node, layout string) MIGRetries {
	var retries MIGRetries
	if err := json.Unmarshal([]byte(node.Annotations[api.AnnotationMIGRetries]), &retries); err != nil || retries.Config != layout {
		return MIGRetries{Config: layout}
	}
	return retries
}

// Encode returns the value of the annotation.
func (r MIGRetries) Encode() string { return encode(r) }

// EncodeGPUSeen returns the value of api.AnnotationGPUSeen for a Node that got its first GPU at that time.
func EncodeGPUSeen(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// GPUReplacedOf returns the names of the pool's Machines that were replaced for lack of a GPU since a Node of the pool last got one.
func GPUReplacedOf(pool *v1alpha1.MachineDeployment) []string {
	return strings.FieldsFunc(pool.Annotations[api.AnnotationGPUReplaced], func(r rune) bool { return r == ',' })
}

// EncodeGPUReplaced returns the value of api.AnnotationGPUReplaced.
func EncodeGPUReplaced(machines []string) string { return strings.Join(machines, ",") }
