// Package join makes a VM a node of a kubeadm cluster without Gardener. It reads what a node must
// know of the cluster, issues bootstrap tokens, and renders the installer that a guest runs.
package join

import (
	"cmp"
	_ "embed"
	"fmt"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// The versions that the installer fetches if the template lacks the program. containerd's is a long-term release.
const (
	containerdVersion = "2.3.7"
	runcVersion       = "1.4.4"
	cniVersion        = "1.9.1"
)

// These must agree with join.sh.
const (
	serviceName    = "vcd-join"
	dir            = "/etc/" + serviceName
	scriptPath     = dir + "/join.sh"
	kubeconfigPath = dir + "/bootstrap.conf"
	patchesDir     = dir + "/patches"
)

//go:embed join.sh
var script string

// unit starts the installer under Ignition. Under cloud-init it only takes up an installation that a reboot has cut short.
const unit = `[Unit]
Description=Join this machine to its Kubernetes cluster
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
ExecStart=/bin/bash ` + scriptPath + `

[Install]
WantedBy=multi-user.target
`

// prepare lets the Machine show user data that never ends.
const prepare = `vmware-rpctool "info-set guestinfo.postcustomization.0-user-data.status running" || true`

// Node is what a kubelet registers with.
type Node struct {
	Name, ProviderID string
	// Address is the primary NIC's. It is invalid under DHCP, and the kubelet then takes that of the default route.
	Address netip.Addr
	// Labels may hold some that a kubelet cannot set. Those are left for MCM, which adds them once the Node exists.
	Labels map[string]string
	Taints []corev1.Taint
}

// Installer returns the files and the command with which a guest becomes the Node.
func Installer(class *api.Join, cluster Cluster, node Node, token string) (*guest.Installer, error) {
	cluster.Endpoint = cmp.Or(class.Endpoint, cluster.Endpoint)
	kubeconfig, err := bootstrapKubeconfig(cluster, token)
	if err != nil {
		return nil, fmt.Errorf("write the bootstrap kubeconfig: %w", err)
	}
	files := []guest.File{
		{Path: scriptPath, Mode: 0o700, Content: script},
		{Path: dir + "/settings", Mode: 0o600, Content: settings(class, cluster)},
		{Path: dir + "/kubeadm.yaml", Mode: 0o600, Content: joinConfiguration(node)},
		{Path: kubeconfigPath, Mode: 0o600, Content: kubeconfig},
		// A kubelet otherwise signs its own serving certificate, which nothing can verify.
		{Path: patchesDir + "/kubeletconfiguration+merge.json", Mode: 0o644, Content: `{"serverTLSBootstrap": true}`},
	}
	if class.MirrorCABundle != "" {
		files = append(files, guest.File{Path: dir + "/mirror-ca.pem", Mode: 0o644, Content: class.MirrorCABundle})
	}
	return &guest.Installer{Name: serviceName, Unit: unit, Prepare: prepare, Command: "bash " + scriptPath, Files: files, NoProxy: inCluster(cluster)}, nil
}

func settings(class *api.Join, cluster Cluster) string {
	return guest.Variable("CLUSTER_VERSION", cluster.Version) +
		guest.Variable("KUBELET_VERSION", class.Version) +
		guest.Variable("CONTAINERD_VERSION", containerdVersion) +
		guest.Variable("RUNC_VERSION", runcVersion) +
		guest.Variable("CNI_VERSION", cniVersion) +
		guest.Variable("IMAGE_REPOSITORY", cluster.ImageRepository) +
		guest.Variable("MIRROR", class.Mirror) +
		guest.Variable("OS", string(class.OS))
}

// inCluster lists what must not go through a proxy. CNI plugins inherit containerd's
// environment, and could not reach the API server's Service otherwise.
func inCluster(cluster Cluster) []string {
	host, _, _ := net.SplitHostPort(cluster.Endpoint)
	hosts := slices.Concat([]string{host, ".svc"}, cluster.Subnets)
	if cluster.DNSDomain != "" {
		hosts = append(hosts, "."+cluster.DNSDomain)
	}
	return hosts
}
