package gpu

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
)

const (
	// releasePeriod notices what others do to the releases.
	releasePeriod = 2 * time.Minute
	// rightsPeriod is short, since somebody is probably granting them, and asking costs little.
	rightsPeriod = 10 * time.Second

	howToGrant = "apply kubernetes/gpu/rbac.yaml in the shoot, and pass a kubeconfig of its ServiceAccount with --gpu-kubeconfig"
)

// releases is the memory of the job that converges them.
type releases struct {
	// helm is dropped after a failure, so that a changed kubeconfig is read again.
	helm *helm.Client
	// unusedSince is when the last GPU pool was first seen to be gone.
	unusedSince time.Time
	// operatorFailed keeps each retry of a failing install from tainting Nodes anew.
	operatorFailed bool
	// operatorServing is what the last look that succeeded has shown.
	operatorServing bool
	herald
}

func (l *Loop) reconcileReleases(ctx context.Context) (time.Duration, error) {
	if l.ShootFrozen("") != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure.
	}
	pools := l.survey()
	s, mistake := l.settings.current()
	if len(pools.classes) == 0 {
		return l.retire(ctx, s, pools)
	}
	l.releases.unusedSince = time.Time{}

	l.warnOfLayouts(pools)
	l.tell(pools, "settings", corev1.EventTypeWarning, "GPUSettingsInvalid", settingsMessage(s, mistake))
	if s == nil {
		l.failAll(nil)
		return releasePeriod, nil
	}

	if err := l.foresee(ctx, s, pools); err != nil {
		l.failAll(s)
		if l.giveUp(pools, err) {
			return rightsPeriod, nil
		}
		l.tell(pools, "access", corev1.EventTypeWarning, "ChartFailed", "The GPU charts cannot be installed: "+err.Error())
		return 0, err
	}
	l.tell(pools, "access", "", "", "")

	if err := l.converge(ctx, s, pools); err != nil {
		// From here on missing rights back off too, since each try may download a chart and write a revision.
		l.giveUp(pools, err)
		return 0, err
	}
	l.tell(pools, "rights", "", "", "")
	return wait.Jitter(releasePeriod, 0.1), nil
}

// giveUp ends a pass that has failed. If that is for lack of rights, it says what to apply.
func (l *Loop) giveUp(pools pools, err error) (forbidden bool) {
	l.releases.helm = nil
	if forbidden = errors.Is(err, helm.ErrForbidden); forbidden {
		l.tell(pools, "rights", corev1.EventTypeWarning, "ChartRightsMissing", fmt.Sprintf("The GPU charts cannot be installed: %v; %s", err, howToGrant))
	}
	return forbidden
}

func settingsMessage(s *settings, mistake error) string {
	switch {
	case mistake == nil:
		return ""
	case s == nil:
		return fmt.Sprintf("No chart is installed or changed until this is mended: %v", mistake)
	}
	return fmt.Sprintf("The earlier settings stay in force until this is mended: %v", mistake)
}

// converge goes on after one chart has failed, but not without rights, and not
// blind: the wiring of the later charts depends on the state of the first.
func (l *Loop) converge(ctx context.Context, s *settings, pools pools) error {
	_, prometheus, prometheusErr := l.ensure(ctx, s, pools, prometheusChart, nil)
	if errors.Is(prometheusErr, helm.ErrForbidden) || prometheusErr != nil && prometheus.State == "" {
		l.failAll(s)
		return prometheusErr
	}

	before, operator, operatorErr := l.ensure(ctx, s, pools, operatorChart, operatorWiring(s, pools.strategy, prometheus))
	l.releases.operatorFailed = operatorErr != nil
	if operatorErr == nil || operator.State != "" {
		l.releases.operatorServing = operator.Serving
		l.setOperator(l.stateOf(s, operator), operatorErr == nil && before.State != operator.State)
	}

	var adapterErr error
	if s.Charts.Adapter.Enabled && s.Charts.Prometheus.Enabled && !prometheus.Serving {
		l.metrics.setRelease(adapterChart, stateWaiting)
	} else {
		_, _, adapterErr = l.ensure(ctx, s, pools, adapterChart, adapterWiring(s, prometheus))
	}
	return errors.Join(prometheusErr, operatorErr, adapterErr)
}

// foresee tells the Nodes what to expect of the operator before Prometheus is
// installed, which can take longer than a Node takes to join.
func (l *Loop) foresee(ctx context.Context, s *settings, pools pools) error {
	if !s.Charts.Operator.Enabled {
		l.releases.operatorServing = false
		l.setOperator(operatorTheirs, false)
	}
	if !s.Charts.Operator.Enabled && !s.Charts.Prometheus.Enabled && !s.Charts.Adapter.Enabled {
		return nil
	}
	client, err := l.helm(ctx, pools)
	if err != nil || !s.Charts.Operator.Enabled {
		return err
	}

	release, err := operatorChart.release(s, nil)
	if err != nil {
		return err
	}
	status, err := client.Inspect(ctx, release)
	if err != nil && !errors.Is(err, helm.ErrForbidden) {
		return nil // The operator's own turn reports it, and the other charts need not wait.
	}
	if err == nil {
		l.releases.operatorServing = status.Serving
	}
	if err == nil && !status.Serving && status.State != helm.Foreign {
		err = client.CheckRights(ctx, release.Namespace)
	}
	if err == nil {
		l.setOperator(l.stateOf(s, status), false)
	}
	return err
}

func (l *Loop) stateOf(s *settings, operator helm.Status) operatorState {
	switch {
	case !s.Charts.Operator.Enabled || operator.State == helm.Foreign:
		return operatorTheirs
	case operator.Serving || !l.releases.operatorFailed:
		return operatorOurs
	}
	return operatorMissing
}

// failAll is for a pass that could not even look. The settings may be nil.
func (l *Loop) failAll(s *settings) {
	for _, c := range charts {
		if s != nil && !c.settings(s).Enabled {
			l.metrics.setRelease(c, stateDisabled)
		} else {
			l.metrics.setRelease(c, stateFailed)
		}
	}
	// An operator that was serving still is, for all we know, and a taint that is lifted may never come back.
	if (s == nil || s.Charts.Operator.Enabled) && !l.releases.operatorServing {
		l.setOperator(operatorMissing, false)
	}
}

// ensure converges one release, and says how that went. A chart that is
// switched off is not even looked at, and its status is zero.
func (l *Loop) ensure(ctx context.Context, s *settings, pools pools, c *chart, wiring helm.Values) (before, after helm.Status, err error) {
	if !c.settings(s).Enabled {
		l.metrics.setRelease(c, stateDisabled)
		return before, after, nil
	}
	release, err := c.release(s, wiring)
	if err == nil {
		release.Values = c.toleratePools(release.Values, pools.taints)
		before, after, err = l.releases.helm.Ensure(ctx, release)
		l.admitPods(ctx, pools, c, release, after)
	}

	state, eventType, reason := stateCurrent, corev1.EventTypeNormal, "ChartDeployed"
	message := fmt.Sprintf("Release %s/%s is deployed at version %s", after.Namespace, after.Name, after.Version)
	switch {
	case ctx.Err() != nil:
		return before, after, ctx.Err()
	case errors.Is(err, helm.ErrForbidden):
		l.metrics.setRelease(c, stateFailed)
		return before, after, err
	case err != nil:
		err = fmt.Errorf("chart %s: %w", c.name, err)
		state, eventType, reason, message = stateFailed, corev1.EventTypeWarning, "ChartFailed", err.Error()
	case after.State == helm.Pending:
		state, reason = stateWaiting, "ChartPending"
		message = fmt.Sprintf("Somebody's helm is at work on release %s/%s, so it is left alone for now", after.Namespace, after.Name)
	case after.State == helm.Foreign:
		state, reason = stateForeign, "ChartForeign"
		message = fmt.Sprintf("Somebody else's release %s/%s stands in the place of chart %s; it is left alone, and no second one is installed", after.Namespace, after.Name, c.name)
	}
	l.metrics.setRelease(c, state)
	l.tell(pools, c.name, eventType, reason, message)
	return before, after, err
}
