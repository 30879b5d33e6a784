package owner

import (
	"context"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// These keys of a VM's metadata prove whose it is.
const (
	KeyOwner   = api.Prefix + "owner"
	KeyMachine = api.Prefix + "machine"
	// KeyVMID holds the VM's own ID. VCD copies metadata with a VM, so in a copy it is wrong.
	KeyVMID = api.Prefix + "vm-id"
	// KeyIdentity holds the ID of the cluster. A VM of the first release has none until it is proved to be the cluster's.
	KeyIdentity = api.Prefix + "identity"
)

// These keys say what a VM is for.
const (
	KeyClass = api.Prefix + "class"
	KeyPool  = api.Prefix + "pool"
	KeyZone  = api.Prefix + "zone"
	// KeyStandby holds the shape of a standby VM that is ready, or else Claimed or Retired.
	KeyStandby = api.Prefix + "standby"
	// KeyHandOver is written by an operator, as "<namespace>/<cluster>/<pool>/<the VM's ID>".
	KeyHandOver = api.Prefix + "hand-over"
)

// These keys hold the labels that a VM's class or Machine promises for its Node. The cloud controller, which sees neither, sets them.
const (
	KeyNodeZone     = api.Prefix + "node-zone"
	KeyNodeRegion   = api.Prefix + "node-region"
	KeyInstanceType = api.Prefix + "instance-type"
)

// Claimed and Retired overwrite KeyStandby and KeyHandOver, since one task cannot both write and remove entries.
const (
	Claimed = "claimed"
	Retired = "retired"
)

// ShapePrefix begins the shape of a standby VM, and gives the version of its format.
const ShapePrefix = "v1:"

// RecentListing is how old a listing may be for work that needs a recent one. After each deleted Machine, MCM starts an
// orphan sweep for every class, and at this age they share one query. That is safe, since nothing is deleted without a direct read.
const RecentListing = 5 * time.Second

// ListVMs returns the VMs of a VDC with their marks. It always asks for the same metadata, so that all callers share one query.
func ListVMs(ctx context.Context, vcd *spi.Client, vdcID string, maxAge time.Duration) ([]spi.ListedVM, error) {
	return vcd.ListVMs(ctx, vdcID, maxAge, KeyOwner, KeyMachine, KeyVMID, KeyClass, KeyStandby, KeyHandOver, KeyIdentity)
}

// Tags returns the metadata that proves the VM to be that of the owner's Machine.
func (o Owner) Tags(machine, vmID string) map[string]string {
	tags := map[string]string{KeyOwner: o.String(), KeyMachine: machine, KeyVMID: vmID}
	if o.Self.ID != "" {
		tags[KeyIdentity] = o.Self.ID
	}
	return tags
}

// Tagged reports whether the metadata proves the VM to be this cluster's.
func (o Owner) Tagged(vmID string, metadata map[string]string) bool {
	return o.NamedIn(vmID, metadata) && o.Self.Owns(o.String(), metadata[KeyIdentity])
}

// NamedIn reports whether the metadata has the owner's name. That is also true of a VM of another cluster with the same name.
func (o Owner) NamedIn(vmID string, metadata map[string]string) bool {
	return metadata[KeyOwner] == o.String() && metadata[KeyVMID] == vmID
}

// IsLookalike reports whether the VM bears the owner's name, but was made by another cluster.
func (o Owner) IsLookalike(vmID string, metadata map[string]string) bool {
	return !o.Self.Owns(o.String(), metadata[KeyIdentity]) && o.NamedIn(vmID, metadata)
}

// Lookalikes returns the listed VMs of other clusters that have the owner's name.
func (o Owner) Lookalikes(listed []spi.ListedVM) (others []spi.ListedVM) {
	for _, vm := range listed {
		if o.IsLookalike(vm.ID, vm.Metadata) {
			others = append(others, vm)
		}
	}
	return others
}

// IsStandby reports whether the VM is a standby of this cluster that is ready or retired.
func (o Owner) IsStandby(vmID string, metadata map[string]string) bool {
	return o.Tagged(vmID, metadata) && (HasShape(metadata) || metadata[KeyStandby] == Retired)
}

// HasShape reports whether the metadata is that of a standby VM which is ready.
func HasShape(metadata map[string]string) bool {
	return strings.HasPrefix(metadata[KeyStandby], ShapePrefix)
}
