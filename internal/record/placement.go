package record

import (
	"encoding/json"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	lru "github.com/hashicorp/golang-lru/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Placement says where a Machine's VM is made, and as whom. It is written on the Machine before the
// first clone request. From then on the VM is looked for there, even if the class is edited to name another place.
type Placement struct {
	Version int `json:"version"`
	// Machine is the name of the Machine that this was written for. An annotation that was copied to another Machine is ignored.
	Machine string `json:"machine"`
	Site
	// Shared is false if the vApp is removed together with the Machine.
	Shared bool      `json:"shared"`
	Time   time.Time `json:"time"`
	// VMID is set if the Machine has claimed a VM that was there. Nothing is cloned under such a placement.
	VMID string `json:"vmID,omitempty"`
	// TemplateID is that of the vApp template that the VM is cloned from. It is empty where that is not known.
	TemplateID string `json:"templateID,omitempty"`
	// HandedOver says that an operator has made that VM.
	HandedOver bool `json:"handedOver,omitempty"`
}

// NewPlacement returns a placement that is made now.
func NewPlacement(machine string, at Site, shared bool) Placement {
	return Placement{Version: version, Machine: machine, Site: at, Shared: shared, Time: time.Now().UTC().Truncate(time.Second)}
}

// decodedPlacements maps the text of an annotation to what it says. Several loops read the placements of all Machines in
// every period, and decoding them anew would take a third of an idle controller's CPU time.
var decodedPlacements, _ = lru.New[string, Placement](5000) // Only a size below 1 is refused.

// PlacementOf returns the Machine's placement, or nil if no clone was ever requested for it. The caller may change it.
func PlacementOf(machine *v1alpha1.Machine) (*Placement, error) {
	text, present := machine.Annotations[api.AnnotationPlacement]
	if !present {
		return nil, nil
	}
	p, known := decodedPlacements.Get(text)
	if !known {
		err := json.Unmarshal([]byte(text), &p)
		if err != nil || p.Version != version || p.VDCID == "" || p.VApp == "" {
			return nil, problem.New(codes.InvalidArgument,
				"annotation %s was edited, or written by a later release; restore it, or remove it so that the controller looks for the VM where the class would put it", api.AnnotationPlacement)
		}
		decodedPlacements.Add(text, p)
	}
	if p.Machine != machine.Name {
		return nil, nil
	}
	return &p, nil
}

// Encode returns the value of api.AnnotationPlacement.
func (p *Placement) Encode() string { return encode(p) }

// WrittenOn reports whether the placement, which may be nil, was written on the object and not copied to it.
// The API server sets the creation time, so an object that is a copy, or was restored from a backup, is younger than its placement.
func (p *Placement) WrittenOn(object metav1.Object) bool {
	return p != nil && !p.Time.Before(object.GetCreationTimestamp().Time)
}

// IsClaim reports whether the placement, which may be nil, is that of a VM which was there before the Machine.
func (p *Placement) IsClaim() bool { return p != nil && p.VMID != "" }
