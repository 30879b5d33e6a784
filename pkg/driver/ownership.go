package driver

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// VM metadata. The first four prove ownership.
const (
	metadataOwner   = api.Prefix + "owner"
	metadataMachine = api.Prefix + "machine"
	// metadataVMID holds the VM's own ID. VCD copies metadata with a VM, so in a copy it is wrong.
	metadataVMID = api.Prefix + "vm-id"
	// metadataIdentity holds the ID of the cluster. A VM of the first release has none until it is proved the cluster's.
	metadataIdentity = api.Prefix + "identity"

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

// owner is one shoot. Its name, of namespace and cluster, can be copied to another; its identity cannot.
type owner struct {
	namespace string
	cluster   string
	self      identity.Identity
}

func (o owner) String() string { return o.namespace + "/" + o.cluster }

func (o owner) namePart() string { return fmt.Sprintf("%sowner=%q", markPrefix, o.String()) }

func (o owner) machinePart(machine string) string {
	return fmt.Sprintf("%s machine=%q", o.namePart(), machine)
}

// identityPart comes last, so that the rest of a mark is as the first release wrote it.
func (o owner) identityPart() string {
	if o.self.ID == "" {
		return ""
	}
	return " id=" + o.self.ID
}

// vAppMark is the description of a vApp that the owner has made.
func (o owner) vAppMark() string { return o.namePart() + o.identityPart() }

// vmMark is the description of a Machine's VM. Unlike metadata it travels in
// the clone request, so there is no moment at which the VM is unmarked.
func (o owner) vmMark(machine string) string { return o.machinePart(machine) + o.identityPart() }

var markPattern = regexp.MustCompile(regexp.QuoteMeta(markPrefix) + `owner=("(?:[^"\\]|\\.)*")(?: machine="[^"]*")?(?: id=([\w-]+))?`)

// markIn returns the name of the owner and the ID in a description. Either may be empty.
func markIn(description string) (name, id string) {
	parts := markPattern.FindStringSubmatch(description)
	if parts == nil {
		return "", ""
	}
	name, _ = strconv.Unquote(parts[1]) // an edited name is nobody's
	return name, parts[2]
}

func (o owner) made(vApp *spi.VApp) bool {
	name, id := markIn(vApp.Description)
	return name == o.String() && o.self.Owns(name, id)
}

// describes reports whether a VM's description marks it as that of the owner's Machine.
func (o owner) describes(vm *spi.VM, machine string) bool {
	_, id := markIn(vm.Description)
	return strings.Contains(vm.Description, o.machinePart(machine)) && o.self.Owns(o.String(), id)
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
	case o.describes(vm, machine) && vm.Name == machine:
		return ours
	case strings.Contains(vm.Description, markPrefix):
		return theirs
	}
	return unmarked
}

func (o owner) tagged(vmID string, metadata map[string]string) bool {
	return o.named(vmID, metadata) && o.self.Owns(o.String(), metadata[metadataIdentity])
}

// named is also true of the VM of another cluster that has the same name.
func (o owner) named(vmID string, metadata map[string]string) bool {
	return metadata[metadataOwner] == o.String() && metadata[metadataVMID] == vmID
}
