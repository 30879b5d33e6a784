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

// The installer fetches these versions if the template lacks the program. That of containerd is a long-term release.
const (
	containerdVersion = "2.3.7"
	runcVersion       = "1.4.4"
	cniVersion        = "1.9.1"
)

// join.sh uses the same name and paths.
const (
	serviceName    = "vcd-join"
	installerDir   = "/etc/" + serviceName
	scriptPath     = installerDir + "/join.sh"
	kubeconfigPath = installerDir + "/bootstrap.conf"
	patchesDir     = installerDir + "/patches"
)

//go:embed join.sh
var script string

// unit is the systemd service that starts the installer under Ignition. Under cloud-init, a script starts
// the installer, and the service only resumes an installation that a reboot has cut short.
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

// reportUserDataRunning runs before the user's scripts. If one of them never ends, the Machine then shows where its boot is stuck.
const reportUserDataRunning = `vmware-rpctool "info-set guestinfo.postcustomization.0-user-data.status running" || true`

// Node is what a kubelet registers with.
type Node struct {
	Name, ProviderID string
	// Address is that of the primary NIC. Under DHCP it is the zero value, and the kubelet then takes the address of the default route.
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
		{Path: installerDir + "/settings", Mode: 0o600, Content: installerSettings(class, cluster)},
		{Path: installerDir + "/kubeadm.yaml", Mode: 0o600, Content: joinConfiguration(class, node)},
		{Path: kubeconfigPath, Mode: 0o600, Content: kubeconfig},
		// A kubelet otherwise signs its own serving certificate, which nothing can verify.
		{Path: patchesDir + "/kubeletconfiguration+merge.json", Mode: 0o644, Content: `{"serverTLSBootstrap": true}`},
	}
	if class.MirrorCABundle != "" {
		files = append(files, guest.File{Path: installerDir + "/mirror-ca.pem", Mode: 0o644, Content: class.MirrorCABundle})
	}
	return &guest.Installer{Name: serviceName, Unit: unit, Prepare: reportUserDataRunning, Command: "bash " + scriptPath, Files: files, NoProxy: noProxyHosts(cluster)}, nil
}

// installerSettings returns the file of shell variables that join.sh reads.
func installerSettings(class *api.Join, cluster Cluster) string {
	return guest.Variable("CLUSTER_VERSION", cluster.Version) +
		guest.Variable("KUBELET_VERSION", class.Version) +
		guest.Variable("CONTAINERD_VERSION", containerdVersion) +
		guest.Variable("RUNC_VERSION", runcVersion) +
		guest.Variable("CNI_VERSION", cniVersion) +
		guest.Variable("IMAGE_REPOSITORY", cluster.ImageRepository) +
		guest.Variable("MIRROR", class.Mirror) +
		guest.Variable("OS", string(class.OS))
}

// noProxyHosts lists the hosts and ranges of the cluster, which must not be reached through a proxy. CNI plugins
// inherit containerd's proxy settings, and could otherwise not reach the API server's Service.
func noProxyHosts(cluster Cluster) []string {
	host, _, _ := net.SplitHostPort(cluster.Endpoint)
	hosts := slices.Concat([]string{host, ".svc"}, cluster.Subnets)
	if cluster.DNSDomain != "" {
		hosts = append(hosts, "."+cluster.DNSDomain)
	}
	return hosts
}
