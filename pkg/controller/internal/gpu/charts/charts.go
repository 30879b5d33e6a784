// Package charts describes the three Helm charts that a GPU pool needs, and works out the source and the values of each
// release. It sends no request.
package charts

import (
	"cmp"
	"embed"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/settings"
)

// Chart is one of the three charts, with its defaults.
type Chart struct {
	Name                string
	repository, version string
	Settings            func(*settings.Settings) *settings.Chart
	// tolerations are the paths of the values that decide whether its pods can
	// run on a new GPU Node, which may be the only kind of Node there is.
	tolerations []string
	// nodeTolerations are those of the paths whose pods must run on every GPU Node.
	nodeTolerations []string
}

const prometheusCommunity = "https://prometheus-community.github.io/helm-charts"

var (
	Prometheus = &Chart{
		Name: "kube-prometheus-stack", repository: prometheusCommunity, version: "88.5.3",
		Settings: func(s *settings.Settings) *settings.Chart { return &s.Charts.Prometheus },
		tolerations: []string{
			"prometheusOperator.tolerations", "prometheus.prometheusSpec.tolerations",
			"prometheusOperator.admissionWebhooks.patch.tolerations", "crds.upgradeJob.tolerations",
		},
	}
	Operator = &Chart{
		Name: "gpu-operator", repository: "https://helm.ngc.nvidia.com/nvidia", version: "v26.7.0",
		Settings: func(s *settings.Settings) *settings.Chart { return &s.Charts.Operator },
		tolerations: []string{
			"operator.tolerations", "daemonsets.tolerations",
			"node-feature-discovery.master.tolerations", "node-feature-discovery.worker.tolerations", "node-feature-discovery.gc.tolerations",
		},
		nodeTolerations: []string{"daemonsets.tolerations", "node-feature-discovery.worker.tolerations"},
	}
	Adapter = &Chart{
		Name: "prometheus-adapter", repository: prometheusCommunity, version: "5.3.0",
		Settings:    func(s *settings.Settings) *settings.Chart { return &s.Charts.Adapter },
		tolerations: []string{"tolerations"},
	}

	// All is in the order of installation. Prometheus comes first, because
	// the operator silently skips its ServiceMonitor while that CRD is missing.
	All = []*Chart{Prometheus, Operator, Adapter}
)

//go:embed values
var defaultValues embed.FS

// Release lays the chart's lean defaults, the wiring and the user's values over
// each other. The toleration comes last, since a list of the user's would drop it.
func (c *Chart) Release(s *settings.Settings, wiring helm.Values) (helm.Release, error) {
	own := c.Settings(s)
	var values helm.Values
	file, err := defaultValues.ReadFile("values/" + c.Name + ".yaml")
	if err == nil {
		err = yaml.Unmarshal(file, &values)
	}
	if err != nil {
		return helm.Release{}, fmt.Errorf("read the default values: %w", err)
	}
	values = helm.Merge(helm.Merge(values, wiring), own.Values)
	for _, path := range c.tolerations {
		values = tolerate(values, path, corev1.Taint{Key: api.TaintGPUPending, Effect: corev1.TaintEffectNoSchedule})
	}

	source := helm.Source{
		Archive: own.Archive, Version: string(own.Version),
		Username: string(own.Username), Password: string(own.Password),
		CABundle: own.CABundle, ProxyURL: own.ProxyURL, PlainHTTP: own.PlainHTTP,
	}
	if own.Archive == "" {
		source.Repository, source.Version = cmp.Or(own.Repository, c.repository), cmp.Or(source.Version, c.version)
	}
	return helm.Release{Chart: c.Name, Namespace: own.Namespace, Source: source, Values: values}, nil
}

// OperatorWiring sets the MIG strategy and the vGPU driver, and has Prometheus scrape the exporter.
func OperatorWiring(s *settings.Settings, strategy pools.MIGStrategy, prometheus helm.Status) helm.Values {
	// Without Prometheus the GPUs must still work. Once it is there, this changes and the
	// operator is upgraded. With the chart switched off, the CRD is somebody else's to bring.
	monitor := helm.Values{"enabled": prometheus.Serving || !s.Charts.Prometheus.Enabled}
	if prometheus.Serving {
		// By default a release of the stack selects only ServiceMonitors with its name.
		monitor["additionalLabels"] = helm.Values{"release": prometheus.Name}
	}
	return helm.Values{
		"mig":          helm.Values{"strategy": string(strategy)},
		"dcgmExporter": helm.Values{"serviceMonitor": monitor},
		"driver":       driverValues(s.VGPU),
	}
}

func driverValues(v settings.VGPU) helm.Values {
	driver := helm.Values{}
	for key, value := range map[string]string{"repository": v.Driver.Repository, "image": v.Driver.Image, "version": string(v.Driver.Version)} {
		if value != "" {
			driver[key] = value
		}
	}
	var pullSecrets []any
	for _, name := range v.Driver.ImagePullSecrets {
		pullSecrets = append(pullSecrets, name)
	}
	if len(pullSecrets) > 0 {
		driver["imagePullSecrets"] = pullSecrets
	}
	if v.LicenseSecret != "" {
		driver["licensingConfig"] = helm.Values{"secretName": v.LicenseSecret}
	}
	return driver
}

// AdapterWiring points the adapter at Prometheus.
func AdapterWiring(s *settings.Settings, prometheus helm.Status) helm.Values {
	// The Prometheus operator makes this Service, whatever names the release and its values give to the rest.
	const service = "prometheus-operated"
	namespace := cmp.Or(prometheus.Namespace, s.Charts.Prometheus.Namespace)
	return helm.Values{"prometheus": helm.Values{"url": fmt.Sprintf("http://%s.%s.svc", service, namespace)}}
}

// NeedsPrivilege reports whether the chart, with these values, runs pods that only the Pod Security
// level "privileged" admits. Of the Prometheus stack that is the node exporter, which is off by default.
func (c *Chart) NeedsPrivilege(values helm.Values) bool {
	nodeExporter, _, _ := unstructured.NestedBool(values, "nodeExporter", "enabled")
	return c == Operator || c == Prometheus && nodeExporter
}
