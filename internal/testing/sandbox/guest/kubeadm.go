package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	// joinAttempts bounds the retries, as the real script's are. They take about five seconds.
	joinAttempts   = 9
	requestTimeout = 10 * time.Second

	// These are the first and the last phase of the real script. It installs programs in those between.
	phaseSystem = "1-system"
	phaseJoin   = "5-kubeadm-join"

	exitStatusKey = "post_customization_script_execution_status"
)

// osSetting finds the operating system that the class names, which the script believes.
var osSetting = regexp.MustCompile(`(?m)^OS=['"]?(\w+)`)

// joinByKubeadm stands in for the product's join script. It returns an error while another attempt is
// due. Once it has given up and reported why, it returns no kubelet and no error.
func (f *Fleet) joinByKubeadm(ctx context.Context, b *boot) (*kubelet, error) {
	os := b.system.image.id
	settings, _ := b.system.Disk.Lookup(joinSettings)
	if named := osSetting.FindStringSubmatch(settings.Content); named != nil {
		os = named[1]
	}
	if os != ubuntu && os != debian && os != flatcar {
		f.reportFailure(b, phaseSystem, fmt.Errorf("the template runs %s, and the installer knows only Ubuntu, Debian and Flatcar", os))
		return nil, nil
	}
	if b.attempts == 0 {
		f.report(b.vm, exitStatusKey, "0")
		f.reportPhase(b.vm, phaseSystem, "successful")
		for _, phase := range []string{"2-kubelet", "3-containerd", "4-cni-plugins"} {
			f.reportPhase(b.vm, phase, "in the template")
		}
		f.reportPhase(b.vm, phaseJoin, "running")
	}

	k, err := kubeadmJoin(ctx, b.system)
	if err == nil {
		f.reportPhase(b.vm, phaseJoin, "successful")
		return k, nil
	}
	if b.attempts++; b.attempts < joinAttempts {
		f.reportPhase(b.vm, phaseJoin, "retrying: "+err.Error())
		// The error is not wrapped, because the loop takes an object that was not found for success.
		return nil, errors.New("kubeadm join: " + err.Error())
	}
	f.reportFailure(b, phaseJoin, err)
	return nil, nil
}

// kubeadmJoin asks the cluster what kubeadm asks, with the same credentials, and so fails where it does.
func kubeadmJoin(ctx context.Context, system *System) (*kubelet, error) {
	files, err := readJoinFiles(system.Disk)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(onLoopback(files.bootstrap))
	if err != nil {
		return nil, err
	}
	defer utilnet.CloseIdleConnectionsFor(client.Transport)
	core, err := coreclient.NewForConfigAndClient(files.bootstrap, client)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{kubeadmConfigMap, kubeletConfigMap} {
		if _, err := core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return nil, fmt.Errorf("unable to fetch the %s ConfigMap: %w", name, err)
		}
	}

	registration := files.config.NodeRegistration
	name := cmp.Or(registration.Name, strings.ToLower(system.Hostname))
	node, err := core.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot get the Node %q: %w", name, err)
	}
	if err == nil && state.NodeReadiness(node) == corev1.ConditionTrue {
		return nil, fmt.Errorf("a Node named %q is in the cluster already, and is Ready", name)
	}

	k := &kubelet{name: name, taints: registration.Taints, byKubeadm: true, serverTLSBootstrap: files.serverTLSBootstrap}
	if err := k.configure(registration.KubeletExtraArgs, system.Network); err != nil {
		return nil, fmt.Errorf("the kubelet does not start: %w", err)
	}
	return k, nil
}

// onLoopback keeps a guest from sending its token anywhere but to this machine, whatever its files say.
func onLoopback(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if target, err := netip.ParseAddrPort(address); err != nil || !target.Addr().IsLoopback() {
			return nil, errors.New("a simulated guest reaches only loopback addresses")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return config
}

func (f *Fleet) reportPhase(vm vcdsim.VM, phase, status string) {
	f.report(vm, "postcustomization."+phase+".status", status)
}

func (f *Fleet) reportFailure(b *boot, phase string, reason error) {
	f.cannotJoin(b, reason)
	f.reportPhase(b.vm, phase, "failed")
	f.report(b.vm, "post_customization_script_execution_failure_reason", phase+": "+reason.Error())
	f.report(b.vm, exitStatusKey, "1")
}

func (f *Fleet) report(vm vcdsim.VM, key, value string) {
	// This fails only if the VM has just been deleted, and then nobody is left to read the report.
	_ = f.hypervisor.SetGuestInfo(vm.ID, key, value)
}
