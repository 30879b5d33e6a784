// Package owner writes and reads the marks that say whose a thing in VCD is: descriptions, metadata and derived names.
//
// A mark holds the owner's name and the cluster's ID. The first release, and a controller without a target cluster, write no ID.
// The request that makes a VM or vApp carries its mark, so there is no moment at which it is unmarked. A name alone proves nothing.
package owner

import (
	"cmp"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Owner is one cluster. Its name, which is its namespace and providerSpec.cluster, can be copied to another cluster. Its identity cannot.
type Owner struct {
	Namespace string
	Cluster   string
	Self      identity.Identity
	// UniqueName says that no other cluster can have this name, since it holds a UID that an API server has chosen,
	// such as a Shoot's. PurposeOf then goes by the name, whatever the ID. That serves a program which works
	// before the cluster exists and after it has gone, and so cannot know its ID.
	UniqueName bool
}

// String returns the owner's name, as it stands in every mark.
func (o Owner) String() string { return o.Namespace + "/" + o.Cluster }

// Ownership is what a VM's marks say about it.
type Ownership int

const (
	// Unmarked VMs have no mark at all. Only a Machine's placement can show that one is ours.
	Unmarked Ownership = iota
	// Ours is the VM of the Machine that was asked about.
	Ours
	// Theirs is the VM of another Machine or cluster, or a copy.
	Theirs
)

// OwnershipOf says whether the VM is that of the owner's Machine. Metadata overrules the description,
// since only the metadata holds the VM's ID, and so shows whether the VM is a copy of another.
func (o Owner) OwnershipOf(machine string, vm *spi.VM, metadata map[string]string) Ownership {
	switch {
	case metadata[KeyOwner] != "":
		if o.Tagged(vm.ID, metadata) && metadata[KeyMachine] == machine {
			return Ours
		}
		return Theirs
	case o.Describes(vm, machine) && vm.Name == machine:
		return Ours
	case strings.Contains(vm.Description, markPrefix):
		return Theirs
	}
	return Unmarked
}

// HowToTakeOver tells an operator how this cluster can take over what has the IDs. An empty ID stands for the marks that have none.
func (o Owner) HowToTakeOver(ids ...string) string {
	if o.Self.ID == "" {
		return "Without a target cluster, the controller cannot take them over; to do so, it needs --target-kubeconfig"
	}
	var marks []string
	for _, id := range ids {
		marks = append(marks, cmp.Or(id, o.String()))
	}
	return "If this cluster replaces the one that made them, take them over by running this command against this cluster: " + o.Self.TakeOverCommand(marks...)
}
