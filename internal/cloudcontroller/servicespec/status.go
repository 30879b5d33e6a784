package servicespec

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Address returns the one that the Service's status shows, or the zero value.
func Address(service *corev1.Service) netip.Addr {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if address, err := netip.ParseAddr(ingress.IP); err == nil && address.Is4() {
			return address
		}
	}
	return netip.Addr{}
}

// Status returns that of the Service, once a load balancer for the Spec has the address. If that serves only some
// of the Service's ports, the status lists them all, and has an error for each of the others.
func Status(service *corev1.Service, spec loadbalancer.Spec, address netip.Addr) *corev1.LoadBalancerStatus {
	// With the mode VIP, kube-proxy takes a pod's traffic for the address straight to the Service's pods. That is better
	// where it makes no difference, since not every site lets nodes reach their own external addresses.
	ingress := corev1.LoadBalancerIngress{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)}
	endsTLS := slices.ContainsFunc(spec.Ports, func(port loadbalancer.Port) bool { return port.Certificate != "" })
	if endsTLS || len(spec.SourceRanges) > 0 || len(spec.Ports) == 0 {
		ingress.IPMode = new(corev1.LoadBalancerIPModeProxy)
	}

	if len(spec.Ports) < len(service.Spec.Ports) {
		for _, given := range service.Spec.Ports {
			status := corev1.PortStatus{Port: given.Port, Protocol: protocolOf(given)}
			served := slices.ContainsFunc(spec.Ports, func(port loadbalancer.Port) bool {
				return port.Port == status.Port && string(port.Protocol) == string(status.Protocol)
			})
			if !served {
				status.Error = new(api.Prefix + string(reasonPortNotServed))
			}
			ingress.Ports = append(ingress.Ports, status)
		}
	}
	return &corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{ingress}}
}
