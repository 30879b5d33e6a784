package services

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// listAge is how old the gateway's lists may be in a search for VMware's objects. Those were made before this process began.
const listAge = time.Minute

// predecessor returns the names that VMware's cloud controller would have given the Service's load balancer.
// It returns nil if there was no such controller, or if the objects of those names may be a namesake's.
func (l *LoadBalancers) predecessor(service *corev1.Service) *loadbalancer.Predecessor {
	clusterID := l.env.Config.VMware.ClusterID
	if clusterID == "" || l.rival(service) != nil {
		return nil
	}
	return loadbalancer.OfService(clusterID, service.Namespace, service.Name, servicespec.Address(service))
}

// rival returns a Service of the same name in another namespace that has as good a claim to VMware's objects, or a better one.
// VMware's names lack the namespace, so only the address in a Service's status tells whose they are.
func (l *LoadBalancers) rival(service *corev1.Service) *corev1.Service {
	address := servicespec.Address(service)
	services, _ := l.services.List(labels.Everything()) // A cache cannot fail.
	for _, other := range services {
		if other.Name != service.Name || other.UID == service.UID || !servicespec.Wanted(other) {
			continue
		}
		if !address.IsValid() || servicespec.Address(other) == address {
			return other
		}
	}
	return nil
}

// checkTakeOver refuses to go on where that would give a second load balancer, with a new address, to a Service that has one
// of VMware's, or would leave that one without members. It lets every Service pass that has a load balancer of ours.
func (l *LoadBalancers) checkTakeOver(ctx context.Context, manager *loadbalancer.Manager, gateway *edge.Gateway, service *corev1.Service, spec loadbalancer.Spec) error {
	address := servicespec.Address(service)
	if !address.IsValid() {
		return nil
	}
	name, err := findVMwares(ctx, gateway, service.Name, address)
	if err != nil || name == "" {
		return err
	}
	refuse := func(format string, args ...any) error {
		return &loadbalancer.Problem{
			Reason:  loadbalancer.ReasonTakeOverRefused,
			Message: fmt.Sprintf("The load balancer of VMware's cloud controller at %s is left as it is, since ", address) + fmt.Sprintf(format, args...),
		}
	}

	const configKey = "vmware.clusterID in the cloud controller's configuration"
	switch rival := l.rival(service); {
	case rival != nil:
		return refuse("Service %s/%s shows that address too, and VMware's names lack the namespace; delete one of the two Services, which leaves the load balancer to the other", rival.Namespace, rival.Name)
	case spec.Predecessor == nil:
		return refuse("%s is not set; set it to that controller's clusterid, which is part of the name %q", configKey, name)
	case !strings.HasPrefix(name, spec.Predecessor.VirtualServicePrefix+"-"):
		return refuse("its virtual service is called %q, which does not fit %s; set that to VMware's clusterid", name, configKey)
	case len(spec.Members.Addresses) == 0 && spec.Members.AllNodes:
		return refuse("no Node is ready to be its member; it is taken over once one is")
	}
	return nil
}

// findVMwares returns the name of a virtual service that VMware's cloud controller, of whatever cluster, has made
// for a Service of that name at the address, and that has not been taken over. It returns "" if there is none.
func findVMwares(ctx context.Context, gateway *edge.Gateway, serviceName string, address netip.Addr) (string, error) {
	all, err := gateway.VirtualServices(ctx, listAge)
	if err != nil {
		return "", fmt.Errorf("look for a load balancer of VMware's cloud controller: %w", err)
	}
	for _, virtual := range all {
		if _, marked := owner.ParsePurpose(virtual.Description); marked || !strings.HasPrefix(virtual.Name, "ingress-vs-"+serviceName+"-") {
			continue
		}
		if virtual.Address == address.String() {
			return virtual.Name, nil
		}
		rules, err := gateway.NATRules(ctx, listAge)
		if err != nil {
			return "", fmt.Errorf("look for the DNAT rule of virtual service %q: %w", virtual.Name, err)
		}
		if slices.ContainsFunc(rules, func(rule edge.NATRule) bool {
			return rule.Name == "dnat-"+virtual.Name && rule.External == address.String()
		}) {
			return virtual.Name, nil
		}
	}
	return "", nil
}
