package record_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func sampleSite() record.Site {
	return record.Site{Host: "https://vcd.example.com", Org: "acme", VDC: "Workers ", VDCID: "ab12", VApp: "dev", Cluster: "dev", User: "kim", UserID: "u1", Identity: "aaaa"}
}

var _ = Describe("A placement", func() {
	machineWith := func(text string) *v1alpha1.Machine {
		return &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "worker", Annotations: map[string]string{api.AnnotationPlacement: text}}}
	}

	It("is read back as it was made", func() {
		made := record.NewPlacement("worker", sampleSite(), true)
		made.VMID, made.HandedOver = "vm-1", true
		Expect(record.PlacementOf(machineWith(made.Encode()))).To(Equal(&made))
	})

	It("is not changed by what an earlier reader has done to it", func() {
		made := record.NewPlacement("worker", sampleSite(), true)
		for range 3 {
			read, err := record.PlacementOf(machineWith(made.Encode()))
			Expect(read, err).To(Equal(&made))
			read.VApp = "edited"
		}
	})

	It("is absent from a Machine without the annotation, or with another Machine's", func() {
		others := record.NewPlacement("other", sampleSite(), true)
		Expect(record.PlacementOf(&v1alpha1.Machine{})).To(BeNil())
		Expect(record.PlacementOf(machineWith(others.Encode()))).To(BeNil())
	})

	DescribeTable("is refused, and not taken for absent", func(text string) {
		_, err := record.PlacementOf(machineWith(text))
		Expect(err).To(MatchError(ContainSubstring(api.AnnotationPlacement)))
		code, _ := problem.CodeOf(err)
		Expect(code).To(Equal(codes.InvalidArgument))
	},
		Entry("if it is empty", ""),
		Entry("if it is cut short", `{"version":1,"machine":"worker"`),
		Entry("if it is of a later version", `{"version":2,"machine":"worker","vdcID":"ab12","vApp":"dev"}`),
		Entry("if it has no VDC", `{"version":1,"machine":"worker","vApp":"dev"}`),
		Entry("if it has no vApp", `{"version":1,"machine":"worker","vdcID":"ab12"}`),
	)

	It("was written on an object that is no younger than it", func() {
		p := record.NewPlacement("worker", sampleSite(), true)
		createdAfter := func(d time.Duration) *metav1.ObjectMeta {
			return &metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(p.Time.Add(d))}
		}
		Expect(p.WrittenOn(createdAfter(-time.Hour))).To(BeTrue())
		Expect(p.WrittenOn(createdAfter(0))).To(BeTrue())
		Expect(p.WrittenOn(createdAfter(time.Second))).To(BeFalse())
		Expect((*record.Placement)(nil).WrittenOn(createdAfter(-time.Hour))).To(BeFalse())
	})

	It("is a claim only if it names a VM", func() {
		Expect((&record.Placement{VMID: "vm-1"}).IsClaim()).To(BeTrue())
		Expect((&record.Placement{}).IsClaim()).To(BeFalse())
		Expect((*record.Placement)(nil).IsClaim()).To(BeFalse())
	})
})

var _ = Describe("A site", func() {
	DescribeTable("is in the VDC that a class names", func(nameOrID string, want bool) {
		Expect(sampleSite().InVDC(nameOrID)).To(Equal(want))
	},
		Entry("in another case, and without VCD's white space", "workers", true),
		Entry("by its URN", "urn:vcloud:vdc:AB12", true),
		Entry("not by a longer name", "workers-b", false),
	)

	DescribeTable("is the same entry of a ledger as another", func(vApp string, change func(*record.Site), want bool) {
		one := sampleSite()
		one.VApp = vApp
		other := one
		change(&other)
		Expect(one.Is(other)).To(Equal(want))
		Expect(other.Is(one)).To(Equal(want))
	},
		Entry("whatever the address, the user and the case", "dev", func(s *record.Site) { s.Host, s.User, s.VApp = "https://new.example.com", "lee", "DEV" }, true),
		Entry("whatever the cluster, for a shared vApp", "dev", func(s *record.Site) { s.Cluster = "dev2" }, true),
		Entry("not for the single vApps of another cluster", "", func(s *record.Site) { s.Cluster = "dev2" }, false),
		Entry("not in another VDC", "dev", func(s *record.Site) { s.VDCID = "cd34" }, false),
		Entry("not if only one stands for the whole VDC", "dev", func(s *record.Site) { s.VApp = "" }, false),
	)

	It("names its vApp in a message, unless it stands for the whole VDC", func() {
		at := sampleSite()
		Expect(at.String()).To(And(HavePrefix(`vApp "dev" in VDC`), HaveSuffix(at.Host)))
		at.VApp = ""
		Expect(at.String()).To(HavePrefix("VDC "))
	})
})

var _ = Describe("The ledgers of vApps and standbys", func() {
	classWith := func(key, text string) *v1alpha1.MachineClass {
		return &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: text}}}
	}
	sites := []record.Site{sampleSite(), {VDCID: "cd34", Cluster: "dev"}}
	standbys := []record.Standby{{Placement: record.NewPlacement("standby-a", sampleSite(), true), Shape: "v1:01"}}

	It("are read back as they were written", func() {
		Expect(record.VAppsOf(classWith(api.AnnotationVApps, record.EncodeVApps(sites)))).To(Equal(sites))
		Expect(record.StandbysOf(classWith(api.AnnotationStandbys, record.EncodeStandbys(standbys)))).To(Equal(standbys))
	})

	It("have no text while they have no entry, so that the annotation can be removed", func() {
		Expect(record.EncodeVApps([]record.Site{}) + record.EncodeStandbys([]record.Standby{})).To(BeEmpty())
		Expect(record.VAppsOf(classWith(api.AnnotationVApps, ""))).To(BeEmpty())
		Expect(record.StandbysOf(&v1alpha1.MachineClass{})).To(BeEmpty())
	})

	DescribeTable("are refused", func(text string) {
		Expect(record.VAppsOf(classWith(api.AnnotationVApps, text))).Error().To(MatchError(ContainSubstring(api.AnnotationVApps)))
		Expect(record.StandbysOf(classWith(api.AnnotationStandbys, text))).Error().To(MatchError(ContainSubstring(api.AnnotationStandbys)))
	},
		Entry("if they are no JSON", "dev"),
		Entry("if they have no version", "{}"),
		Entry("if they are of a later version", `{"version":2}`),
	)

	It("of all classes leave out only the one that cannot be read", func() {
		Expect(record.VAppsOfAll([]*v1alpha1.MachineClass{
			classWith(api.AnnotationVApps, record.EncodeVApps(sites[:1])),
			classWith(api.AnnotationVApps, "edited"),
			classWith(api.AnnotationVApps, record.EncodeVApps(sites[1:])),
		})).To(Equal(sites))
	})

	It("know a standby by its whole name", func() {
		Expect(record.HasStandby(standbys, "standby-a")).To(BeTrue())
		Expect(record.HasStandby(standbys, "standby")).To(BeFalse())
	})
})
