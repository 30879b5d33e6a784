package externalip_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

type switches = vcdsim.GatewaySwitches

const fresh = readcache.Fresh

var (
	web  = owner.Purpose{Use: owner.UseService, Key: "uid-1", Name: "shop/web"}
	mail = owner.Purpose{Use: owner.UseService, Key: "uid-2", Name: "shop/mail"}
	ip   = netip.MustParseAddr
)

// note stands for an annotation. Like the API server, it takes nothing from a program that has stopped.
type note struct {
	text    string
	failure error
}

func (n *note) Load() string { return n.text }

func (n *note) Store(ctx context.Context, text string) error {
	if err := errors.Join(ctx.Err(), n.failure); err != nil {
		return err
	}
	n.text = text
	return nil
}

type world struct {
	*edgetest.World
	// note is that of web.
	note *note
}

func run(config vcdsim.Config, body func(w world)) {
	edgetest.Run(config, func(w *edgetest.World) { body(world{w, &note{}}) })
}

func it(text string, s switches, body func(w world)) bool {
	return It(text, Offset(1), func() { run(vcdsim.Config{Switches: vcdsim.Switches{Gateway: s}}, body) })
}

func (w world) addresses() externalip.Addresses { return externalip.New(w.Gateway, edgetest.Cluster) }

// get asks for the address of web, or for the given one.
func (w world) get(asked ...string) (netip.Addr, error) {
	request := externalip.Request{Purpose: web, Note: w.note}
	for _, text := range asked {
		request.Address = ip(text)
	}
	return w.addresses().Get(w.Ctx, request)
}

func (w world) release(keep ...netip.Addr) error {
	return w.addresses().Release(w.Ctx, web, w.note, keep...)
}

// use makes a virtual service with the description on the address, and returns a function that removes it.
func (w world) use(address netip.Addr, port int, description string) (remove func()) {
	GinkgoHelper()
	name := fmt.Sprint(address, "-", port)
	id := edgetest.Must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: name, Description: description, Address: address.String(), Port: port}))
	return func() { Expect(w.VCD.RemoveGatewayObject(id)).To(Succeed()) }
}

func markOf(purpose owner.Purpose) string {
	purpose.Part = "80"
	return edgetest.Cluster.Mark(purpose)
}

var _ = Describe("An external address", func() {
	for _, variant := range append(vcdsim.GatewayVariants(), vcdsim.Variant{Name: "the defaults"}) {
		It("is kept over a restart, listed, and released without its objects, with "+variant.Name, func() {
			run(vcdsim.Config{Speed: 10, Switches: variant.Switches}, func(w world) {
				address := edgetest.Must(w.get())
				Expect(w.get()).To(Equal(address))
				remove := w.use(address, 80, markOf(web))
				time.Sleep(time.Minute)

				w.Restart()
				w.Strike(faultmatrix.Strike{})
				Expect(w.get()).To(Equal(address))
				Expect(w.Writes()).To(BeZero())
				Expect(w.addresses().Find(w.Ctx, web, w.note, fresh)).To(ConsistOf(HaveField("IP", address)))
				Expect(w.addresses().List(w.Ctx, fresh)).To(ConsistOf(And(HaveField("IP", address), HaveField("Purpose", web))))
				Expect(externalip.New(w.Gateway, edgetest.Twin).List(w.Ctx, fresh)).To(BeEmpty())

				remove()
				Expect(w.release()).To(Succeed())
				Expect(w.release()).To(Succeed())
				Expect(w.VCD.Addresses()).To(BeEmpty())
				Expect(w.note.text).To(BeEmpty())
			})
		})
	}

	for source, s := range map[string]switches{"the gateway's ranges": {}, "an IP Space": {IPSpaces: true}} {
		Context("from "+source, func() {
			it("goes to one of the callers that ask at once, until none is left", s, func(w world) {
				w.VCD.LimitAddresses(6)
				w.Restart()
				Expect(w.addresses().Free(w.Ctx, netip.Prefix{}, "", fresh)).To(Equal(externalip.Room{Count: 6}))
				var got sync.Map
				edgetest.Together(6, func(i int) {
					request := externalip.Request{Purpose: owner.Purpose{Use: owner.UseService, Key: fmt.Sprint(i)}, Note: &note{}}
					_, doubled := got.Swap(edgetest.Must(w.addresses().Get(w.Ctx, request)), i)
					Expect(doubled).To(BeFalse())
				})
				Expect(w.get()).Error().To(edgetest.FailWith(rest.ErrExhausted, "ask VCD's provider for more"))
				Expect(w.note.text).To(BeEmpty())
			})

			it("can be asked for, and changed", s, func(w world) {
				Expect(w.get("203.0.113.50")).To(Equal(ip("203.0.113.50")))
				remove := w.use(ip("203.0.113.50"), 80, markOf(web))
				Expect(w.get("203.0.113.51")).To(Equal(ip("203.0.113.51")))
				Expect(w.get()).To(Equal(ip("203.0.113.50")), "without a wish, the one in use stays")
				remove()
				w.use(ip("203.0.113.51"), 80, markOf(web))
				Expect(w.release(ip("203.0.113.51"))).To(Succeed())
				Expect(w.VCD.Addresses()).To(ConsistOf("203.0.113.51"))
			})

			it("is refused if it is not the gateway's, or is another purpose's", s, func(w world) {
				Expect(w.get("198.51.100.1")).Error().To(edgetest.FailWith(rest.ErrInvalid, vcdsim.Gateway))
				Expect(w.get("2001:db8::1")).Error().To(edgetest.FailWith(rest.ErrInvalid, "IPv4"))
				theirs := edgetest.Must(w.addresses().Get(w.Ctx, externalip.Request{Purpose: mail}))
				Expect(w.get(theirs.String())).Error().To(MatchError(externalip.ErrTaken))
				w.use(theirs, 25, markOf(mail))
				w.Restart()
				Expect(w.get(theirs.String())).Error().To(MatchError(externalip.ErrTaken))
				Expect(w.addresses().Get(w.Ctx, externalip.Request{Purpose: web, Space: "dmz"})).Error().To(edgetest.FailWith(rest.ErrInvalid, `"dmz"`))
			})

			it("is found for the egress without the right to see load balancers", s, func(w world) {
				w.VCD.Revoke(vcdsim.RightViewLoadBalancer)
				request := externalip.Request{Purpose: owner.Purpose{Use: owner.UseEgress}}
				address := edgetest.Must(w.addresses().Get(w.Ctx, request))
				edgetest.Must(w.VCD.AddNATRule(vcdsim.NATRule{Name: "out", Description: markOf(request.Purpose), Type: "SNAT", ExternalAddress: address.String(), InternalAddress: "10.20.0.0/16"}))
				w.Restart()
				Expect(w.addresses().Get(w.Ctx, request)).To(Equal(address))
				Expect(w.addresses().List(w.Ctx, fresh)).Error().To(MatchError(rest.ErrForbidden))
			})
		})
	}

	Context("from the gateway's ranges", func() {
		it("lies within the range that is asked for, and is not in use", switches{}, func(w world) {
			within := netip.MustParsePrefix("203.0.113.2/31")
			Expect(w.addresses().Get(w.Ctx, externalip.Request{Purpose: web, Within: within})).To(Equal(ip("203.0.113.3")), "the other is the primary one")
			Expect(w.addresses().Get(w.Ctx, externalip.Request{Purpose: mail, Within: within})).Error().To(edgetest.FailWith(rest.ErrExhausted, "within 203.0.113.2/31"))
			Expect(w.release()).To(Succeed())
			Expect(w.addresses().Get(w.Ctx, externalip.Request{Purpose: mail, Within: within})).To(Equal(ip("203.0.113.3")))
		})

		it("is given up if another client takes it in the same moment", switches{}, func(w world) {
			first := edgetest.Must(w.get())
			remove := w.use(first, 80, markOf(web))
			Expect(w.addresses().Verify(w.Ctx, web, first, fresh)).To(Succeed())
			w.use(first, 443, edgetest.Twin.Mark(web))
			Expect(w.addresses().Verify(w.Ctx, web, first, fresh)).To(edgetest.FailWith(externalip.ErrTaken, "virtual service"))
			remove()
			Expect(w.get()).NotTo(Equal(first))
		})

		it("is not the internal address of a virtual service", switches{}, func(w world) {
			w.use(ip("192.168.8.2"), 80, markOf(web))
			Expect(w.addresses().List(w.Ctx, fresh)).To(BeEmpty())
		})
	})
})
