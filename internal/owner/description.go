package owner

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// markPrefix begins the mark in a description, and gives the version of its format.
const markPrefix = api.Prefix + "v1 "

var markPattern = regexp.MustCompile(regexp.QuoteMeta(markPrefix) + `owner=("(?:[^"\\]|\\.)*")(?: machine="[^"]*")?(?: id=([\w-]+))?`)

// VAppMark returns the description of a vApp that the owner makes.
func (o Owner) VAppMark() string { return o.namePart() + o.identityPart() }

// VMMark returns the description of a Machine's VM. Unlike metadata, a description travels in the clone request.
func (o Owner) VMMark(machine string) string { return o.machinePart(machine) + o.identityPart() }

func (o Owner) namePart() string { return fmt.Sprintf("%sowner=%q", markPrefix, o.String()) }

func (o Owner) machinePart(machine string) string {
	return fmt.Sprintf("%s machine=%q", o.namePart(), machine)
}

// identityPart comes last in a mark, so that the rest is as the first release wrote it.
func (o Owner) identityPart() string {
	if o.Self.ID == "" {
		return ""
	}
	return " id=" + o.Self.ID
}

// ParseMark returns the owner's name and the cluster's ID that a description holds. Either may be empty.
func ParseMark(description string) (name, id string) {
	parts := markPattern.FindStringSubmatch(description)
	if parts == nil {
		return "", ""
	}
	name, _ = strconv.Unquote(parts[1]) // A name that somebody has edited until it cannot be read is nobody's.
	return name, parts[2]
}

// Made reports whether the vApp's description says that the owner has made it to hold VMs.
func (o Owner) Made(vApp *spi.VApp) bool {
	if _, servesOtherPurpose := ParsePurpose(vApp.Description); servesOtherPurpose {
		return false // The vApp of the cluster's record is empty, and must not be removed for that.
	}
	name, id := ParseMark(vApp.Description)
	return name == o.String() && o.Self.Owns(name, id)
}

// Describes reports whether the VM's description marks it as that of the owner's Machine.
func (o Owner) Describes(vm *spi.VM, machine string) bool {
	_, id := ParseMark(vm.Description)
	return strings.Contains(vm.Description, o.machinePart(machine)) && o.Self.Owns(o.String(), id)
}
