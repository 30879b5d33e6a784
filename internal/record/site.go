// Package record encodes and decodes the annotations that the controller stores on Kubernetes objects.
//
// Every later release must read what an earlier one wrote here. docs/reference/stored-data.md describes each format.
package record

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// version is that of the placement, and of the ledgers of vApps, standbys and anti-affinity rules.
const version = 1

// Site says where VMs were put: the VCD, VDC and vApp, the cluster that put them there, and the user who is known to see that vApp.
type Site struct {
	Host  string `json:"host"`
	Org   string `json:"org"`
	VDC   string `json:"vdc"`
	VDCID string `json:"vdcID"`
	// VApp is empty in the entry of a ledger that stands for all the vApps of single Machines in the VDC.
	VApp    string `json:"vApp"`
	Cluster string `json:"cluster"`
	User    string `json:"user"`
	UserID  string `json:"userID"`
	// Identity is the ID of the cluster that wrote this. The first release wrote none.
	Identity string `json:"identity,omitempty"`
}

// Place returns the site's vApp, as the VCD client names one.
func (s Site) Place() spi.Place { return spi.Place{VDCID: s.VDCID, VApp: s.VApp} }

// WholeVDC reports whether the site stands for all the vApps of single Machines in its VDC.
func (s Site) WholeVDC() bool { return s.VApp == "" }

// InVDC reports whether the site is in the VDC that a class names by its name or ID.
func (s Site) InVDC(nameOrID string) bool {
	return strings.EqualFold(strings.TrimSpace(s.VDC), nameOrID) || strings.Contains(strings.ToLower(nameOrID), s.VDCID)
}

// Is reports whether two sites name the same vApps, and so need only one entry in a class's ledger.
func (s Site) Is(other Site) bool {
	if s.WholeVDC() && s.Cluster != other.Cluster {
		return false // The names of the vApps of single Machines depend on the cluster.
	}
	return s.VDCID == other.VDCID && strings.EqualFold(s.VApp, other.VApp)
}

// OwnerName returns the name of the owner that used the site from the namespace.
func (s Site) OwnerName(namespace string) string {
	return owner.Owner{Namespace: namespace, Cluster: s.Cluster}.String()
}

// String describes the site for a message.
func (s Site) String() string {
	if s.WholeVDC() {
		return fmt.Sprintf("VDC %q of org %q at %s", s.VDC, s.Org, s.Host)
	}
	return fmt.Sprintf("vApp %q in VDC %q of org %q at %s", s.VApp, s.VDC, s.Org, s.Host)
}

// encode returns the JSON of a record. The records hold only text, numbers and times, so that cannot fail.
func encode[Record any](value Record) string {
	text, _ := json.Marshal(value)
	return string(text)
}
