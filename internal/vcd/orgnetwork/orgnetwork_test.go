package orgnetwork_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

func TestNetworks(t *testing.T) { virtual.RunSpecs(t, "The client for org VDC networks") }

func clientOf(w *edgetest.World) orgnetwork.Client {
	return orgnetwork.Client{VCD: w.Client, Gateways: w.Gateways, VDCID: rest.UUIDOf(w.Gateway.Owner.ID)}
}

func create(ctx context.Context, w *edgetest.World) (orgnetwork.Network, error) {
	return clientOf(w).Create(ctx, orgnetwork.Routed(edge.Meta{Name: "mine", Description: "ours"}, w.Gateway, orgnetwork.Subnet{Router: "172.16.0.1", PrefixLength: 24}))
}

// The specs of package infrastructure cover the other calls, and each of them under faults.
var _ = Describe("A network", func() {
	It("is found through its VDC while the list lags", func() {
		edgetest.Run(vcdsim.Config{Switches: vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{ListLag: time.Hour}}}, func(w *edgetest.World) {
			Expect(create(w.Ctx, w)).To(And(HaveField("InVDC", true), HaveField("CIDR()", netip.MustParsePrefix("172.16.0.0/24"))))
			Expect(clientOf(w).List(w.Ctx)).To(HaveLen(3))
		})
	})

	It("waits in the gateway's queue, instead of being refused as busy", func() {
		edgetest.Run(vcdsim.Config{}, func(w *edgetest.World) {
			ruleMade := make(chan error)
			go func() {
				_, err := w.Gateway.CreateNATRule(w.Ctx, edge.NATRule{Meta: edge.Meta{Name: "out"}, Type: edge.SNAT, External: "203.0.113.3", Internal: "10.20.0.0/16"})
				ruleMade <- err
			}()
			time.Sleep(time.Second)
			Expect(create(w.Ctx, w)).To(HaveField("Status", edge.Realized))
			Expect(<-ruleMade).To(Succeed())
			Expect(w.VCD.Stats().ByRoute).To(HaveKeyWithValue("POST /cloudapi/1.0.0/orgVdcNetworks", 1))
		})
	})
})
