// Package config reads the cloud controller's configuration, in our format or in that of VMware's cloud controller.
// docs/reference/cloud-config.md describes every key.
package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// APIVersion and Kind begin every file in our format.
const (
	APIVersion = "vcd.gardener.cloud/v1alpha1"
	Kind       = "CloudControllerConfig"
)

// maxClusterLength is the limit that a class has, so that the ownership mark fits into a description.
const maxClusterLength = 63

// Config is the file that --cloud-config names. Another program can write that file by marshalling a Config to JSON or YAML.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	// Namespace and Cluster name the cluster in the marks of all that it makes. If the machine controller
	// runs, they are the namespace of its classes and their providerSpec.cluster.
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`

	// VDCs are searched for the VM of a Node that has no provider ID. If there are none, Load puts in that of the credentials.
	VDCs []VDC `json:"vdcs,omitempty"`
	// VApps names the vApps that hold only this cluster's VMs. There, a VM without a mark is found by its name.
	VApps []string `json:"vApps,omitempty"`
	// Region is that of a Node whose class names none. It defaults to the org.
	Region string `json:"region,omitempty"`

	// LoadBalancers is nil if Services of the type LoadBalancer are left to another controller.
	LoadBalancers *LoadBalancers `json:"loadBalancers,omitempty"`
	Record        Record         `json:"record,omitzero"`
	VMware        VMware         `json:"vmware,omitzero"`
}

// VDC is a virtual data center that holds nodes.
type VDC struct {
	// Name may also be an ID.
	Name string `json:"name"`
	// Zone is that of a Node whose class names none. It defaults to the VDC's name.
	Zone string `json:"zone,omitempty"`
}

// NamesVApp reports whether an item of VApps stands for the vApp. It also stands for those of a Cluster API
// cluster with zones, whose names go on with the ID of their VDC.
func NamesVApp(item, vApp, vdcID string) bool {
	item, vApp = strings.ToLower(item), strings.ToLower(vApp)
	return vApp == item || strings.HasPrefix(vApp, item+"_"+vdcID)
}

// LoadBalancers says where and how the load balancers of Services are made.
type LoadBalancers struct {
	// Network is a routed org VDC network, and stands for its edge gateway. Either it or EdgeGateway is set.
	Network     string `json:"network,omitempty"`
	EdgeGateway string `json:"edgeGateway,omitempty"`
	// ServiceEngineGroup and IPSpace default to any of the gateway's that has room.
	ServiceEngineGroup string `json:"serviceEngineGroup,omitempty"`
	IPSpace            string `json:"ipSpace,omitempty"`
	// AddressRange confines the external addresses that are chosen.
	AddressRange CIDR `json:"addressRange,omitzero"`
	// InternalRange holds the addresses of internal load balancers, and of those behind a DNAT rule.
	InternalRange Range `json:"internalRange,omitzero"`
	// AlwaysDNAT puts every new load balancer behind DNAT rules, and not only those that need them.
	AlwaysDNAT bool `json:"alwaysDNAT,omitempty"`
	// Certificate is an alias in the org's certificate library, for a TLS port whose Service names none.
	Certificate string `json:"certificate,omitempty"`
	// ReplaceFirewallRules allows a rule to be added by replacing the gateway's whole list, where VCD has no other way.
	ReplaceFirewallRules bool `json:"replaceFirewallRules,omitempty"`
}

// Record says how the cluster's record is kept in VCD.
type Record struct {
	// DefinedEntity also keeps it as a Runtime Defined Entity, whose type the provider must have installed.
	DefinedEntity bool `json:"definedEntity,omitempty"`
}

// VMware describes the cloud controller that this one replaces.
type VMware struct {
	// ClusterID is that controller's clusterid, in full. The names of its load balancers are derived from it.
	ClusterID string `json:"clusterID,omitempty"`
}

// CIDR is an IPv4 network. The zero value stands for none.
type CIDR struct{ netip.Prefix }

// UnmarshalText takes any address of the network before the slash, as VCD's portal shows a subnet by its gateway.
func (c *CIDR) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil || !prefix.Addr().Is4() {
		return fmt.Errorf("must be an IPv4 network such as 203.0.113.0/28, not %.64q", text)
	}
	c.Prefix = prefix.Masked()
	return nil
}

// Range is a run of IPv4 addresses that includes both its ends. It is written as FIRST-LAST. The zero value stands for none.
type Range struct{ First, Last netip.Addr }

// MarshalText writes the range as a file has it.
func (r Range) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%s-%s", r.First, r.Last), nil }

// UnmarshalText also takes the spaces and the dash with which a portal or a manual shows a range.
func (r *Range) UnmarshalText(text []byte) error {
	first, last, _ := strings.Cut(strings.ReplaceAll(string(text), "–", "-"), "-")
	// An address that cannot be parsed is the zero value, which is no IPv4 address.
	r.First, _ = netip.ParseAddr(strings.TrimSpace(first))
	r.Last, _ = netip.ParseAddr(strings.TrimSpace(last))
	if !r.First.Is4() || !r.Last.Is4() || r.Last.Less(r.First) {
		return fmt.Errorf("must be a first and a last IPv4 address, such as 192.168.8.2-192.168.8.100, not %.64q", text)
	}
	return nil
}

// validate returns one error with every mistake.
func (c *Config) validate() error {
	var mistakes []string
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			mistakes = append(mistakes, fmt.Sprintf(format, args...))
		}
	}
	refuse(len(validation.IsDNS1123Label(c.Namespace)) > 0, "namespace must be the name of a namespace: that of the MachineClasses, or else kube-system")
	refuse(c.Cluster == "", "cluster is missing; give the providerSpec.cluster of the MachineClasses, or else any name for the cluster")
	refuse(utf8.RuneCountInString(c.Cluster) > maxClusterLength, "cluster may have at most %d characters", maxClusterLength)
	for i, vdc := range c.VDCs {
		refuse(vdc.Name == "", "vdcs[%d].name is missing", i)
		repeated := slices.ContainsFunc(c.VDCs[:i], func(earlier VDC) bool { return strings.EqualFold(earlier.Name, vdc.Name) })
		refuse(repeated, "vdcs[%d] names VDC %q again; list it once, and give a pool another zone in its class", i, vdc.Name)
	}
	refuse(slices.Contains(c.VApps, ""), "vApps has an empty item; fill it in, or remove it")
	if lb := c.LoadBalancers; lb != nil {
		refuse(lb.Network == "" && lb.EdgeGateway == "", "loadBalancers needs network or edgeGateway")
		refuse(lb.Network != "" && lb.EdgeGateway != "", "loadBalancers has both network and edgeGateway; remove one")
	}
	if len(mistakes) == 0 {
		return nil
	}
	return errors.New(strings.Join(mistakes, "; "))
}
