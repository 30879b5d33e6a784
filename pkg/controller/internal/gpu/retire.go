package gpu

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"
)

// retire is for a cluster without GPU pools. Unless the settings ask for the
// releases to be removed, it sends no request at all.
func (l *Loop) retire(ctx context.Context, s *settings, pools pools) (time.Duration, error) {
	l.metrics.releases.Reset()
	l.setOperator(operatorUnknown, false)
	l.releases.operatorFailed, l.releases.operatorServing, l.releases.herald = false, false, herald{}

	if _, mistake := l.settings.current(); mistake != nil {
		klog.FromContext(ctx).Error(mistake, "The GPU settings are invalid")
		s = nil
	}
	if s == nil || s.UninstallAfter == nil || pools.doubtful {
		l.releases.unusedSince = time.Time{}
		return 0, nil
	}
	if l.releases.unusedSince.IsZero() {
		l.releases.unusedSince = time.Now()
	}
	if left := s.UninstallAfter.Duration - time.Since(l.releases.unusedSince); left > 0 {
		return left, nil
	}

	if err := l.uninstall(ctx, s, pools); err != nil {
		l.releases.helm = nil
		return 0, err
	}
	return 0, nil
}

func (l *Loop) uninstall(ctx context.Context, s *settings, pools pools) error {
	for _, c := range slices.Backward(charts) {
		if !c.settings(s).Enabled {
			continue
		}
		// Each uninstall can take minutes, in which a new pool may have come.
		if len(l.survey().classes) > 0 {
			return nil
		}
		client, err := l.helm(ctx, pools)
		if err != nil {
			return err
		}
		removed, err := client.Uninstall(ctx, c.name)
		if err != nil {
			return fmt.Errorf("uninstall chart %s: %w", c.name, err)
		}
		if removed {
			klog.FromContext(ctx).Info("Uninstalled a chart, since the last GPU pool has gone", "chart", c.name)
		}
	}
	return nil
}
