package api

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
)

// Repair is the key repair of a providerSpec. A nil field leaves it to the controller's flags.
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
	}).orShort(optional(&r.Enabled, boolean))
}

func duration(dst *time.Duration) reader {
	return scalar(dst, func(s string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(s), " ", ""))
		if err != nil || d <= 0 {
			return 0, errors.New("must be a length of time with a unit, such as 90s or 3m")
		}
		return d, nil
	})
}

// forkAutoRepair is the fork's name for AnnotationRepair.
const forkAutoRepair = "worker.fptcloud.com/node-auto-repair"

// RepairSwitchedOff reports whether the annotations of a Machine or Node exempt it from repair.
func RepairSwitchedOff(annotations map[string]string) bool {
	for _, key := range []string{AnnotationRepair, forkAutoRepair} {
		if on, err := parseBool(tidy(annotations[key])); err == nil && !on {
			return true
		}
	}
	return false
}

// Paused returns why the class is in a maintenance window now, or nil. A value
// that is no time pauses too, since whoever wrote it wanted nothing touched.
func Paused(class *v1alpha1.MachineClass) error {
	text := tidy(class.Annotations[AnnotationPausedUntil])
	if text == "" {
		return nil
	}
	until, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	switch {
	case err != nil:
		return fmt.Errorf("the class is paused without an end, since annotation %s holds %q instead of a time such as 2030-01-31T18:00:00Z", AnnotationPausedUntil, shorten(text))
	case time.Now().Before(until):
		return fmt.Errorf("the class is paused until %s", until.UTC().Format(time.RFC3339))
	}
	return nil
}
