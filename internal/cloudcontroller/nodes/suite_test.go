package nodes_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	cloudapi "k8s.io/cloud-provider/api"
	nodecontroller "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	fakecloud "k8s.io/cloud-provider/fake"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/nodes"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/connect"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func TestNodes(t *testing.T) {
	klog.SetLogger(logr.Discard())
	// The usual handler keeps the real time of its last call, and would sleep for decades of virtual time.
	utilruntime.ErrorHandlers = nil
	// The fake API server panics when a watcher is this many events behind.
	watch.DefaultChanSize = 5000
	virtual.RunSpecs(t, "Nodes")
}

// These are the defaults of Kubernetes' controllers.
const (
	monitorPeriod = 5 * time.Second
	statusPeriod  = 5 * time.Minute
)

// world is a cluster with a machine controller's driver, and Kubernetes' own two node controllers on our Instances.
type world struct {
	*drivertest.World
	config config.Config
	// secret is what the mounted folder holds.
	secret  atomic.Pointer[api.Secret]
	metrics *prometheus.Registry
	events  *record.FakeRecorder
	seen    []string
	stop    context.CancelFunc
}

func it(text string, body func(*world)) bool {
	return It(text, Offset(1), func() { run(vcdsim.Switches{}, body) })
}

func run(switches vcdsim.Switches, body func(*world)) {
	GinkgoHelper()
	drivertest.Run(vcdsim.Config{Switches: switches}, func(inner *drivertest.World) {
		w := &world{World: inner, events: record.NewFakeRecorder(10000), stop: func() {}}
		w.config = config.Config{Namespace: drivertest.Namespace, Cluster: "dev", VDCs: []config.VDC{{Name: vcdsim.VDC}}}
		w.secret.Store(drivertest.Must(api.DecodeSecret(inner.Secret.Data)))
		defer func() {
			w.stop()
			time.Sleep(time.Minute) // A listing outlives the caller that has begun it.
		}()
		body(w)
	})
}

type cloud struct {
	fakecloud.Cloud
	instances *nodes.Instances
}

func (c *cloud) InstancesV2() (cloudprovider.InstancesV2, bool) { return c.instances, true }

// start starts the cloud controller, or replaces it with one that remembers nothing.
func (w *world) start() {
	w.stop()
	ctx, stop := context.WithCancel(w.Ctx)
	w.stop, w.metrics = stop, prometheus.NewRegistry()

	settings, pool, keeper := w.config, spi.NewPool(ctx, spi.Options{Transport: w.Transport()}), identity.NewKeeper(w.Target.CoreV1())
	drivertest.Must(keeper.Refresh(ctx))
	factory := informers.NewSharedInformerFactory(w.Target, 0)
	provider := &cloud{instances: nodes.New(&env.Env{
		Config: &settings, Kube: w.Target, Informers: factory, Events: w.events, Metrics: w.metrics,
		Connect: func(context.Context) (env.Session, error) {
			secret := w.secret.Load()
			client, err := connect.Client(pool, secret)
			return env.Session{VCD: client, Secret: secret, Owner: owner.Owner{Namespace: settings.Namespace, Cluster: settings.Cluster, Self: keeper.Known()}}, err
		},
	})}

	informer, metrics := factory.Core().V1().Nodes(), controllermetrics.NewControllerManagerMetrics("test")
	initializer := drivertest.Must(nodecontroller.NewCloudNodeController(informer, w.Target, provider, statusPeriod, 10, 1))
	lifecycle := drivertest.Must(nodelifecycle.NewCloudNodeLifecycleController(informer, w.Target, provider, monitorPeriod, 10))
	factory.Start(ctx.Done())
	go initializer.RunWithContext(ctx, metrics)
	go lifecycle.Run(ctx, metrics)
	go provider.instances.Run(ctx)
	time.Sleep(time.Minute)
}

func (w *world) editSecret(edit func(*api.Secret)) {
	secret := *w.secret.Load()
	edit(&secret)
	w.secret.Store(&secret)
}

func (w *world) logInAs(user, password string) {
	w.editSecret(func(s *api.Secret) { s.Username, s.Password = user, password })
}

// addVM adds a running VM that the machine controller has not made. By default it has one NIC, and a vApp of its own.
func (w *world) addVM(vm vcdsim.VM) vcdsim.VM {
	GinkgoHelper()
	vm.Status = "POWERED_ON"
	if vm.NICs == nil {
		vm.NICs = []vcdsim.NIC{{Network: vcdsim.Network}}
	}
	return drivertest.Must(w.AddVM(vm))
}

// option is something that a kubelet registers with.
type option func(*corev1.Node)

func external(node *corev1.Node) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: cloudapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule})
}

func providerID(vm vcdsim.VM) string { return "vmware-cloud-director://" + vm.ID }

func withID(id string) option { return func(node *corev1.Node) { node.Spec.ProviderID = id } }

func on(vm vcdsim.VM) option { return withID(providerID(vm)) }

func nodeIP(ip string) option {
	return func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cloudapi.AnnotationAlphaProvidedIPAddr, ip)
	}
}

func internalIP(ip string) corev1.NodeAddress {
	return corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip}
}

func hostname(name string) corev1.NodeAddress {
	return corev1.NodeAddress{Type: corev1.NodeHostName, Address: name}
}

func showing(addresses ...corev1.NodeAddress) option {
	return func(node *corev1.Node) { node.Status.Addresses = addresses }
}

func readiness(status corev1.ConditionStatus) option {
	return func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	}
}

var ready, notReady = readiness(corev1.ConditionTrue), readiness(corev1.ConditionUnknown)

func (w *world) register(name string, options ...option) {
	GinkgoHelper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(name, time.Now().UnixNano())), CreationTimestamp: metav1.Now()}}
	ready(node)
	for _, apply := range options {
		apply(node)
	}
	drivertest.Must(w.Target.CoreV1().Nodes().Create(w.Ctx, node, metav1.CreateOptions{}))
}

// addNode adds a VM and its Node, which needs no initializing.
func (w *world) addNode(vm vcdsim.VM) vcdsim.VM {
	GinkgoHelper()
	vm = w.addVM(vm)
	w.register(vm.Name, on(vm), showing(internalIP(vm.NICs[0].IP), hostname(vm.Name)))
	return vm
}

func (w *world) node(name string) *corev1.Node {
	GinkgoHelper()
	return drivertest.Must(w.Target.CoreV1().Nodes().Get(w.Ctx, name, metav1.GetOptions{}))
}

func (w *world) edit(name string, change option) {
	GinkgoHelper()
	node := w.node(name)
	change(node)
	drivertest.Must(w.Target.CoreV1().Nodes().Update(w.Ctx, node, metav1.UpdateOptions{}))
}

func (w *world) nodeNames() (names []string) {
	for _, node := range drivertest.Must(w.Target.CoreV1().Nodes().List(w.Ctx, metav1.ListOptions{})).Items {
		names = append(names, node.Name)
	}
	return names
}

func (w *world) taints(name string) (keys []string) {
	for _, taint := range w.node(name).Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return keys
}

// warnings returns all of our own Events so far.
func (w *world) warnings() []string {
	for len(w.events.Events) > 0 {
		w.seen = append(w.seen, <-w.events.Events)
	}
	return w.seen
}

func warning(reason, part string) OmegaMatcher {
	return And(HavePrefix("Warning "+reason+" "), ContainSubstring(part))
}
