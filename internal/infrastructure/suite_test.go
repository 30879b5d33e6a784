package infrastructure_test

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/infrastructure"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func TestInfrastructure(t *testing.T) { virtual.RunSpecs(t, "The cluster's infrastructure") }

const (
	cidr = "10.40.0.0/22"
	// aNode is an address of that range, and outside is a host beyond the gateway.
	aNode, outside = "10.40.1.7", "198.51.100.9"
)

var ipSpaces = vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: true}}

// world is the program of one cluster, and the VCD behind it.
type world struct {
	infrastructure.Infrastructure
	sim *vcdsim.Simulator
	// ctx ends with the program, and lifetime with the spec.
	ctx, lifetime context.Context
	stop          func()
}

type note struct{ text string }

func (n *note) Load() string { return n.text }

func (n *note) Store(ctx context.Context, text string) error {
	if ctx.Err() == nil {
		n.text = text
	}
	return ctx.Err()
}

func under(switches vcdsim.Switches, body func(*world)) {
	GinkgoHelper()
	drivertest.WithVCD(vcdsim.Config{Switches: switches}, func(ctx context.Context, sim *vcdsim.Simulator) {
		body(newWorld(klog.NewContext(ctx, logr.Discard()), sim, "0c7a41f2-5d1e-4b63-9a70-3e8f6c2d91b5"))
	})
}

func it(text string, body func(*world)) bool {
	return It(text, Offset(1), func() { under(vcdsim.Switches{}, body) })
}

// eitherWay declares a spec for each source of external addresses.
func eitherWay(text string, body func(*world)) {
	It(text+", with the gateway's own ranges", Offset(1), func() { under(vcdsim.Switches{}, body) })
	It(text+", with IP Spaces", Offset(1), func() { under(ipSpaces, body) })
}

// newWorld returns a cluster as Gardener's extension knows it: by a UID in its name, and without an identity.
func newWorld(ctx context.Context, sim *vcdsim.Simulator, uid string) *world {
	w := &world{sim: sim, lifetime: ctx, stop: func() {}}
	w.Owner, w.Note = owner.Owner{Namespace: "shoot--retail--shop", Cluster: uid, UniqueName: true}, new(note)
	w.Spec.Routed = &infrastructure.Routed{
		EdgeGateway: vcdsim.Gateway, CIDR: netip.MustParsePrefix(cidr), DNSServers: addresses("192.0.2.53"), ReplaceFirewallRules: true,
	}
	w.restart(sim.Transport())
	w.VDCID = drivertest.Must(w.VCD.VDC(ctx, vcdsim.VDC)).ID
	return w
}

// restart replaces the program with one that remembers nothing but its note.
func (w *world) restart(transport http.RoundTripper) {
	w.stop()
	w.ctx, w.stop = context.WithTimeout(w.lifetime, 2*time.Hour)
	credentials := spi.Credentials{URL: "https://vcd.test", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}
	w.VCD = drivertest.Must(spi.NewPool(w.ctx, spi.Options{Transport: transport}).Client(credentials))
	w.Gateways = edge.NewGateways(w.ctx)
}

// ensure lets some time pass first, as it does between two reconciles.
func (w *world) ensure() *infrastructure.Status {
	GinkgoHelper()
	status, err := w.tryEnsure()
	Expect(err).NotTo(HaveOccurred())
	return status
}

func (w *world) tryEnsure() (*infrastructure.Status, error) {
	time.Sleep(5 * time.Second)
	return w.Ensure(w.ctx)
}

func (w *world) delete() {
	GinkgoHelper()
	time.Sleep(5 * time.Second)
	Expect(w.Delete(w.ctx)).To(Succeed())
}

func (w *world) gateway() *edge.Gateway {
	return drivertest.Must(w.Gateways.ByName(w.ctx, rest.ClientOf(w.VCD), vcdsim.Gateway))
}

func (w *world) ownNetworks() []vcdsim.OrgNetwork {
	return slices.DeleteFunc(w.sim.Networks(), func(n vcdsim.OrgNetwork) bool { return !strings.Contains(n.Description, w.Owner.Cluster) })
}

func (w *world) network() vcdsim.OrgNetwork {
	GinkgoHelper()
	Expect(w.ownNetworks()).To(HaveLen(1))
	return w.ownNetworks()[0]
}

// byHand returns the means to change our network as a person would.
func (w *world) byHand() (client orgnetwork.Client, network orgnetwork.Network) {
	client = orgnetwork.Client{VCD: rest.ClientOf(w.VCD), Gateways: w.Gateways, VDCID: w.VDCID}
	Expect(client.List(w.ctx)).To(ContainElement(HaveField("ID", w.network().ID), &network))
	return client, network
}

func (w *world) editNetwork(edit func(*orgnetwork.Network)) {
	client, network := w.byHand()
	Expect(client.Update(w.ctx, network, func(n *orgnetwork.Network) error {
		edit(n)
		return nil
	})).To(Succeed())
}

func (w *world) addVM(name string) {
	drivertest.Must(w.sim.AddVM(vcdsim.VM{Name: name, VApp: "by-hand", NICs: []vcdsim.NIC{{Network: w.network().Name}}}))
}

// writes counts the requests that can change something, but for logins.
func (w *world) writes() (count int) {
	for route, n := range w.sim.Stats().ByRoute {
		if !strings.HasPrefix(route, "GET ") && !strings.Contains(route, "/sessions") {
			count += n
		}
	}
	return count
}

// expectExactlyOne checks that the cluster has what its Spec says, once, and that VCD has nothing else.
func (w *world) expectExactlyOne(status *infrastructure.Status) {
	GinkgoHelper()
	egress := status.EgressAddress().String()
	Expect(status.Warnings).To(BeEmpty())
	Expect(w.network()).To(And(HaveField("ID", status.Network.ID), HaveField("Status", "REALIZED"), HaveField("CIDR", cidr)))
	Expect(w.sim.NATRules()).To(HaveLen(1))
	Expect(len(w.sim.FirewallRules())).To(BeNumerically("<=", 1))
	Expect(len(w.sim.IPSets())).To(BeNumerically("<=", 1))
	Expect(w.sim.Addresses()).To(ConsistOf(egress))
	Expect(w.sim.VApps()).To(HaveLen(1), "the record")
	Expect(w.sim.Trace(aNode, outside, 443, "TCP")).To(And(HaveField("Dropped", ""), HaveField("Source", egress)))
}

// expectNothing checks that VCD is as it was at first, even after all tasks have ended.
func (w *world) expectNothing() {
	GinkgoHelper()
	drivertest.Settle()
	Expect(w.sim.Networks()).To(HaveLen(2))
	Expect(w.sim.GatewayObjects()).To(BeEmpty())
	Expect(w.sim.Addresses()).To(BeEmpty())
	Expect(w.sim.VApps()).To(BeEmpty())
	Expect(w.Note.Load()).To(BeEmpty())
}

func addresses(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func failWith(kind error, words ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{MatchError(kind)}
	for _, word := range words {
		matchers = append(matchers, MatchError(ContainSubstring(word)))
	}
	return And(matchers...)
}

func errorOf(_ *infrastructure.Status, err error) error { return err }
