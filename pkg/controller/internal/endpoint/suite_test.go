package endpoint_test

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/endpoint"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestEndpoint(t *testing.T) { looptest.RunSpecs(t, "The endpoint loop") }

const (
	// apiServers is the key of most specs. Its port is not 6443, so that a default cannot pass for it.
	apiServers = `"endpoint": {"name": "api", "port": 443, "targetPort": 8443}`
	// outside is a client beyond the gateway.
	outside = "198.51.100.7"

	leaveTimeout = 5 * time.Minute
	sweepPeriod  = 15 * time.Minute
	// settle is enough for any sync that meets no obstacle.
	settle = time.Minute
)

// world is a looptest.World with the loop.
type world struct {
	*looptest.World
	loop       *endpoint.Loop
	maxOrphans int
	shootDown  atomic.Bool

	mu    sync.Mutex
	woken []string
}

func it(text string, body func(*world)) bool {
	return It(text, Offset(1), func() { runOn(vcdsim.Switches{}, body) })
}

func runOn(switches vcdsim.Switches, body func(*world)) {
	looptest.RunWith(vcdsim.Config{Speed: 1000, Switches: switches}, func(base *looptest.World) {
		w := &world{World: base, maxOrphans: 10}
		w.Start(w.setUp)
		body(w)
	})
}

func (w *world) setUp() {
	shoot := queue.Gate(func(string) error {
		if w.shootDown.Load() {
			return errShootDown
		}
		return nil
	})
	w.loop = endpoint.New(endpoint.Config{
		Store: w.Store, Driver: w.Driver, Paused: w.Paused, Frozen: w.Frozen, ShootFrozen: shoot, LeaveTimeout: leaveTimeout, Metrics: w.Metrics,
		Orphans: endpoint.OrphanRules{Period: sweepPeriod, GracePeriod: looptest.CreationTimeout, Max: w.maxOrphans, Frozen: shoot.Or(w.FrozenOrPaused)},
		Wake: func(machine *v1alpha1.Machine) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.woken = append(w.woken, machine.Name)
		},
	})
	looptest.Watch(w.Informers.Classes, w.loop.ClassChanged)
	looptest.Watch(w.Informers.Secrets, w.loop.SecretChanged)
	looptest.Watch(w.Informers.Machines, w.loop.MachineChanged)
	w.Go(w.loop.Run)
}

var errShootDown = errors.New("the shoot cannot be reached")

// loseShoot fails every request to the target cluster.
func (w *world) loseShoot() {
	w.shootDown.Store(true)
	w.Target.Fail(func(clienttesting.Action) error { return errShootDown })
}

func (w *world) regainShoot() {
	w.shootDown.Store(false)
	w.Target.Fail(nil)
}

func (w *world) wokenMachines() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.woken
}

// addPool leaves the class "pool" with the nodes "a" and "b" behind its endpoint, and returns the address.
func (w *world) addPool() netip.AddrPort {
	GinkgoHelper()
	w.AddClass("pool", apiServers)
	w.AddNodes("pool", "a", "b")
	w.Wait(settle)
	address := w.address("pool")
	w.expectMembers(address, "a", "b")
	return address
}

func (w *world) class(name string) *v1alpha1.MachineClass { return looptest.Get(w.Classes(), name) }

// address returns what the class shows.
func (w *world) address(class string) netip.AddrPort {
	GinkgoHelper()
	address, err := netip.ParseAddrPort(w.class(class).Annotations[api.AnnotationEndpointAddress])
	Expect(err).NotTo(HaveOccurred(), "the class shows no address; the Events are %q", w.Events())
	return address
}

func (w *world) trace(source string, address netip.AddrPort) vcdsim.Path {
	return w.VCD.Trace(source, address.Addr().String(), int(address.Port()), "TCP")
}

func (w *world) targets(port int, machines ...string) (targets []string) {
	GinkgoHelper()
	for _, name := range machines {
		targets = append(targets, fmt.Sprintf("%s:%d", w.VM(name).NICs[0].IP, port))
	}
	return targets
}

// expectMembers follows a packet from outside to the address, which must have the key apiServers.
func (w *world) expectMembers(address netip.AddrPort, machines ...string) {
	GinkgoHelper()
	path := w.trace(outside, address)
	Expect(path.LoadBalancer).NotTo(BeNil(), "%s; the Events are %q", path.Dropped, w.Events())
	Expect(path.Targets).To(ConsistOf(w.targets(8443, machines...)))
}

func (w *world) expectEmptyGateway() {
	GinkgoHelper()
	Expect(w.VCD.GatewayObjects()).To(BeEmpty(), "the Events are %q", w.Events())
	Expect(w.VCD.Addresses()).To(BeEmpty())
}

// changesDuring counts what is changed on the gateway while the function runs.
func (w *world) changesDuring(during func()) int {
	before := w.VCD.GatewayChanges()
	during()
	return w.VCD.GatewayChanges() - before
}

// beginDeletion leaves a Machine as MCM does before its drain.
func (w *world) beginDeletion(name string) {
	looptest.Edit(w.Machines(), name, func(machine *v1alpha1.Machine) { machine.Finalizers = []string{"example.com/mcm"} })
	looptest.Delete(w.Machines(), name)
}

func (w *world) finishDeletion(name string) {
	w.RemoveNodes(name)
	looptest.Edit(w.Machines(), name, func(machine *v1alpha1.Machine) { machine.Finalizers = nil })
}

// loseClass removes a class past its finalizers, while no controller runs.
func (w *world) loseClass(name string) {
	w.Stop()
	looptest.Edit(w.Classes(), name, func(class *v1alpha1.MachineClass) { class.Finalizers = nil })
	looptest.Delete(w.Classes(), name)
	w.Restart()
}

func warning(reason, class string, parts ...string) OmegaMatcher {
	return ContainElement(looptest.Event("Warning "+reason+" MachineClass/"+class, parts...))
}
