package gpu_test

import (
	"cmp"
	"net/url"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
)

// values is any YAML map.
type values = map[string]any

// settings is the file named by --gpu-settings, as a user would write it.
type settings struct {
	stack, adapter, operator chart
	vGPU, nodes              values
	uninstallAfter           any
}

// chart comes from the sandbox's repository, unless it names another source.
type chart struct {
	Enabled    *bool  `json:"enabled,omitempty"`
	Repository string `json:"repository,omitempty"`
	Archive    string `json:"archive,omitempty"`
	Version    string `json:"version,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Username   string `json:"username,omitempty"`
	Password   string `json:"password,omitempty"`
	CABundle   string `json:"caBundle,omitempty"`
	ProxyURL   string `json:"proxyURL,omitempty"`
	PlainHTTP  bool   `json:"plainHTTP,omitempty"`
	Values     values `json:"values,omitempty"`
}

var off = chart{Enabled: new(false)}

// onLoopback is what keeps every journey from the makers' public repositories.
func (c chart) onLoopback() chart {
	GinkgoHelper()
	if c.Archive == "" {
		c.Repository, c.Version = cmp.Or(c.Repository, s.Charts.RepositoryURL), cmp.Or(c.Version, charts.Version)
		Expect(must(url.Parse(c.Repository)).Hostname()).To(Equal(loopback.Host))
	}
	return c
}

// write replaces the file at one stroke, as the kubelet does: an empty one would mean the defaults.
func write(wanted settings) {
	GinkgoHelper()
	file := values{"charts": values{
		charts.Stack:    wanted.stack.onLoopback(),
		charts.Adapter:  wanted.adapter.onLoopback(),
		charts.Operator: wanted.operator.onLoopback(),
	}}
	if wanted.vGPU != nil {
		file["vGPU"] = wanted.vGPU
	}
	if wanted.nodes != nil {
		file["nodes"] = wanted.nodes
	}
	if wanted.uninstallAfter != nil {
		file["uninstallAfter"] = wanted.uninstallAfter
	}
	path := s.Path(sandbox.GPUSettings)
	Expect(os.WriteFile(path+".new", must(yaml.Marshal(file)), 0o600)).To(Succeed())
	Expect(os.Rename(path+".new", path)).To(Succeed())
}

// start runs a new controller, so that its metrics tell of these settings alone.
func start(wanted settings, flags ...string) {
	GinkgoHelper()
	s.Controller.Stop()
	write(wanted)
	s.RestartController(flags...)
}
