// Package servicetest runs Kubernetes' own service controller on the cloud controller's load balancers, in virtual
// time: on a simulated VCD, and on client-go's fakes with the rules of an API server.
package servicetest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	cloudprovider "k8s.io/cloud-provider"
	servicecontroller "k8s.io/cloud-provider/controllers/service"
	fakecloud "k8s.io/cloud-provider/fake"
	"k8s.io/component-base/featuregate"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/services"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/fakekube"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Workers is the cloud controller's default for --concurrent-service-syncs.
const Workers = 20

// RunSpecs runs a package's specs, with Kubernetes' libraries made fit for virtual time.
func RunSpecs(t *testing.T, description string) {
	klog.SetLogger(logr.Discard())
	// The usual handler keeps the real time of its last call, and would sleep for decades of virtual time.
	utilruntime.ErrorHandlers = nil
	// The fake API server panics when a watcher is this many events behind.
	watch.DefaultChanSize = 2000
	virtual.RunSpecs(t, description)
}

// World is one cluster on one VCD. A change of Config, Options or Transport takes effect at the next Start.
type World struct {
	Ctx context.Context
	VCD *vcdsim.Simulator
	// Kube is the spec's client, and Controller the controller's. The failures of APIServer strike only the latter.
	Kube, Controller *fake.Clientset
	APIServer        *fakekube.APIServer
	// Recorder takes our Events and those of Kubernetes' controller.
	*fakekube.Recorder

	Config    config.Config
	Options   services.Options
	Transport http.RoundTripper

	metrics *prometheus.Registry

	mu   sync.Mutex
	stop context.CancelFunc
	// nodes and nodePorts count those that have been given out.
	nodes, nodePorts int32
}

// It declares a spec in a World whose VCD has the default switches.
func It(text string, body func(*World)) bool {
	return ginkgo.It(text, ginkgo.Offset(1), func() { Run(vcdsim.Config{}, body) })
}

// Run calls body in virtual time, and then checks that VCD had no complaint about any request. No controller runs before Start.
func Run(vcd vcdsim.Config, body func(*World)) {
	ginkgo.GinkgoHelper()
	virtual.Run(func(ctx context.Context) {
		sim := vcdsim.New(vcd)
		defer sim.Close()
		w := NewWorld(ctx, sim)
		defer w.Stop()
		body(w)
		Expect(sim.Violations()).To(BeEmpty())
	})
}

// NewWorld returns a cluster that has no objects. The caller must call Stop.
func NewWorld(ctx context.Context, sim *vcdsim.Simulator) *World {
	w := &World{
		Ctx: ctx, VCD: sim, Kube: fake.NewSimpleClientset(), APIServer: &fakekube.APIServer{}, Recorder: &fakekube.Recorder{},
		Config:  config.Config{Namespace: "shoot--dev--vcd", Cluster: "dev", LoadBalancers: &config.LoadBalancers{Network: vcdsim.Network}},
		Options: services.DefaultOptions(), Transport: sim.Transport(),
		Controller: fake.NewSimpleClientset(), stop: func() {},
	}
	w.APIServer.Serve(w.Controller.Tracker(), &w.Controller.Fake, &w.Kube.Fake)
	// Kubernetes' controller has a recorder of its own, which writes to the API server. Its repeats of an Event are dropped.
	w.Controller.PrependReactor("*", "events", func(action clienttesting.Action) (bool, runtime.Object, error) {
		event := &corev1.Event{}
		if create, ok := action.(clienttesting.CreateAction); ok {
			event = create.GetObject().(*corev1.Event)
			w.Event(NewService(event.InvolvedObject.Name), event.Type, event.Reason, event.Message)
		}
		return true, event, nil
	})
	return w
}

// Start starts the cloud controller, or replaces it with one that remembers nothing.
func (w *World) Start() {
	w.StartWith(Workers, func(ctx context.Context, factory informers.SharedInformerFactory) cloudprovider.LoadBalancer {
		e := w.newEnv(ctx, factory)
		if w.Config.LoadBalancers == nil {
			go services.ReportUnserved(e)(ctx)
			return nil
		}
		ours := services.New(e, w.Options)
		go ours.Run(ctx)
		return ours
	})
}

func (w *World) newEnv(ctx context.Context, factory informers.SharedInformerFactory) *env.Env {
	settings, keeper := w.Config, identity.NewKeeper(w.Controller.CoreV1())
	if settings.LoadBalancers != nil {
		settings.LoadBalancers = new(*settings.LoadBalancers)
	}
	client := must(spi.NewPool(ctx, spi.Options{Transport: w.Transport}).Client(
		spi.Credentials{URL: "https://vcd.example.com", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}))
	must(keeper.Refresh(ctx))
	w.metrics = prometheus.NewRegistry()
	return &env.Env{
		Config: &settings, Kube: w.Controller, Informers: factory, Events: w.Recorder, Metrics: w.metrics, Gateways: edge.NewGateways(ctx),
		Connect: func(context.Context) (env.Session, error) {
			return env.Session{VCD: client, Owner: owner.Owner{Namespace: settings.Namespace, Cluster: settings.Cluster, Self: keeper.Known()}}, nil
		},
	}
}

// StartWith runs Kubernetes' controller on whatever build returns, unless that is nil.
func (w *World) StartWith(workers int, build func(context.Context, informers.SharedInformerFactory) cloudprovider.LoadBalancer) {
	w.Stop()
	ctx, stop := context.WithCancel(w.Ctx)
	w.mu.Lock()
	w.stop = stop
	w.mu.Unlock()

	factory := informers.NewSharedInformerFactory(w.Controller, 0)
	if balancer := build(ctx, factory); balancer != nil {
		core := factory.Core().V1()
		stock := must(servicecontroller.New(&cloud{balancer: balancer}, w.Controller, core.Services(), core.Nodes(), "dev", featuregate.NewFeatureGate()))
		go stock.Run(ctx, workers, controllermetrics.NewControllerManagerMetrics("test"))
	}
	factory.Start(ctx.Done())
	time.Sleep(time.Second) // A fake has no history, so an informer would miss what happens between its list and its watch.
}

// Kill ends the controller at once. Any goroutine may call it.
func (w *World) Kill() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stop()
}

// Stop ends the controller, and waits for as long as the next one would wait for the Lease.
func (w *World) Stop() {
	w.Kill()
	time.Sleep(15 * time.Second)
}

type cloud struct {
	fakecloud.Cloud
	balancer cloudprovider.LoadBalancer
}

func (c *cloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return c.balancer, true }

// Metric returns the series of one of the running controller's metrics.
func (w *World) Metric(name string) map[string]float64 { return fakekube.Series(w.metrics, name) }

// Warnings returns the Events of that type.
func (w *World) Warnings() (lines []string) {
	for _, line := range w.Events() {
		if strings.HasPrefix(line, corev1.EventTypeWarning) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Await lets time pass until the condition holds, for an hour at most.
func (w *World) Await(what string, holds func() bool) {
	ginkgo.GinkgoHelper()
	for began := time.Now(); !holds(); time.Sleep(time.Second) {
		if time.Since(began) > time.Hour {
			ginkgo.Fail(fmt.Sprintf("Waited in vain for %s. The warnings were:\n%s", what, strings.Join(w.Warnings(), "\n")))
		}
	}
}

// ChangesDuring returns how many changes the gateway gets while the function runs.
func (w *World) ChangesDuring(during func()) int {
	before := w.VCD.GatewayChanges()
	during()
	return w.VCD.GatewayChanges() - before
}

func must[T any](value T, err error) T {
	ginkgo.GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
