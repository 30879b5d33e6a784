package safety

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

func (l *Loop) set(s subject, h health, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.health[s] = h; h == (health{}) {
		delete(l.health, s)
	}
	if answered && s.Dependency == VCD {
		l.answering[s.Class] = true
	} else {
		delete(l.answering, s.Class)
	}
	l.publish()
}

// publish needs the mutex, unless the loop has not started.
func (l *Loop) publish() {
	frozen := map[Dependency]float64{Seed: 0, Shoot: 0, VCD: 0}
	for s, h := range l.health {
		if h.frozen {
			frozen[s.Dependency] = 1
		}
	}
	for dependency, value := range frozen {
		l.frozenGauge.WithLabelValues(string(dependency)).Set(value)
	}
}

// announce tells the classes concerned of a freeze or, without a failure, of a thaw.
func (l *Loop) announce(ctx context.Context, s subject, failure error) {
	eventType, reason, message := corev1.EventTypeNormal, "Thawed", fmt.Sprintf("Work goes on, since %s can be reached again", s.Dependency.title())
	if failure != nil {
		eventType, reason = corev1.EventTypeWarning, "Frozen"
		message = fmt.Sprintf("Orphan deletes, and the loops that need it, are frozen, since %s cannot be reached: %v", s.Dependency.title(), failure)
	}
	klog.FromContext(ctx).Info(reason, "why", message)
	for _, class := range l.store.CachedClasses() {
		if s.Class == "" || s.Class == class.Name {
			l.store.Event(class, eventType, reason, message)
		}
	}
}
