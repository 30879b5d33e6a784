package externalip_test

import (
	"errors"
	"net/http"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("An allocation", func() {
	spaces := switches{IPSpaces: true}
	lose := func(effect vcdsim.Effect) vcdsim.Fault {
		return vcdsim.Fault{Method: http.MethodPost, Path: "allocate$", Count: 1, Effect: effect}
	}

	it("carries the mark, and is found by it alone", spaces, func(w world) {
		address := edgetest.Must(w.get())
		Expect(w.VCD.Allocations()).To(ConsistOf(And(HaveField("State", "USED_MANUAL"), HaveField("Description", edgetest.Cluster.Mark(web)))))
		Expect(w.addresses().Free(w.Ctx, netip.Prefix{}, "", fresh)).To(Equal(externalip.Room{NoQuota: true}))
		Expect(externalip.New(w.Gateway, edgetest.Twin).Release(w.Ctx, web, &note{text: w.note.text})).To(Succeed())
		Expect(w.addresses().Get(w.Ctx, externalip.Request{Purpose: web})).To(Equal(address))
		Expect(w.addresses().Release(w.Ctx, web, nil)).To(Succeed())
		Expect(w.VCD.Addresses()).To(BeEmpty())
	})

	it("is not asked for unless the note can be stored", spaces, func(w world) {
		w.note.failure = errors.New("the API server is down")
		Expect(w.get()).Error().To(MatchError(w.note.failure))
		Expect(w.Writes()).To(BeZero())
	})

	it("that a stranger makes while our request is lost is left alone", spaces, func(w world) {
		w.Fault(lose(vcdsim.Drop))
		time.AfterFunc(5*time.Second, func() { _, _ = w.VCD.AddAllocation("203.0.113.77", "") })
		Expect(w.get()).NotTo(Equal(ip("203.0.113.77")))
		Expect(w.release()).To(Succeed())
		Expect(w.VCD.Allocations()).To(ConsistOf(And(HaveField("Address", "203.0.113.77"), HaveField("State", "UNUSED"))))
	})

	it("that the same user has made before our request is left alone", spaces, func(w world) {
		Expect(edgetest.Must(w.Gateway.IPSpaces(w.Ctx, fresh))[0].Allocate(w.Ctx, ip("203.0.113.77"), nil)).To(Succeed())
		w.Fault(lose(vcdsim.Drop))
		Expect(w.get()).NotTo(Equal(ip("203.0.113.77")))
	})

	it("whose reply is lost is told from a stranger's by its task", spaces, func(w world) {
		w.Fault(lose(vcdsim.LoseReply))
		time.AfterFunc(3*time.Second, func() { _, _ = w.VCD.AddAllocation("", "") })
		Expect(w.get()).To(Equal(ip("203.0.113.4")))
		Expect(w.VCD.Allocations()).To(HaveExactElements(HaveField("State", "UNUSED"), HaveField("State", "USED_MANUAL")))
	})

	it("that the user has made and asks for is used, but neither marked nor released", spaces, func(w world) {
		theirs := edgetest.Must(w.VCD.AddAllocation("203.0.113.77", ""))
		Expect(w.get(theirs.Address)).To(Equal(ip(theirs.Address)))
		remove := w.use(ip(theirs.Address), 80, markOf(web))
		Expect(w.get()).To(Equal(ip(theirs.Address)))
		remove()
		Expect(w.release()).To(Succeed())
		Expect(w.VCD.Allocations()).To(ConsistOf(theirs))
	})

	it("is not another purpose's because that has a copy of the note, or a broken one", switches{IPSpaces: true, UseClearsManualMark: true}, func(w world) {
		w.use(edgetest.Must(w.get()), 80, markOf(web))()
		for _, text := range []string{w.note.text, "{", "[null]"} {
			Expect(w.addresses().Release(w.Ctx, mail, &note{text: text})).To(Succeed())
			Expect(w.VCD.Allocations()).To(ConsistOf(HaveField("State", "UNUSED")))
		}
	})

	it("is known by its note after the cluster has gained its ID", switches{IPSpaces: true, UseClearsManualMark: true}, func(w world) {
		early, later := owner.Owner{Namespace: "n", Cluster: "c"}, edgetest.Cluster
		early.Self.Anonymous = true
		later.Namespace, later.Cluster, later.Self.Inherited = "n", "c", []string{"n/c"}
		address := edgetest.Must(externalip.New(w.Gateway, early).Get(w.Ctx, externalip.Request{Purpose: web, Note: w.note}))
		w.use(address, 80, early.Mark(web))()
		Expect(externalip.New(w.Gateway, later).Get(w.Ctx, externalip.Request{Purpose: web, Note: w.note})).To(Equal(address))
		Expect(w.VCD.Allocations()).To(ConsistOf(HaveField("Description", later.Mark(web))))
	})

	it("is made anew if somebody has released it", spaces, func(w world) {
		edgetest.Must(w.get())
		Expect(w.VCD.RemoveGatewayObject(w.VCD.Allocations()[0].ID)).To(Succeed())
		Expect(w.VCD.Addresses()).To(BeEmpty())
		address := edgetest.Must(w.get())
		Expect(w.VCD.Addresses()).To(ConsistOf(address.String()))
	})

	it("keeps its mark while something uses it, or while it cannot be seen", spaces, func(w world) {
		remove := w.use(edgetest.Must(w.get()), 80, "a stranger's")
		Expect(w.release()).To(MatchError(externalip.ErrInUse))
		remove()
		w.VCD.Revoke(vcdsim.RightViewIPSpaces)
		Expect(w.release()).To(MatchError(rest.ErrForbidden))
		Expect(w.VCD.Allocations()).To(ConsistOf(HaveField("State", "USED_MANUAL")))
		Expect(w.note.text).NotTo(BeEmpty())
	})

	it("is not followed by another while the right to mark it is missing", spaces, func(w world) {
		w.VCD.Revoke(vcdsim.RightManageIPSpaces)
		for range 2 {
			Expect(w.get()).Error().To(MatchError(rest.ErrForbidden))
		}
		Expect(w.VCD.Allocations()).To(HaveLen(1))
		Expect(w.release()).To(Succeed())
		Expect(w.VCD.Allocations()).To(BeEmpty())
	})

	It("of a given address is refused plainly by VCD 10.4.1", func() {
		run(vcdsim.Config{Switches: vcdsim.Switches{APIVersion: "37.1", Gateway: spaces}}, func(w world) {
			Expect(w.get("203.0.113.50")).Error().To(edgetest.FailWith(rest.ErrInvalid, "10.4.2"))
		})
	})

	it("of VMware's controller is adopted, and so is one that it has failed to release", spaces, func(w world) {
		const theirs = "cluster-1234-namespace-shop-service-web"
		for _, description := range []string{theirs, theirs, theirs + "2", ""} {
			edgetest.Must(w.VCD.AddAllocation("", description))
		}
		w.use(ip("203.0.113.4"), 80, markOf(web))
		Expect(w.addresses().Described(w.Ctx, theirs, fresh)).To(ConsistOf(ip("203.0.113.3"), ip("203.0.113.4")))
		Expect(w.addresses().Adopt(w.Ctx, web, "", w.note)).To(Succeed())
		Expect(w.addresses().Adopt(w.Ctx, web, theirs, w.note)).To(Succeed())
		Expect(w.addresses().Described(w.Ctx, theirs, fresh)).To(BeEmpty())
		Expect(w.get()).To(Equal(ip("203.0.113.4")))
		Expect(w.release(ip("203.0.113.4"))).To(Succeed())
		Expect(w.VCD.Addresses()).To(ConsistOf("203.0.113.4", "203.0.113.5", "203.0.113.6"))
	})
})

var _ = Describe("Whichever request goes wrong", Label("slow"), func() {
	// play runs a matrix beside a stranger's unused allocation, which must stay as it is.
	play := func(s switches, body func(w world, strike faultmatrix.Strike) []*http.Request) {
		s.IPSpaces = true
		faultmatrix.Play(faultmatrix.All(), func(strike faultmatrix.Strike) (seen []*http.Request) {
			run(vcdsim.Config{Speed: 10, Switches: vcdsim.Switches{Gateway: s}}, func(w world) {
				strangers := edgetest.Must(w.VCD.AddAllocation("", ""))
				seen = body(w, strike)
				time.Sleep(time.Minute)
				Expect(w.VCD.Allocations()).To(ConsistOf(strangers))
				Expect(w.note.text).To(BeEmpty())
			})
			return seen
		})
	}

	for name, s := range map[string]switches{
		"the defaults":       {},
		"the other switches": {ListLag: 3 * time.Second, BusyFailsTask: true, MissingIs404: true, InUseFailsTask: true, UseClearsManualMark: true},
	} {
		for _, asked := range [][]string{nil, {"203.0.113.50"}} {
			It("a purpose gets exactly one address, with "+name+map[bool]string{true: ", and asking for one"}[asked != nil], func() {
				play(s, func(w world, strike faultmatrix.Strike) []*http.Request {
					seen := w.Persist(strike, func() error {
						_, err := w.get(asked...)
						return err
					})
					time.Sleep(time.Minute)
					Expect(w.VCD.Allocations()).To(HaveExactElements(HaveField("State", "UNUSED"), HaveField("Description", edgetest.Cluster.Mark(web))))
					Expect(w.release()).To(Succeed())
					return seen
				})
			})
		}

		It("no address is left if the purpose ends before it has got one, with "+name, func() {
			play(s, func(w world, strike faultmatrix.Strike) []*http.Request {
				attempted := false
				seen := w.Persist(strike, func() error {
					if !attempted {
						attempted = true
						_, _ = w.get()
					}
					return nil
				})
				Expect(w.release()).To(Succeed())
				return seen
			})
		})

		It("an address is released, with "+name, func() {
			play(s, func(w world, strike faultmatrix.Strike) []*http.Request {
				w.use(edgetest.Must(w.get()), 80, markOf(web))()
				return w.Persist(strike, func() error { return w.release() })
			})
		})
	}
})
