package record

import (
	"encoding/json"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// AnnotationSite holds, on a Node, the Sighting of its VM.
const AnnotationSite = api.Prefix + "site"

// Sighting says where the cloud controller has last seen the VM of a Node. Once VCD no longer shows
// the VM, only this tells which vApp must be read to prove that it is gone.
//
// The site's User is the owner of the vApp, since no lost right or share hides a vApp from its owner. It is empty until a
// listing has named the owner, and its UserID is empty unless the owner is the cloud controller's own user.
type Sighting struct {
	Version int `json:"version"`
	// VMID keeps an annotation that was copied to another Node from counting there.
	VMID string `json:"vmID"`
	Site
}

// NewSighting returns the record of a VM that is seen at the site.
func NewSighting(vmID string, at Site) Sighting {
	return Sighting{Version: version, VMID: vmID, Site: at}
}

// SightingOf returns the Node's record of the VM. One that cannot be read counts as none: it is written anew while the VM is seen,
// and without it nothing is deleted.
func SightingOf(node *corev1.Node, vmID string) (s Sighting, found bool) {
	err := json.Unmarshal([]byte(node.Annotations[AnnotationSite]), &s)
	// A kubelet may write its Node's annotations, and the VDC's ID becomes part of a request's path.
	if err != nil || s.Version != version || s.VMID != vmID || s.VApp == "" || uuid.Validate(s.VDCID) != nil {
		return Sighting{}, false
	}
	return s, true
}

// Encode returns the value of AnnotationSite.
func (s Sighting) Encode() string { return encode(s) }
