package api

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// Repair is the key repair of a providerSpec. A nil field leaves that setting to the controller's flags.
type Repair struct {
	Enabled *bool
	// ResetAfter is how long a Node must be down before its running VM is reset.
	ResetAfter *time.Duration
	// Attempts is how often a VM is reset, and how often powered on, before it is replaced.
	Attempts *int
	// FailOnBootError fails a Machine as soon as its guest reports that its boot has failed.
	FailOnBootError bool
}

const maxAttempts = 10

func (r *Repair) reader() reader {
	return object([]key{
		{name: "enabled", read: optional(&r.Enabled, boolean)},
		{name: "resetAfter", read: optional(&r.ResetAfter, duration)},
		{name: "attempts", read: optional(&r.Attempts, func(dst *int) reader { return count(dst, maxAttempts) })},
		{name: "failOnBootError", read: boolean(&r.FailOnBootError)},
	}).orShortForm(optional(&r.Enabled, boolean))
}

// forkAutoRepair is the fork's name for AnnotationRepair.
const forkAutoRepair = "worker.fptcloud.com/node-auto-repair"

// RepairSwitchedOff reports whether the annotations of a Machine or Node exempt it from repair.
func RepairSwitchedOff(annotations map[string]string) bool {
	for _, key := range []string{AnnotationRepair, forkAutoRepair} {
		if on, err := usertext.Bool(usertext.Trim(annotations[key])); err == nil && !on {
			return true
		}
	}
	return false
}

// RepairUnclear returns the mistakes that may have been meant to switch repair off, or nil. In the class,
// these are any mistake under repair, and any unknown key of the providerSpec. In the annotations of a
// Machine or its Node, they are a misspelt key, and a value that is neither true nor false.
func RepairUnclear(class *v1alpha1.MachineClass, annotations ...map[string]string) error {
	for _, set := range annotations {
		if unclear := unclearRepairAnnotations(set); len(unclear) > 0 {
			return errors.New(unclear[0])
		}
	}

	var errs fieldErrors
	if _, err := DecodeProviderSpecFromMachineClass(class); !errors.As(err, &errs) {
		return nil
	}
	known := new(ProviderSpec).keys(new([]string))
	isAboutAnotherKey := func(fieldErr *field.Error) bool {
		topKey := strings.TrimPrefix(fieldErr.Field, "providerSpec.")
		if end := strings.IndexAny(topKey, ".["); end >= 0 {
			topKey = topKey[:end]
		}
		return slices.ContainsFunc(known, func(k key) bool { return k.name != "repair" && strings.EqualFold(k.name, usertext.Trim(topKey)) })
	}
	return slices.DeleteFunc(errs, isAboutAnotherKey).asError()
}
