package orphans_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/fakekube"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func TestOrphans(t *testing.T) { servicetest.RunSpecs(t, "Orphans") }

// The grace period is 30 minutes, and a sweep comes every 10.
const almostDue, overdue = 29 * time.Minute, 45 * time.Minute

// it gives the body a stopped controller, and a load balancer with an allocation, DNAT and firewall rules for the Service "web".
func it(text string, body func(*servicetest.World)) {
	It(text, Offset(1), func() {
		servicetest.Run(vcdsim.Config{Switches: vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: true}}}, func(w *servicetest.World) {
			w.AddNode("a")
			w.Start()
			w.Expose("web", func(s *corev1.Service) {
				s.Spec.Ports, s.Spec.LoadBalancerSourceRanges = s.Spec.Ports[:1], []string{"198.51.100.0/24"}
			})
			w.Stop()
			body(w)
		})
	})
}

// lose removes a Service as somebody does who takes its finalizer away, and returns it.
func lose(w *servicetest.World, key string) *corev1.Service {
	service := w.Service(key)
	w.EditService(key, func(s *corev1.Service) { s.Finalizers = nil })
	w.DeleteService(key)
	return service
}

func expectNoChangeFor(w *servicetest.World, d time.Duration) {
	GinkgoHelper()
	Expect(w.ChangesDuring(func() { time.Sleep(d) })).To(BeZero())
}

var _ = Describe("A load balancer without a Service", func() {
	it("is reported, and deleted with all its parts after the grace period", func(w *servicetest.World) {
		lose(w, "web")
		w.Start()
		expectNoChangeFor(w, almostDue)
		Expect(w.Warnings()).To(ConsistOf(fakekube.Event("Warning LoadBalancerOrphanFound Namespace/kube-system", "shop/web", "203.0.113.")))
		Expect(w.Metric("mcm_vcd_orphan_load_balancers")).To(Equal(map[string]float64{"state=due": 1, "state=kept": 0}))

		time.Sleep(overdue - almostDue + 5*time.Minute)
		Expect(w.VCD.GatewayObjects()).To(BeEmpty())
		Expect(w.Events("LoadBalancerOrphanDeleted")).To(HaveLen(1))
		Expect(w.Metric("mcm_vcd_orphan_load_balancers_deleted_total")).To(HaveKeyWithValue("", 1.0))
		Expect(w.LoadBalanced("a")).To(BeFalse())
	})

	it("is deleted if its Service is a ClusterIP that has lost its finalizer", func(w *servicetest.World) {
		w.EditService("web", func(s *corev1.Service) { s.Finalizers, s.Spec.Type = nil, corev1.ServiceTypeClusterIP })
		w.Start()
		time.Sleep(overdue)
		Expect(w.VCD.GatewayObjects()).To(BeEmpty())
	})

	it("is deleted without harm to a new Service of the same name", func(w *servicetest.World) {
		lose(w, "web")
		w.Start()
		address := w.Expose("web")
		time.Sleep(overdue)
		Expect(w.VCD.Addresses()).To(ConsistOf(address))
		Expect(w.Reached(address, 80)).To(HaveLen(1))
	})

	it("gets its grace period anew after a restart", func(w *servicetest.World) {
		lose(w, "web")
		for range 2 {
			w.Start()
			expectNoChangeFor(w, almostDue)
		}
	})

	it("is kept if the API server shows its Service, though the cache does not", func(w *servicetest.World) {
		lost := lose(w, "web")
		w.Controller.PrependWatchReactor("services", clienttesting.DefaultWatchReactor(watch.NewFake(), nil))
		w.Start()
		time.Sleep(15 * time.Minute)
		w.AddService("web", func(s *corev1.Service) { lost.DeepCopyInto(s) })
		expectNoChangeFor(w, overdue)
		Expect(w.Metric("mcm_vcd_orphan_load_balancers")).To(HaveKeyWithValue("state=due", 0.0))
	})

	it("is kept while the API server cannot be asked, and for the grace period after that", func(w *servicetest.World) {
		lose(w, "web")
		w.Start()
		time.Sleep(time.Minute)
		w.APIServer.Fail(func(clienttesting.Action) error { return errors.New("etcd is down") })
		expectNoChangeFor(w, overdue)
		w.APIServer.Fail(nil)
		expectNoChangeFor(w, almostDue)
		time.Sleep(overdue)
		Expect(w.VCD.GatewayObjects()).To(BeEmpty())
	})

	it("is kept if there are too many", func(w *servicetest.World) {
		w.Options.MaxOrphans = 1
		w.Start()
		w.Expose("blog")
		w.Stop()
		lose(w, "web")
		lose(w, "blog")
		w.Start()
		expectNoChangeFor(w, 2*overdue)
		Expect(w.Warnings()).To(HaveEach(fakekube.Event("Warning LoadBalancerOrphansKept", "shop/blog, shop/web", "--max-orphan-load-balancers")))
		Expect(w.Metric("mcm_vcd_orphan_load_balancers")).To(Equal(map[string]float64{"state=due": 0, "state=kept": 2}))
	})

	it("is no orphan of another cluster that has the same name", func(w *servicetest.World) {
		twin := servicetest.NewWorld(w.Ctx, w.VCD)
		defer twin.Stop()
		twin.Start()
		expectNoChangeFor(w, overdue)
		Expect(twin.Events()).To(BeEmpty())
	})
})
