package guestos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos/systemd"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
)

const (
	// The unit kube-proxy.service names these three.
	kubeProxyProgram    = "/run/sandbox/kube-proxy"
	kubeProxyKubeconfig = "/run/sandbox/kube-proxy.kubeconfig"
	kubeProxySettings   = "/run/sandbox/kube-proxy.env"

	kubeProxyProbe   = "http://127.0.0.1:10256/livez"
	kubeProxyTimeout = time.Minute

	kubeletCertificate = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	addOnInterval      = 100 * time.Millisecond
)

// cniConfig does the part of a cluster's network add-on. The lab's gateway routes between the ranges.
const cniConfig = `{"cniVersion": "1.0.0", "name": "sandbox", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "dataDir": "/run/cni", "ranges": [[{"subnet": %q}]], "routes": [{"dst": "0.0.0.0/0"}]}
}]}
`

// runAddOns does what a cluster's DaemonSets would, once the guest has joined. A real network add-on
// reaches the API server through kube-proxy, so here too a new Node turns Ready only after that runs.
func runAddOns(spec Spec, manager *systemd.Manager) {
	settings := fmt.Sprintf("NODE=%s\nPOD_NETWORK=%s\n", awaitNodeName(), spec.Cluster.PodNetwork)
	report(errors.Join(put(kubeProxySettings, settings, 0o644), put(kubeProxyKubeconfig, spec.Cluster.KubeProxyKubeconfig, 0o600)))
	report(manager.Start("kube-proxy.service"))
	report(awaitKubeProxy())
	report(put("/etc/cni/net.d/10-sandbox.conflist", fmt.Sprintf(cniConfig, spec.PodRange), 0o644))
}

// awaitNodeName takes the name from the kubelet's certificate, since it need not be the host name.
func awaitNodeName() string {
	for ; ; time.Sleep(addOnInterval) {
		if chain, err := cert.CertsFromFile(kubeletCertificate); err == nil {
			return strings.TrimPrefix(chain[0].Subject.CommonName, "system:node:")
		}
	}
}

func awaitKubeProxy() error {
	for deadline := time.Now().Add(kubeProxyTimeout); time.Now().Before(deadline); time.Sleep(addOnInterval) {
		if loopback.Answers(context.Background(), http.DefaultClient, kubeProxyProbe) {
			return nil
		}
	}
	return errors.New("kube-proxy is not healthy, so Services do not work on this node; see `journalctl -u kube-proxy`")
}

// awaitCloudController starts the kubelet as in a cluster that has a cloud controller. A user would
// put the flag into /etc/default/kubelet, but the samples are to work unchanged.
func awaitCloudController(argv []string) (changed []string, onReady func() error, _ error) {
	return append(slices.Clone(argv), "--cloud-provider=external"), func() error { return nil }, nil
}
