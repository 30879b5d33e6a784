package api_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/google/uuid"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Each property is checked on seeded random input in every test run, and
// without bounds by its fuzz target.

// specProperty: any bytes give either a spec that VCD could act on, or a message of bounded
// length; and always the same one.
func specProperty(g Gomega, raw []byte) (valid bool) {
	class := &v1alpha1.MachineClass{Provider: "VCD"}
	class.ProviderSpec.Raw = raw
	spec, err := api.DecodeProviderSpecFromMachineClass(class)
	again, errAgain := api.DecodeProviderSpecFromMachineClass(class)
	g.Expect(again).To(Equal(spec))
	g.Expect(fmt.Sprint(errAgain)).To(Equal(fmt.Sprint(err)))

	if err != nil {
		g.Expect(err.Error()).To(HavePrefix("providerSpec"))
		g.Expect(len(err.Error())).To(BeNumerically("<", 32<<10))
		return false
	}
	g.Expect([]string{spec.Cluster, spec.CatalogName, spec.VAppTemplateName, spec.NetworkName}).NotTo(ContainElement(""))
	g.Expect(spec.IPMode).To(BeElementOf(api.IPModePool, api.IPModeDHCP))
	g.Expect(spec.VCPU).To(BeNumerically(">=", 0))
	g.Expect(spec.RAMMiB == 0 || spec.RAMMiB >= 512 && spec.RAMMiB%4 == 0).To(BeTrue())
	g.Expect(spec.DiskMiB == 0 || spec.DiskMiB >= 1024).To(BeTrue())
	return true
}

// providerIDProperty: an ID is ours exactly if we would write it so, letter case aside.
func providerIDProperty(g Gomega, id string) {
	found, ours := api.ParseProviderID(id)
	g.Expect(ours).To(Equal(found != "" && api.ProviderID(found) == strings.ToLower(id)))
	if found != "" {
		g.Expect(uuid.Validate(found)).To(Succeed())
		back, ours := api.ParseProviderID(api.ProviderID(found))
		g.Expect(back).To(Equal(found))
		g.Expect(ours).To(BeTrue())
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var _ = Describe("On random input,", func() {
	random := func() *rand.Rand { return rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)) }

	It("a spec is usable or refused", func() {
		r, outcomes := random(), map[bool]int{}
		for range 2000 {
			spec := map[string]any{"cluster": "c", "catalogName": "c", "vAppTemplateName": "t", "networkName": "n"}
			for range r.IntN(3) {
				key := pick(r, "cluster", "CLUSTER", "ram", "Ram", "disk", "vCPU", "ipMode", "zone", "publicKey", "dataDisks", "additionalNetworks", "guest", "metadata", "x", "")
				spec[key] = pick[any](r, nil, "", " ", 0, -1, 4, 1024, 1e300, "8Gi", "0.001k", "dhcp", true, []int{1}, spec["x"], "\u200b", strings.Repeat("9", 400))
			}
			raw, err := json.Marshal(spec)
			Expect(err).NotTo(HaveOccurred())
			outcomes[specProperty(Default, raw)]++
		}
		Expect(outcomes).To(HaveLen(2), "both outcomes must occur")
	})

	It("a provider ID is ours or not", func() {
		r := random()
		for range 2000 {
			id := pick(r, "", "x", " ") + pick(r, "vmware-cloud-director://", "VMWARE-CLOUD-DIRECTOR://", "fptcloud://") +
				pick(r, "urn:vcloud:vm:", "urn:vcloud:vapp:", "", someUUID) + someUUID[:pick(r, 36, 36, 35)] + pick(r, "", "", "0", "\n")
			providerIDProperty(Default, id)
		}
	})
})

func FuzzProviderSpec(f *testing.F) {
	f.Add([]byte(`{"cluster": "c", "catalogName": "c", "vAppTemplateName": "t", "networkName": "n", "ram": "8Gi", "disk": 40, "vCPU": "2"}`))
	f.Add([]byte(`{"RAM": 8, "ram": [], "netwrok": null}`))
	f.Fuzz(func(t *testing.T, raw []byte) { specProperty(NewWithT(t), raw) })
}

func FuzzProviderID(f *testing.F) {
	f.Add(api.ProviderID(someUUID))
	f.Add("fptcloud://" + someUUID)
	f.Fuzz(func(t *testing.T, id string) { providerIDProperty(NewWithT(t), id) })
}
