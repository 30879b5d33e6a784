// Package releases keeps the releases of the GPU charts in the shoot as the settings and the pools ask, and reports on
// them with Events on the GPU classes and with a metric.
package releases

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/operator"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/settings"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

const (
	// releasePeriod notices what others do to the releases.
	releasePeriod = 2 * time.Minute
	// rightsPeriod is short, since somebody is probably granting them, and asking costs little.
	rightsPeriod = 10 * time.Second

	howToGrant = "apply kubernetes/gpu/rbac.yaml in the shoot, and pass a kubeconfig of its ServiceAccount with --gpu-kubeconfig"
)

// Config is what a Manager works with.
type Config struct {
	Store       *store.Store
	Deployments machinelisters.MachineDeploymentLister
	Settings    *settings.File
	// ChartAccess returns the credentials for the shoot with which charts are installed.
	ChartAccess func() (*rest.Config, error)
	// Operator is told what each pass finds out about the GPU operator.
	Operator *operator.Tracker
	Metrics  prometheus.Registerer
}

// Manager installs, upgrades and removes the releases. Only one goroutine at a time may call it.
type Manager struct {
	Config
	states *prometheus.GaugeVec
	herald herald

	// helm is dropped after a failure, so that a changed kubeconfig is read again.
	helm *helm.Client
	// unusedSince is when the last GPU pool was first seen to be gone.
	unusedSince time.Time
	// operatorFailed keeps each retry of a failing install from tainting Nodes anew.
	operatorFailed bool
	// operatorServing is what the last look that succeeded has shown.
	operatorServing bool
}

// New returns a Manager. It sends no request.
func New(config Config) *Manager {
	return &Manager{Config: config, states: promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_gpu_release",
		Help: "1 for the state that a GPU chart's release is in: current, foreign, failed, disabled or waiting. Absent without GPU pools.",
	}, []string{"chart", "state"})}
}

func (m *Manager) survey() pools.Summary { return pools.Survey(m.Store, m.Deployments) }

func (m *Manager) Reconcile(ctx context.Context) (time.Duration, error) {
	pools := m.survey()
	s, mistake := m.Settings.Current()
	if len(pools.Classes) == 0 {
		return m.retire(ctx, s, pools)
	}
	m.unusedSince = time.Time{}

	m.warnOfLayouts(pools)
	m.tell(pools, "settings", corev1.EventTypeWarning, "GPUSettingsInvalid", settingsMessage(s, mistake))
	if s == nil {
		m.failAll(nil)
		return releasePeriod, nil
	}

	if err := m.foresee(ctx, s, pools); err != nil {
		m.failAll(s)
		if m.giveUp(pools, err) {
			return rightsPeriod, nil
		}
		m.tell(pools, "access", corev1.EventTypeWarning, "ChartFailed", "The GPU charts cannot be installed: "+err.Error())
		return 0, err
	}
	m.tell(pools, "access", "", "", "")

	if err := m.converge(ctx, s, pools); err != nil {
		// From here on missing rights back off too, since each try may download a chart and write a revision.
		m.giveUp(pools, err)
		return 0, err
	}
	m.tell(pools, "rights", "", "", "")
	return wait.Jitter(releasePeriod, 0.1), nil
}

// giveUp ends a pass that has failed. If that is for lack of rights, it says what to apply.
func (m *Manager) giveUp(pools pools.Summary, err error) (forbidden bool) {
	m.helm = nil
	if forbidden = errors.Is(err, helm.ErrForbidden); forbidden {
		m.tell(pools, "rights", corev1.EventTypeWarning, "ChartRightsMissing", fmt.Sprintf("The GPU charts cannot be installed: %v; %s", err, howToGrant))
	}
	return forbidden
}

func settingsMessage(s *settings.Settings, mistake error) string {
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
func (m *Manager) converge(ctx context.Context, s *settings.Settings, pools pools.Summary) error {
	_, prometheus, prometheusErr := m.ensure(ctx, s, pools, charts.Prometheus, nil)
	if errors.Is(prometheusErr, helm.ErrForbidden) || prometheusErr != nil && prometheus.State == "" {
		m.failAll(s)
		return prometheusErr
	}

	before, status, operatorErr := m.ensure(ctx, s, pools, charts.Operator, charts.OperatorWiring(s, pools.Strategy, prometheus))
	m.operatorFailed = operatorErr != nil
	if operatorErr == nil || status.State != "" {
		m.operatorServing = status.Serving
		m.Operator.Set(m.stateOf(s, status), operatorErr == nil && before.State != status.State)
	}

	var adapterErr error
	if s.Charts.Adapter.Enabled && s.Charts.Prometheus.Enabled && !prometheus.Serving {
		m.setRelease(charts.Adapter, stateWaiting)
	} else {
		_, _, adapterErr = m.ensure(ctx, s, pools, charts.Adapter, charts.AdapterWiring(s, prometheus))
	}
	return errors.Join(prometheusErr, operatorErr, adapterErr)
}

// foresee tells the Nodes what to expect of the operator before Prometheus is
// installed, which can take longer than a Node takes to join.
func (m *Manager) foresee(ctx context.Context, s *settings.Settings, pools pools.Summary) error {
	if !s.Charts.Operator.Enabled {
		m.operatorServing = false
		m.Operator.Set(operator.Theirs, false)
	}
	if !s.Charts.Operator.Enabled && !s.Charts.Prometheus.Enabled && !s.Charts.Adapter.Enabled {
		return nil
	}
	client, err := m.helmClient(ctx, pools)
	if err != nil || !s.Charts.Operator.Enabled {
		return err
	}

	release, err := charts.Operator.Release(s, nil)
	if err != nil {
		return err
	}
	status, err := client.Inspect(ctx, release)
	if err != nil && !errors.Is(err, helm.ErrForbidden) {
		return nil // The operator's own turn reports it, and the other charts need not wait.
	}
	if err == nil {
		m.operatorServing = status.Serving
	}
	if err == nil && !status.Serving && status.State != helm.Foreign {
		err = client.CheckRights(ctx, release.Namespace)
	}
	if err == nil {
		m.Operator.Set(m.stateOf(s, status), false)
	}
	return err
}

func (m *Manager) stateOf(s *settings.Settings, status helm.Status) operator.State {
	switch {
	case !s.Charts.Operator.Enabled || status.State == helm.Foreign:
		return operator.Theirs
	case status.Serving || !m.operatorFailed:
		return operator.Ours
	}
	return operator.Missing
}

// failAll is for a pass that could not even look. The settings may be nil.
func (m *Manager) failAll(s *settings.Settings) {
	for _, c := range charts.All {
		if s != nil && !c.Settings(s).Enabled {
			m.setRelease(c, stateDisabled)
		} else {
			m.setRelease(c, stateFailed)
		}
	}
	// An operator that was serving still is, for all we know, and a taint that is lifted may never come back.
	if (s == nil || s.Charts.Operator.Enabled) && !m.operatorServing {
		m.Operator.Set(operator.Missing, false)
	}
}

// ensure converges one release, and says how that went. A chart that is
// switched off is not even looked at, and its status is zero.
func (m *Manager) ensure(ctx context.Context, s *settings.Settings, pools pools.Summary, c *charts.Chart, wiring helm.Values) (before, after helm.Status, err error) {
	if !c.Settings(s).Enabled {
		m.setRelease(c, stateDisabled)
		return before, after, nil
	}
	release, err := c.Release(s, wiring)
	if err == nil {
		release.Values = c.ToleratePools(release.Values, pools.Taints)
		before, after, err = m.helm.Ensure(ctx, release)
		m.admitPods(ctx, pools, c, release, after)
	}

	state, eventType, reason := stateCurrent, corev1.EventTypeNormal, "ChartDeployed"
	message := fmt.Sprintf("Release %s/%s is deployed at version %s", after.Namespace, after.Name, after.Version)
	switch {
	case ctx.Err() != nil:
		return before, after, ctx.Err()
	case errors.Is(err, helm.ErrForbidden):
		m.setRelease(c, stateFailed)
		return before, after, err
	case err != nil:
		err = fmt.Errorf("chart %s: %w", c.Name, err)
		state, eventType, reason, message = stateFailed, corev1.EventTypeWarning, "ChartFailed", err.Error()
	case after.State == helm.Pending:
		state, reason = stateWaiting, "ChartPending"
		message = fmt.Sprintf("Somebody's helm is at work on release %s/%s, so it is left alone for now", after.Namespace, after.Name)
	case after.State == helm.Foreign:
		state, reason = stateForeign, "ChartForeign"
		message = fmt.Sprintf("Somebody else's release %s/%s stands in the place of chart %s; it is left alone, and no second one is installed", after.Namespace, after.Name, c.Name)
	}
	m.setRelease(c, state)
	m.tell(pools, c.Name, eventType, reason, message)
	return before, after, err
}

// retire is for a cluster without GPU pools. Unless the settings ask for the
// releases to be removed, it sends no request at all.
func (m *Manager) retire(ctx context.Context, s *settings.Settings, pools pools.Summary) (time.Duration, error) {
	m.states.Reset()
	m.Operator.Set(operator.Unknown, false)
	m.operatorFailed, m.operatorServing, m.herald = false, false, herald{}

	if _, mistake := m.Settings.Current(); mistake != nil {
		klog.FromContext(ctx).Error(mistake, "The GPU settings are invalid")
		s = nil
	}
	if s == nil || s.UninstallAfter == nil || pools.Doubtful {
		m.unusedSince = time.Time{}
		return 0, nil
	}
	if m.unusedSince.IsZero() {
		m.unusedSince = time.Now()
	}
	if left := s.UninstallAfter.Duration - time.Since(m.unusedSince); left > 0 {
		return left, nil
	}

	if err := m.uninstall(ctx, s, pools); err != nil {
		m.helm = nil
		return 0, err
	}
	return 0, nil
}

func (m *Manager) uninstall(ctx context.Context, s *settings.Settings, pools pools.Summary) error {
	for _, c := range slices.Backward(charts.All) {
		if !c.Settings(s).Enabled {
			continue
		}
		// Each uninstall can take minutes, in which a new pool may have come.
		if len(m.survey().Classes) > 0 {
			return nil
		}
		client, err := m.helmClient(ctx, pools)
		if err != nil {
			return err
		}
		removed, err := client.Uninstall(ctx, c.Name)
		if err != nil {
			return fmt.Errorf("uninstall chart %s: %w", c.Name, err)
		}
		if removed {
			klog.FromContext(ctx).Info("Uninstalled a chart, since the last GPU pool has gone", "chart", c.Name)
		}
	}
	return nil
}
