package store

import (
	"strconv"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
)

// LabelForceDeletion makes MCM delete a Machine's pods at once, instead of evicting them.
const LabelForceDeletion = "force-deletion"

// Forced reports whether the Machine has that label. Like MCM, it takes a value that is no boolean for false.
func Forced(machine *v1alpha1.Machine) bool {
	forced, _ := strconv.ParseBool(machine.Labels[LabelForceDeletion])
	return forced
}
