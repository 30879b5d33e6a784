package wire

import (
	"cmp"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
)

// PoolFields is what a pool and its summary share.
type PoolFields struct {
	Header
	Status             string            `json:"status"`
	Enabled            *bool             `json:"enabled"`
	PassiveMonitoring  *bool             `json:"passiveMonitoringEnabled"`
	HealthStatus       string            `json:"healthStatus"`
	HealthMessage      *string           `json:"healthMessage"`
	MemberCount        int               `json:"memberCount"`
	EnabledMemberCount int               `json:"enabledMemberCount"`
	UpMemberCount      int               `json:"upMemberCount"`
	VirtualServiceRefs []*rest.Reference `json:"virtualServiceRefs"`
}

// PoolSummary is an EdgeLoadBalancerPoolSummary.
type PoolSummary struct {
	PoolFields
	ActiveMonitoring bool   `json:"activeMonitoringEnabled"`
	MemberSSLEnabled bool   `json:"memberSslEnabled"`
	MemberGroupType  string `json:"memberGroupType,omitempty" since:"37.1"`
}

// Pool is an EdgeLoadBalancerPool.
type Pool struct {
	PoolFields
	DefaultPort       *int              `json:"defaultPort"`
	GracefulTimeout   *int              `json:"gracefulTimeoutPeriod"`
	Algorithm         string            `json:"algorithm"`
	Monitors          []Profile         `json:"healthMonitors"`
	Persistence       *Persistence      `json:"persistenceProfile"`
	Members           []Member          `json:"members"`
	MemberGroupRef    *rest.Reference   `json:"memberGroupRef,omitempty" since:"37.1"`
	GatewayRef        *rest.Reference   `json:"gatewayRef"`
	CACertificateRefs []*rest.Reference `json:"caCertificateRefs"`
	CommonNameCheck   bool              `json:"commonNameCheckEnabled"`
	DomainNames       []string          `json:"domainNames"`
	SSLEnabled        bool              `json:"sslEnabled,omitempty" since:"37.0"`
}

// Profile is a health monitor, an application profile or a TCP/UDP profile, which have the same fields.
type Profile struct {
	Name          string `json:"name"`
	Type          string `json:"type"`
	SystemDefined bool   `json:"systemDefined"`
}

// complete names a profile after its type. The simulator has only the system's profiles.
func (p *Profile) complete(field string, names map[string]string) *refusal.Refusal {
	p.Name, p.SystemDefined = names[p.Type], true
	return refusal.Unless(p.Name != "", refusal.Invalid("Bad request: %q is no type of %s.", p.Type, field))
}

// Persistence is an EdgeLoadBalancerPersistenceProfile.
type Persistence struct {
	Name  string  `json:"name"`
	Type  string  `json:"type"`
	Value *string `json:"value"`
}

// Member is an EdgeLoadBalancerPoolMember.
type Member struct {
	Address               string   `json:"ipAddress"`
	Port                  *int     `json:"port"`
	Ratio                 *int     `json:"ratio"`
	Enabled               *bool    `json:"enabled"`
	HealthStatus          string   `json:"healthStatus"`
	MarkedDownBy          []string `json:"markedDownBy"`
	DetailedHealthMessage *string  `json:"detailedHealthMessage"`
}

var (
	standardAlgorithms = []string{"LEAST_CONNECTIONS", "ROUND_ROBIN", "CONSISTENT_HASH"}
	premiumAlgorithms  = []string{"FASTEST_RESPONSE", "LEAST_LOAD", "FEWEST_SERVERS", "RANDOM", "FEWEST_TASKS", "CORE_AFFINITY"}
	monitorNames       = map[string]string{traffic.TCP: "System-TCP", traffic.UDP: "System-UDP", "HTTP": "System-HTTP", "HTTPS": "System-HTTPS", "PING": "System-Ping"}
)

// NeedsPremium reports whether the pool needs the feature set PREMIUM.
func (p *Pool) NeedsPremium() bool { return slices.Contains(premiumAlgorithms, p.Algorithm) }

func (p *Pool) Uses() []*rest.Reference {
	return append([]*rest.Reference{p.MemberGroupRef}, p.CACertificateRefs...)
}

func (p *Pool) Complete() *refusal.Refusal {
	orDefault(&p.Enabled, true)
	orDefault(&p.PassiveMonitoring, true)
	p.Algorithm = cmp.Or(p.Algorithm, standardAlgorithms[0])
	if p.Persistence != nil {
		if refused := oneOf("persistenceProfile.type", p.Persistence.Type, "CLIENT_IP", "HTTP_COOKIE", "CUSTOM_HTTP_HEADER", "APP_COOKIE", "TLS"); refused != nil {
			return refused
		}
	}
	return cmp.Or(
		required("gatewayRef", p.GatewayRef.URN() != ""),
		between("defaultPort", orDefault(&p.DefaultPort, 80), 1, 65535),
		between("gracefulTimeoutPeriod", orDefault(&p.GracefulTimeout, 1), -1, 7200),
		oneOf("algorithm", p.Algorithm, slices.Concat(standardAlgorithms, premiumAlgorithms)...),
		all(p.Monitors, func(m *Profile) *refusal.Refusal { return m.complete("health monitor", monitorNames) }),
		between("the number of members", len(p.Members), 0, 100),
		refusal.Unless(len(p.Members) == 0 || p.MemberGroupRef == nil, refusal.Invalid("Bad request: a pool has members or a memberGroupRef, not both.")),
		all(p.Members, (*Member).complete),
	)
}

func (m *Member) complete() *refusal.Refusal {
	m.HealthStatus = "UP"
	if !orDefault(&m.Enabled, true) {
		m.HealthStatus = "DISABLED"
	}
	return cmp.Or(
		oneAddress("a member's ipAddress", m.Address),
		between("a member's port", *cmp.Or(m.Port, new(1)), 1, 65535),
		between("a member's ratio", orDefault(&m.Ratio, 1), 1, 20),
	)
}
