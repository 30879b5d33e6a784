package recordkeeper_test

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/scheme"
	eventrecord "k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/recordkeeper"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func TestRecordKeeper(t *testing.T) { virtual.RunSpecs(t, "Record keeper") }

type world struct {
	*drivertest.World
	env      *env.Env
	registry *prometheus.Registry

	mu      sync.Mutex
	reasons []string
}

func it(text string, body func(*world)) bool {
	return It(text, Offset(1), func() {
		drivertest.Run(vcdsim.Config{}, func(inner *drivertest.World) {
			w := &world{World: inner, registry: prometheus.NewRegistry()}
			broadcaster := eventrecord.NewBroadcaster()
			defer broadcaster.Shutdown()
			broadcaster.StartEventWatcher(func(event *corev1.Event) {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.reasons = append(w.reasons, event.Reason)
			})
			w.Target.Discovery().(*fakediscovery.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: "v1.34.3"}
			class := w.Open()
			w.env = &env.Env{
				Config: &config.Config{VDCs: []config.VDC{{Name: vcdsim.VDC}}, LoadBalancers: &config.LoadBalancers{}},
				Kube:   w.Target, Informers: informers.NewSharedInformerFactory(w.Target, 0), Metrics: w.registry,
				Events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{}), WatchEvents: broadcaster.StartEventWatcher,
				Connect: func(context.Context) (env.Session, error) {
					return env.Session{VCD: class.VCD, Owner: class.Owner()}, nil
				},
			}
			body(w)
		})
	})
}

func (w *world) start(listed ...loadbalancer.LoadBalancer) {
	keeper := recordkeeper.New(w.env, func(context.Context) ([]loadbalancer.LoadBalancer, error) { return listed, nil })
	w.env.Informers.Start(w.Ctx.Done())
	go keeper.Run(w.Ctx)
	time.Sleep(30 * time.Second)
}

// addNodes gives each VM a Node, as it is once the cloud controller has seen that VM.
func (w *world) addNodes(names ...string) {
	for _, vm := range w.VMs() {
		if !strings.Contains(strings.Join(names, " "), vm.Name) {
			continue
		}
		id := drivertest.UUID(vm.ID)
		seen := record.NewSighting(id, record.Site{VDCID: w.VDCID(), VApp: vm.VApp})
		drivertest.Must(w.Target.CoreV1().Nodes().Create(w.Ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: vm.Name, Annotations: map[string]string{record.AnnotationSite: seen.Encode()}},
			Spec:       corev1.NodeSpec{ProviderID: api.ProviderID(id)},
		}, metav1.CreateOptions{}))
	}
}

func (w *world) addService(name string, spec corev1.ServiceSpec) *corev1.Service {
	spec.Ports = []corev1.ServicePort{{Port: 443, Protocol: corev1.ProtocolTCP}}
	return drivertest.Must(w.Target.CoreV1().Services("shop").Create(w.Ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: spec,
		Status: corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "203.0.113.9"}}}},
	}, metav1.CreateOptions{}))
}

func (w *world) entry(key string) string {
	for _, vApp := range w.VApps() {
		if strings.Contains(vApp.Description, "use=record") {
			return vApp.Metadata[api.Prefix+key]
		}
	}
	return ""
}

func (w *world) writes() int { return w.Stats().ByRoute["POST /api/vApp/vapp-{id}/metadata"] }

func (w *world) expectFailing(value string) {
	GinkgoHelper()
	Expect(testutil.GatherAndCompare(w.registry, strings.NewReader(
		"# HELP mcm_vcd_cluster_record_failing 1 if the last attempt to write the cluster's record in VCD has failed.\n"+
			"# TYPE mcm_vcd_cluster_record_failing gauge\nmcm_vcd_cluster_record_failing "+value+"\n"))).To(Succeed())
}

var _ = Describe("The record", func() {
	it("names the version, the pools, their networks and the load balancers, and follows them", func(w *world) {
		w.Set(drivertest.Spec{"workerPoolName": "general"})
		w.Create("worker-a", "worker-b", "not-joined")
		drivertest.Must(w.AddVM(vcdsim.VM{Name: "control-plane", NICs: []vcdsim.NIC{{Network: vcdsim.OtherNetwork}}}))
		w.addNodes("worker-a", "worker-b", "control-plane")
		w.addService("web", corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer})
		w.addService("plain", corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP})
		w.addService("theirs", corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new("example.com/other")})
		w.start(
			loadbalancer.LoadBalancer{Purpose: owner.Purpose{Use: owner.UseService, Key: "uid"}},
			loadbalancer.LoadBalancer{
				Purpose: owner.Purpose{Use: owner.UseEndpoint, Key: "api"}, Address: netip.MustParseAddr("203.0.113.3"),
				Ports: []loadbalancer.PortStatus{{Port: 6443, Protocol: "TCP"}},
			})
		Expect(w.entry("kubernetes-version")).To(Equal("v1.34.3"))
		Expect(w.entry("pools")).To(Equal("(no pool): 1 node; general: 2 nodes"))
		Expect(w.entry("networks")).To(Equal("nodes; storage"))
		Expect(w.entry("load-balancers")).To(Equal("Endpoint api: 203.0.113.3 6443/TCP; Service shop/web: 203.0.113.9 443/TCP"))

		w.addNodes("not-joined")
		time.Sleep(2 * time.Minute)
		Expect(w.entry("pools")).To(HaveSuffix("general: 3 nodes"))
	})

	it("is written although a listing still shows a VM that has gone", func(w *world) {
		w.Set(drivertest.Spec{"workerPoolName": "general"})
		w.Create("worker-a", "worker-b")
		w.addNodes("worker-a", "worker-b")
		w.Refuse(drivertest.UUID(min(w.VMs()[0].ID, w.VMs()[1].ID)), http.StatusForbidden)
		w.start()
		Expect(w.entry("pools")).To(Equal("general: 2 nodes"))
	})

	it("shows the latest warning, and changes nothing while that is repeated", func(w *world) {
		service := w.addService("web", corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer})
		w.start()
		warn := func() {
			w.env.Events.Event(service, corev1.EventTypeWarning, "NoAddress", "no address is free")
			w.env.Events.Event(service, corev1.EventTypeNormal, "Fine", "this is no error")
			time.Sleep(2 * time.Minute)
		}
		warn()
		Expect(w.entry("latest-error")).To(MatchRegexp(`^\d{4}-\S+Z Service shop/web: NoAddress: no address is free$`))

		writes, requests := w.writes(), w.Stats().Requests
		for range 60 {
			warn()
		}
		Expect(w.writes()).To(Equal(writes))
		Expect(w.Stats().Requests-requests).To(BeNumerically("<", 60), "in two hours at rest")
	})

	it("says once that it cannot be written, and is written when VCD allows that again", func(w *world) {
		w.Refuse("composeVApp", http.StatusForbidden)
		w.start()
		time.Sleep(12 * time.Minute)
		w.expectFailing("1")
		w.mu.Lock()
		Expect(w.reasons).To(HaveExactElements("RecordNotWritten"))
		w.mu.Unlock()

		w.ClearFaults()
		time.Sleep(6 * time.Minute)
		w.expectFailing("0")
		Expect(w.entry("pools")).To(Equal("none"))
		Expect(w.entry("latest-error")).To(BeEmpty())
	})
})
