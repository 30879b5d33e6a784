package csr_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinefake "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/fake"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/csrtest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/csr"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

func TestCSR(t *testing.T) { looptest.RunSpecs(t, "The csr loop") }

const (
	namespace = "shoot"
	worker    = "worker-a"
	address   = "10.0.0.5"
	joining   = `{"join": {"method": "kubeadm"}}`
)

// world runs the loop on fake clusters, in virtual time. The specs fill the caches of the seed
// themselves, so that one can lag. driver_test.go has the specs with the real driver.
type world struct {
	ctx                      context.Context
	loop                     *csr.Loop
	seed                     *machinefake.Clientset
	target                   *fake.Clientset
	machines, classes        cache.Indexer
	seedEvents, targetEvents *record.FakeRecorder
	metrics                  *prometheus.Registry

	mu        sync.Mutex
	addresses []string
	vcdError  error
	frozen    error
	forbidden string
	reads     int
}

func newWorld(ctx context.Context) *world {
	w := &world{
		ctx: ctx, seed: machinefake.NewSimpleClientset(), target: fake.NewSimpleClientset(),
		machines: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), classes: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil),
		seedEvents: record.NewFakeRecorder(1000), targetEvents: record.NewFakeRecorder(1000),
		metrics: prometheus.NewRegistry(), addresses: []string{address},
	}
	w.target.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return action.GetVerb() == w.forbidden, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no role"))
	})
	w.loop = csr.New(csr.Config{
		Store: &store.Store{
			EventRecorder: w.seedEvents, Namespace: namespace, API: w.seed.MachineV1alpha1(), Target: w.target,
			Machines: machinelisters.NewMachineLister(w.machines), Classes: machinelisters.NewMachineClassLister(w.classes),
		},
		Driver: w, TargetEvents: w.targetEvents, Metrics: w.metrics,
		Frozen: func(string) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.frozen
		},
	})
	go w.loop.Run(klog.NewContext(ctx, GinkgoLogr))
	return w
}

// withWorker returns a world with a class that joins by kubeadm, and one Machine of it.
func withWorker(ctx context.Context) *world {
	w := newWorld(ctx)
	w.setClass("pool", joining)
	w.addMachine(worker, worker)
	return w
}

func (w *world) GetMachineStatus(context.Context, *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reads++
	// Like the driver's, the response has the addresses even if the VM is not running.
	response := &mcm.GetMachineStatusResponse{}
	for _, address := range w.addresses {
		response.Addresses = append(response.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	return response, w.vcdError
}

// change edits the fields that the loop's goroutines read, and gives the loop time to notice.
func (w *world) change(edit func()) {
	w.mu.Lock()
	edit()
	w.mu.Unlock()
	time.Sleep(6 * time.Minute)
}

func (w *world) countReads() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reads
}

func (w *world) setClass(name, providerSpec string) {
	class := &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}, Provider: "VCD"}
	class.ProviderSpec.Raw = []byte(providerSpec)
	before := w.loop.Store.CachedClass(name)
	Expect(w.classes.Add(class)).To(Succeed())
	w.loop.ClassChanged(before, class)
	time.Sleep(time.Second)
}

func (w *world) addMachine(name, node string) *v1alpha1.Machine {
	machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{v1alpha1.NodeLabelKey: node}}}
	machine.Spec.Class.Name = "pool"
	Expect(w.seed.Tracker().Add(machine)).To(Succeed())
	Expect(w.machines.Add(machine)).To(Succeed())
	w.loop.MachineChanged(nil, machine)
	time.Sleep(time.Second)
	return machine
}

// send goes past the client, so that the client's actions are only the loop's.
func (w *world) send(name string, request *csrtest.Request, conditions ...certificatesv1.CertificateSigningRequestCondition) {
	object := request.Sign(name)
	object.UID, object.Status.Conditions = types.UID(name), conditions
	Expect(w.target.Tracker().Add(object)).To(Succeed())
	time.Sleep(time.Second)
}

// conditions returns the types of a request's conditions.
func (w *world) conditions(name string) (found []string) {
	object, err := w.target.Tracker().Get(certificatesv1.SchemeGroupVersion.WithResource("certificatesigningrequests"), "", name)
	Expect(err).NotTo(HaveOccurred())
	for _, condition := range object.(*certificatesv1.CertificateSigningRequest).Status.Conditions {
		found = append(found, string(condition.Type))
	}
	return found
}

func (w *world) counts() map[string]float64 {
	families, err := w.metrics.Gather()
	Expect(err).NotTo(HaveOccurred())
	counts := map[string]float64{}
	for _, metric := range families[0].GetMetric() {
		counts[metric.GetLabel()[0].GetValue()] = metric.GetCounter().GetValue()
	}
	return counts
}

// newEvents returns the Events since the last call.
func newEvents(recorder *record.FakeRecorder) (events []string) {
	for len(recorder.Events) > 0 {
		events = append(events, <-recorder.Events)
	}
	return events
}

var _ = Describe("The csr loop", func() {
	approved := ConsistOf("Approved")

	virtual.It("approves a kubelet's first request and its renewal, each after a new read of the VM", func(ctx context.Context) {
		w := withWorker(ctx)
		w.send("first", csrtest.Serving(worker, address))
		Expect(w.conditions("first")).To(approved)

		w.change(func() { w.addresses = []string{"10.0.0.9"} })
		w.send("stale", csrtest.Serving(worker, address))
		w.send("renewal", csrtest.Serving(worker, "10.0.0.9"))
		Expect(w.conditions("stale")).To(BeEmpty())
		Expect(w.conditions("renewal")).To(approved)
		Expect(newEvents(w.seedEvents)).To(HaveExactElements(
			looptest.Event("Normal CertificateApproved", "first"), looptest.Event("Warning CertificateRefused", "stale"), looptest.Event("Normal CertificateApproved", "renewal")))
		Expect(w.counts()).To(Equal(map[string]float64{"approved": 2, "refused": 1, "ignored": 0}))
	})

	virtual.It("asks nothing about requests until a class joins by kubeadm, and stops when none does", func(ctx context.Context) {
		w := newWorld(ctx)
		w.setClass("pool", "{}")
		w.addMachine(worker, worker)
		w.send("early", csrtest.Serving(worker, address))
		time.Sleep(time.Hour)
		Expect(w.target.Actions()).To(BeEmpty())

		w.setClass("pool", joining)
		Expect(w.conditions("early")).To(approved)

		w.setClass("pool", "{}")
		w.target.ClearActions()
		w.send("late", csrtest.Serving(worker, address))
		time.Sleep(time.Hour)
		Expect(w.target.Actions()).To(BeEmpty())
		Expect(newEvents(w.seedEvents)).To(ConsistOf(looptest.Event("Normal CertificateApproved", "early")))

		w.setClass("pool", joining)
		Expect(w.conditions("late")).To(approved)
	})

	virtual.It("leaves a Machine of another class alone until that class joins by kubeadm too", func(ctx context.Context) {
		w := newWorld(ctx)
		w.setClass("other", joining)
		w.setClass("pool", "{}")
		w.addMachine(worker, worker)
		w.send("request", csrtest.Serving(worker, address))
		Expect(w.conditions("request")).To(BeEmpty())
		Expect(newEvents(w.seedEvents)).To(ConsistOf(looptest.Event("Normal CertificateIgnored", "does not join by kubeadm")))

		w.setClass("pool", joining)
		Expect(w.conditions("request")).To(approved)
	})

	virtual.It("waits for the VM to run, and for VCD to learn its DHCP address", func(ctx context.Context) {
		w := withWorker(ctx)
		w.change(func() { w.vcdError = status.Error(codes.Uninitialized, "not running") })
		w.send("request", csrtest.Serving(worker, address))
		w.change(func() { w.vcdError, w.addresses = nil, nil })
		Expect(w.conditions("request")).To(BeEmpty())

		w.change(func() { w.addresses = []string{address} })
		Expect(w.conditions("request")).To(approved)
		Expect(newEvents(w.seedEvents)).To(HaveExactElements(
			looptest.Event("Normal CertificateWaiting", "no running VM"), looptest.Event("Normal CertificateWaiting", "no address"), HavePrefix("Normal CertificateApproved")))
		Expect(w.counts()).To(HaveKeyWithValue("refused", 0.0))
	})

	virtual.It("approves an address that it has refused once VCD shows it", func(ctx context.Context) {
		w := withWorker(ctx)
		w.send("request", csrtest.Serving(worker, "10.0.0.9"))
		w.change(func() { w.addresses = []string{"10.0.0.9"} })
		Expect(w.conditions("request")).To(approved)
	})

	virtual.It("spends one Event and a bounded number of reads on a wrong address, and no read on a wrong name", func(ctx context.Context) {
		w := withWorker(ctx)
		wrongName := csrtest.Serving(worker, address)
		wrongName.X509.DNSNames = []string{"kubernetes"}
		w.send("name", wrongName)
		Expect(w.countReads()).To(BeZero())

		w.send("address", csrtest.Serving(worker, "10.96.0.1"))
		time.Sleep(24 * time.Hour)
		Expect(w.countReads()).To(BeNumerically("<", 50))
		Expect(slices.Concat(w.conditions("name"), w.conditions("address"))).To(BeEmpty())
		Expect(newEvents(w.seedEvents)).To(HaveExactElements(looptest.Event("Warning CertificateRefused", "kubernetes"), looptest.Event("Warning CertificateRefused", "10.96.0.1")))
		Expect(w.counts()).To(HaveKeyWithValue("refused", 2.0))
	})

	virtual.It("approves nothing while VCD fails, however long, and carries on afterwards", func(ctx context.Context) {
		w := withWorker(ctx)
		w.change(func() { w.vcdError = status.Error(codes.Unavailable, "503 from VCD") })
		w.send("request", csrtest.Serving(worker, address))
		time.Sleep(time.Hour)
		Expect(w.conditions("request")).To(BeEmpty())
		Expect(newEvents(w.seedEvents)).To(ConsistOf(looptest.Event("Warning CertificateCheckFailed", "503 from VCD")))

		w.change(func() { w.vcdError = nil })
		Expect(w.conditions("request")).To(approved)
	})

	virtual.It("neither reads nor approves during a freeze", func(ctx context.Context) {
		w := withWorker(ctx)
		w.change(func() { w.frozen = errors.New("VCD cannot be reached") })
		w.send("request", csrtest.Serving(worker, address))
		time.Sleep(time.Hour)
		Expect(w.countReads()).To(BeZero())
		Expect(newEvents(w.seedEvents)).To(ConsistOf(looptest.Event("Warning CertificateCheckFailed", "VCD cannot be reached")))

		w.change(func() { w.frozen = nil })
		Expect(w.conditions("request")).To(approved)
	})

	DescribeTable("does not trust a cache that still shows a Machine",
		func(edit func(w *world, machine *v1alpha1.Machine) error) {
			virtual.Run(func(ctx context.Context) {
				w := withWorker(ctx)
				Expect(edit(w, w.loop.Store.CachedMachine(worker).DeepCopy())).To(Succeed())
				w.send("request", csrtest.Serving(worker, address))
				time.Sleep(time.Minute)
				Expect(w.countReads()).NotTo(BeZero())
				Expect(w.conditions("request")).To(BeEmpty())
			})
		},
		Entry("that is being deleted", func(w *world, machine *v1alpha1.Machine) error {
			machine.DeletionTimestamp = new(metav1.Now())
			_, err := w.loop.Store.API.Machines(namespace).Update(w.ctx, machine, metav1.UpdateOptions{})
			return err
		}),
		Entry("that another of its name has replaced", func(w *world, machine *v1alpha1.Machine) error {
			machine.UID = "another"
			_, err := w.loop.Store.API.Machines(namespace).Update(w.ctx, machine, metav1.UpdateOptions{})
			return err
		}),
		Entry("that is gone", func(w *world, machine *v1alpha1.Machine) error {
			return w.loop.Store.API.Machines(namespace).Delete(w.ctx, machine.Name, metav1.DeleteOptions{})
		}),
	)

	virtual.It("refuses while two Machines claim the Node, and approves once one has gone", func(ctx context.Context) {
		w := withWorker(ctx)
		double := w.addMachine("worker-b", worker)
		w.send("request", csrtest.Serving(worker, address))
		Expect(w.conditions("request")).To(BeEmpty())

		Expect(w.machines.Delete(double)).To(Succeed())
		w.loop.MachineChanged(double, nil)
		time.Sleep(time.Second)
		Expect(w.conditions("request")).To(approved)
	})

	virtual.It("says on the request itself that it has no Machine, and looks again when one appears", func(ctx context.Context) {
		w := withWorker(ctx)
		w.send("request", csrtest.Serving("newcomer", address))
		w.setClass("other", joining)
		time.Sleep(time.Hour)
		Expect(w.conditions("request")).To(BeEmpty())
		Expect(newEvents(w.targetEvents)).To(ConsistOf(looptest.Event("Normal CertificateIgnored", "system:node:newcomer")))
		Expect(newEvents(w.seedEvents)).To(BeEmpty())

		w.addMachine("newcomer", "")
		Expect(w.conditions("request")).To(approved)
	})

	virtual.It("leaves a request that somebody has decided", func(ctx context.Context) {
		w := withWorker(ctx)
		for _, decision := range []certificatesv1.RequestConditionType{"Approved", "Denied", "Failed"} {
			w.send(string(decision), csrtest.Serving(worker, address), certificatesv1.CertificateSigningRequestCondition{Type: decision})
			Expect(w.conditions(string(decision))).To(ConsistOf(string(decision)))
		}
		Expect(w.countReads()).To(BeZero())
	})

	for _, verb := range []string{"list", "update"} {
		virtual.It(fmt.Sprintf("names rbac-join.yaml once if it may not %s, and carries on when it may", verb), func(ctx context.Context) {
			w := newWorld(ctx)
			w.change(func() { w.forbidden = verb })
			w.setClass("pool", joining)
			w.addMachine(worker, worker)
			w.send("request", csrtest.Serving(worker, address))
			time.Sleep(20 * time.Minute)
			Expect(newEvents(w.seedEvents)).To(ConsistOf(looptest.Event("Warning CertificateRightsMissing", "rbac-join.yaml")))
			Expect(w.counts()).To(HaveKeyWithValue("approved", 0.0))

			w.change(func() { w.forbidden = "" })
			Expect(w.conditions("request")).To(approved)
		})
	}
})
