//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	"github.com/vmware/go-vcloud-director/v2/govcd"
	"github.com/vmware/go-vcloud-director/v2/types/v56"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// baselineBalancer is the usual way to write a cloud controller's load balancers: the SDK's high-level calls, one login, look-ups
// made once, a pool that lists the nodes which Kubernetes' controller passes, and no write where there is no difference.
// It has only the two calls that the benchmark causes.
type baselineBalancer struct {
	cloudprovider.LoadBalancer
	sdk         *govcd.VCDClient
	gateway     types.OpenApiReference
	engineGroup types.OpenApiReference

	mu   sync.Mutex
	free []netip.Addr
}

// startBaseline returns a function that starts it with so many workers.
func startBaseline(workers int) func(*servicetest.World) {
	return func(w *servicetest.World) {
		sdk := baselineLogin(w.VCD)
		gateway := must(must(sdk.GetOrgByName(vcdsim.Org)).GetNsxtEdgeGatewayByName(vcdsim.Gateway))
		assigned := must(sdk.GetAllAlbServiceEngineGroupAssignments(url.Values{"filter": {"gatewayRef.id==" + gateway.EdgeGateway.ID}}))
		b := &baselineBalancer{
			sdk:         sdk,
			gateway:     types.OpenApiReference{ID: gateway.EdgeGateway.ID},
			engineGroup: *assigned[0].NsxtAlbServiceEngineGroupAssignment.ServiceEngineGroupRef,
			free:        must(gateway.GetAllUnusedExternalIPAddresses(false)),
		}
		w.StartWith(workers, func(context.Context, informers.SharedInformerFactory) cloudprovider.LoadBalancer { return b })
	}
}

func (b *baselineBalancer) EnsureLoadBalancer(_ context.Context, _ string, service *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	defer GinkgoRecover()
	b.mu.Lock()
	address := b.free[0].String()
	b.free = b.free[1:]
	b.mu.Unlock()

	for _, port := range service.Spec.Ports {
		pool := b.ensurePool(service, port, nodes)
		if len(must(b.sdk.GetAllAlbVirtualServiceSummaries(b.gateway.ID, url.Values{"filter": {"name==" + pool.Name}}))) > 0 {
			continue
		}
		unlessBusy(func() (*govcd.NsxtAlbVirtualService, error) {
			return b.sdk.CreateNsxtAlbVirtualService(&types.NsxtAlbVirtualService{
				Name: pool.Name, Enabled: new(true), VirtualIpAddress: address,
				GatewayRef: b.gateway, ServiceEngineGroupRef: b.engineGroup, LoadBalancerPoolRef: types.OpenApiReference{ID: pool.ID},
				ApplicationProfile: types.NsxtAlbVirtualServiceApplicationProfile{Type: "L4", SystemDefined: true},
				ServicePorts:       []types.NsxtAlbVirtualServicePort{{PortStart: new(int(port.Port))}},
			})
		})
	}
	return &corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: address}}}, nil
}

func (b *baselineBalancer) UpdateLoadBalancer(_ context.Context, _ string, service *corev1.Service, nodes []*corev1.Node) error {
	defer GinkgoRecover()
	for _, port := range service.Spec.Ports {
		b.ensurePool(service, port, nodes)
	}
	return nil
}

func (b *baselineBalancer) ensurePool(service *corev1.Service, port corev1.ServicePort, nodes []*corev1.Node) *types.NsxtAlbPool {
	name := fmt.Sprintf("%s-%d", service.UID, port.Port)
	var members []types.NsxtAlbPoolMember
	for _, node := range nodes {
		members = append(members, types.NsxtAlbPoolMember{Enabled: true, IpAddress: node.Status.Addresses[0].Address, Port: int(port.NodePort)})
	}
	wanted := &types.NsxtAlbPool{Name: name, GatewayRef: b.gateway, Members: members, HealthMonitors: []types.NsxtAlbPoolHealthMonitor{{Type: "TCP"}}}

	pool, err := b.sdk.GetAlbPoolByName(b.gateway.ID, name)
	switch {
	case govcd.ContainsNotFound(err):
		pool = unlessBusy(func() (*govcd.NsxtAlbPool, error) { return b.sdk.CreateNsxtAlbPool(wanted) })
	case !slices.Equal(memberAddresses(must(pool, err).NsxtAlbPool), memberAddresses(wanted)):
		wanted.ID = pool.NsxtAlbPool.ID
		pool = unlessBusy(func() (*govcd.NsxtAlbPool, error) { return pool.Update(wanted) })
	}
	return pool.NsxtAlbPool
}

func memberAddresses(pool *types.NsxtAlbPool) (addresses []string) {
	for _, member := range pool.Members {
		addresses = append(addresses, member.IpAddress)
	}
	slices.Sort(addresses)
	return addresses
}
