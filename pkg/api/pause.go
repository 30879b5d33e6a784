package api

import (
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// Paused returns an error that says so if the class is in a maintenance window now, and otherwise nil. An
// annotation that holds no valid time pauses the class too, since whoever wrote it wanted nothing touched.
func Paused(class *v1alpha1.MachineClass) error {
	text := usertext.Trim(class.Annotations[AnnotationPausedUntil])
	if text == "" {
		return nil
	}
	until, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	switch {
	case err != nil:
		return fmt.Errorf("the class is paused without an end, since annotation %s holds %q instead of a time such as 2030-01-31T18:00:00Z", AnnotationPausedUntil, usertext.Truncate(text))
	case time.Now().Before(until):
		return fmt.Errorf("the class is paused until %s", until.UTC().Format(time.RFC3339))
	}
	return nil
}
