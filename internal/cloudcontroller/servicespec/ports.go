package servicespec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// readPorts leaves out the ports that VCD cannot serve, so that the others still work.
func (r *reader) readPorts(defaultCertificate string) {
	passThrough := r.boolean(keyVMwareNoTermination)
	tlsPorts, certificate := r.readTLS(passThrough, defaultCertificate)

	for _, given := range r.service.Spec.Ports {
		port := loadbalancer.Port{
			Name: given.Name, Protocol: loadbalancer.Protocol(protocolOf(given)), Port: given.Port, MemberPort: given.NodePort, Profile: loadbalancer.ProfileL4,
		}
		switch {
		case port.Protocol != loadbalancer.TCP && port.Protocol != loadbalancer.UDP:
			r.warn(reasonPortNotServed, "Port %s is not served, since VCD balances only TCP and UDP", port)
			continue
		case port.MemberPort == 0:
			r.warn(reasonPortNotServed, "Port %s is not served, since it has no node port and VCD cannot reach pods; "+
				"set spec.allocateLoadBalancerNodePorts to true, or give the port a nodePort", port)
			continue
		}

		if port.Protocol == loadbalancer.TCP && !passThrough {
			endsTLS := slices.Contains(tlsPorts, port.Port)
			port.Profile = profileOf(ptr.Deref(given.AppProtocol, ""), endsTLS)
			if endsTLS {
				port.Certificate = certificate
			}
		}
		r.Spec.Ports = append(r.Spec.Ports, port)
	}
	// An earlier load balancer must not stay open, since it leads to node ports that another Service may get.
	if len(r.Spec.Ports) == 0 {
		r.close("spec.ports has no port that VCD can serve: one of TCP or UDP that has a node port")
	}
}

func protocolOf(port corev1.ServicePort) corev1.Protocol {
	return cmp.Or(port.Protocol, corev1.ProtocolTCP)
}

// profileOf passes HTTPS on as it is unless the port ends TLS, since the load balancer cannot read it otherwise.
// Other protocols, such as gRPC, need no help to pass.
func profileOf(appProtocol string, endsTLS bool) loadbalancer.Profile {
	isHTTP, isHTTPS := strings.EqualFold(appProtocol, "http"), strings.EqualFold(appProtocol, "https")
	switch {
	case endsTLS && (isHTTP || isHTTPS):
		return loadbalancer.ProfileHTTPS
	case endsTLS:
		return loadbalancer.ProfileL4TLS
	case isHTTP:
		return loadbalancer.ProfileHTTP
	}
	return loadbalancer.ProfileL4
}

// readTLS returns the ports at which the load balancer ends TLS, and the alias of its certificate.
//
// What VMware's controller let pass in its annotations gets only a warning, so that its Services keep working.
func (r *reader) readTLS(passThrough bool, defaultCertificate string) (ports []int32, certificate string) {
	portsKey, certificateKey := r.preferOurs(keyTLSPorts, keyVMwareTLSPorts), r.preferOurs(keyCertificate, keyVMwareCertificate)
	items, certificate := r.list(portsKey), r.text(certificateKey)
	switch {
	case passThrough && portsKey == keyTLSPorts:
		r.refuse("annotation %s asks for TLS, and %s forbids it; remove one of them", keyTLSPorts, keyVMwareNoTermination)
		return nil, ""
	case passThrough:
		return nil, ""
	case len(items) == 0 && certificateKey == keyCertificate:
		r.refuse("annotation %s names a certificate, but no port uses it; list the ports in annotation %s", keyCertificate, keyTLSPorts)
	case len(items) == 0 && certificate != "":
		r.warn(reasonIgnored, "Annotation %s is ignored, since no port is listed in %s", keyVMwareCertificate, keyVMwareTLSPorts)
	}

	for _, item := range items {
		matched := r.tcpPortsCalled(item)
		ports = append(ports, matched...)
		_, notNumber := strconv.Atoi(item)
		switch {
		case len(matched) > 0:
		case portsKey == keyVMwareTLSPorts && notNumber == nil:
			r.warn(reasonIgnored, "Annotation %s lists %s, which is ignored, since the Service has no such TCP port", portsKey, item)
		default:
			r.refuse("annotation %s lists %q, which is neither the number nor the name of a TCP port in spec.ports", portsKey, usertext.Truncate(item))
		}
	}
	certificate = cmp.Or(certificate, defaultCertificate)
	if len(ports) > 0 && certificate == "" {
		r.refuse("annotation %s asks for TLS, but there is no certificate; put its alias in VCD's library into annotation %s", portsKey, keyCertificate)
	}
	return ports, certificate
}

// preferOurs returns our key if it is set, and otherwise VMware's.
func (r *reader) preferOurs(ours, vmwares string) string {
	if r.text(ours) == "" {
		return vmwares
	}
	if theirs := r.text(vmwares); theirs != "" && theirs != r.text(ours) {
		r.warn(reasonIgnored, "Annotation %s is ignored, since %s is set", vmwares, ours)
	}
	return ours
}

// tcpPortsCalled takes a port's number, also as kubectl shows it, a port's name, or * for all.
func (r *reader) tcpPortsCalled(item string) (numbers []int32) {
	item = strings.TrimSuffix(strings.ToLower(item), "/tcp")
	for _, port := range r.service.Spec.Ports {
		called := item == "*" || item == port.Name || item == strconv.Itoa(int(port.Port))
		if called && protocolOf(port) == corev1.ProtocolTCP {
			numbers = append(numbers, port.Port)
		}
	}
	return numbers
}
