package spi

import (
	"encoding/xml"
	"net/http"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// recomposeParams has a type of its own, since the SDK's holds a single VM.
type recomposeParams struct {
	XMLName xml.Name `xml:"http://www.vmware.com/vcloud/v1.5 RecomposeVAppParams"`
	Ovf     string   `xml:"xmlns:ovf,attr"`
	Name    string   `xml:"name,attr"`
	// Both default to true, which would start every VM of the vApp.
	Deploy  bool `xml:"deploy,attr"`
	PowerOn bool `xml:"powerOn,attr"`

	Description      string
	Items            []types.SourcedCompositionItemParam `xml:"SourcedItem"`
	AllEULAsAccepted bool
}

// recomposeRequest repeats the vApp's own name and description, since a recompose also sets those.
func recomposeRequest(vApp *VApp, members []*member) rest.Request {
	params := recomposeParams{Ovf: types.XMLNamespaceOVF, Name: vApp.Name, Description: vApp.Description, AllEULAsAccepted: true}
	for _, m := range members {
		params.Items = append(params.Items, sourcedItem(m.request))
	}
	return rest.WithXML(http.MethodPost, vAppPath(vApp.ID)+"/action/recomposeVApp", types.MimeRecomposeVappParams, params)
}

// noCustomization switches off VCD's guest customization, which races with cloud-init, and runs again after a reboot.
func noCustomization(computerName string) *types.GuestCustomizationSection {
	return &types.GuestCustomizationSection{Info: "Guest customization", Enabled: new(false), ComputerName: computerName}
}

func connectionsOf(nics []NICRequest) *types.NetworkConnectionSection {
	section := &types.NetworkConnectionSection{Info: "NICs"}
	for i, nic := range nics {
		connection := &types.NetworkConnection{
			Network:                 nic.Network.Name,
			NetworkConnectionIndex:  i,
			IsConnected:             true,
			IPAddressAllocationMode: types.IPAllocationModePool,
			NetworkAdapterType:      nic.Adapter,
		}
		if nic.DHCP {
			connection.IPAddressAllocationMode = types.IPAllocationModeDHCP
		}
		if nic.Primary {
			section.PrimaryNetworkConnectionIndex = i
		}
		section.NetworkConnection = append(section.NetworkConnection, connection)
	}
	return section
}

func sourcedItem(r *CloneRequest) types.SourcedCompositionItemParam {
	item := types.SourcedCompositionItemParam{
		Source:            &types.Reference{HREF: r.Template.vmHref, Name: r.Name},
		VMGeneralParams:   &types.VMGeneralParams{Name: r.Name, Description: r.Description, RegenerateBiosUuid: true},
		VAppScopedLocalID: r.Name,
		InstantiationParams: &types.InstantiationParams{
			GuestCustomizationSection: noCustomization(r.Name),
			NetworkConnectionSection:  connectionsOf(r.NICs),
		},
	}
	if r.StoragePolicy != nil {
		item.StorageProfile = &types.Reference{HREF: r.StoragePolicy.href}
	}
	if r.Sizing != nil || r.Placement != nil {
		item.ComputePolicy = &types.ComputePolicy{VmPlacementPolicy: r.Placement.reference(), VmSizingPolicy: r.Sizing.reference()}
	}
	return item
}
