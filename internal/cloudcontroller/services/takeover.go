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
	"k8s.io/apimachinery/pkg/util/validation"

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

const configKey = "vmware.clusterID in the cloud controller's configuration"

func refuseTakeOver(service *corev1.Service, format string, args ...any) error {
	return &loadbalancer.Problem{
		Reason:  loadbalancer.ReasonTakeOverRefused,
		Message: fmt.Sprintf("The load balancer of VMware's cloud controller at %s is left as it is, since ", servicespec.Address(service)) + fmt.Sprintf(format, args...),
	}
}

// checkTakeOver refuses to go on where that would leave a load balancer of VMware's without members, or would give
// its Service a second one with a new address. The latter cannot happen to a Service that has a virtual service of ours.
func (l *LoadBalancers) checkTakeOver(ctx context.Context, manager *loadbalancer.Manager, gateway *edge.Gateway, service *corev1.Service, spec loadbalancer.Spec) error {
	name, err := l.findVMwares(ctx, gateway, service)
	if err != nil || name == "" {
		return err
	}
	switch refusal := l.checkClaim(service, name); {
	case refusal != nil:
		ours, err := manager.Get(ctx, loadbalancer.Spec{Purpose: spec.Purpose})
		if err != nil || ours != nil && len(ours.Ports) > 0 {
			return err
		}
		return refusal
	case len(spec.Members.Addresses) > 0:
		return nil
	case spec.Members.AllNodes:
		return refuseTakeOver(service, "no Node is ready to be its member; it is taken over once one is")
	}
	return refuseTakeOver(service, "no Node is ready that runs a ready pod of the Service; it is taken over once one does")
}

// checkClaim says why VMware's virtual service of that name cannot be shown to be the Service's.
func (l *LoadBalancers) checkClaim(service *corev1.Service, name string) error {
	switch rival, predecessor := l.rival(service), l.predecessor(service); {
	case rival != nil:
		return refuseTakeOver(service, "Service %s/%s shows that address too, and VMware's names lack the namespace; delete one of the two Services, which leaves the load balancer to the other", rival.Namespace, rival.Name)
	case predecessor == nil:
		return refuseTakeOver(service, "%s is not set; set it to that controller's clusterid, which is part of the name %q", configKey, name)
	case !strings.HasPrefix(name, predecessor.VirtualServicePrefix+"-"):
		return refuseTakeOver(service, "its virtual service is called %q, which does not fit %s; set that to VMware's clusterid", name, configKey)
	}
	return nil
}

// checkNothingLeft keeps a deleted Service while a virtual service of VMware's leads from its address. No collector
// would see that one, and it would expose whichever Service gets the node port next.
func (l *LoadBalancers) checkNothingLeft(ctx context.Context, gateway *edge.Gateway, service *corev1.Service) error {
	if l.rival(service) != nil {
		return nil // The load balancer is left to that one.
	}
	name, err := l.findVMwares(ctx, gateway, service)
	if err != nil || name == "" {
		return err
	}
	refusal := l.checkClaim(service, name)
	if refusal == nil {
		refusal = refuseTakeOver(service, "its virtual service %q is not as that controller makes one; correct it or delete it in VCD", name)
	}
	return fmt.Errorf("%w. The Service is kept until then, or until that virtual service has been deleted in VCD", refusal)
}

// findVMwares returns the name of a virtual service that VMware's cloud controller, of whatever cluster, may have made for the
// Service at its address, and that has not been taken over. It prefers one with the configured ID, and returns "" if there is none.
func (l *LoadBalancers) findVMwares(ctx context.Context, gateway *edge.Gateway, service *corev1.Service) (found string, _ error) {
	address := servicespec.Address(service)
	if !address.IsValid() {
		return "", nil
	}
	all, err := gateway.VirtualServices(ctx, listAge)
	if err != nil {
		// VCD may refuse the list where the load balancer is off. There are no virtual services then.
		if state, stateErr := gateway.LoadBalancer(ctx, listAge); stateErr != nil || state.Enabled {
			return "", fmt.Errorf("look for a load balancer of VMware's cloud controller: %w", err)
		}
	}
	for _, virtual := range all {
		if _, marked := owner.ParsePurpose(virtual.Description); marked || !strings.HasPrefix(virtual.Name, vmwareStem+service.Name+"-") {
			continue
		}
		madeFor := l.serviceNameIn(virtual.Name)
		if madeFor != "" && madeFor != service.Name {
			continue // The names for web-udp begin as those for web do, and the two may share an address.
		}
		switch leads, err := leadsFrom(ctx, gateway, virtual, address); {
		case err != nil:
			return "", err
		case leads && madeFor != "":
			return virtual.Name, nil
		case leads:
			found = virtual.Name
		}
	}
	return found, nil
}

// vmwareStem begins the name of each virtual service of VMware's. The Service's name, the cluster's ID and the port's name follow.
const vmwareStem = "ingress-vs-"

// serviceNameIn returns the Service's name in that of a virtual service of VMware's, or "" if the configured ID does not show where it ends.
func (l *LoadBalancers) serviceNameIn(virtualService string) string {
	clusterID := l.env.Config.VMware.ClusterID
	if clusterID == "" {
		return ""
	}
	afterName := strings.TrimPrefix(loadbalancer.OfService(clusterID, "", "", netip.Addr{}).VirtualServicePrefix, vmwareStem) + "-"
	name, _, found := strings.Cut(strings.TrimPrefix(virtualService, vmwareStem), afterName)
	if !found || len(validation.IsDNS1123Label(name)) > 0 {
		return ""
	}
	return name
}

func leadsFrom(ctx context.Context, gateway *edge.Gateway, virtual edge.VirtualService, address netip.Addr) (bool, error) {
	if virtual.Address == address.String() {
		return true, nil
	}
	rules, err := gateway.NATRules(ctx, listAge)
	if err != nil {
		return false, fmt.Errorf("look for the DNAT rule of virtual service %q: %w", virtual.Name, err)
	}
	return slices.ContainsFunc(rules, func(rule edge.NATRule) bool {
		return rule.Name == "dnat-"+virtual.Name && rule.External == address.String()
	}), nil
}
