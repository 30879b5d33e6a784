package safety

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// updateGauge sets mcm_vcd_frozen. Once the loop runs, the caller must hold the mutex.
func (l *Loop) updateGauge() {
	frozen := map[Dependency]float64{Seed: 0, Shoot: 0, VCD: 0}
	for e, h := range l.health {
		if h.frozen {
			frozen[e.Dependency] = 1
		}
	}
	for dependency, value := range frozen {
		l.frozenGauge.WithLabelValues(string(dependency)).Set(value)
	}
}

// recordChange logs a freeze, or a thaw if failure is nil, and records it as an Event on every class that it affects.
func (l *Loop) recordChange(ctx context.Context, e endpoint, failure error) {
	eventType, reason := corev1.EventTypeNormal, "Thawed"
	message := fmt.Sprintf("Work goes on, since %s can be reached again", e.Dependency.displayName())
	if failure != nil {
		eventType, reason = corev1.EventTypeWarning, "Frozen"
		message = fmt.Sprintf("Orphan deletion and the dependent loops are frozen, since %s cannot be reached: %v. They go on by themselves once it answers again",
			e.Dependency.displayName(), failure)
	}
	klog.FromContext(ctx).Info(reason, "why", message)
	for _, class := range l.store.CachedClasses() {
		if e.Dependency != VCD || e.Class == class.Name {
			l.store.Event(class, eventType, reason, message)
		}
	}
}
