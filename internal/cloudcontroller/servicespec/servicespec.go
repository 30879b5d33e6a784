// Package servicespec reads what a Service asks of its load balancer. It asks neither VCD nor the API server.
package servicespec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cloud-provider/service/helpers"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// These are the reasons of the warnings that Read gives.
const (
	reasonIgnored       loadbalancer.Reason = "AnnotationIgnored"
	reasonPortNotServed loadbalancer.Reason = "PortNotServed"
	reasonIPv4Only      loadbalancer.Reason = "DualStackNotServed"
	reasonClientAddress loadbalancer.Reason = "ClientAddressNotKept"
)

// Reading is what a Service asks for.
type Reading struct {
	// Spec lacks the members, the note and the predecessor. If there are Mistakes, it must not be carried out.
	// It is then Internal also if that cannot be ruled out.
	Spec loadbalancer.Spec
	// Mistakes are what must be mended before the load balancer is made or changed. Each names a key or a field.
	Mistakes []string
	// Closed means that no client may be let in, since it is unknown which ones may, or since there is no port to let them in to.
	Closed bool
	// Warnings are about what is left out of a load balancer that otherwise works.
	Warnings []loadbalancer.Problem
}

// Wanted reports whether the Service should have a load balancer of ours. One that names a class is another controller's.
func Wanted(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil && service.DeletionTimestamp == nil
}

// Managed reports whether the Service wants a load balancer of ours, or has had one that is yet to be deleted.
func Managed(service *corev1.Service) bool {
	return Wanted(service) || (service.Spec.LoadBalancerClass == nil && helpers.HasLBFinalizer(service))
}

// Purpose returns that of the Service's load balancer. It goes by the UID, so that Services of one name never share objects.
func Purpose(service *corev1.Service) owner.Purpose {
	return owner.Purpose{Use: owner.UseService, Key: string(service.UID), Name: service.Namespace + "/" + service.Name}
}

// Local reports whether only the nodes that run the Service's pods accept its traffic.
func Local(service *corev1.Service) bool {
	return service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// Members returns the Service's members, which have these addresses.
func Members(service *corev1.Service, addresses []netip.Addr) loadbalancer.Members {
	return loadbalancer.Members{Addresses: addresses, AllNodes: !Local(service), ClientAffinity: service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP}
}

// Read finds every mistake at once. The default certificate serves the TLS ports of a Service that names none, and may be empty.
func Read(service *corev1.Service, defaultCertificate string) Reading {
	r := &reader{service: service}
	r.Spec.Purpose = Purpose(service)
	r.Spec.IPSpace = r.text(keyIPSpace)
	r.Spec.ServiceEngineGroup = r.text(keyEngineGroup)
	r.Spec.Internal = r.boolean(keyInternal) || usertext.MayBeTrue(r.text(keyInternal))
	r.readAddress()
	r.readFamilies()
	r.readSourceRanges()
	r.readPorts(defaultCertificate)
	r.checkKeys()
	if Local(service) {
		r.warn(reasonClientAddress, "With externalTrafficPolicy: Local, traffic goes only to nodes that run the Service's pods. "+
			"But the pods see the address of a service engine, not the client's. For HTTP, set appProtocol: http on the port and read the header X-Forwarded-For")
	}
	return r.Reading
}

type reader struct {
	Reading
	service *corev1.Service
}

func (r *reader) refuse(format string, args ...any) {
	r.Mistakes = append(r.Mistakes, fmt.Sprintf(format, args...))
}

// close is refuse for a mistake that also shuts a load balancer which exists.
func (r *reader) close(format string, args ...any) {
	r.Closed = true
	r.refuse(format, args...)
}

func (r *reader) warn(reason loadbalancer.Reason, format string, args ...any) {
	r.Warnings = append(r.Warnings, loadbalancer.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (r *reader) readAddress() {
	parse := func(where, text string) netip.Addr {
		if text == "" {
			return netip.Addr{}
		}
		address, err := netip.ParseAddr(strings.TrimSuffix(text, "/32"))
		if err != nil || !address.Is4() || !address.IsGlobalUnicast() {
			r.refuse("%s holds %q, but must be one IPv4 address, such as 203.0.113.10", where, usertext.Truncate(text))
			return netip.Addr{}
		}
		return address
	}
	annotated := parse("annotation "+keyAddress, r.text(keyAddress))
	r.Spec.Address = parse("spec.loadBalancerIP", usertext.Trim(r.service.Spec.LoadBalancerIP))
	switch {
	case !r.Spec.Address.IsValid():
		r.Spec.Address = annotated
	case annotated.IsValid() && annotated != r.Spec.Address:
		r.refuse("annotation %s asks for %s, and spec.loadBalancerIP for %s; remove one of them", keyAddress, annotated, r.Spec.Address)
	}
}

func (r *reader) readFamilies() {
	families := r.service.Spec.IPFamilies
	switch {
	case !slices.Contains(families, corev1.IPv6Protocol):
	case slices.Contains(families, corev1.IPv4Protocol):
		r.warn(reasonIPv4Only, "spec.ipFamilies has IPv6 too, but the load balancer gets only an IPv4 address")
	default:
		r.refuse("spec.ipFamilies has only IPv6, but load balancers have IPv4 addresses; add IPv4")
	}
}

// readSourceRanges prefers the field to the annotation, as Kubernetes does.
func (r *reader) readSourceRanges() {
	where, texts := "spec.loadBalancerSourceRanges", r.service.Spec.LoadBalancerSourceRanges
	if annotated := r.list(keySourceRanges); len(texts) == 0 {
		where, texts = "annotation "+keySourceRanges, annotated
	} else if len(annotated) > 0 {
		r.warn(reasonIgnored, "Annotation %s is ignored, since %s is set", keySourceRanges, where)
	}

	var ranges []netip.Prefix
	for _, text := range texts {
		text = usertext.Trim(text)
		prefix, err := netip.ParsePrefix(text)
		if address, notBare := netip.ParseAddr(text); notBare == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			r.close("%s holds %q, which is no range such as 198.51.100.0/24", where, usertext.Truncate(text))
			return
		}
		// An IPv6 range lets nobody in at an IPv4 address.
		if prefix.Addr().Is4() {
			ranges = append(ranges, prefix.Masked())
		}
	}
	if len(texts) > 0 && len(ranges) == 0 {
		r.close("%s has only IPv6 ranges, which let nobody in at an IPv4 address; add an IPv4 range", where)
	}
	if everybody := slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Bits() == 0 }); !everybody {
		slices.SortFunc(ranges, netip.Prefix.Compare)
		r.Spec.SourceRanges = slices.Compact(ranges)
	}
}
