package api

import (
	"errors"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// RepairUnclear returns the mistakes that may have been meant to switch repair off, or nil.
// These are any under repair, an unknown key of the providerSpec, and a misspelt key or a value that is
// neither true nor false in the annotations of a Machine or its Node.
func RepairUnclear(class *v1alpha1.MachineClass, annotations ...map[string]string) error {
	for _, set := range annotations {
		if unclear := unclearRepairAnnotations(set); len(unclear) > 0 {
			return errors.New(unclear[0])
		}
	}

	var found mistakes
	if _, err := DecodeProviderSpecFromMachineClass(class); !errors.As(err, &found) {
		return nil
	}
	known := new(ProviderSpec).keys(new([]string))
	return slices.DeleteFunc(found, func(mistake *field.Error) bool {
		top := strings.TrimPrefix(mistake.Field, "providerSpec.")
		if end := strings.IndexAny(top, ".["); end >= 0 {
			top = top[:end]
		}
		return slices.ContainsFunc(known, func(k key) bool { return k.name != "repair" && strings.EqualFold(k.name, tidy(top)) })
	}).asError()
}
