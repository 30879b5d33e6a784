package spi_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// world is a client and the simulator behind it.
type world struct {
	*spi.Client
	pool  *spi.Pool
	vcd   *vcdsim.Simulator
	vdcID string
}

var credentials = spi.Credentials{URL: "https://vcd.test", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}

// it declares a spec that runs in virtual time, and checks that the simulator has understood every request.
func it(text string, body func(ctx context.Context, w *world)) bool {
	return It(text, Offset(1), func() {
		virtual.Run(func(ctx context.Context) {
			w := &world{vcd: vcdsim.New(vcdsim.Config{Switches: vcdsim.Switches{FailedRecompose: vcdsim.KeepBroken}})}
			defer w.vcd.Close()
			w.pool = spi.NewPool(ctx, spi.Options{Transport: w.vcd.Transport()})
			w.Client = must(w.pool.Client(credentials))
			w.vdcID = must(w.VDC(ctx, vcdsim.VDC)).ID
			body(ctx, w)
			Expect(w.vcd.Violations()).To(BeEmpty())
		})
	})
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func (w *world) cloneRequest(ctx context.Context, name string) spi.CloneRequest {
	return spi.CloneRequest{
		Place:    spi.Place{VDCID: w.vdcID, VApp: "pool"},
		Merge:    true,
		Name:     name,
		Template: must(w.Template(ctx, must(w.Catalog(ctx, "", vcdsim.Catalog)), vcdsim.Template)),
		NICs:     []spi.NICRequest{{Network: must(w.Network(ctx, w.vdcID, vcdsim.Network)), Adapter: "VMXNET3", Primary: true}},
		Wanted:   time.Now(),
		Needed:   time.Now().Add(time.Hour),
	}
}

var _ = Describe("A client", func() {
	it("is the same for the same credentials, until it has long been unused", func(_ context.Context, w *world) {
		Expect(w.pool.Client(credentials)).To(BeIdenticalTo(w.Client))
		time.Sleep(3 * time.Hour)
		rotated := credentials
		rotated.Password = "rotated"
		Expect(w.pool.Client(rotated)).NotTo(BeIdenticalTo(w.Client))
		Expect(w.pool.Client(credentials)).NotTo(BeIdenticalTo(w.Client))
	})

	it("shares its login and its kinds of error with other packages", func(ctx context.Context, w *world) {
		Expect(rest.ClientOf(w.Client).Send(ctx, rest.Get("/api/vdc/"+w.vdcID))).To(ContainSubstring(vcdsim.VDC))
		Expect(rest.ClientOf(w.Client).Send(ctx, rest.Get("/api/vApp/vm-"+w.vdcID))).Error().To(MatchError(spi.ErrForbidden))
		Expect(w.vcd.Stats().Logins).To(Equal(1))
	})

	it("finds a network that was added after it has read the VDC", func(ctx context.Context, w *world) {
		Expect(w.Network(ctx, w.vdcID, "new")).Error().To(MatchError(spi.ErrInvalid))
		w.vcd.AddNetwork(vcdsim.NetworkConfig{Name: "new", PoolSize: 10})
		Expect(w.Network(ctx, w.vdcID, "new")).To(HaveField("Name", "new"))
	})

	it("returns the policies that a template makes final", func(ctx context.Context, w *world) {
		Expect(w.FinalPolicies(ctx, w.vdcID, w.cloneRequest(ctx, "a").Template)).To(BeEmpty())
		for i, policy := range []string{vcdsim.SizingPolicy, vcdsim.PlacementPolicy} {
			w.vcd.SetFinalPolicy(vcdsim.Template, policy)
			w.ForgetLookups()
			Expect(w.FinalPolicies(ctx, w.vdcID, w.cloneRequest(ctx, "a").Template)).To(And(HaveLen(i+1), ContainElement(HaveField("Name", policy))))
		}
	})

	it("takes a VM from its clone to its deletion, and keeps its named disk", func(ctx context.Context, w *world) {
		request := w.cloneRequest(ctx, "a")
		vms := must(w.Clone(ctx, request))
		Expect(vms).To(ConsistOf(HaveField("JustCloned", true)))
		Expect(w.Clone(ctx, request)).To(ConsistOf(And(HaveField("ID", vms[0].ID), HaveField("JustCloned", false))))

		vm := must(w.Reconfigure(ctx, vms[0], spi.Shape{Name: "a", Hardware: spi.Hardware{CPUs: 4}}))
		vm = must(w.SetExtraConfig(ctx, vm, map[string]string{"guestinfo.a": "1"}))
		Expect(w.PowerOn(ctx, vm)).To(And(HaveField("PoweredOn()", true), HaveField("Hardware.CPUs", 4)))

		w.vcd.AddDisk("volume")
		Expect(w.vcd.AttachDisk("volume", "a")).To(Succeed())
		Expect(w.DeleteVM(ctx, vm, 0)).To(Succeed(), "the caller's copy shows neither the power nor the disk")
		Expect(w.DeleteEmptyVApp(ctx, request.Place, func(*spi.VApp) bool { return true })).To(BeNil())
		Expect(w.vcd.VApps()).To(BeEmpty())
		Expect(w.vcd.Disks()).To(HaveLen(1))
	})

	it("replaces the broken VM of a failed clone", func(ctx context.Context, w *world) {
		Expect(w.vcd.AddFault(vcdsim.Fault{Path: "recompose", VM: "a", Effect: vcdsim.FailTask, Count: 1})).To(Succeed())
		Expect(w.Clone(ctx, w.cloneRequest(ctx, "a"))).To(ConsistOf(HaveField("Unfinished()", false)))
		Expect(w.vcd.VMs()).To(HaveLen(1))
		Expect(w.vcd.Stats().Clones).To(Equal(2))
	})

	it("does not send a change again whose reply was lost", func(ctx context.Context, w *world) {
		vm := must(w.VM(ctx, rest.UUIDOf(must(w.vcd.AddVM(vcdsim.VM{Name: "a"})).ID)))
		Expect(w.vcd.AddFault(vcdsim.Fault{Path: "powerOn", Effect: vcdsim.LoseReply})).To(Succeed())
		Expect(w.PowerOn(ctx, vm)).To(HaveField("PoweredOn()", true))
		Expect(w.vcd.Stats().Faults).To(HaveKeyWithValue(vcdsim.LoseReply, 1))
	})
})
