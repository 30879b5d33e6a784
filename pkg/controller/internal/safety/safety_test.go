package safety_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/options"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/safety"
)

func TestSafety(t *testing.T) { looptest.RunSpecs(t, "Safety") }

const (
	period    = time.Minute
	threshold = 5 * time.Minute
	// untilChange is enough for a freeze or a thaw: the first probe, the threshold, and the longest gap between two probes.
	untilChange = 2*period + threshold + threshold/3
)

// world runs the safety loop. Its class is called "pool".
type world struct {
	*looptest.World
	loop *safety.Loop
}

func start(inner *looptest.World) *world {
	w := &world{World: inner}
	w.AddClass("pool")
	w.Start(func() {
		w.loop = safety.New(w.Store, w.Driver, options.SafetyOptions{
			MachineSafetyAPIServerStatusCheckPeriod:  metav1.Duration{Duration: period},
			MachineSafetyAPIServerStatusCheckTimeout: metav1.Duration{Duration: threshold},
		}, w.Metrics)
		looptest.Watch(w.Informers.Classes, w.loop.ClassChanged)
		looptest.Watch(w.Informers.Secrets, w.loop.SecretChanged)
		w.Go(w.loop.Run)
	})
	w.Wait(time.Second)
	return w
}

func (w *world) gate(dependencies ...safety.Dependency) error {
	return w.loop.Gate(dependencies...)("pool")
}

func (w *world) takeDown(dependency safety.Dependency) {
	refuse := func(clienttesting.Action) error { return errors.New("connection refused") }
	switch dependency {
	case safety.Seed:
		w.Seed.Fail(refuse)
	case safety.Shoot:
		w.Target.Fail(refuse)
	default:
		Expect(w.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable})).To(Succeed())
	}
}

func (w *world) bringAllBack() {
	w.Seed.Fail(nil)
	w.Target.Fail(nil)
	w.VCD.ClearFaults()
}

var _ = Describe("The safety loop", func() {
	DescribeTable("freezes only after the threshold, and thaws only after as long, for", func(dependency safety.Dependency, name, cause string) {
		looptest.Run(func(inner *looptest.World) {
			w := start(inner)
			frozen := map[string]float64{"dependency=seed": 0, "dependency=shoot": 0, "dependency=vcd": 0}
			w.takeDown(dependency)
			w.Wait(threshold - time.Second)
			Expect(w.gate(dependency)).To(Succeed())
			Expect(w.Metric("mcm_vcd_frozen")).To(Equal(frozen))

			w.Wait(untilChange - threshold)
			frozen["dependency="+string(dependency)] = 1
			Expect(w.gate(safety.Seed, safety.Shoot, safety.VCD)).To(MatchError(name + " cannot be reached"))
			Expect(w.Metric("mcm_vcd_frozen")).To(Equal(frozen))

			w.bringAllBack()
			w.Wait(threshold - 30*time.Second)
			Expect(w.gate(dependency)).NotTo(Succeed())
			w.Wait(untilChange - threshold)
			Expect(w.gate(dependency)).To(Succeed())
			Expect(w.Metric("mcm_vcd_frozen")).To(HaveEach(0.0))
			Expect(w.Events()).To(HaveExactElements(
				looptest.Event("Warning Frozen MachineClass/pool", "frozen, since "+name+" cannot be reached", cause),
				looptest.Event("Normal Thawed MachineClass/pool", name),
			))
		})
	},
		Entry("the seed", safety.Seed, "the seed's API server", "connection refused"),
		Entry("the shoot", safety.Shoot, "the shoot's API server", "connection refused"),
		Entry("VCD", safety.VCD, "VCD", "503"),
	)

	looptest.It("counts VCD as not answering from the first probe that fails", func(inner *looptest.World) {
		w := start(inner)
		Expect(w.gate(safety.VCDAnswering)).To(Succeed())
		w.takeDown(safety.VCD)
		w.Wait(2 * period)
		Expect(w.gate(safety.VCDAnswering)).To(MatchError("VCD cannot be reached"))
		Expect(w.gate(safety.VCD)).To(Succeed())
	})

	looptest.It("does not count VCD as answering after a restart until it has", func(inner *looptest.World) {
		w := start(inner)
		w.takeDown(safety.VCD)
		w.Restart()
		Expect(w.gate(safety.VCDAnswering)).NotTo(Succeed())
		w.bringAllBack()
		w.Wait(2 * period)
		Expect(w.gate(safety.VCDAnswering)).To(Succeed())
	})

	looptest.It("freezes only the class whose login is refused, and forgets it once it is deleted", func(inner *looptest.World) {
		w := start(inner)
		looptest.Create(w.Secrets(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "expired", Namespace: looptest.Namespace},
			Data:       map[string][]byte{"password": []byte("wrong")},
		})
		locked := looptest.NewClass("locked")
		locked.CredentialsSecretRef = &corev1.SecretReference{Namespace: looptest.Namespace, Name: "expired"}
		looptest.Create(w.Classes(), locked)
		w.Wait(untilChange)
		Expect(w.loop.Gate(safety.VCD)("locked")).NotTo(Succeed())
		Expect(w.gate(safety.VCDAnswering)).To(Succeed())
		Expect(w.Events()).To(ConsistOf(looptest.Event("Warning Frozen MachineClass/locked")))

		looptest.Delete(w.Classes(), "locked")
		Expect(w.Metric("mcm_vcd_frozen")).To(HaveEach(0.0))
	})

	looptest.It("lets the classes of one login share their probes", func(inner *looptest.World) {
		w := start(inner)
		for _, name := range []string{"b", "c", "d", "e"} {
			w.AddClass(name)
		}
		Expect(w.RequestsDuring(func() { w.Wait(20 * period) })).To(BeNumerically("~", 17, 7))
	})

	looptest.It("neither freezes nor counts VCD as answering without a Secret", func(inner *looptest.World) {
		w := start(inner)
		w.DeleteSecret()
		Expect(w.gate(safety.VCDAnswering)).NotTo(Succeed())
		Expect(w.gate(safety.ValidClass)).To(MatchError(ContainSubstring("secretRef names an existing Secret")))
		w.Wait(untilChange)
		Expect(w.gate(safety.VCD)).To(Succeed())

		w.SetSecret(nil)
		w.Wait(time.Second)
		Expect(w.gate(safety.ValidClass, safety.VCDAnswering)).To(Succeed())
	})

	looptest.It("does not thaw because the Secret has gone", func(inner *looptest.World) {
		w := start(inner)
		w.takeDown(safety.VCD)
		w.Wait(untilChange)
		w.DeleteSecret()
		w.Wait(untilChange)
		Expect(w.gate(safety.VCD)).NotTo(Succeed())
	})

	looptest.It("shuts only ValidClass for an invalid class", func(inner *looptest.World) {
		w := start(inner)
		w.SetClass("pool", `"catalogName": ""`)
		w.Wait(untilChange)
		Expect(w.gate(safety.ValidClass)).To(MatchError(ContainSubstring("catalogName")))
		Expect(w.gate(safety.VCDAnswering, safety.NoPause)).To(Succeed())
	})

	looptest.It("shuts only NoPause during a pause", func(inner *looptest.World) {
		w := start(inner)
		w.Pause("pool", time.Hour)
		w.Wait(time.Hour - time.Minute)
		Expect(w.gate(safety.NoPause)).To(MatchError(ContainSubstring("paused until")))
		Expect(w.gate(safety.ValidClass, safety.VCDAnswering)).To(Succeed())
		w.Wait(time.Minute)
		Expect(w.gate(safety.NoPause)).To(Succeed())
	})
})
