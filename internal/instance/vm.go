package instance

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// VM is a VM that is known to be a Machine's.
type VM struct {
	*spi.VM
	// Tagged is false only if the VM is known to lack its metadata.
	Tagged bool
	// fromFork is true of a VM that FPT Cloud's fork of MCM has made. Such a VM is left unmarked and unchanged.
	fromFork bool
}

// Addresses returns those of the VM's NICs. It is empty until the primary NIC has one, since the first is taken for the node's.
func (vm *VM) Addresses() (addresses []corev1.NodeAddress) {
	if len(vm.NICs) == 0 || !vm.NICs[0].Address.IsValid() {
		return nil
	}
	for _, nic := range vm.NICs {
		if nic.Address.IsValid() {
			addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: nic.Address.String()})
		}
	}
	return addresses
}

// progress is higher the further a VM has come on its way to being a node.
func (vm *VM) progress() int {
	switch {
	case vm.Unfinished():
		return 0
	case !vm.Tagged:
		return 1
	case !vm.PoweredOn():
		return 2
	}
	return 3
}

// State is how the VM of a Machine stands.
type State string

// The states are worded so that an Event can use them.
const (
	On        State = "powered on"
	Off       State = "powered off"
	Suspended State = "suspended"
	// Gone is used only with proof.
	Gone State = "gone"
	// Unknown is any other state, or that of a VM which a listing lacks.
	Unknown State = "in an unknown state"
)

// StateOf returns the state of a VM that exists.
func StateOf(power spi.Power) State {
	switch power {
	case spi.PowerOn:
		return On
	case spi.PowerOff:
		return Off
	case spi.PowerSuspended:
		return Suspended
	default:
		return Unknown
	}
}
