package loadbalancer_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	lb "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestLoadBalancer(t *testing.T) { virtual.RunSpecs(t, "Load balancers") }

const (
	office   = "198.51.100.10"
	stranger = "198.51.100.200"
)

var (
	ip      = netip.MustParseAddr
	offices = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/28")}
	nodes   = []netip.Addr{ip("10.0.0.11"), ip("10.0.0.12")}

	ownRanges = vcdsim.Switches{}
	ipSpaces  = gateway(vcdsim.GatewaySwitches{IPSpaces: true})
	models    = []vcdsim.Variant{{Name: "the gateway's ranges"}, {Name: "an IP Space", Switches: ipSpaces}}
)

func gateway(switches vcdsim.GatewaySwitches) vcdsim.Switches {
	return vcdsim.Switches{Gateway: switches}
}

type note struct{ text string }

func (n *note) Load() string { return n.text }

func (n *note) Store(ctx context.Context, text string) error {
	if ctx.Err() == nil {
		n.text = text
	}
	return ctx.Err()
}

// service returns the Spec of a Service with two ports.
func service(key string) lb.Spec {
	return lb.Spec{
		Purpose: owner.Purpose{Use: owner.UseService, Key: key, Name: "shop/web"},
		Ports:   []lb.Port{{Name: "http", Protocol: lb.TCP, Port: 80, MemberPort: 30080}, {Name: "https", Protocol: lb.TCP, Port: 443, MemberPort: 30443}},
		Members: lb.Members{Addresses: nodes, AllNodes: true},
		Note:    &note{},
	}
}

type world struct {
	*edgetest.World
	settings lb.Settings

	manager *lb.Manager
	of      *edgetest.Program
}

func inWorld(config vcdsim.Config, body func(*world)) {
	edgetest.Run(config, func(w *edgetest.World) { body(&world{World: w}) })
}

func it(text string, switches vcdsim.Switches, body func(*world)) {
	It(text, Offset(1), func() { inWorld(vcdsim.Config{Switches: switches}, body) })
}

// m returns the Manager of the program that runs now.
func (w *world) m() *lb.Manager {
	if w.of != w.Program {
		w.manager, w.of = lb.New(w.Gateway, edgetest.Cluster, w.settings), w.Program
	}
	return w.manager.With(w.Gateway, edgetest.Cluster, w.settings)
}

func (w *world) try(spec lb.Spec) error {
	_, err := w.m().Ensure(w.Ctx, spec)
	return err
}

// ensure also checks that the load balancer works.
func (w *world) ensure(spec lb.Spec) *lb.LoadBalancer {
	GinkgoHelper()
	made := edgetest.Must(w.m().Ensure(w.Ctx, spec))
	Expect(faults(w.VCD.Traffic(), spec, made.Address)).To(Succeed())
	return made
}

// faults says where the traffic does not do what the Spec asks.
func faults(traffic vcdsim.Traffic, spec lb.Spec, address netip.Addr) error {
	for _, port := range spec.Ports {
		var targets []string
		for _, member := range spec.Members.Addresses {
			targets = append(targets, fmt.Sprintf("%s:%d", member, port.MemberPort))
		}
		client := office
		if spec.Internal {
			client = traffic.Networks[0].Prefix.Addr().Next().Next().String()
		}
		if path := traffic.Trace(client, address.String(), int(port.Port), string(port.Protocol)); !slices.Equal(path.Targets, targets) {
			return fmt.Errorf("port %s of %s leads to %v instead of %v: %s", port, address, path.Targets, targets, path.Dropped)
		}
	}
	if len(spec.SourceRanges) > 0 && reachable(traffic, stranger) {
		return errors.New("a stranger gets through")
	}
	return nil
}

// reachable reports whether the source reaches any load balancer of the cluster, or of its predecessor.
func reachable(traffic vcdsim.Traffic, source string) bool {
	return slices.ContainsFunc(traffic.Listeners(), func(l vcdsim.Listener) bool {
		path := traffic.Trace(source, l.Address, l.First, l.Protocol)
		return path.LoadBalancer != nil && path.LoadBalancer.Name != neighbour
	})
}

// watch returns a function that gives the first complaint about any state of the gateway from now on.
func (w *world) watch(complain func(vcdsim.Traffic) error) (first func() error) {
	complaints := make(chan error, 1)
	w.VCD.OnGatewayChange(func(traffic vcdsim.Traffic) {
		if err := complain(traffic); err != nil && len(complaints) == 0 {
			complaints <- err
		}
	})
	return func() error {
		if len(complaints) == 0 {
			return nil
		}
		return <-complaints
	}
}

func strangerStaysOut(traffic vcdsim.Traffic) error {
	if reachable(traffic, stranger) {
		return errors.New("a stranger gets through")
	}
	return nil
}

func (w *world) objects(kind string) []vcdsim.GatewayObject {
	return slices.DeleteFunc(w.VCD.GatewayObjects(), func(o vcdsim.GatewayObject) bool { return o.Kind != kind })
}

func (w *world) remove(spec lb.Spec) {
	GinkgoHelper()
	Expect(w.m().Delete(w.Ctx, spec)).To(Succeed())
}

func (w *world) expectNothing() {
	GinkgoHelper()
	Expect(w.VCD.GatewayObjects()).To(BeEmpty())
	Expect(w.VCD.Addresses()).To(BeEmpty())
}

// settle lets the shared lists grow old, so that they show what was done by hand.
func settle() { time.Sleep(time.Minute) }

func beProblem(reason lb.Reason, words string) OmegaMatcher {
	return And(MatchError(ContainSubstring(words)), MatchError(func(err error) bool {
		problem, found := errors.AsType[*lb.Problem](err)
		return found && problem.Reason == reason
	}, "a problem with the reason "+string(reason)))
}

const (
	clusterID = "urn:vcloud:entity:vmware:capvcdCluster:7c9e6679-7425-40de-944b-e07fc1f90ae7"
	neighbour = "a person's"
)

// inherit leaves what VMware's controller makes for the Spec, and returns the Spec with that Predecessor.
func (w *world) inherit(spec lb.Spec, layout vcdsim.VMwareLayout) lb.Spec {
	GinkgoHelper()
	old := vcdsim.VMwareLoadBalancer{Layout: layout, ClusterID: clusterID, Namespace: "shop", Name: "web", Members: []string{nodes[0].String(), nodes[1].String()}}
	for _, port := range spec.Ports {
		old.Ports = append(old.Ports, vcdsim.VMwarePort{Name: port.Name, Port: int(port.Port), NodePort: int(port.MemberPort), Protocol: string(port.Profile)})
	}
	spec.Predecessor = lb.OfService(clusterID, "shop", "web", ip(edgetest.Must(w.VCD.AddVMwareLoadBalancer(old))))
	settle()
	return spec
}
