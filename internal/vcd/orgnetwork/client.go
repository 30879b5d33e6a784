// Package orgnetwork reads and changes org VDC networks and their DHCP service through VCD's OpenAPI. It knows nothing of whose a network is.
//
// A change of a routed network may lock its edge gateway, so it waits for a turn in that gateway's queue. The methods
// follow the pattern that package edge describes, but share no reads, since a network is seldom read.
package orgnetwork

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	path = "/cloudapi/1.0.0/orgVdcNetworks"
	// pageSize is the largest that VCD allows for this list.
	pageSize = 32
)

// Client works on the networks of an org, as one of its VDCs sees them.
type Client struct {
	VCD      *rest.Client
	Gateways *edge.Gateways
	// VDCID is the UUID of the VDC.
	VDCID string
}

// vdcReply is what the XML API says of a VDC's networks.
type vdcReply struct {
	HREF     string `xml:"href,attr"`
	Networks []struct {
		HREF string `xml:"href,attr"`
	} `xml:"AvailableNetworks>Network"`
}

// List returns all networks of the org that the user can see.
//
// It also reads the VDC itself. That says which networks the VDC can use, whoever owns them, and it names a new one that the list does not show yet.
func (c Client) List(ctx context.Context) ([]Network, error) {
	all, err := rest.Retry(ctx, func() ([]Network, error) {
		request := rest.Get(path)
		request.PageSize = pageSize
		all, err := rest.Values[Network](ctx, c.VCD, request)
		if err != nil {
			return nil, err
		}
		vdc, err := rest.Read[vdcReply](ctx, c.VCD, rest.Get("/api/vdc/"+c.VDCID), "Vdc")
		if err != nil {
			return nil, err
		}
		for _, available := range vdc.Networks {
			if all, err = c.markInVDC(ctx, all, rest.UUIDOf(available.HREF)); err != nil {
				return nil, err
			}
		}
		return all, rest.CheckSameEntity(c.VDCID, vdc.HREF)
	})
	return all, rest.Wrap(err, "list the org VDC networks")
}

// markInVDC sets InVDC for the network of that UUID, which it adds if the list lacks it.
func (c Client) markInVDC(ctx context.Context, all []Network, id string) ([]Network, error) {
	if i := slices.IndexFunc(all, func(n Network) bool { return rest.UUIDOf(n.ID) == id }); i >= 0 {
		all[i].InVDC = true
		return all, nil
	}
	unlisted, _, err := rest.ReadJSON[Network](ctx, c.VCD, rest.Get(path+"/urn:vcloud:network:"+id))
	if rest.IsMissing(err) {
		return all, nil // The list has succeeded and agrees, so the network has just gone or is not for this user.
	} else if err != nil {
		return nil, err
	}
	unlisted.InVDC = true
	return append(all, *unlisted), rest.CheckSameEntity(id, unlisted.ID)
}

// turnsOf returns the networks, changed in the turns of this one's gateway.
func (c Client) turnsOf(n Network) edge.Objects[Network] {
	return edge.ObjectsOn(c.Gateways, c.VCD, n.Gateway().ID, edge.Kind[Network]{
		Name: "network", Path: path, List: c.List, StatusOf: func(n Network) edge.Status { return n.Status },
	})
}

// Create makes a network, unless one of its name and description is there. The result may not be realized yet, and may never be.
func (c Client) Create(ctx context.Context, n Network) (Network, error) {
	return c.turnsOf(n).Create(ctx, n)
}

// Await waits until the network is realized. It returns edge.ErrRealizationFailed if NSX has given up on it.
func (c Client) Await(ctx context.Context, n Network) error { return c.turnsOf(n).Await(ctx, n.ID) }

// Update changes a network, unless edit returns an error.
func (c Client) Update(ctx context.Context, n Network, edit func(*Network) error) error {
	return c.turnsOf(n).Update(ctx, n.ID, edit)
}

// Delete deletes a network. It never asks VCD to force that, which would also remove what is connected to it.
func (c Client) Delete(ctx context.Context, n Network) error { return c.turnsOf(n).Delete(ctx, n.ID) }

// VMs returns the VMs that have an address on the network, whoever owns them. VCD may not know the address of a VM that uses DHCP.
func (c Client) VMs(ctx context.Context, n Network) (vms []VM, _ error) {
	type allocation struct {
		VM
		Type string `json:"allocationType"`
	}
	all, err := rest.Retry(ctx, func() ([]allocation, error) {
		return rest.Values[allocation](ctx, c.VCD, rest.Get(path+"/"+n.ID+"/allocatedIpAddresses"))
	})
	for _, a := range all {
		if a.Type == "VM_ALLOCATED" {
			vms = append(vms, a.VM)
		}
	}
	return vms, rest.Wrap(err, "list the addresses in use on network %q", n.Name)
}

// DHCP returns the network's DHCP service. It is not Enabled if there is none.
func (c Client) DHCP(ctx context.Context, n Network) (DHCP, error) {
	service, err := rest.Retry(ctx, func() (DHCP, error) { return c.readDHCP(ctx, n) })
	return service, rest.Wrap(err, "read the DHCP service of network %q", n.Name)
}

func dhcpPath(n Network) string { return path + "/" + n.ID + "/dhcp" }

func (c Client) readDHCP(ctx context.Context, n Network) (DHCP, error) {
	service, _, err := rest.ReadJSON[DHCP](ctx, c.VCD, rest.Get(dhcpPath(n)))
	if err != nil {
		return DHCP{}, err
	}
	return *service, nil
}

// UpdateDHCP changes the network's DHCP service, or sets one up.
func (c Client) UpdateDHCP(ctx context.Context, n Network, edit func(*DHCP)) error {
	err := c.turnsOf(n).Write(ctx, func() (*rest.Request, error) {
		service, err := c.readDHCP(ctx, n)
		if err != nil {
			return nil, err
		}
		before, err := json.Marshal(service)
		if err != nil {
			return nil, err
		}
		edit(&service)
		request, err := rest.WithJSON(http.MethodPut, dhcpPath(n), service)
		if err != nil || bytes.Equal(request.Body, before) {
			return nil, err
		}
		return &request, nil
	})
	return rest.Wrap(err, "change the DHCP service of network %q", n.Name)
}
