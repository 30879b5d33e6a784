package gpu

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// settings is the file named by --gpu-settings.
type settings struct {
	Charts struct {
		Prometheus chartSettings `json:"kube-prometheus-stack"`
		Adapter    chartSettings `json:"prometheus-adapter"`
		Operator   chartSettings `json:"gpu-operator"`
	} `json:"charts"`
	VGPU vGPUSettings `json:"vGPU"`
	// UninstallAfter is how long the releases outlive the last GPU pool. Nil means for ever.
	UninstallAfter *metav1.Duration `json:"uninstallAfter"`
	Nodes          nodeSettings     `json:"nodes"`
}

type chartSettings struct {
	Enabled    bool        `json:"enabled"`
	Repository string      `json:"repository"`
	Archive    string      `json:"archive"`
	Version    text        `json:"version"`
	Namespace  string      `json:"namespace"`
	Username   text        `json:"username"`
	Password   text        `json:"password"`
	CABundle   string      `json:"caBundle"`
	ProxyURL   string      `json:"proxyURL"`
	PlainHTTP  bool        `json:"plainHTTP"`
	Values     helm.Values `json:"values"`
}

type vGPUSettings struct {
	Driver struct {
		Repository       string   `json:"repository"`
		Image            string   `json:"image"`
		Version          text     `json:"version"`
		ImagePullSecrets []string `json:"imagePullSecrets"`
	} `json:"driver"`
	LicenseSecret string `json:"licenseSecret"`
}

type nodeSettings struct {
	Taint         taintMode       `json:"taint"`
	Timeout       metav1.Duration `json:"timeout"`
	Replace       bool            `json:"replace"`
	MIGRetries    int             `json:"migRetries"`
	MIGRetryAfter metav1.Duration `json:"migRetryAfter"`
}

type taintMode string

const (
	taintAuto   taintMode = "auto"
	taintAlways taintMode = "always"
	taintNever  taintMode = "never"
)

// text is a string that may be typed as a whole number. A fraction is refused,
// since YAML has by then turned version 550.90 into 550.9.
type text string

func (t *text) UnmarshalJSON(raw []byte) error {
	if strings.Trim(string(raw), "0123456789") == "" {
		*t = text(raw)
		return nil
	}
	if json.Unmarshal(raw, (*string)(t)) != nil {
		return errors.New("a version, username or password that looks like a fraction or a boolean must be put in quotes")
	}
	return nil
}

func defaultSettings() *settings {
	s := &settings{Nodes: nodeSettings{
		Taint:         taintAuto,
		Timeout:       metav1.Duration{Duration: 15 * time.Minute},
		MIGRetries:    3,
		MIGRetryAfter: metav1.Duration{Duration: 2 * time.Minute},
	}}
	for _, c := range charts {
		*c.settings(s) = chartSettings{Enabled: true, Namespace: c.namespace}
	}
	return s
}

// parseSettings lays a file over the defaults, and reports all its mistakes.
func parseSettings(file []byte) (*settings, error) {
	if err := safeyaml.Check(file); err != nil {
		return nil, err
	}
	s := defaultSettings()
	if err := yaml.UnmarshalStrict(file, s); err != nil {
		return nil, err
	}
	s.Nodes.Taint = taintMode(strings.ToLower(string(s.Nodes.Taint)))

	mistakes := s.Nodes.validate(field.NewPath("nodes"))
	for _, c := range charts {
		mistakes = append(mistakes, c.settings(s).validate(field.NewPath("charts", c.name))...)
	}
	if s.UninstallAfter != nil && s.UninstallAfter.Duration < 0 {
		mistakes = append(mistakes, field.Invalid(field.NewPath("uninstallAfter"), s.UninstallAfter, "must not be negative"))
	}
	if len(mistakes) > 0 {
		return nil, mistakes.ToAggregate()
	}
	return s, nil
}

// validate never quotes an address, which may hold a password.
func (c *chartSettings) validate(path *field.Path) (mistakes field.ErrorList) {
	forbid := func(wrong bool, key, why string) {
		if wrong {
			mistakes = append(mistakes, field.Forbidden(path.Child(key), why))
		}
	}
	address, err := url.Parse(c.Repository)
	forbid(c.Repository != "" && (err != nil || address.User != nil || !slices.Contains([]string{"http", "https", "oci"}, address.Scheme)),
		"repository", "must begin with https://, http:// or oci://, and hold no credentials")
	forbid(c.Repository != "" && c.Archive != "", "archive", "cannot be given together with repository")
	forbid(c.Repository == "" && c.Username+c.Password != "", "username", "needs a repository, or it would be sent to the chart's makers")
	_, err = semver.StrictNewVersion(strings.TrimPrefix(string(c.Version), "v"))
	forbid(c.Version != "" && err != nil, "version", "must be one exact version, such as 1.2.3")
	forbid(len(validation.IsDNS1123Label(c.Namespace)) > 0, "namespace", "must be a valid name for a namespace")
	return mistakes
}

func (n *nodeSettings) validate(path *field.Path) (mistakes field.ErrorList) {
	if modes := []taintMode{taintAuto, taintAlways, taintNever}; !slices.Contains(modes, n.Taint) {
		mistakes = append(mistakes, field.NotSupported(path.Child("taint"), n.Taint, modes))
	}
	if n.Timeout.Duration <= 0 {
		mistakes = append(mistakes, field.Invalid(path.Child("timeout"), n.Timeout, "must be positive"))
	}
	if n.MIGRetries < 0 {
		mistakes = append(mistakes, field.Invalid(path.Child("migRetries"), n.MIGRetries, "must not be negative"))
	}
	if n.MIGRetryAfter.Duration <= 0 {
		mistakes = append(mistakes, field.Invalid(path.Child("migRetryAfter"), n.MIGRetryAfter, "must be positive"))
	}
	return mistakes
}
