//go:build real

package real_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/workload"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// toWorkload makes a Service lead to the workload's pods.
func toWorkload(service *corev1.Service) {
	service.Spec.Selector = map[string]string{"app": workload.Name}
	service.Spec.Ports[0].TargetPort = intstr.FromInt32(workload.HTTPPort)
}

func outside() workload.Client { return workload.Client{Host: s.Lab.Outside} }

func portOf(service string, port uint16) netip.AddrPort {
	GinkgoHelper()
	return netip.AddrPortFrom(s.AwaitAddress(service), port)
}

// answers returns a poller for the nodes whose pods answer twenty requests. That is enough for the gateway to try every member.
func answers(ctx context.Context, ask func(context.Context, netip.AddrPort) (string, error), target netip.AddrPort) func() ([]string, error) {
	return func() (nodes []string, _ error) {
		for range 20 {
			node, err := ask(ctx, target)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, node)
		}
		return nodes, nil
	}
}

// tryServices is a part of the journey that has two nodes anyway, since nodes take long to come.
func tryServices(ctx context.Context, pods []corev1.Pod) {
	const certificate = "shop.example.com"
	Expect(s.VCD.AddCertificate(certificate)).Error().NotTo(HaveOccurred())

	s.AddService("ports", toWorkload, func(service *corev1.Service) {
		service.Annotations["service.beta.kubernetes.io/vcloud-avi-ssl-ports"] = "443"
		service.Annotations["service.beta.kubernetes.io/vcloud-avi-ssl-cert-alias"] = certificate
		service.Spec.Ports = append(service.Spec.Ports,
			corev1.ServicePort{Name: "tls", Port: 443, TargetPort: intstr.FromInt32(workload.HTTPPort)},
			corev1.ServicePort{Name: "udp", Port: 53, TargetPort: intstr.FromInt32(workload.UDPPort), Protocol: corev1.ProtocolUDP},
		)
	})
	s.AddService("restricted", toWorkload, func(service *corev1.Service) { service.Spec.LoadBalancerSourceRanges = []string{"198.51.100.64/26"} })
	s.AddService("internal", toWorkload, func(service *corev1.Service) { service.Spec.LoadBalancerIP = "192.168.8.50" })
	s.AddService("local", toWorkload, func(service *corev1.Service) {
		service.Spec.ExternalTrafficPolicy, service.Spec.Selector["chosen"] = corev1.ServiceExternalTrafficPolicyLocal, "true"
	})
	everyPod := ContainElements(pods[0].Spec.NodeName, pods[1].Spec.NodeName)
	if pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		everyPod = HaveEach(pods[0].Spec.NodeName)
	}

	By("reaching the pods from outside, over TCP, UDP and TLS on one address")
	Eventually(answers(ctx, outside().Get, portOf("ports", 80))).Should(everyPod)
	Eventually(answers(ctx, outside().Send, portOf("ports", 53))).Should(everyPod)
	var terminating vcdsim.LoadBalancer
	Expect(s.VCD.LoadBalancers()).To(ContainElement(HaveField("Certificate.Alias", certificate), &terminating))
	roots, secure := x509.NewCertPool(), outside()
	roots.AppendCertsFromPEM([]byte(terminating.Certificate.PEM))
	secure.Wrap = func(conn net.Conn) net.Conn {
		return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: certificate})
	}
	Eventually(answers(ctx, secure.Get, portOf("ports", 443))).Should(everyPod)

	By("letting in only the source ranges")
	allowed := workload.Client{Host: s.Lab.Outside, Source: netip.MustParseAddr("198.51.100.70")}
	Eventually(answers(ctx, allowed.Get, portOf("restricted", 80))).Should(everyPod)
	Expect(outside().Get(ctx, portOf("restricted", 80))).Error().To(MatchError(syscall.ECONNRESET))

	By("showing an internal address to the networks behind the gateway, and not to the outside")
	internal := portOf("internal", 80)
	Expect(internal.Addr().String()).To(Equal("192.168.8.50"))
	// A node would not do as the client, since its kube-proxy may lead to the pods without the gateway.
	neighbour := workload.Client{Host: s.Lab.Namespace, Source: netip.MustParseAddr(lab.Gateway)}
	Eventually(answers(ctx, neighbour.Get, internal)).Should(everyPod)
	Expect(outside().Get(ctx, internal)).Error().To(MatchError(syscall.ECONNRESET))

	By("following the pod of a Service whose traffic policy is Local")
	for i, pod := range pods {
		Expect(s.InShoot("label", "--overwrite", "pod", pods[1-i].Name, "chosen=false")()).Error().NotTo(HaveOccurred())
		Expect(s.InShoot("label", "--overwrite", "pod", pod.Name, "chosen=true")()).Error().NotTo(HaveOccurred())
		local := portOf("local", 80)
		Eventually(s.VCD.LoadBalancers).Should(ContainElement(And(HaveField("Address", local.Addr().String()), HaveField("Members", ConsistOf(pod.Status.HostIP)))))
		Eventually(answers(ctx, outside().Get, local)).Should(HaveEach(pod.Spec.NodeName))
	}
}
