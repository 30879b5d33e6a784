package guest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	kubeletapis "k8s.io/kubelet/pkg/apis"
)

// kubelet is how a guest's kubelet is set up. It lasts across reboots.
type kubelet struct {
	name       string
	providerID string
	labels     map[string]string
	taints     []corev1.Taint
	// nodeIP is not valid if the kubelet is left to choose.
	nodeIP netip.Addr

	// external is set if the kubelet leaves its Node to a cloud controller to initialize.
	external bool
	// byKubeadm is false for a guest that stands in for Gardener's, and for its cloud controller if none runs.
	byKubeadm          bool
	serverTLSBootstrap bool
	// token is the one with which such a guest registers. It is empty once the guest has joined.
	token string
}

// configure applies the kubelet's flags, and refuses what a real kubelet refuses at its start.
func (k *kubelet) configure(flags []argument, network Network) (err error) {
	k.labels = map[string]string{}
	for _, flag := range flags {
		switch flag.Name {
		case "provider-id":
			k.providerID = flag.Value
		case "cloud-provider":
			k.external = flag.Value == "external"
		case "node-labels":
			err = k.addLabels(flag.Value)
		case "node-ip":
			if k.nodeIP, err = netip.ParseAddr(flag.Value); err == nil && !slices.Contains(network.Addresses, k.nodeIP) {
				err = fmt.Errorf("no NIC has the address %s", k.nodeIP)
			}
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
	}
	for _, taint := range k.taints {
		effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
		if !slices.Contains(effects, taint.Effect) || !validKeyAndValue(taint.Key, taint.Value) {
			return fmt.Errorf("--register-with-taints: %s is not a valid taint", taint.ToString())
		}
	}
	if len(validation.IsDNS1123Subdomain(k.name)) > 0 {
		return fmt.Errorf("the host name %q cannot name a Node", k.name)
	}
	return nil
}

func (k *kubelet) addLabels(list string) error {
	for pair := range strings.SplitSeq(list, ",") {
		if pair == "" {
			continue
		}
		key, value, hasValue := strings.Cut(pair, "=")
		if !hasValue || !validKeyAndValue(key, value) {
			return fmt.Errorf("%q is not a valid label", pair)
		}
		if belongsToKubernetes(key) && !kubeletapis.IsKubeletLabel(key) {
			return fmt.Errorf("a kubelet may not set the label %s, which is in the namespace kubernetes.io or k8s.io", key)
		}
		k.labels[key] = value
	}
	return nil
}

func validKeyAndValue(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

func belongsToKubernetes(labelKey string) bool {
	namespace, _, found := strings.Cut(labelKey, "/")
	return found && (strings.HasSuffix("."+namespace, ".kubernetes.io") || strings.HasSuffix("."+namespace, ".k8s.io"))
}

// addresses returns those that the Node shows. Without a cloud controller, a kubelet reports only one.
func (k *kubelet) addresses(network Network) []netip.Addr {
	switch {
	case !k.byKubeadm:
		return network.Addresses
	case k.nodeIP.IsValid():
		return []netip.Addr{k.nodeIP}
	default:
		return network.Addresses[:1]
	}
}

func (k *kubelet) userName() string { return "system:node:" + k.name }

// credentials stand in for the kubelet's client certificate, which nobody here could sign: the
// administrator acts under the name and group that it would state.
func (k *kubelet) credentials(admin *rest.Config) *rest.Config {
	config := rest.CopyConfig(admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: k.userName(), Groups: []string{nodesGroup}}
	return config
}

// requestServingCertificate asks for one with a new key, as a kubelet does at each start until it has one.
func (k *kubelet) requestServingCertificate(ctx context.Context, admin *rest.Config, network Network) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	var ips []net.IP
	for _, address := range k.addresses(network) {
		ips = append(ips, address.AsSlice())
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: k.userName(), Organization: []string{nodesGroup}}, []string{k.name}, ips)
	if err != nil {
		return err
	}
	client, err := certificatesclient.NewForConfig(k.credentials(admin))
	if err != nil {
		return err
	}
	_, err = client.CertificateSigningRequests().Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    request,
			SignerName: certificatesv1.KubeletServingSignerName,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		},
	}, metav1.CreateOptions{})
	return err
}
