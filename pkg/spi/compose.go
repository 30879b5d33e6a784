package spi

import (
	"context"
	"encoding/xml"
	"net/http"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/xmledit"
)

// prepareVApp makes sure that the vApp exists, has the networks that the VMs need, and has been
// asked never to expire. vApp is the result of a settled read, and nil if there is no vApp yet.
func (c *Client) prepareVApp(ctx context.Context, vApp *VApp, requests []*CloneRequest) (*VApp, error) {
	first := requests[0]
	vApp, err := c.removeIfComposeFailed(ctx, first.Place, vApp, first.VAppDescription)
	if err != nil {
		return nil, err
	}
	var nics []NICRequest
	for _, request := range requests {
		nics = append(nics, request.NICs...)
	}
	missing, err := missingNetworks(nics, vApp)
	if err != nil {
		return nil, err
	}
	if vApp == nil {
		id, err := c.compose(ctx, first.Place, first.VAppDescription, missing)
		return &VApp{ID: id, Name: first.Place.VApp, Description: first.VAppDescription}, rest.Wrap(err, "create vApp %q", first.Place.VApp)
	}

	if len(missing) > 0 {
		if err := xmledit.Apply(ctx, c.rest, xmledit.Section{
			Path:        vAppPath(vApp.ID) + "/networkConfigSection/",
			Root:        "NetworkConfigSection",
			ContentType: types.MimeNetworkConfigSection,
			Edit:        xmledit.Replacing(nil, rest.Marshal(missing)),
		}); err != nil {
			return nil, rest.Wrap(err, "add network %q to vApp %q", missing[0].NetworkName, vApp.Name)
		}
	}
	return vApp, c.requestNoExpiry(ctx, vApp)
}

// removeIfComposeFailed deletes the vApp, which may be nil, if a failed compose with this description has left it.
// Such a vApp is of no use, and its name keeps a new one from being made. It returns the vApp if that stays.
func (c *Client) removeIfComposeFailed(ctx context.Context, place Place, vApp *VApp, description string) (*VApp, error) {
	if vApp.existsEmpty() && vApp.status == statusFailedCreation && vApp.Description == description {
		return nil, c.deleteVApp(ctx, place, vApp)
	}
	return vApp, nil
}

// EnsureVApp makes a vApp without VMs and networks, unless the VDC has one of that name.
// It returns the vApp of that name, and leaves it to the caller to check whose it is.
func (c *Client) EnsureVApp(ctx context.Context, place Place, description string) (*VApp, error) {
	return rest.Retry(ctx, func() (*VApp, error) {
		vApp, err := c.readSettledVApp(ctx, place)
		if err != nil {
			return nil, err
		}
		if vApp, err = c.removeIfComposeFailed(ctx, place, vApp, description); err != nil || vApp != nil {
			return vApp, err
		}
		id, err := c.compose(ctx, place, description, nil)
		if err != nil {
			return nil, rest.Wrap(err, "create vApp %q", place.VApp)
		}
		return c.readVApp(ctx, id)
	})
}

// bridgedNetwork connects a vApp straight to the VDC network of the same name.
type bridgedNetwork struct {
	XMLName       xml.Name        `xml:"http://www.vmware.com/vcloud/v1.5 NetworkConfig"`
	NetworkName   string          `xml:"networkName,attr"`
	ParentNetwork types.Reference `xml:"Configuration>ParentNetwork"`
	FenceMode     string          `xml:"Configuration>FenceMode"`
}

// missingNetworks returns the networks that a vApp, which may be nil, must get for the NICs.
func missingNetworks(nics []NICRequest, vApp *VApp) (missing []bridgedNetwork, _ error) {
	var present []vAppNetwork
	if vApp != nil {
		present = slices.Clone(vApp.networks)
	}
	for _, nic := range nics {
		network := nic.Network
		// A NIC is connected to whichever network of the vApp has this name, so that must be the right one.
		if i := slices.IndexFunc(present, func(n vAppNetwork) bool { return n.Name == network.Name }); i >= 0 {
			if err := present[i].checkLeadsTo(network); err != nil {
				return nil, err
			}
			continue
		}
		present = append(present, vAppNetwork{Reference: lookup.Reference{Name: network.Name, HREF: network.href}})
		missing = append(missing, bridgedNetwork{
			NetworkName:   network.Name,
			ParentNetwork: types.Reference{HREF: network.href},
			FenceMode:     types.FenceModeBridged,
		})
	}
	return missing, nil
}

// composeParams stands in for the SDK's type, which cannot send a lease of zero.
type composeParams struct {
	XMLName     xml.Name `xml:"http://www.vmware.com/vcloud/v1.5 ComposeVAppParams"`
	Ovf         string   `xml:"xmlns:ovf,attr"`
	Name        string   `xml:"name,attr"`
	Deploy      bool     `xml:"deploy,attr"`
	PowerOn     bool     `xml:"powerOn,attr"`
	Description string
	Sections    struct {
		Lease    *types.UpdateLeaseSettingsSection
		Networks struct {
			Info     string `xml:"ovf:Info"`
			Networks []bridgedNetwork
		} `xml:"NetworkConfigSection"`
	} `xml:"InstantiationParams"`
}

// compose makes an empty vApp and returns its ID. VMs are always added afterwards, by a recompose.
// Otherwise one failed clone could break a vApp that other VMs are to share.
func (c *Client) compose(ctx context.Context, place Place, description string, networks []bridgedNetwork) (string, error) {
	params := composeParams{Ovf: types.XMLNamespaceOVF, Name: place.VApp, Description: description}
	params.Sections.Networks.Info, params.Sections.Networks.Networks = "Networks", networks
	send := func(lease *types.UpdateLeaseSettingsSection) (*types.VApp, error) {
		params.Sections.Lease = lease
		return rest.Read[types.VApp](ctx, c.rest, rest.WithXML(http.MethodPost, "/api/vdc/"+place.VDCID+"/action/composeVApp", types.MimeComposeVappParams, params), "VApp")
	}

	reply, err := send(leaseSection(0, 0))
	if rest.IsLeaseRefusal(err) {
		// The org caps leases, and this VCD refuses a longer one instead of lowering it.
		reply, err = send(nil)
	}
	if rest.IsDuplicateName(err) {
		// Either somebody else has just made the vApp, and the next attempt will find it, or it is hidden from this user.
		return "", rest.Errorf(ErrUnavailable, "%v; if that vApp belongs to another user, share it with this one", err)
	} else if err != nil {
		return "", err
	}

	id := rest.UUIDOf(reply.HREF)
	c.vAppIDs.Store(place, id)
	c.noExpiryRequested.Store(id, true)
	if reply.Tasks != nil {
		for _, task := range reply.Tasks.Task {
			if err := c.rest.Await(ctx, task); err != nil {
				return "", err
			}
		}
	}
	return id, nil
}

// recomposeParams stands in for the SDK's type, which holds only one VM.
type recomposeParams struct {
	XMLName xml.Name `xml:"http://www.vmware.com/vcloud/v1.5 RecomposeVAppParams"`
	Ovf     string   `xml:"xmlns:ovf,attr"`
	Name    string   `xml:"name,attr"`
	// These two must be sent, since they default to true, which would start every VM of the vApp.
	Deploy  bool `xml:"deploy,attr"`
	PowerOn bool `xml:"powerOn,attr"`

	Description      string
	Items            []types.SourcedCompositionItemParam `xml:"SourcedItem"`
	AllEULAsAccepted bool
}

// recomposeRequest adds the VMs to the vApp. It repeats the vApp's name and description, since a recompose also sets those.
func recomposeRequest(vApp *VApp, requests []*CloneRequest) rest.Request {
	params := recomposeParams{Ovf: types.XMLNamespaceOVF, Name: vApp.Name, Description: vApp.Description, AllEULAsAccepted: true}
	for _, request := range requests {
		params.Items = append(params.Items, sourcedItem(request))
	}
	return rest.WithXML(http.MethodPost, vAppPath(vApp.ID)+"/action/recomposeVApp", types.MimeRecomposeVappParams, params)
}

// customizationOff switches off VCD's guest customization, which races with cloud-init and runs again after a reboot.
func customizationOff(computerName string) *types.GuestCustomizationSection {
	return &types.GuestCustomizationSection{Info: "Guest customization", Enabled: new(false), ComputerName: computerName}
}

func networkConnections(nics []NICRequest) *types.NetworkConnectionSection {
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

// sourcedItem describes one VM of a recompose.
func sourcedItem(r *CloneRequest) types.SourcedCompositionItemParam {
	item := types.SourcedCompositionItemParam{
		Source:            &types.Reference{HREF: r.Template.vmHREF, Name: r.Name},
		VMGeneralParams:   &types.VMGeneralParams{Name: r.Name, Description: r.Description, RegenerateBiosUuid: true},
		VAppScopedLocalID: r.Name,
		InstantiationParams: &types.InstantiationParams{
			GuestCustomizationSection: customizationOff(r.Name),
			NetworkConnectionSection:  networkConnections(r.NICs),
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
