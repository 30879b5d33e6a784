package members

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudproviderapi "k8s.io/cloud-provider/api"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// unreadyGrace is how long a member may be not Ready before it is taken out. The pools' monitors stop traffic to a dead
// node much sooner, so a restart of its kubelet is not worth two changes on the gateway.
const unreadyGrace = time.Minute

// startupTaints stay on a new Node until it has its address, its network plugin and its kube-proxy.
var startupTaints = []string{
	cloudproviderapi.TaintExternalCloudProvider,
	corev1.TaintNodeNotReady,
	corev1.TaintNodeNetworkUnavailable,
	"node.gardener.cloud/critical-components-not-ready",
	"node.cilium.io/agent-not-ready",
}

// plan says to which addresses the pools should lead. It is never changed once it has been made.
// An empty list means that nothing is known to serve, which is no reason to empty a pool; see keep.
type plan struct {
	// idle means that there is no load balancer, and none is wanted.
	idle bool
	// all is for the Services with the policy Cluster.
	all []netip.Addr
	// local has an entry for each Service with the policy Local.
	local map[types.UID][]netip.Addr
	// leaving holds the addresses of the Nodes that are leaving.
	leaving []netip.Addr
}

// keep returns those of a pool's present members that stay while the plan has none for it.
// If no node at all can serve, the fault may be in what Kubernetes shows, so only those go that are known to be leaving.
func (p *plan) keep(present []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(present), func(address netip.Addr) bool {
		if len(p.all) > 0 {
			return !slices.Contains(p.all, address)
		}
		return slices.Contains(p.leaving, address)
	})
}

// choose returns the Nodes that should take traffic, and when time alone will change that, if it will.
func choose(nodes []*corev1.Node, now time.Time) (chosen []*corev1.Node, again time.Duration) {
	var unready []*corev1.Node
	for _, node := range nodes {
		switch {
		case leaving.Is(node) || !addressOf(node).IsValid():
		case leaving.LoadBalanced(node) && !cluster.NodeReady(node):
			unready = append(unready, node)
		case leaving.LoadBalanced(node) || canServe(node):
			chosen = append(chosen, node)
		}
	}
	// If most nodes look unready at once, they have more likely lost the API server than their clients.
	if len(unready) > len(chosen) {
		return append(chosen, unready...), 0
	}
	for _, node := range unready {
		if left := condition(node, corev1.NodeReady).LastTransitionTime.Add(unreadyGrace).Sub(now); left > 0 {
			chosen = append(chosen, node)
			again = sooner(again, left)
		}
	}
	return chosen, again
}

func canServe(node *corev1.Node) bool {
	starting := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(startupTaints, taint.Key) })
	return cluster.NodeReady(node) && !starting && condition(node, corev1.NodeNetworkUnavailable).Status != corev1.ConditionTrue
}

func condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// chooseLocal returns the addresses for a Service with the policy Local. It is given those of the chosen nodes, and
// those of the nodes that are being drained, both by the Node's name.
//
// A node is marked as leaving before its drain, which may take long. So it stays while no other node has a pod of the Service.
// Pods that are terminating but still serve come last, as they do for kube-proxy.
func chooseLocal(endpointSlices []*discoveryv1.EndpointSlice, chosen, draining map[string]netip.Addr) []netip.Addr {
	ready := func(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Ready, true) }
	serving := func(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Serving, ready(c)) }
	for _, usable := range []func(discoveryv1.EndpointConditions) bool{ready, serving} {
		for _, nodes := range []map[string]netip.Addr{chosen, draining} {
			var addresses []netip.Addr
			for _, slice := range endpointSlices {
				for _, endpoint := range slice.Endpoints {
					address, known := nodes[ptr.Deref(endpoint.NodeName, "")]
					if known && slice.AddressType == discoveryv1.AddressTypeIPv4 && usable(endpoint.Conditions) {
						addresses = append(addresses, address)
					}
				}
			}
			if len(addresses) > 0 {
				return sorted(addresses)
			}
		}
	}
	return nil
}

// addressOf returns the Node's first internal IPv4 address. A member whose status has lost it keeps the one that it had.
func addressOf(node *corev1.Node) netip.Addr {
	for _, listed := range node.Status.Addresses {
		if address, err := netip.ParseAddr(listed.Address); err == nil && listed.Type == corev1.NodeInternalIP && address.Is4() {
			return address
		}
	}
	if annotated := annotatedAddresses(node); len(annotated) > 0 {
		return annotated[len(annotated)-1]
	}
	return netip.Addr{}
}

// annotatedAddresses returns those under which the Node may be a member, the latest last.
func annotatedAddresses(node *corev1.Node) (addresses []netip.Addr) {
	for text := range strings.SplitSeq(node.Annotations[api.AnnotationLoadBalanced], ",") {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func sorted(addresses []netip.Addr) []netip.Addr {
	return slices.Compact(slices.SortedFunc(slices.Values(addresses), netip.Addr.Compare))
}
