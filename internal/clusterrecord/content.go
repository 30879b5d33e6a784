package clusterrecord

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Content is what one program knows of the cluster. A part that is nil stays as it is in VCD. Each part has one writer,
// because VCD cannot tell that two programs have changed the same metadata at once.
type Content struct {
	// Cluster is written by the cloud controller.
	Cluster *Cluster
	// Infrastructure is written by the program that provides the cluster's network.
	Infrastructure *Infrastructure
}

// Cluster is what can be seen from inside the running cluster. The JSON tags are the format of the defined entity.
type Cluster struct {
	KubernetesVersion string         `json:"kubernetesVersion"`
	Pools             []Pool         `json:"pools,omitempty"`
	Networks          []string       `json:"networks,omitempty"`
	LoadBalancers     []LoadBalancer `json:"loadBalancers,omitempty"`
	// LatestError is nil if the writer has seen none. The record then keeps the one that it has, since a restart does not undo an error.
	LatestError *Error `json:"latestError,omitempty"`
}

// Pool is a group of nodes.
type Pool struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
}

// LoadBalancer is the address of a Service, or of a pool's endpoint.
type LoadBalancer struct {
	// For names what it serves, such as "Service shop/web".
	For     string `json:"for"`
	Address string `json:"address,omitempty"`
	// Ports have the form 443/TCP.
	Ports []string `json:"ports,omitempty"`
}

// Error is something that went wrong.
type Error struct {
	Time time.Time `json:"time"`
	// Object names what it happened to, such as "Service shop/web".
	Object  string `json:"object"`
	Message string `json:"message"`
}

// Infrastructure is the cluster's network, and its way to the outside.
type Infrastructure struct {
	Network       string `json:"network"`
	CIDR          string `json:"cidr,omitempty"`
	EdgeGateway   string `json:"edgeGateway,omitempty"`
	EgressAddress string `json:"egressAddress,omitempty"`
}

// These are the keys of the record's metadata. docs/reference/stored-data.md lists them.
const (
	keyCluster           = api.Prefix + "cluster"
	keyKubernetesVersion = api.Prefix + "kubernetes-version"
	keyPools             = api.Prefix + "pools"
	keyNetworks          = api.Prefix + "networks"
	keyLoadBalancers     = api.Prefix + "load-balancers"
	keyLatestError       = api.Prefix + "latest-error"
	keyInfrastructure    = api.Prefix + "infrastructure"
	// keyEntityType is written before a defined entity is made, so that Delete knows that it must find one.
	keyEntityType = api.Prefix + "entity-type"
)

const (
	// none stands for an empty list, since one task cannot both write and remove entries.
	none = "none"
	// maxValueLength keeps all entries together far below the 128 KB that VCD allows an object.
	maxValueLength = 8000
)

// metadata returns the entries in which a person reads the content.
func (c Content) metadata() map[string]string {
	entries := map[string]string{}
	if cluster := c.Cluster; cluster != nil {
		entries[keyKubernetesVersion] = cmp.Or(cluster.KubernetesVersion, "unknown")
		entries[keyPools] = list(cluster.Pools, Pool.String)
		entries[keyNetworks] = list(cluster.Networks, func(name string) string { return name })
		entries[keyLoadBalancers] = list(cluster.LoadBalancers, LoadBalancer.String)
		if cluster.LatestError != nil {
			entries[keyLatestError] = rest.Truncate(cluster.LatestError.String(), maxValueLength)
		}
	}
	if c.Infrastructure != nil {
		entries[keyInfrastructure] = c.Infrastructure.String()
	}
	return entries
}

// list describes as many items as fit into one value, and says how many it has left out.
func list[Item any](items []Item, describe func(Item) string) string {
	var parts []string
	length := 0
	for i, item := range items {
		part := describe(item)
		if length += len(part) + len("; "); length > maxValueLength {
			parts = append(parts, fmt.Sprintf("and %d more", len(items)-i))
			break
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), none)
}

func (p Pool) String() string {
	if p.Nodes == 1 {
		return p.Name + ": 1 node"
	}
	return fmt.Sprintf("%s: %d nodes", p.Name, p.Nodes)
}

func (l LoadBalancer) String() string {
	if l.Address == "" {
		return l.For + ": no address yet"
	}
	return strings.TrimSpace(fmt.Sprintf("%s: %s %s", l.For, l.Address, strings.Join(l.Ports, ", ")))
}

func (e Error) String() string {
	return fmt.Sprintf("%s %s: %s", e.Time.UTC().Format(time.RFC3339), e.Object, e.Message)
}

func (i Infrastructure) String() string {
	text := "network " + i.Network
	if i.CIDR != "" {
		text += " (" + i.CIDR + ")"
	}
	if i.EdgeGateway != "" {
		text += " on edge gateway " + i.EdgeGateway
	}
	if i.EgressAddress != "" {
		text += ", egress from " + i.EgressAddress
	}
	return text
}
