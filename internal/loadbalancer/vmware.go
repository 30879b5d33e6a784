package loadbalancer

import (
	"fmt"
	"net/netip"
	"strings"
)

// OfService returns the names that VMware's cloud controller gives the load balancer of a Service.
// clusterID is the clusterid of its configuration, and address the one in the Service's status.
func OfService(clusterID, namespace, name string, address netip.Addr) *Predecessor {
	id := strings.TrimPrefix(strings.TrimPrefix(clusterID, "urn:vcloud:entity:vmware:"), "urn:vcloud:entity:cse:nativeCluster:")
	return &Predecessor{
		VirtualServicePrefix: fmt.Sprintf("ingress-vs-%s-%s", name, id),
		PoolPrefix:           fmt.Sprintf("ingress-pool-%s-%s", name, id),
		Allocation:           fmt.Sprintf("cluster-%s-namespace-%s-service-%s", id, namespace, name),
		Address:              address,
	}
}

// OfControlPlane returns the names that CAPVCD gives the load balancer of a control plane, whose one port it calls "tcp".
// infraID is the status.infraId of the VCDCluster, and address its control-plane endpoint.
func OfControlPlane(cluster, infraID string, address netip.Addr) *Predecessor {
	prefix := cluster + "-" + infraID
	return &Predecessor{VirtualServicePrefix: prefix, PoolPrefix: prefix, Allocation: fmt.Sprintf("cluster-%s-id-%s", cluster, infraID), Address: address}
}
