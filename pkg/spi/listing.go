package spi

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// ListedVM is a VM as the query service showed it. Queries lag and can skip
// records, so a listing never proves that a VM is, or is not, there.
type ListedVM struct {
	ID           string
	Name         string
	VAppID       string
	VAppName     string
	Power        Power
	ToolsRunning bool
	// ToolsStopped is true only if VCD says that VMware Tools does not run. If it says nothing known, both are false.
	ToolsStopped bool
	// Address is that of the primary NIC, or empty.
	Address string
	// Network is that of the primary NIC. It and the next three are zero if VCD does not say.
	Network       string
	StoragePolicy string
	CPUs          int
	MemoryMiB     int64
	// Created is zero if VCD does not say.
	Created time.Time
	// LeaseEnds is when VCD will stop the VM, or zero for never.
	LeaseEnds time.Time
	// StorageEnds is when the storage lease of its stopped vApp ends, or zero.
	StorageEnds time.Time
	// Expired is true once that lease has ended. VCD then refuses to start the VM.
	Expired bool
	// OwnerName is the VCD user who owns the VM's vApp.
	OwnerName string
	// Metadata holds those of the keys asked for that the VM has.
	Metadata map[string]string
}

type listingKey struct {
	vdcID  string
	fields string
}

// ListVMs returns the VMs that the user sees in a VDC, with up to eight
// metadata keys, from a query that began at most maxAge ago. The slice is the
// caller's own. Each VM's Metadata is shared with other callers, and must not be changed.
func (c *Client) ListVMs(ctx context.Context, vdcID string, maxAge time.Duration, metadataKeys ...string) ([]ListedVM, error) {
	fields := []string{
		"name", "container", "containerName", "ownerName", "status", "vmToolsStatus", "autoUndeployDate", "autoDeleteDate", "isExpired", "ipAddress", "dateCreated",
		"numberOfCpus", "memoryMB", "storageProfileName", "networkName",
	}
	for _, key := range metadataKeys {
		fields = append(fields, "metadata:"+key)
	}
	listed, err := rest.Retry(ctx, func() ([]ListedVM, error) {
		key := listingKey{vdcID, strings.Join(fields, ",")}
		return c.listings.Get(ctx, c.pool.lifetime, key, maxAge, func(ctx context.Context) ([]ListedVM, error) {
			return c.queryVMs(ctx, vdcID, fields)
		})
	})
	return c.deleted.removeFrom(listed), err
}

// vmFilter selects the VMs of a VDC, without those of its templates.
func vmFilter(vdc *VDC) string { return "isVAppTemplate==false;vdc==" + vdc.href }

func (c *Client) vmRecords(ctx context.Context, vdcID string, fields []string) (*VDC, []*types.QueryResultVMRecordType, error) {
	vdc, err := c.vdc(ctx, vdcID, lookupTTL)
	if err != nil {
		return nil, nil, err
	}
	found, err := rest.Records(ctx, c.rest, rest.Query{Type: types.QtVm, Filter: vmFilter(vdc), Fields: fields},
		func(r *types.QueryResultRecordsType) []*types.QueryResultVMRecordType { return r.VMRecord })
	return vdc, found, err
}

func (c *Client) queryVMs(ctx context.Context, vdcID string, fields []string) ([]ListedVM, error) {
	_, records, err := c.vmRecords(ctx, vdcID, fields)
	if err != nil {
		return nil, err
	}
	var listed []ListedVM
	seen := map[string]bool{} // A record can be on two pages.
	for _, record := range records {
		if vm := newListedVM(record); vm.ID != "" && !seen[vm.ID] {
			seen[vm.ID] = true
			listed = append(listed, vm)
		}
	}
	return listed, nil
}

func newListedVM(record *types.QueryResultVMRecordType) ListedVM {
	return ListedVM{
		ID:     rest.UUIDOf(record.HREF),
		Name:   record.Name,
		VAppID: rest.UUIDOf(record.ContainerID),
		// The name is compared with that in a class, which cannot have white space around it.
		VAppName: strings.TrimSpace(record.ContainerName),
		Power:    powerOf(record.Status),
		// These are vSphere's names for Tools that run, in a current version or an old one.
		ToolsRunning:  record.VmToolsStatus == "toolsOk" || record.VmToolsStatus == "toolsOld",
		ToolsStopped:  record.VmToolsStatus == "toolsNotRunning" || record.VmToolsStatus == "toolsNotInstalled",
		Address:       record.IpAddress,
		Network:       record.NetworkName,
		StoragePolicy: record.StorageProfileName,
		CPUs:          record.Cpus,
		MemoryMiB:     int64(record.MemoryMB),
		Created:       timeOf(record.DateCreated),
		LeaseEnds:     timeOf(record.AutoUndeployDate),
		StorageEnds:   timeOf(record.AutoDeleteDate),
		Expired:       record.IsExpired,
		OwnerName:     record.OwnerName,
		Metadata:      metadataOf(record.MetaData),
	}
}

// RecentVM reads a VM for the details that a listing lacks. The result may be minutes old,
// so that somebody else's VM in the same vApp is not read again at every listing.
func (c *Client) RecentVM(ctx context.Context, id string) (*VM, error) {
	return rest.Retry(ctx, func() (*VM, error) {
		return c.recentVMs.Get(ctx, c.pool.lifetime, id, lookupTTL, func(ctx context.Context) (*VM, error) { return c.readVM(ctx, id) })
	})
}

// recentlyDeleted hides the VMs that this client has deleted from listings that
// still show them. Each would otherwise be examined as an orphan.
type recentlyDeleted struct {
	mu sync.Mutex
	at map[string]time.Time
}

// deletedTTL is far longer than queries lag.
const deletedTTL = 10 * time.Minute

func (d *recentlyDeleted) add(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at == nil {
		d.at = map[string]time.Time{}
	}
	maps.DeleteFunc(d.at, func(_ string, at time.Time) bool { return time.Since(at) > deletedTTL })
	d.at[id] = time.Now()
}

func (d *recentlyDeleted) removeFrom(listed []ListedVM) []ListedVM {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(listed), func(vm ListedVM) bool { return !d.at[vm.ID].IsZero() })
}

// locationsTTL is just long enough for the classes of one VDC to share a query.
const locationsTTL = time.Second

// Location says where a VM runs. What VCD does not show the user is empty.
type Location struct {
	VDC, VApp, PlacementPolicy, Host string
}

// Locations maps the IDs of a VDC's VMs to where they run. It also maps the ID of each vApp
// to the location of one of its VMs. Callers share the result and must not change it.
func (c *Client) Locations(ctx context.Context, vdcID string) (map[string]Location, error) {
	return rest.Retry(ctx, func() (map[string]Location, error) {
		return c.locations.Get(ctx, c.pool.lifetime, vdcID, locationsTTL, func(ctx context.Context) (map[string]Location, error) {
			return c.queryLocations(ctx, vdcID)
		})
	})
}

// queryLocations cannot share the query of ListVMs, which names the fields that it wants. Most tenants'
// records have no field for the host, and VCD refuses a query that names an unknown field.
func (c *Client) queryLocations(ctx context.Context, vdcID string) (map[string]Location, error) {
	vdc, found, err := c.vmRecords(ctx, vdcID, nil)
	if err != nil {
		return nil, err
	}
	var policies []*ComputePolicy
	if slices.ContainsFunc(found, func(r *types.QueryResultVMRecordType) bool { return r.VmPlacementPolicyId != "" }) {
		// A user who may not see the policies gets their IDs instead of their names.
		policies, err = c.computePolicies(ctx, vdcID, lookupTTL)
		if err != nil && !errors.Is(err, ErrForbidden) {
			return nil, err
		}
	}

	hosts, err := c.hosts(ctx, vdc, found)
	if err != nil {
		return nil, err
	}

	locations := map[string]Location{}
	for _, record := range found {
		at := Location{VDC: vdc.Name, VApp: record.ContainerName, PlacementPolicy: rest.UUIDOf(record.VmPlacementPolicyId), Host: hosts[rest.UUIDOf(record.HREF)]}
		if i := slices.IndexFunc(policies, func(p *ComputePolicy) bool { return p.ID == at.PlacementPolicy }); i >= 0 {
			at.PlacementPolicy = policies[i].Name
		}
		locations[rest.UUIDOf(record.HREF)], locations[rest.UUIDOf(record.ContainerID)] = at, at
	}
	return locations, nil
}

// hosts maps the IDs of VMs to their ESXi hosts. VMware's schema has the host only in the
// administrators' records, so it queries those if the user's own records lack it.
func (c *Client) hosts(ctx context.Context, vdc *VDC, own []*types.QueryResultVMRecordType) (map[string]string, error) {
	hosts := hostsIn(own)
	if len(own) == 0 || len(hosts) > 0 || c.hostsHidden.Load() {
		return hosts, nil
	}
	found, err := rest.Records(ctx, c.rest, rest.Query{Type: types.QtAdminVm, Filter: vmFilter(vdc)},
		func(r *types.QueryResultRecordsType) []*types.QueryResultVMRecordType { return r.AdminVMRecord })
	refused := rest.IsWithheld(err)
	if err != nil && !refused {
		return nil, err
	}
	hosts = hostsIn(found)
	recordsLackHosts := len(found) > 0 && len(hosts) == 0
	c.hostsHidden.Store(refused || recordsLackHosts)
	return hosts, nil
}

func hostsIn(found []*types.QueryResultVMRecordType) map[string]string {
	hosts := map[string]string{}
	for _, record := range found {
		if record.HostName != "" {
			hosts[rest.UUIDOf(record.HREF)] = record.HostName
		}
	}
	return hosts
}
