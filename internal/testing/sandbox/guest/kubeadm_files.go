package guest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

// These are the files by which the product tells a guest to join by kubeadm.
const (
	joinFolder     = "/etc/vcd-join"
	joinScript     = joinFolder + "/join.sh"
	joinSettings   = joinFolder + "/settings"
	joinConfigFile = joinFolder + "/kubeadm.yaml"
)

// joinConfiguration has the fields of kubeadm's JoinConfiguration that a worker can use with discovery
// by file. Any other field is refused, since the simulated guest would not act on it.
type joinConfiguration struct {
	metav1.TypeMeta
	Discovery struct {
		File struct {
			KubeConfigPath string `json:"kubeConfigPath"`
		} `json:"file"`
		TLSBootstrapToken string `json:"tlsBootstrapToken"`
	} `json:"discovery"`
	NodeRegistration struct {
		Name                  string         `json:"name"`
		CRISocket             string         `json:"criSocket"`
		Taints                []corev1.Taint `json:"taints"`
		KubeletExtraArgs      []argument     `json:"kubeletExtraArgs"`
		IgnorePreflightErrors []string       `json:"ignorePreflightErrors"`
	} `json:"nodeRegistration"`
	Patches struct {
		Directory string `json:"directory"`
	} `json:"patches"`
	Timeouts map[string]metav1.Duration `json:"timeouts"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// joinFiles is what kubeadm reads from the disk before it asks the cluster anything.
type joinFiles struct {
	config joinConfiguration
	// bootstrap has the endpoint, the one CA to trust, and the token.
	bootstrap          *rest.Config
	serverTLSBootstrap bool
}

func readJoinFiles(d *disk.Disk) (files joinFiles, err error) {
	if _, err := d.Read(joinSettings); err != nil {
		return files, err
	}
	if files.config, err = readJoinConfiguration(d); err != nil {
		return files, fmt.Errorf("%s: %w", joinConfigFile, err)
	}
	discovery := files.config.Discovery
	if files.bootstrap, err = readBootstrapConfig(d, discovery.File.KubeConfigPath, discovery.TLSBootstrapToken); err != nil {
		return files, fmt.Errorf("%s: %w", discovery.File.KubeConfigPath, err)
	}
	files.serverTLSBootstrap, err = readPatches(d, files.config.Patches.Directory)
	return files, err
}

func readJoinConfiguration(d *disk.Disk) (config joinConfiguration, _ error) {
	text, err := d.Read(joinConfigFile)
	if err != nil {
		return config, err
	}
	if err := yaml.UnmarshalStrict([]byte(text), &config); err != nil {
		return config, err
	}
	if config.APIVersion != "kubeadm.k8s.io/v1beta4" || config.Kind != "JoinConfiguration" {
		return config, errors.New("it is no JoinConfiguration of kubeadm.k8s.io/v1beta4")
	}
	if config.Discovery.File.KubeConfigPath == "" {
		return config, errors.New("discovery.file.kubeConfigPath is not set")
	}
	return config, nil
}

// readBootstrapConfig copies only three values, so that no file or program of the real machine is used.
func readBootstrapConfig(d *disk.Disk, name, token string) (*rest.Config, error) {
	text, err := d.Read(name)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.Load([]byte(text))
	if err != nil {
		return nil, errors.New("it is no kubeconfig")
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if current == nil || kubeconfig.Clusters[current.Cluster] == nil {
		return nil, errors.New("its current context names no cluster")
	}
	cluster := kubeconfig.Clusters[current.Cluster]
	if len(cluster.CertificateAuthorityData) == 0 || cluster.InsecureSkipTLSVerify || !strings.HasPrefix(cluster.Server, "https://") {
		return nil, errors.New("it must have an https address and certificate-authority-data, and verify the one with the other")
	}
	if user := kubeconfig.AuthInfos[current.AuthInfo]; user != nil {
		token = cmp.Or(token, user.Token)
	}
	if token == "" {
		return nil, errors.New("it has no token")
	}
	return &rest.Config{Host: cluster.Server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData}}, nil
}

// readPatches reports whether the patches of the kubelet's configuration set serverTLSBootstrap.
func readPatches(d *disk.Disk, folder string) (bool, error) {
	if folder == "" {
		return false, nil
	}
	if file, _ := d.Lookup(folder); !file.Mode.IsDir() {
		return false, fmt.Errorf("the folder of patches, %s, does not exist", folder)
	}
	var kubelet struct {
		ServerTLSBootstrap bool `json:"serverTLSBootstrap"`
	}
	for _, name := range d.Paths(folder) {
		if !strings.HasPrefix(path.Base(name), "kubeletconfiguration") || (path.Ext(name) != ".json" && path.Ext(name) != ".yaml") {
			continue
		}
		file, _ := d.Lookup(name)
		patch, err := yaml.YAMLToJSON([]byte(file.Content))
		if err == nil {
			err = json.Unmarshal(patch, &kubelet)
		}
		if err != nil {
			return false, fmt.Errorf("%s: %w", name, err)
		}
	}
	return kubelet.ServerTLSBootstrap, nil
}
