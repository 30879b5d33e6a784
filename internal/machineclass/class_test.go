package machineclass_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("Reading a class", func() {
	it("keeps apart what is wrong with the spec, the Secret and the user data, and joins it", func(w *world) {
		Expect(machineclass.Read(w.Class, w.Secret).ValidationErr).To(Succeed())

		w.Set(spec{"vCPU": -1})
		w.SetSecret("password", "", "userData", "")
		class := machineclass.Read(w.Class, w.Secret)
		Expect(class.SpecErr).To(drivertest.Mention("vCPU"))
		Expect(class.SecretErr).To(drivertest.Mention("password"))
		Expect(class.UserDataErr).To(drivertest.Mention("secret.userData"))
		Expect(class.ValidationErr).To(drivertest.FailWith(codes.InvalidArgument, `MachineClass "small" is invalid`, "vCPU", "password", "secret.userData"))
		Expect(class.ReviewUserData()).To(BeEmpty())
	})

	it("needs a VDC from the class or the Secret, and prefers the class's", func(w *world) {
		w.Set(spec{"vdc": vcdsim.OtherVDC})
		Expect(machineclass.Read(w.Class, w.Secret).VDCName()).To(Equal(vcdsim.OtherVDC))
		delete(w.Secret.Data, "vdc")
		Expect(machineclass.Read(w.Class, w.Secret).ValidationErr).To(Succeed())
		w.Set(spec{"vdc": nil})
		Expect(machineclass.Read(w.Class, w.Secret).SecretErr).To(drivertest.Mention("secret.vdc: Required"))
	})

	it("says only that a Secret is missing, and not each key that it lacks", func(w *world) {
		err := machineclass.Read(w.Class, &corev1.Secret{}).ValidationErr
		Expect(err).To(And(drivertest.Mention("secretRef"), Not(drivertest.Mention("secret.vdc")), Not(drivertest.Mention("secret.userData"))))
	})

	it("takes the pool from the class, or else from the Machine", func(w *world) {
		Expect(machineclass.PoolOf(&api.ProviderSpec{WorkerPoolName: "gpu"}, w.Machine("worker"))).To(Equal("gpu"))
		Expect(machineclass.PoolOf(&api.ProviderSpec{}, w.Machine("worker"))).To(Equal("pool"))
		Expect(machineclass.PoolOf(&api.ProviderSpec{}, &v1alpha1.Machine{})).To(BeEmpty())
	})
})

var _ = Describe("Opening a class", func() {
	it("works for an invalid class, and fails with all its mistakes only if there is no login", func(w *world) {
		w.Set(spec{"vCPU": -1})
		Expect(w.Open().CurrentVDC(w.Ctx)).To(HaveField("Name", vcdsim.VDC))
		w.SetSecret("url", "")
		Expect(w.Classes.Open(w.Class, w.Secret)).Error().To(drivertest.FailWith(codes.InvalidArgument, "vCPU", "url"))
	})

	it("needs the target cluster only for work as the owner", func(w *world) {
		w.LoseTarget()
		Expect(w.Classes.Open(w.Class, w.Secret)).To(HaveField("Self", BeZero()))
		Expect(w.Classes.OpenAsOwner(w.Ctx, w.Class, w.Secret)).Error().To(drivertest.Mention("the target cluster is down"))
	})
})

var _ = Describe("Resolving a class", func() {
	resolve := func(w *world) (*machineclass.Resolved, error) { return w.Open().Resolve(w.Ctx, w.VDCID()) }

	it("takes each size from the class, the policy or the template", func(w *world) {
		w.Set(spec{"sizingPolicy": vcdsim.SizingPolicy, "vCPU": nil, "ram": nil, "disk": nil})
		resolved := drivertest.Must(resolve(w))
		Expect(resolved.WantedHardware).To(Equal(spi.Hardware{CPUs: 4, CoresPerSocket: 2, MemoryMiB: 8192}))
		Expect(resolved.Size()).To(Equal(spi.Hardware{CPUs: 4, CoresPerSocket: 2, MemoryMiB: 8192, DiskMiB: 10240}))
	})

	it("names the primary NIC first", func(w *world) {
		w.Set(spec{"ipMode": "DHCP", "additionalNetworks": []spec{{"networkName": vcdsim.OtherNetwork, "isPrimary": true}}})
		Expect(drivertest.Must(resolve(w)).NICNames()).To(HaveExactElements(vcdsim.OtherNetwork, vcdsim.Network+" by DHCP"))
	})

	it("reports each key that VCD does not know, but not the template of an unknown catalog", func(w *world) {
		w.Set(spec{"catalogName": "x", "placementPolicy": "x", "additionalNetworks": []spec{{"networkName": "x"}}, "dataDisks": []spec{{"size": 1, "storagePolicy": "x"}}})
		_, err := resolve(w)
		Expect(err).To(drivertest.FailWith(codes.InvalidArgument, "does not fit VCD",
			"providerSpec.catalogName", "providerSpec.placementPolicy", "providerSpec.additionalNetworks.0.networkName", "providerSpec.dataDisks.0.storagePolicy"))
		Expect(err).NotTo(drivertest.Mention("vAppTemplateName"))
	})

	it("does not blame the class when VCD refuses a look-up", func(w *world) {
		w.Set(spec{"catalogName": "x"})
		w.Refuse("/api/network/", 400)
		_, err := resolve(w)
		Expect(err).To(And(drivertest.Mention("look up providerSpec.networkName"), Not(drivertest.Mention("does not fit VCD"))))
	})

	it("finds the storage and the networks of a class whose template is gone", func(w *world) {
		w.Set(spec{"storagePolicy": vcdsim.FastStoragePolicy})
		w.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
		_, err := resolve(w)
		Expect(err).To(drivertest.Mention("providerSpec.vAppTemplateName"))
		Expect(w.Open().ResolveStorage(w.Ctx, w.VDCID())).To(HaveField("Storage", Not(BeNil())))
		Expect(w.Open().ResolveNetworks(w.Ctx, w.VDCID())).To(HaveField("NICs", HaveLen(1)))
	})

	it("asks nothing of VCD for an invalid class in its current VDC", func(w *world) {
		w.Set(spec{"vCPU": -1})
		Expect(w.Open().ResolveInCurrentVDC(w.Ctx)).Error().To(drivertest.Mention("is invalid"))
		Expect(w.Stats().Requests).To(BeZero())
	})

	it("says which key names an unknown VDC", func(w *world) {
		w.SetSecret("vdc", "x")
		Expect(w.Open().FindVDC(w.Ctx)).Error().To(drivertest.Mention("secret.vdc"))
		w.Set(spec{"vdc": "y"})
		Expect(w.Open().FindVDC(w.Ctx)).Error().To(drivertest.Mention("providerSpec.vdc"))
	})
})

var _ = Describe("The diagnosis of a class", func() {
	it("finds a disabled storage policy, which a create leaves to VCD", func(w *world) {
		w.Set(spec{"storagePolicy": vcdsim.FastStoragePolicy})
		Expect(w.SetStoragePolicyEnabled(vcdsim.FastStoragePolicy, false)).To(Succeed())
		Expect(w.Open().Resolve(w.Ctx, w.VDCID())).Error().NotTo(HaveOccurred())
		Expect(w.Open().Diagnose(w.Ctx)).To(drivertest.FailWith(codes.InvalidArgument, "providerSpec.storagePolicy"))
	})

	it("keeps the class's own mistakes when the login fails", func(w *world) {
		w.Set(spec{"vCPU": -1})
		w.SetSecret("password", "wrong")
		Expect(w.Open().Diagnose(w.Ctx)).To(And(drivertest.Mention("vCPU"), MatchError(spi.ErrUnauthenticated)))
	})
})

var _ = Describe("The check of a class's guest", func() {
	checkGuest := func(w *world) ([]string, error) {
		class := w.Open()
		return class.CheckGuest(w.Ctx, drivertest.Must(class.Resolve(w.Ctx, w.VDCID())).Template, nil)
	}

	it("accepts a script for the template", func(w *world) {
		Expect(checkGuest(w)).To(BeEmpty())
	})

	it("refuses the key join without a target cluster", func(w *world) {
		w.Set(spec{"join": "kubeadm"})
		Expect(checkGuest(w)).Error().To(drivertest.FailWith(codes.InvalidArgument, "cannot join nodes", "--target-kubeconfig"))
	})
})
