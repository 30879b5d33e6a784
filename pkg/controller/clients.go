package controller

import (
	"cmp"
	"context"
	"fmt"

	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned"
	machinescheme "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/scheme"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/version"
)

const (
	// component names the Lease and the source of Events, as in every MCM provider.
	component = "machine-controller"

	inClusterConfig = "inClusterConfig"
)

type clients struct {
	machines machineclient.Interface
	control  kubernetes.Interface
	// lease has a rate limiter of its own, so that a busy controller still renews in time.
	lease kubernetes.Interface
	// target is nil when running without a target cluster.
	target kubernetes.Interface
	// driverTarget is the same cluster with a rate limiter of its own, so that the tokens of new
	// Machines and the release of a dead Node's volumes do not wait behind MCM's drains.
	driverTarget kubernetes.Interface
}

func newClients(o *Options) (*clients, error) {
	c := &clients{}
	flag := "--control-kubeconfig"
	if o.mcm.ControlKubeconfig == "" {
		flag = "--target-kubeconfig"
	}
	control, err := o.restConfig(flag, cmp.Or(o.mcm.ControlKubeconfig, o.mcm.TargetKubeconfig))
	if err != nil {
		return nil, err
	}
	if c.control, err = kubernetes.NewForConfig(control); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}

	// The next two clients cannot fail to be made, since the same settings have just made one.
	lease := rest.CopyConfig(control)
	lease.Timeout = o.mcm.LeaderElection.RenewDeadline.Duration / 2 // One hung request must not cost the Lease.
	c.lease = kubernetes.NewForConfigOrDie(lease)
	machines := rest.CopyConfig(control)
	machines.ContentType = runtime.ContentTypeJSON // Custom resources cannot be sent as protobuf.
	c.machines = machineclient.NewForConfigOrDie(machines)

	if !o.hasTarget() {
		return c, nil
	}
	target, err := o.restConfig("--target-kubeconfig", o.mcm.TargetKubeconfig)
	if err != nil {
		return nil, err
	}
	if c.target, err = kubernetes.NewForConfig(target); err != nil {
		return nil, fmt.Errorf("--target-kubeconfig: %w", err)
	}
	c.driverTarget = kubernetes.NewForConfigOrDie(target)
	return c, nil
}

// chartAccess returns the access with which GPU charts are installed. It is called only
// when a chart needs it, so that a bad --gpu-kubeconfig holds up no Machine.
func (o *Options) chartAccess() (config *rest.Config, err error) {
	if o.gpuKubeconfig != "" {
		config, err = o.restConfig("--gpu-kubeconfig", o.gpuKubeconfig)
	} else {
		config, err = o.restConfig("--target-kubeconfig", o.mcm.TargetKubeconfig)
	}
	if err == nil {
		config.ContentType = runtime.ContentTypeJSON // Charts hold custom resources, which cannot be sent as protobuf.
	}
	return config, err
}

// restConfig reads a kubeconfig file, or the pod's service account if the flag names none.
func (o *Options) restConfig(flag, path string) (config *rest.Config, err error) {
	if path == "" || path == inClusterConfig {
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("%s=%q means the pod's service account; outside a pod, give the path of a kubeconfig: %w", flag, path, err)
		}
	} else {
		if config, err = clientcmd.BuildConfigFromFlags("", path); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	config.QPS, config.Burst = o.mcm.KubeAPIQPS, int(o.mcm.KubeAPIBurst)
	config.ContentType = o.mcm.ContentType
	config.UserAgent = version.UserAgent()
	return config, nil
}

// recorder writes Events to the seed, since Gardener's role allows none in the shoot.
func (c *clients) recorder(ctx context.Context) record.EventRecorder {
	// By default an object gets one Event in 5 minutes after its first 25, which
	// would leave somebody who is correcting a class without an answer.
	return newRecorder(ctx, c.control, record.CorrelatorOptions{BurstSize: 50, QPS: 0.5})
}

// targetRecorder writes Events about certificate requests to the target cluster, which needs rbac-join.yaml.
func (c *clients) targetRecorder(ctx context.Context) record.EventRecorder {
	// Each request is a new object, and any node can send many, so all of them share one limit.
	oneForAll := func(*corev1.Event) string { return "" }
	return newRecorder(ctx, c.target, record.CorrelatorOptions{BurstSize: 25, QPS: 1.0 / 60, SpamKeyFunc: oneForAll})
}

func newRecorder(ctx context.Context, cluster kubernetes.Interface, limits record.CorrelatorOptions) record.EventRecorder {
	scheme := runtime.NewScheme()
	utilruntime.Must(kubescheme.AddToScheme(scheme))
	utilruntime.Must(machinescheme.AddToScheme(scheme))

	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(limits))
	broadcaster.StartStructuredLogging(2)
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: cluster.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: component})
}
