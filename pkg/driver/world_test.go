package driver_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	namespace       = drivertest.Namespace
	sharedVApp      = drivertest.SharedVApp
	userData        = drivertest.UserData
	creationTimeout = drivertest.CreationTimeout
	diskDetachWait  = drivertest.DiskDetachWait
	maxOrphans      = drivertest.MaxOrphans
)

type spec = drivertest.Spec

// world is one shoot on a simulated VCD.
type world struct {
	*drivertest.Fixture
	// cluster, class and secret are the fixture's.
	cluster *drivertest.Cluster
	class   *v1alpha1.MachineClass
	secret  *corev1.Secret
	options driver.Options
	// transport is nil for the real network.
	transport http.RoundTripper
	logger    logr.Logger
	// rules stands in for the ledger of anti-affinity rules.
	rules []driver.RuleID

	root context.Context
	// ctx and driver belong to one run of the controller, which kill ends.
	ctx    context.Context
	kill   context.CancelFunc
	driver *driver.Driver
}

// inWorld runs body in virtual time, and then checks that VCD had no complaint about any request.
func inWorld(config vcdsim.Config, body func(*world)) {
	GinkgoHelper()
	drivertest.WithVCD(config, func(ctx context.Context, sim *vcdsim.Simulator) {
		w := newWorld(ctx, sim, namespace)
		defer func() { w.kill() }()
		body(w)
	})
}

// it declares a spec in a world with the shared layout.
func it(text string, body func(*world)) bool {
	return It(text, Offset(1), func() { inWorld(vcdsim.Config{}, body) })
}

var layouts = []struct {
	name string
	spec spec
}{
	{"a shared vApp", spec{"vAppName": sharedVApp}},
	{"a vApp each", spec{"vAppName": nil}},
}

// inBothLayouts declares a spec once for each layout.
func inBothLayouts(text string, config vcdsim.Config, body func(*world)) bool {
	for _, layout := range layouts {
		It(text+", with "+layout.name, Offset(1), func() {
			inWorld(config, func(w *world) {
				w.set(layout.spec)
				body(w)
			})
		})
	}
	return true
}

func newWorld(ctx context.Context, sim *vcdsim.Simulator, namespace string) *world {
	fixture := drivertest.NewFixture(sim, namespace)
	w := &world{
		Fixture:   fixture,
		cluster:   fixture.Cluster,
		class:     fixture.Class,
		secret:    fixture.Secret,
		options:   drivertest.Options(),
		transport: sim.Transport(),
		logger:    logr.Discard(),
		root:      ctx,
		kill:      func() {},
	}
	w.restart()
	return w
}

// restart replaces the driver with one that remembers nothing.
func (w *world) restart() {
	w.kill()
	w.ctx, w.kill = context.WithCancel(klog.NewContext(w.root, w.logger))
	w.driver = driver.New(spi.NewPool(w.ctx, spi.Options{Transport: w.transport}), w.cluster, w.options)
}

func (w *world) set(changes spec)                                 { w.Set(changes) }
func (w *world) setSecret(keysAndValues ...string)                { w.SetSecret(keysAndValues...) }
func (w *world) machine(name string) *v1alpha1.Machine            { return w.Machine(name) }
func (w *world) edit(name string, change func(*v1alpha1.Machine)) { w.Edit(name, change) }
func (w *world) forget(name string)                               { w.Forget(name) }
func (w *world) joined(name string)                               { w.Join(name) }

func (w *world) fault(f vcdsim.Fault) {
	GinkgoHelper()
	w.Fault(f)
}

// neighbour returns another shoot, with a copy of the class, in the same VDC.
func (w *world) neighbour() *world {
	return newWorld(w.root, w.Simulator, "shoot--other--vcd")
}

// expiringVApp has somebody else make the shared vApp, with a lease and a stopped VM named bastion.
func (w *world) expiringVApp() {
	GinkgoHelper()
	w.SetMaxLease(7 * 24 * time.Hour)
	Expect(w.neighbour().create("neighbour")).To(Succeed())
	Expect(w.AddVM(vcdsim.VM{Name: "bastion", VApp: sharedVApp})).Error().NotTo(HaveOccurred())
	w.SetMaxLease(0)
	Expect(w.VApps()).To(ConsistOf(HaveField("RuntimeLease", Not(BeZero()))))
}

func (w *world) status(name string) (*mcm.GetMachineStatusResponse, error) {
	return w.driver.GetMachineStatus(w.ctx, &mcm.GetMachineStatusRequest{Machine: w.machine(name), MachineClass: w.class, Secret: w.secret})
}

// create makes one pass of MCM's creation flow.
func (w *world) create(name string) error {
	found, err := w.status(name)
	switch codeOf(err) {
	case codes.OK:
		w.edit(name, func(m *v1alpha1.Machine) { m.Spec.ProviderID = found.ProviderID })
		return nil
	case codes.Uninitialized:
	case codes.NotFound:
		if w.machine(name).Spec.ProviderID != "" {
			return err
		}
		made, err := w.driver.CreateMachine(w.ctx, &mcm.CreateMachineRequest{Machine: w.machine(name), MachineClass: w.class, Secret: w.secret})
		if err != nil {
			return err
		}
		w.edit(name, func(m *v1alpha1.Machine) { m.Spec.ProviderID = made.ProviderID })
	default:
		return err
	}
	_, err = w.driver.InitializeMachine(w.ctx, &mcm.InitializeMachineRequest{Machine: w.machine(name), MachineClass: w.class, Secret: w.secret})
	return err
}

// delete makes one pass of MCM's deletion flow. The Machine goes if it succeeds.
func (w *world) delete(name string) error {
	w.edit(name, func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.Now()) })
	_, err := w.driver.DeleteMachine(w.ctx, &mcm.DeleteMachineRequest{Machine: w.machine(name), MachineClass: w.class, Secret: w.secret})
	if code := codeOf(err); code != codes.OK && code != codes.NotFound {
		return err
	}
	w.forget(name)
	return nil
}

func (w *world) list() (map[string]string, error) {
	resp, err := w.driver.ListMachines(w.ctx, &mcm.ListMachinesRequest{MachineClass: w.class, Secret: w.secret})
	if err != nil {
		return nil, err
	}
	return resp.MachineList, nil
}

// together calls do for each name at once, and returns the errors by name.
func together(names []string, do func(string) error) map[string]error {
	var (
		all      sync.WaitGroup
		mu       sync.Mutex
		failures = map[string]error{}
	)
	for _, name := range names {
		all.Go(func() {
			defer GinkgoRecover()
			if err := do(name); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures[name] = err
			}
		})
	}
	all.Wait()
	return failures
}

func names(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf("worker-%03d", i))
	}
	return all
}

func (w *world) vm(name string) vcdsim.VM {
	GinkgoHelper()
	return w.VM(name)
}

// expectNode checks that the Machine's VM is all that the default class asks for.
func (w *world) expectNode(name string) {
	GinkgoHelper()
	vm := w.vm(name)
	Expect(w.machine(name).Spec.ProviderID).To(Equal("vmware-cloud-director://" + vm.ID))
	Expect(vm).To(And(HaveField("Status", "POWERED_ON"), HaveField("CPUs", 4), HaveField("MemoryMiB", int64(8192)), HaveField("DiskMiB", int64(50<<10))))
	Expect(vm.Metadata).To(HaveKeyWithValue("vcd.gardener.cloud/machine", name))
	Expect(partsOf(userDataOf(vm))).To(ContainElement(userData))
}

// expectNothingLeft allows only the shared vApp, which belongs to the class.
func (w *world) expectNothingLeft() {
	GinkgoHelper()
	Expect(w.VMs()).To(BeEmpty())
	Expect(w.VApps()).NotTo(ContainElement(HaveField("Name", Not(Equal(sharedVApp)))))
}

// sentTo returns the VM's user data as it is encoded, from whichever channel has it.
func sentTo(vm vcdsim.VM) string {
	return vm.ExtraConfig["guestinfo.userdata"] + vm.Properties["user-data"]
}

func userDataOf(vm vcdsim.VM) string {
	GinkgoHelper()
	return unpacked(sentTo(vm))
}

// metadataOf returns the document that has the VM's network config, from whichever channel has it.
func metadataOf(vm vcdsim.VM) string {
	GinkgoHelper()
	return unpacked(vm.ExtraConfig["guestinfo.metadata"] + vm.Properties["network-config"])
}

// codeOf reads an error as MCM does, from its text.
func codeOf(err error) codes.Code {
	GinkgoHelper()
	decoded, ok := status.FromError(err)
	Expect(ok).To(BeTrue(), "MCM cannot decode %v", err)
	return decoded.Code()
}

// failWith matches an error with the code, whose message holds all the parts.
func failWith(code codes.Code, parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveOccurred(), WithTransform(codeOf, Equal(code))}
	for _, part := range parts {
		matchers = append(matchers, MatchError(ContainSubstring(part)))
	}
	return &explained{And(matchers...)}
}

// explained adds the error's text to a failure, which a mismatch of codes would not show.
type explained struct{ types.GomegaMatcher }

func (e *explained) FailureMessage(actual any) string {
	return fmt.Sprintf("%s\nThe error was: %v", e.GomegaMatcher.FailureMessage(actual), actual)
}

const (
	recomposeRoute = "POST /api/vApp/vapp-{id}/action/recomposeVApp"
	recompose      = "recomposeVApp"
)
