package lifecycle

import (
	"context"
	"time"
)

// wakeAtPreservationEnd wakes the library when a Machine's preservation expires. The
// library sets no timer for that, and would notice up to ten minutes late.
func (l *Lifecycle) wakeAtPreservationEnd(_ context.Context, name string) (time.Duration, error) {
	machine := l.config.Store.CachedMachine(name)
	if machine == nil || machine.Status.CurrentStatus.PreserveExpiryTime == nil {
		return 0, nil
	}
	if left := time.Until(machine.Status.CurrentStatus.PreserveExpiryTime.Time); left > 0 {
		return left, nil
	}
	l.Wake(machine)
	return 0, nil
}
