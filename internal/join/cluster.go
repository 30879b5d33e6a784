package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// minClusterVersion is the first version whose kubeadm reads our configuration, and needs neither crictl nor conntrack.
	minClusterVersion = "v1.32.0"
	// maxKubeletLag is how many minor versions a kubelet may be behind the API server.
	maxKubeletLag = 3
	// clusterTTL is how long a description of the cluster is kept, so that the Machines of one scale-up share one read.
	clusterTTL = 10 * time.Second
)

// Unfit is the error for a class whose nodes cannot join the cluster. A retry does not help until somebody changes one of the two.
type Unfit struct{ error }

func unfitf(format string, args ...any) error { return Unfit{fmt.Errorf(format, args...)} }

// Cluster is what a node must know of the cluster that it joins.
type Cluster struct {
	// Endpoint is the API server's host and port.
	Endpoint string
	// CA holds PEM certificates.
	CA []byte
	// Version is the API server's version, as dl.k8s.io names it.
	Version         string
	ImageRepository string
	// Subnets holds the address ranges of the Services and the pods.
	Subnets   []string
	DNSDomain string
}

// Target is the cluster that nodes join. It is safe for concurrent use.
type Target struct {
	client kubernetes.Interface

	mu      sync.Mutex
	cluster Cluster
	readAt  time.Time
}

// NewTarget returns a Target, which asks nothing of the cluster until it is used.
func NewTarget(client kubernetes.Interface) *Target { return &Target{client: client} }

// Cluster describes the cluster, and checks that the class's nodes may join it.
func (t *Target) Cluster(ctx context.Context, class *api.Join) (Cluster, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.readAt) > clusterTTL {
		var cluster Cluster
		for _, read := range []func(context.Context, *Cluster) error{t.readClusterInfo, t.readKubeadmConfig, t.readVersion} {
			if err := read(ctx, &cluster); err != nil {
				return Cluster{}, err
			}
		}
		t.cluster, t.readAt = cluster, time.Now()
	}
	return t.cluster, checkSkew(class.Version, t.cluster.Version)
}

func (t *Target) configMapValue(ctx context.Context, namespace, name, key string) ([]byte, error) {
	configMap, err := t.client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	lacksKey := err == nil && configMap.Data[key] == ""
	switch {
	case apierrors.IsForbidden(err):
		return nil, unfitf("the controller may not read ConfigMap %s/%s in the target cluster; apply kubernetes/rbac-join.yaml there", namespace, name)
	case apierrors.IsNotFound(err) || lacksKey:
		return nil, unfitf("the target cluster has no ConfigMap %s/%s with the key %s, so kubeadm did not make it; remove join, and join by the Secret's userData", namespace, name, key)
	case err != nil:
		return nil, fmt.Errorf("read ConfigMap %s/%s in the target cluster: %w", namespace, name, err)
	}
	return []byte(configMap.Data[key]), nil
}

func (t *Target) readClusterInfo(ctx context.Context, cluster *Cluster) error {
	text, err := t.configMapValue(ctx, metav1.NamespacePublic, tokenapi.ConfigMapClusterInfo, tokenapi.KubeConfigKey)
	if err != nil {
		return err
	}
	if cluster.Endpoint, cluster.CA, err = parseClusterInfo(text); err != nil {
		return unfitf("ConfigMap kube-public/cluster-info in the target cluster %w; kubeadm init phase bootstrap-token writes it anew", err)
	}
	return nil
}

// parseClusterInfo reads the kubeconfig in the ConfigMap cluster-info. Its errors continue a sentence that begins with the name of that ConfigMap.
func parseClusterInfo(text []byte) (endpoint string, ca []byte, err error) {
	if err := safeyaml.Check(text); err != nil {
		return "", nil, fmt.Errorf("holds a kubeconfig that cannot be read: %w", err)
	}
	kubeconfig, err := clientcmd.Load(text)
	if err != nil || len(kubeconfig.Clusters) != 1 {
		return "", nil, errors.New("holds no kubeconfig with exactly one cluster")
	}
	cluster := slices.Collect(maps.Values(kubeconfig.Clusters))[0]
	if _, err := certutil.ParseCertsPEM(cluster.CertificateAuthorityData); err != nil {
		return "", nil, errors.New("holds no CA certificate, without which a node cannot verify the API server")
	}
	server, err := url.Parse(cluster.Server)
	if err != nil || server.Scheme != "https" || server.Hostname() == "" {
		return "", nil, fmt.Errorf("names the server %q, which is no https address", cluster.Server)
	}
	return net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")), cluster.CertificateAuthorityData, nil
}

func (t *Target) readKubeadmConfig(ctx context.Context, cluster *Cluster) error {
	text, err := t.configMapValue(ctx, metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration")
	if err != nil {
		return err
	}
	var config struct {
		ImageRepository string
		Networking      struct{ ServiceSubnet, PodSubnet, DNSDomain string }
	}
	if err = safeyaml.Check(text); err == nil {
		err = yaml.Unmarshal(text, &config)
	}
	if err != nil {
		return unfitf("ConfigMap kube-system/kubeadm-config in the target cluster cannot be read, so kubeadm join would fail too: %w", err)
	}
	cluster.ImageRepository, cluster.DNSDomain = cmp.Or(config.ImageRepository, "registry.k8s.io"), config.Networking.DNSDomain
	cluster.Subnets = strings.Fields(strings.ReplaceAll(config.Networking.ServiceSubnet+","+config.Networking.PodSubnet, ",", " "))
	return nil
}

// upstreamVersion matches a version up to the suffix that a vendor may add. dl.k8s.io has no files for a version with such a suffix.
var upstreamVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?`)

func (t *Target) readVersion(_ context.Context, cluster *Cluster) error {
	info, err := t.client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("read the target cluster's version: %w", err)
	}
	cluster.Version = upstreamVersion.FindString(info.GitVersion)
	if parsed, err := version.ParseGeneric(cluster.Version); err != nil || parsed.LessThan(version.MustParseGeneric(minClusterVersion)) {
		return unfitf("the target cluster runs Kubernetes %s, and joining by kubeadm needs %s or later; upgrade it, or join by the Secret's userData", info.GitVersion, minClusterVersion)
	}
	return nil
}

// checkSkew applies Kubernetes' version skew policy. An empty kubelet version stands for the cluster's own, which always fits.
func checkSkew(kubeletVersion, clusterVersion string) error {
	if kubeletVersion == "" {
		return nil
	}
	// Neither call can panic: pkg/api has parsed the first version, and readVersion the second.
	kubelet, cluster := version.MustParseGeneric(kubeletVersion), version.MustParseGeneric(clusterVersion)
	oldest := cluster.SubtractMinor(maxKubeletLag)
	if kubelet.Major() != cluster.Major() || kubelet.Minor() > cluster.Minor() || kubelet.Minor() < oldest.Minor() {
		return unfitf("version %s is outside the skew policy, by which the kubelets of a cluster at %s must be from v%d.%d to v%d.%d; name such a version, or none",
			kubeletVersion, clusterVersion, cluster.Major(), oldest.Minor(), cluster.Major(), cluster.Minor())
	}
	return nil
}
