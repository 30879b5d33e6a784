package record

import (
	"encoding/json"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// vAppLedger lists the vApps that a class's Machines have used. A shared vApp outlives its Machines and
// the class may stop naming it, so without this list nothing would know that it must be removed.
type vAppLedger struct {
	Version int    `json:"version"`
	VApps   []Site `json:"vApps"`
}

// VAppsOf returns the entries of the class's api.AnnotationVApps.
func VAppsOf(class *v1alpha1.MachineClass) ([]Site, error) {
	text := class.Annotations[api.AnnotationVApps]
	if text == "" {
		return nil, nil
	}
	var ledger vAppLedger
	if err := json.Unmarshal([]byte(text), &ledger); err != nil || ledger.Version != version {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it, or remove it to leave the vApps in VCD", api.AnnotationVApps)
	}
	return ledger.VApps, nil
}

// VAppsOfAll joins the ledgers of the classes. It skips one that cannot be read, which the vapp loop reports.
func VAppsOfAll(classes []*v1alpha1.MachineClass) (all []Site) {
	for _, class := range classes {
		sites, _ := VAppsOf(class)
		all = append(all, sites...)
	}
	return all
}

// EncodeVApps returns the value of api.AnnotationVApps, which is empty for no vApps.
func EncodeVApps(sites []Site) string {
	if len(sites) == 0 {
		return ""
	}
	return encode(vAppLedger{Version: version, VApps: sites})
}
