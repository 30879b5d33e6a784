package endpoint_test

import (
	"regexp"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

// setTarget restarts the controller with its target cluster, or as with --target-kubeconfig=none.
func (w *world) setTarget(has bool) {
	w.DriverOptions.Target = nil
	if has {
		w.DriverOptions.Target = w.Clients.Target
	}
	w.Restart()
}

// becomeTwin turns the world into another cluster, with a new ID and a copy of the class "pool".
func (w *world) becomeTwin() {
	original := w.class("pool")
	w.loseClass("pool")
	w.Stop()
	if secrets := w.TargetClient().CoreV1().Secrets(metav1.NamespaceSystem); looptest.Get(secrets, identity.SecretName) != nil {
		looptest.Delete(secrets, identity.SecretName)
	}
	copied := looptest.NewClass("pool", apiServers)
	copied.Annotations, copied.Finalizers = original.Annotations, original.Finalizers
	w.Wait(time.Hour)
	looptest.Create(w.Classes(), copied)
}

var _ = Describe("An endpoint in front of the target cluster's API servers", func() {
	it("goes on while they are down, even after a restart", func(w *world) {
		address := w.addPool()
		looptest.Create(w.Machines(), looptest.NewMachine("c", "pool"))
		w.CreateVM("c")
		w.Stop()
		w.loseShoot()
		w.beginDeletion("a")
		w.Restart()
		w.Wait(settle)
		w.expectMembers(address, "b", "c")
		Expect(w.loop.HoldDrain("a")).To(Succeed())
		Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
	})

	it("is made without a target cluster, and keeps its address when there is one, and when there is none again", func(w *world) {
		w.setTarget(false)
		w.AddClass("pool", apiServers)
		w.Wait(settle)
		address := w.address("pool")
		looptest.Create(w.Machines(), looptest.NewMachine("first", "pool"))
		w.CreateVM("first")
		w.SetPhase("first", v1alpha1.MachineAvailable)
		w.Wait(settle)
		w.expectMembers(address, "first")

		By("getting a target whose API server does not answer yet")
		w.loseShoot()
		w.setTarget(true)
		w.Wait(10 * settle)
		Expect(w.Events("EndpointNotSet")).To(BeEmpty())
		w.regainShoot()
		w.AddNodes("pool", "second")
		w.Wait(settle)
		w.expectMembers(address, "first", "second")
		Expect(w.VCD.GatewayObjects()).To(HaveEach(HaveField("Description", ContainSubstring(" id="))))

		w.setTarget(false)
		w.beginDeletion("first")
		w.Wait(settle)
		w.expectMembers(address, "second")
		Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
	})

	it("survives that step without any Machine", func(w *world) {
		w.setTarget(false)
		w.AddClass("pool", apiServers)
		w.Wait(settle)
		address := w.address("pool")
		w.setTarget(true)
		w.Wait(settle)
		Expect(w.address("pool")).To(Equal(address))
		looptest.Delete(w.Classes(), "pool")
		w.Wait(settle)
		w.expectEmptyGateway()
	})
})

var _ = Describe("A class that is copied to another cluster", func() {
	DescribeTable("gets an endpoint of its own, and never touches the original", func(originalHasTarget bool) {
		runOn(vcdsim.Switches{}, func(w *world) {
			w.setTarget(originalHasTarget)
			w.AddClass("pool", apiServers)
			w.Wait(settle)
			address, originals := w.address("pool"), w.VCD.GatewayObjects()
			w.becomeTwin()

			By("not believing the copied ledger while its own target cluster is down")
			w.loseShoot()
			w.setTarget(true)
			Expect(w.changesDuring(func() { w.Wait(10 * settle) })).To(BeZero())
			Expect(w.class("pool").Annotations).NotTo(HaveKey(api.AnnotationEndpointAddress))

			w.regainShoot()
			w.AddNodes("pool", "twin")
			w.Wait(2 * time.Hour)
			Expect(w.address("pool")).NotTo(Equal(address))
			w.expectMembers(w.address("pool"), "twin")
			Expect(w.VCD.LoadBalancers()).To(ContainElement(And(HaveField("Address", address.Addr().String()), HaveField("Members", BeEmpty()))))

			w.SetClass("pool")
			w.Wait(2 * time.Hour)
			Expect(w.VCD.GatewayObjects()).To(Equal(originals))
		})
	},
		Entry("with an ID", true),
		Entry("that was made without a target cluster", false),
	)

	it("waits if its Machines came with it, and has the endpoint after a take-over", func(w *world) {
		address := w.addPool()
		w.becomeTwin()
		w.Restart()
		Expect(w.changesDuring(func() { w.Wait(time.Hour) })).To(BeZero())
		warnings := w.Events("EndpointNotSet")
		Expect(warnings).To(warning("EndpointNotSet", "pool", "made by another cluster", "take-over="))

		pair := regexp.MustCompile(`take-over=(\w+/\w+)`).FindStringSubmatch(warnings[0])[1]
		looptest.Edit(w.TargetClient().CoreV1().Secrets(metav1.NamespaceSystem), identity.SecretName, func(secret *corev1.Secret) {
			secret.Annotations[api.Prefix+"take-over"] = pair
		})
		w.Wait(10 * settle)
		Expect(w.address("pool")).To(Equal(address))
		w.expectMembers(address, "a", "b")
		Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
	})
})
