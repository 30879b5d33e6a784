package recordkeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// noPool stands for the pool of a node that the machine controller has not made, such as that of a control plane.
const noPool = "(no pool)"

// cachedState is all that the record says, or depends on, and that can be known without a request.
type cachedState struct {
	// vdcOfVM maps the VM of each Node to its VDC. It lacks the Nodes whose VM has not been seen yet.
	vdcOfVM     map[string]string
	services    []clusterrecord.LoadBalancer
	latestError *clusterrecord.Error
}

func (k *Keeper) readCaches() cachedState {
	state := cachedState{vdcOfVM: map[string]string{}}
	nodes, _ := k.nodes.List(labels.Everything()) // A cache cannot fail.
	for _, node := range nodes {
		vmID, _ := api.ParseProviderID(node.Spec.ProviderID)
		if seen, known := record.SightingOf(node, vmID); known {
			state.vdcOfVM[vmID] = seen.VDCID
		}
	}

	services, _ := k.services.List(labels.Everything())
	for _, service := range services {
		isOurs := service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
		if isOurs && k.env.Config.LoadBalancers != nil {
			state.services = append(state.services, describeService(service))
		}
	}
	slices.SortFunc(state.services, func(a, b clusterrecord.LoadBalancer) int { return cmp.Compare(a.For, b.For) })

	k.mu.Lock()
	defer k.mu.Unlock()
	state.latestError = k.latestError
	return state
}

func describeService(service *corev1.Service) clusterrecord.LoadBalancer {
	described := clusterrecord.LoadBalancer{For: "Service " + service.Namespace + "/" + service.Name}
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		described.Address = ingress[0].IP
	}
	for _, port := range service.Spec.Ports {
		described.Ports = append(described.Ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
	}
	return described
}

// describe adds to the state what only VCD and the API server know.
func (k *Keeper) describe(ctx context.Context, vcd *spi.Client, state cachedState) (*clusterrecord.Cluster, error) {
	version, err := discovery.ToDiscoveryInterfaceWithContext(k.env.Kube.Discovery()).ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the version of Kubernetes: %w", err)
	}
	pools, networks, err := describeNodes(ctx, vcd, state.vdcOfVM)
	if err != nil {
		return nil, err
	}
	return &clusterrecord.Cluster{
		KubernetesVersion: version.GitVersion, Pools: pools, Networks: networks,
		LoadBalancers: slices.Concat(k.describeEndpoints(ctx), state.services), LatestError: state.latestError,
	}, nil
}

// describeNodes counts the nodes of each pool, and names their networks. A listing shows a VM's class, but neither
// its pool nor its networks. The VMs of one class agree on both, so one VM of each class is read.
func describeNodes(ctx context.Context, vcd *spi.Client, vdcOfVM map[string]string) (pools []clusterrecord.Pool, networks []string, _ error) {
	vmsOfClass := map[string][]string{}
	for vdcID := range sets.New(slices.Collect(maps.Values(vdcOfVM))...) {
		listed, err := owner.ListVMs(ctx, vcd, vdcID, lookPeriod)
		if err != nil {
			return nil, nil, fmt.Errorf("list the nodes' VMs: %w", err)
		}
		for _, vm := range listed {
			if _, isNode := vdcOfVM[vm.ID]; isNode {
				class := vm.Metadata[owner.KeyClass]
				vmsOfClass[class] = append(vmsOfClass[class], vm.ID)
			}
		}
	}

	nodesOfPool, networkNames := map[string]int{}, sets.New[string]()
	for class, vmIDs := range vmsOfClass {
		pool, nics, err := readOneOf(ctx, vcd, vmIDs)
		if err != nil {
			return nil, nil, fmt.Errorf("read a node's VM, to learn its pool and its networks: %w", err)
		}
		for _, nic := range nics {
			networkNames.Insert(nic.Network)
		}
		nodesOfPool[cmp.Or(pool, class, noPool)] += len(vmIDs)
	}
	for _, name := range slices.Sorted(maps.Keys(nodesOfPool)) {
		pools = append(pools, clusterrecord.Pool{Name: name, Nodes: nodesOfPool[name]})
	}
	return pools, sets.List(networkNames), nil
}

// readOneOf returns the pool and the NICs of the first VM that can be read, or nothing.
// A listing may still show VMs that have been deleted, as happens all the time while a pool rolls.
func readOneOf(ctx context.Context, vcd *spi.Client, vmIDs []string) (pool string, nics []spi.NIC, _ error) {
	const maxTries = 3
	slices.Sort(vmIDs)
	for _, id := range vmIDs[:min(len(vmIDs), maxTries)] {
		var vm *spi.VM
		metadata, err := vcd.Metadata(ctx, id)
		if err == nil {
			vm, err = vcd.RecentVM(ctx, id)
		}
		if err == nil {
			return metadata[owner.KeyPool], vm.NICs, nil
		}
		if !errors.Is(err, spi.ErrForbidden) {
			return "", nil, err
		}
	}
	return "", nil, nil
}

// describeEndpoints returns the load balancers that the machine controller has made for its pools. The
// rest of the record is worth writing while the gateway cannot be read, so that is only logged.
func (k *Keeper) describeEndpoints(ctx context.Context) (endpoints []clusterrecord.LoadBalancer) {
	if k.listLoadBalancers == nil {
		return nil
	}
	listed, err := k.listLoadBalancers(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "The cluster's record leaves out the pools' endpoints, since the gateway cannot be read")
	}
	for _, balancer := range listed {
		if balancer.Purpose.Use != owner.UseEndpoint {
			continue
		}
		described := clusterrecord.LoadBalancer{For: "Endpoint " + balancer.Purpose.Key}
		if balancer.Address.IsValid() {
			described.Address = balancer.Address.String()
		}
		for _, port := range balancer.Ports {
			described.Ports = append(described.Ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		}
		endpoints = append(endpoints, described)
	}
	return endpoints
}
