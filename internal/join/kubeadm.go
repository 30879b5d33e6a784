package join

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// kubeadmConfig is the part of kubeadm's JoinConfiguration that we set. kubeadm's own
// types lie in the module k8s.io/kubernetes, which cannot be required without replace lines.
type kubeadmConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Discovery  struct {
		File struct {
			KubeConfigPath string `json:"kubeConfigPath"`
		} `json:"file"`
	} `json:"discovery"`
	NodeRegistration struct {
		Name             string            `json:"name"`
		Taints           []corev1.Taint    `json:"taints,omitempty"`
		KubeletExtraArgs []kubeletArgument `json:"kubeletExtraArgs"`
	} `json:"nodeRegistration"`
	Patches struct {
		Directory string `json:"directory"`
	} `json:"patches"`
	Timeouts struct {
		Discovery    string `json:"discovery"`
		TLSBootstrap string `json:"tlsBootstrap"`
	} `json:"timeouts"`
}

type kubeletArgument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func joinConfiguration(class *api.Join, node Node) string {
	config := kubeadmConfig{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "JoinConfiguration"}
	// With discovery by token, kubeadm would use the endpoint in cluster-info, even if the class names another.
	config.Discovery.File.KubeConfigPath = kubeconfigPath
	config.Patches.Directory = patchesDir
	// By default kubeadm waits five minutes at each of these steps before it says what is wrong.
	// Shorter waits lose nothing, since the installer tries again.
	config.Timeouts.Discovery, config.Timeouts.TLSBootstrap = "45s", "2m"

	registration := &config.NodeRegistration
	registration.Name, registration.Taints = node.Name, node.Taints
	registration.KubeletExtraArgs = []kubeletArgument{{"provider-id", node.ProviderID}}
	if labels := kubeletLabels(node.Labels); labels != "" {
		registration.KubeletExtraArgs = append(registration.KubeletExtraArgs, kubeletArgument{"node-labels", labels})
	}
	if node.Address.IsValid() {
		registration.KubeletExtraArgs = append(registration.KubeletExtraArgs, kubeletArgument{"node-ip", node.Address.String()})
	}
	if class.ExternalCloudProvider {
		registration.KubeletExtraArgs = append(registration.KubeletExtraArgs, kubeletArgument{"cloud-provider", "external"})
	}
	text, _ := yaml.Marshal(config) // The configuration holds nothing that could fail to marshal.
	return string(text)
}

// kubeletLabels returns the value for --node-labels. It leaves out any label with which the kubelet would
// refuse to start, such as node-role.kubernetes.io/worker.
func kubeletLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		valid := len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(labels[key])) == 0
		kubeletMaySet := !reservedLabel(key) || kubeletapis.IsKubeletLabel(key)
		if valid && kubeletMaySet {
			pairs = append(pairs, key+"="+labels[key])
		}
	}
	return strings.Join(pairs, ",")
}

// reservedLabel reports whether a label's prefix is one of the domains that Kubernetes keeps for itself.
func reservedLabel(key string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	if !hasPrefix {
		return false
	}
	return strings.HasSuffix("."+prefix, ".kubernetes.io") || strings.HasSuffix("."+prefix, ".k8s.io")
}

// bootstrapKubeconfig pins the cluster's CA, so the guest gives its token to no other server.
func bootstrapKubeconfig(cluster Cluster, token string) (string, error) {
	const name = "bootstrap"
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + cluster.Endpoint, CertificateAuthorityData: cluster.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	return string(text), err
}
