package driver

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// VM metadata. The first three prove ownership.
const (
	metadataOwner   = api.Prefix + "owner"
	metadataMachine = api.Prefix + "machine"
	// metadataVMID holds the VM's own ID. VCD copies metadata with a VM, so in a copy it is wrong.
	metadataVMID = api.Prefix + "vm-id"

	// metadataStandby holds the shape of a standby VM that is ready, or else one of the two words below.
	metadataStandby = api.Prefix + "standby"
	// metadataHandOver is written by an operator: "<namespace>/<cluster>/<pool>/<the VM's ID>".
	metadataHandOver = api.Prefix + "hand-over"
	// These overwrite the two, since one task cannot both write and remove entries.
	claimed, retired = "claimed", "retired"

	metadataClass = api.Prefix + "class"
	metadataPool  = api.Prefix + "pool"
	metadataZone  = api.Prefix + "zone"
)

// markPrefix begins the ownership mark in a description, and gives its format's version.
const markPrefix = api.Prefix + "v1 "

// owner is one shoot. The namespace is part of it, so that a class copied to
// another shoot does not make the two one owner.
type owner struct {
	namespace string
	cluster   string
}

func (o owner) String() string { return o.namespace + "/" + o.cluster }

// vAppMark is the description of a vApp that the owner has made.
func (o owner) vAppMark() string {
	return fmt.Sprintf("%sowner=%q", markPrefix, o)
}

// vmMark is the description of a Machine's VM. Unlike metadata it travels in
// the clone request, so there is no moment at which the VM is unmarked.
func (o owner) vmMark(machine string) string {
	return fmt.Sprintf("%s machine=%q", o.vAppMark(), machine)
}

func (o owner) made(vApp *spi.VApp) bool {
	return strings.Contains(vApp.Description, o.vAppMark())
}

// ownVApp names the vApp of a Machine that shares none. vApp names are unique
// in a VDC, while two shoots may have Machines of one name.
func (o owner) ownVApp(machine string) string {
	return machine + o.vAppSuffix()
}

func (o owner) vAppSuffix() string {
	sum := sha256.Sum256([]byte(o.String()))
	return fmt.Sprintf("-%x", sum[:4])
}

// verdict is what a VM's marks say about it.
type verdict int

const (
	// unmarked VMs are ours only by a Machine's placement.
	unmarked verdict = iota
	ours
	theirs
)

// judge lets metadata overrule the description, since only it can expose a copy.
func (o owner) judge(machine string, vm *spi.VM, metadata map[string]string) verdict {
	switch {
	case metadata[metadataOwner] != "":
		if o.tagged(vm.ID, metadata) && metadata[metadataMachine] == machine {
			return ours
		}
		return theirs
	case strings.Contains(vm.Description, o.vmMark(machine)) && vm.Name == machine:
		return ours
	case strings.Contains(vm.Description, markPrefix):
		return theirs
	}
	return unmarked
}

func (o owner) tagged(vmID string, metadata map[string]string) bool {
	return metadata[metadataOwner] == o.String() && metadata[metadataVMID] == vmID
}
