package controller

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinefake "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/fake"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

// assembleOnFakes returns all loops, not yet running. Virtual time cannot wait for a real API server.
func assembleOnFakes(ctx context.Context, vcd http.RoundTripper, metrics prometheus.Registerer) *assembly {
	options := NewOptions()
	options.vcd.Transport, options.mcm.Namespace = vcd, "shoot"
	// A fake client gives no UID to what it creates, and the cluster's ID comes from one.
	target := fake.NewSimpleClientset(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: identity.SecretName, UID: uuid.NewUUID()}})
	c := newController(options, &clients{machines: machinefake.NewSimpleClientset(), control: fake.NewSimpleClientset(), target: target})
	c.metrics = metrics
	a := c.newAssembly(ctx, &record.FakeRecorder{})
	a.addLoops()
	Expect(a.err).NotTo(HaveOccurred())
	Expect(a.loops).To(HaveLen(len(loopNames)))
	return a
}

var _ = Describe("All loops together", Label("counts"), func() {
	const machines, classes = 500, 5

	It("send VCD at most 12 requests a minute for 500 machines at rest", func() {
		featurestesting.SetFeatureDuringTest(GinkgoTB(), features.WatchListClient, false)
		apiwatch.DefaultChanSize = 10 * machines
		virtual.Run(func(ctx context.Context) {
			ctx = klog.NewContext(ctx, logr.Discard())
			sim := vcdsim.New(vcdsim.Config{Speed: 1000})
			defer sim.Close()
			a := assembleOnFakes(ctx, sim.Transport(), prometheus.NewRegistry())
			Expect(a.syncSeed(ctx)).To(Succeed())
			a.targetInformers.Start(ctx.Done())
			addPools(ctx, a, classes, machines/classes)
			for _, run := range a.loops {
				go run(ctx)
			}
			time.Sleep(10 * time.Minute)
			Expect(sim.AffinityRules()).To(HaveLen(classes))

			const minutes = 60
			before := sim.Stats()
			for range 2 {
				time.Sleep(minutes / 2 * time.Minute)
				for _, class := range a.cluster.CachedClasses() { // MCM's orphan sweep, at Gardener's period
					Expect(a.vms.ListMachines(ctx, &mcm.ListMachinesRequest{MachineClass: class, Secret: a.cluster.SecretOf(class)})).To(HaveField("MachineList", HaveLen(machines)))
				}
			}
			for route, count := range sim.Stats().ByRoute {
				GinkgoWriter.Println(count-before.ByRoute[route], route)
			}
			rate := float64(sim.Stats().Requests-before.Requests) / minutes
			fmt.Printf("\nROW|500 machines at rest, five pools with anti-affinity|||||%.1f a minute in all\n", rate)
			Expect(rate).To(BeNumerically("<=", 12))
			Expect(sim.Stats().Logins).To(Equal(1))
		})
	})
})

// addPools does for each Machine what MCM and a guest would.
func addPools(ctx context.Context, a *assembly, classes, each int) {
	namespace := a.cluster.Namespace
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "vcd", Namespace: namespace}, Data: map[string][]byte{
		"url": []byte("vcd.example.com"), "org": []byte(vcdsim.Org), "vdc": []byte(vcdsim.VDC),
		"username": []byte(vcdsim.User), "password": []byte(vcdsim.Password), "userData": []byte("#!/bin/sh"),
	}}
	Expect(a.clients.control.CoreV1().Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	var all sync.WaitGroup
	for i := range classes {
		class := &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pool", i), Namespace: namespace}, Provider: "VCD"}
		class.SecretRef = &corev1.SecretReference{Namespace: namespace, Name: secret.Name}
		class.ProviderSpec.Raw = fmt.Appendf(nil, `{"cluster": "c", "vAppName": %q, "catalogName": %q, "vAppTemplateName": %q, "networkName": %q, "antiAffinity": "preferred"}`,
			class.Name, vcdsim.Catalog, vcdsim.Template, vcdsim.Network)
		Expect(a.cluster.API.MachineClasses(namespace).Create(ctx, class, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		for j := range each {
			all.Go(func() {
				defer GinkgoRecover()
				addNode(ctx, a, fmt.Sprintf("%s-%d", class.Name, j), class, secret)
			})
		}
	}
	all.Wait()
}

func addNode(ctx context.Context, a *assembly, name string, class *v1alpha1.MachineClass, secret *corev1.Secret) {
	machines := a.cluster.API.Machines(class.Namespace)
	machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: class.Namespace, CreationTimestamp: metav1.Now()}}
	machine.Spec.Class.Name = class.Name
	Expect(machines.Create(ctx, machine, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	made, err := a.vms.CreateMachine(ctx, &mcm.CreateMachineRequest{Machine: machine, MachineClass: class, Secret: secret})
	Expect(err).NotTo(HaveOccurred())

	running := fmt.Appendf(nil, `{"spec": {"providerID": %q}, "status": {"currentStatus": {"phase": "Running"}}}`, made.ProviderID)
	Expect(machines.Patch(ctx, name, types.MergePatchType, running, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	Expect(a.cluster.Target.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
}
