package operator_test

import (
	"context"
	"fmt"
	"net/netip"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("A pool with an endpoint", func() {
	It("rolls to a new class at the same address, drains no member, shows in the commands, and leaves nothing behind", func(ctx context.Context) {
		s.UseFlags("--report-waits-after=1s")
		key := shoot.Spec{"endpoint": shoot.Spec{"name": "api", "port": 443, "targetPort": 6443}}
		s.AddClass("first", key)
		Eventually(s.Class("first")).Should(HaveField("Annotations", HaveKey(api.AnnotationEndpointAddress)))
		address := netip.MustParseAddrPort(must(s.Class("first")()).Annotations[api.AnnotationEndpointAddress])
		targets := func() []string { return s.VCD.Trace("198.51.100.7", address.Addr().String(), 443, "TCP").Targets }
		targetOf := func(machine string) string { return fmt.Sprintf("%s:6443", s.VM(machine).NICs[0].IP) }

		s.AddPool("pool", "first", 1)
		old := s.AwaitRunning(1)[0].Name
		s.AddPod(ctx, "web", old)
		Eventually(targets).Should(ConsistOf(targetOf(old)))

		By("holding the drain back while a busy gateway still leads to the old Machine")
		release := s.VCD.HoldGateway(vcdsim.Gateway)
		s.AddClass("second", key)
		s.Roll("pool", "second")
		s.AwaitWait(old, waiting.LoadBalancer, `endpoint "api"`)
		Expect(targets()).To(ConsistOf(targetOf(old)))
		Expect(s.Node(old)()).To(HaveField("Spec.Unschedulable", false))
		Expect(s.AllPods(ctx)).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))
		release()

		successor := s.AwaitRunning(1, HaveField("Spec.Class.Name", "second"))[0].Name
		Expect(targets()).To(ConsistOf(targetOf(successor)))
		Expect(s.Events(old)()).NotTo(ContainElement(ContainSubstring("EndpointNotLeft")))
		s.Run("delete", "machineclass/first")
		Expect(s.Class("second")()).To(HaveField("Annotations", HaveKeyWithValue(api.AnnotationEndpointAddress, address.String())))

		By("showing the address")
		Expect(s.Events("second")()).To(ContainElement(shoot.Containing("EndpointReady", address.String())))
		Eventually(metrics).Should(ContainSubstring(`mcm_vcd_endpoint_members{address="%s",endpoint="api"} 1`, address))
		Expect(inCluster(ctx, "vms")).To(exits(0, "Endpoint api of class second: "+address.String()))
		Expect(findings(inCluster(ctx, "check", "-o", "json"))).To(And(
			HaveEach(HavePrefix("pass")), HaveKeyWithValue("endpoint", ContainSubstring(address.String())), HaveKey("engine group")))
		Expect(inCluster(ctx, "check")).To(exits(0, "PASS  gateway"))
		type resource struct{ Kind, For, Address string }
		Expect(decoded[struct{ Resources []resource }](inCluster(ctx, "resources", "-o", "json")).Resources).To(ContainElements(
			resource{"load balancer", "endpoint api", address.Addr().String()}, HaveField("For", "Machine "+successor)))
		Expect(inCluster(ctx, "resources")).To(exits(0, "443/TCP: 1 of 1 members up"))
		s.VCD.Revoke(vcdsim.RightViewFirewall)
		Expect(inCluster(ctx, "resources")).To(exits(1, "Error: this list lacks the firewall rules"))
		s.VCD.Grant(vcdsim.RightViewFirewall)

		s.TearDown()
		Expect(s.VCD.GatewayObjects()).To(BeEmpty())
	})
})
