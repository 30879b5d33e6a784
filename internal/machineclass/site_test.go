package machineclass_test

import (
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("A new placement", func() {
	it("records the shared vApp, the user and the cluster's ID", func(w *world) {
		class := w.Open()
		Expect(class.NewPlacement(w.Ctx, "worker")).To(And(
			HaveField("Machine", "worker"), HaveField("Shared", true), HaveField("VApp", drivertest.SharedVApp), HaveField("VDCID", w.VDCID()),
			HaveField("User", vcdsim.User), HaveField("UserID", Not(BeEmpty())), HaveField("Identity", class.Self.ID)))
	})

	it("names a vApp after the Machine if the class names none", func(w *world) {
		w.Set(spec{"vAppName": nil})
		Expect(w.Open().NewPlacement(w.Ctx, "worker")).To(And(HaveField("Shared", false), HaveField("VApp", HavePrefix("worker-"))))
	})

	it("is refused for a class that names no cluster", func(w *world) {
		w.Set(spec{"cluster": nil})
		Expect(w.Open().NewPlacement(w.Ctx, "worker")).Error().To(drivertest.FailWith(codes.InvalidArgument, "cluster"))
	})

	it("that stands in for a lost one vouches for no user", func(w *world) {
		Expect(w.Open().SiteOf(w.Ctx, "worker", nil)).To(And(HaveField("VApp", drivertest.SharedVApp), HaveField("User", ""), HaveField("UserID", "")))
	})
})

var _ = Describe("The VDCs that a class sweeps", func() {
	// moveOn gives the class a Machine, and then points it at another VDC.
	moveOn := func(w *world) (earlier, current string) {
		w.Create("worker")
		earlier = w.VDCID()
		w.Set(spec{"vdc": vcdsim.OtherVDC})
		return earlier, w.VDCID()
	}

	it("include one that only a Machine or the ledger still names", func(w *world) {
		earlier, current := moveOn(w)
		Expect(w.Open().SweptVDCs(w.Ctx, w.View)).To(ConsistOf(earlier, current))

		at := w.Placement("worker").Site
		w.Forget("worker")
		Expect(w.Open().SweptVDCs(w.Ctx, w.View)).To(ConsistOf(current))
		w.AnnotateClass(api.AnnotationVApps, record.EncodeVApps([]record.Site{at}))
		Expect(w.Open().SweptVDCs(w.Ctx, w.View)).To(ConsistOf(earlier, current))
	})

	it("leave out one that was used under another providerSpec.cluster", func(w *world) {
		_, current := moveOn(w)
		w.Set(spec{"cluster": "renamed"})
		Expect(w.Open().SweptVDCs(w.Ctx, w.View)).To(ConsistOf(current))
		Expect(w.Open().OwnerAt(w.Placement("worker").Site).Cluster).To(Equal("dev"))
	})

	it("leave out one at another address", func(w *world) {
		_, current := moveOn(w)
		w.SetSecret("url", "new.example.com")
		Expect(w.Open().SweptVDCs(w.Ctx, w.View)).To(ConsistOf(current))
	})
})

var _ = DescribeTable("A shared vApp", func(prepare func(*world), refused bool, warnings int) {
	drivertest.Run(vcdsim.Config{}, func(w *world) {
		prepare(w)
		class := w.Open()
		err := class.RefuseForeignVApp(drivertest.Must(class.VCD.VApp(w.Ctx, spi.Place{VDCID: w.VDCID(), VApp: drivertest.SharedVApp})))
		if refused {
			Expect(err).To(drivertest.FailWith(codes.FailedPrecondition, "another cluster", "take-over"))
		} else {
			Expect(err).NotTo(HaveOccurred())
		}
		Expect(class.ForeignVAppWarnings(w.Ctx, w.VDCID())).To(HaveLen(warnings))
	})
},
	Entry("is usable before it exists", func(*world) {}, false, 0),
	Entry("is usable if a person has made it", func(w *world) { drivertest.Must(w.AddVM(vcdsim.VM{Name: "bastion", VApp: drivertest.SharedVApp})) }, false, 0),
	Entry("is usable if this cluster has made it under another name", func(w *world) {
		w.Create("worker")
		w.Set(spec{"cluster": "renamed"})
	}, false, 0),
	Entry("is refused if it has another cluster's ID", func(w *world) { w.Twin().Create("worker") }, true, 1),
	Entry("is only warned of if another namespace has made it without an ID", func(w *world) {
		other := w.Twin()
		other.Class.Namespace = "other"
		other.Restart(nil)
		other.Create("worker")
	}, false, 1),
)

var _ = it("A class owns the standbys that it has made, and not another class's", func(w *world) {
	w.FillStandbys(1)
	listed := w.Listed()[0]
	Expect(w.Open().OwnsStandby(listed.ID, listed.Metadata)).To(BeTrue())
	w.Class.Name = "large"
	Expect(w.Open().OwnsStandby(listed.ID, listed.Metadata)).To(BeFalse())
})
