package absence_test

import (
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var errRefused = errors.New("the request was refused")

// createWorker makes a VM, and returns its ID and where it was put.
func createWorker(w *world) (vmID string, at record.Site) {
	GinkgoHelper()
	w.Create("worker")
	return drivertest.UUID(w.VM("worker").ID), w.Placement("worker").Site
}

func beUnproved(reason string) types.GomegaMatcher {
	return And(drivertest.FailWith(codes.Unavailable, "cannot prove", reason, absence.VMGoneHint), Not(MatchError(absence.ErrGone)))
}

var _ = Describe("A VM that VCD refuses to show", func() {
	beStillThere := And(MatchError(errRefused), drivertest.Mention(`is still in vApp "dev"`))

	it("is gone once its vApp lacks it", func(w *world) {
		id, at := createWorker(w)
		prover := w.Open().ProverAt(at)
		Expect(prover.VMGone(w.Ctx, id, errRefused)).To(beStillThere)
		Expect(w.Vanish("worker")).To(Succeed())
		Expect(prover.VMGone(w.Ctx, id, errRefused)).To(MatchError(absence.ErrGone))
	})

	It("is gone though a lagging query still lists it, even in another vApp", func() {
		drivertest.Run(vcdsim.Config{Switches: vcdsim.Switches{QueryLag: 30 * time.Second}}, func(w *world) {
			id, at := createWorker(w)
			Expect(w.Vanish("worker")).To(Succeed())
			Expect(w.Listed()).To(HaveLen(1))
			Expect(w.Open().ProverAt(at).VMGone(w.Ctx, id, errRefused)).To(MatchError(absence.ErrGone))
			at.VApp = "earlier"
			Expect(w.Open().ProverAt(at).VMGone(w.Ctx, id, errRefused)).To(MatchError(absence.ErrGone))
		})
	})

	it("is not gone if it has been moved, whether it is known by its own ID or its vApp's", func(w *world) {
		id, at := createWorker(w)
		at.VApp = "earlier"
		prover := w.Open().ProverAt(at)
		Expect(prover.VMGone(w.Ctx, id, errRefused)).To(beStillThere)
		Expect(prover.NotElsewhere(w.Ctx, nil, drivertest.UUID(w.VApps()[0].ID), errRefused)).To(beStillThere)
	})

	for what, path := range map[string]string{"its vApp cannot be read": "/vApp/vapp-", "the VDC cannot be listed": `/api/query\?.*type=vm`} {
		it("is not proved gone while "+what, func(w *world) {
			id, at := createWorker(w)
			Expect(w.Vanish("worker")).To(Succeed())
			w.Refuse(path, 400)
			Expect(w.Open().ProverAt(at).VMGone(w.Ctx, id, errRefused)).To(beUnproved(""))
		})
	}

	it("is not proved gone by another address, which is not even asked", func(w *world) {
		id, at := createWorker(w)
		Expect(w.Vanish("worker")).To(Succeed())
		w.SetSecret("url", "restored.example.com")
		before := w.Stats().Requests
		Expect(w.Open().ProverAt(at).VMGone(w.Ctx, id, errRefused)).To(beUnproved("has never shown it"))
		Expect(w.Stats().Requests).To(Equal(before))
	})
})

var _ = DescribeTable("A Secret reaches a site", func(url, org string, want bool) {
	Expect(absence.Reaches(&api.Secret{URL: url, Org: org}, record.Site{Host: "https://vcd.example.com", Org: "acme"})).To(Equal(want))
},
	Entry("whatever the case of the org", "https://vcd.example.com", "ACME", true),
	Entry("not in another org", "https://vcd.example.com", "other", false),
	Entry("not at another port", "https://vcd.example.com:8443", "acme", false),
)

var _ = Describe("The read of a vApp as proof", func() {
	it("waits for the vApp's tasks, one of which may be a clone", func(w *world) {
		_, at := createWorker(w)
		Expect(w.Occupy(at.VApp, 5*time.Minute)).To(Succeed())
		Expect(w.Open().ProverAt(at).ReadVApp(w.Ctx)).To(HaveField("VMs", HaveLen(1)))
		Expect(w.Stats().RunningTasks).To(BeZero())
	})

	Describe("finds that there is no such vApp", func() {
		missingVApp := func(w *world) record.Site {
			GinkgoHelper()
			_, at := createWorker(w)
			at.VApp = "deleted"
			return at
		}

		it("for the user who was known to see it", func(w *world) {
			at := missingVApp(w)
			Expect(w.Open().ProverAt(at).ReadVApp(w.Ctx)).To(BeNil())
		})

		it("not for a new user of the same name", func(w *world) {
			at := missingVApp(w)
			at.UserID = "an earlier user's"
			Expect(w.Open().ProverAt(at).ReadVApp(w.Ctx)).Error().To(beUnproved("share the vApp"))
		})

		it("for another user only while that user sees a VM of this very cluster", func(w *world) {
			at := missingVApp(w)
			twin := w.Twin()
			twin.Set(spec{"vAppName": "twin"})
			twin.Create("twin-worker")
			w.SetSecret("username", vcdsim.AdminUser, "password", vcdsim.AdminPassword)
			Expect(w.Open().ProverAt(at).ReadVApp(w.Ctx)).To(BeNil())

			Expect(w.Vanish("worker")).To(Succeed())
			drivertest.Settle()
			Expect(w.Open().ProverAt(at).ReadVApp(w.Ctx)).Error().To(beUnproved(`user "admin" does not see`))
		})
	})
})

var _ = it("A look into one vApp objects if the VM is there or the read fails, but not if the vApp is refused", func(w *world) {
	id, _ := createWorker(w)
	check := func() error {
		return absence.CheckNotInVApp(w.Ctx, w.Open().VCD, drivertest.UUID(w.VApps()[0].ID), id, errRefused)
	}
	Expect(check()).To(MatchError(errRefused))

	w.Refuse("/vApp/vapp-", 403)
	Expect(check()).To(Succeed())

	w.ClearFaults()
	w.Refuse("/vApp/vapp-", 400)
	Expect(check()).To(beUnproved(""))
})
