package owner_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func ownerWith(self identity.Identity) owner.Owner {
	return owner.Owner{Namespace: "shoot", Cluster: "dev", Self: self}
}

var (
	us   = ownerWith(identity.Identity{ID: "aaaa"})
	twin = ownerWith(identity.Identity{ID: "bbbb"})
	// successor has taken over us.
	successor = ownerWith(identity.Identity{ID: "cccc", Former: []string{"aaaa"}})
	// anonymous marks things as the first release did, and upgraded has inherited those marks.
	anonymous = ownerWith(identity.Identity{Anonymous: true})
	upgraded  = ownerWith(identity.Identity{ID: "dddd", Inherited: []string{"shoot/dev"}})
	// renamed is us under another providerSpec.cluster.
	renamed = owner.Owner{Namespace: "shoot", Cluster: "dev2", Self: us.Self}
)

var _ = Describe("A mark", func() {
	DescribeTable("counts alike in a vApp's description, a VM's description and metadata", func(maker, reader owner.Owner, owned bool) {
		Expect(reader.Made(&spi.VApp{Description: maker.VAppMark()})).To(Equal(owned))
		Expect(reader.Describes(&spi.VM{Description: maker.VMMark("worker")}, "worker")).To(Equal(owned))
		Expect(reader.Tagged("vm-1", maker.Tags("worker", "vm-1"))).To(Equal(owned))
	},
		Entry("for its maker", us, us, true),
		Entry("for a cluster that has taken its maker over", us, successor, true),
		Entry("without an ID, for a cluster that has inherited such marks", anonymous, upgraded, true),
		Entry("without an ID, for a controller without a target cluster", anonymous, anonymous, true),
		Entry("not for another cluster of the same name", us, twin, false),
		Entry("not under another providerSpec.cluster", us, renamed, false),
		Entry("not for the cluster that was taken over", successor, us, false),
		Entry("not without an ID, for a cluster that has inherited nothing", anonymous, us, false),
		Entry("not with an ID, for a controller without a target cluster", us, anonymous, false),
	)

	DescribeTable("is read from a description", func(description, name, id string) {
		gotName, gotID := owner.ParseMark(description)
		Expect([]string{gotName, gotID}).To(Equal([]string{name, id}))
	},
		Entry("of a vApp", us.VAppMark(), "shoot/dev", "aaaa"),
		Entry("of a VM", us.VMMark("worker"), "shoot/dev", "aaaa"),
		Entry("without an ID", anonymous.VMMark("worker"), "shoot/dev", ""),
		Entry("with notes around it", "Ask Kim.\n"+us.VMMark("worker")+" Do not stop.", "shoot/dev", "aaaa"),
		Entry("with quotes in the name", owner.Owner{Namespace: "shoot", Cluster: `a" id=x\`}.VAppMark(), `shoot/a" id=x\`, ""),
		Entry("that has none", `owner="shoot/dev" id=aaaa`, "", ""),
	)

	It("does not describe a Machine whose name only begins alike", func() {
		Expect(us.Describes(&spi.VM{Description: us.VMMark("worker-10")}, "worker-1")).To(BeFalse())
	})
})

var _ = DescribeTable("The VM named worker", func(description string, metadata map[string]string, want owner.Ownership) {
	Expect(us.OwnershipOf("worker", &spi.VM{ID: "vm-1", Name: "worker", Description: description}, metadata)).To(Equal(want))
},
	Entry("is ours by its description before it is tagged", us.VMMark("worker"), nil, owner.Ours),
	Entry("is ours by its metadata after its description was edited", "notes", us.Tags("worker", "vm-1"), owner.Ours),
	Entry("is not ours if it is a copy, whatever its description says", us.VMMark("worker"), us.Tags("worker", "vm-2"), owner.Theirs),
	Entry("is not ours if another Machine has claimed it", us.VMMark("worker"), us.Tags("other", "vm-1"), owner.Theirs),
	Entry("is not ours if another cluster has described it", twin.VMMark("worker"), nil, owner.Theirs),
	Entry("is unmarked if it only has the name", "notes", map[string]string{"team": "a"}, owner.Unmarked),
)

var _ = It("An untagged VM with our description but another name is a copy", func() {
	Expect(us.OwnershipOf("worker", &spi.VM{Name: "worker-copy", Description: us.VMMark("worker")}, nil)).To(Equal(owner.Theirs))
})

var _ = It("Lookalikes are only the VMs of other clusters with our name, and the listing stays as it is", func() {
	listed := []spi.ListedVM{
		{ID: "ours", Metadata: us.Tags("a", "ours")},
		{ID: "twin's", Metadata: twin.Tags("a", "twin's")},
		{ID: "copy", Metadata: twin.Tags("a", "twin's")},
		{ID: "renamed", Metadata: renamed.Tags("a", "renamed")},
		{ID: "hand-made"},
	}
	before := slices.Clone(listed)
	Expect(us.Lookalikes(listed)).To(ConsistOf(HaveField("ID", "twin's")))
	Expect(listed).To(Equal(before))
})

var _ = DescribeTable("A VM is our standby", func(maker owner.Owner, value string, want bool) {
	metadata := maker.Tags("standby-a", "vm-1")
	metadata[owner.KeyStandby] = value
	Expect(us.IsStandby("vm-1", metadata)).To(Equal(want))
},
	Entry("while it is ready", us, owner.ShapePrefix+"0123", true),
	Entry("while it is being removed", us, owner.Retired, true),
	Entry("not once it is claimed", us, owner.Claimed, false),
	Entry("not if it never was one", us, "", false),
	Entry("not if another cluster has made it", twin, owner.ShapePrefix+"0123", false),
)

var _ = Describe("The name of a single vApp", func() {
	It("leads back to its Machine, but only for its owner", func() {
		machine, derived := us.MachineOfSingleVApp(us.SingleVAppName("worker-a"))
		Expect(derived).To(BeTrue())
		Expect(machine).To(Equal("worker-a"))
		_, derived = renamed.MachineOfSingleVApp(us.SingleVAppName("worker-a"))
		Expect(derived).To(BeFalse())
	})

	It("stays when the cluster gets an ID", func() {
		Expect(upgraded.SingleVAppName("worker")).To(Equal(anonymous.SingleVAppName("worker")))
	})
})

var _ = Describe("The name of a rule", func() {
	long := strings.Repeat("p", 60)

	It("stays through an upgrade and a take-over", func() {
		Expect(upgraded.RuleName("pool")).To(Equal(anonymous.RuleName("pool")))
		Expect(successor.RuleName("pool")).To(Equal(us.RuleName("pool")))
	})

	It("differs between two clusters, and between two pools whose names are cut to the same", func() {
		Expect(us.RuleName("pool")).NotTo(Equal(twin.RuleName("pool")))
		for _, maker := range []owner.Owner{us, anonymous} {
			Expect(maker.RuleName(long + "a")).To(And(HavePrefix(long+"-"), Not(Equal(maker.RuleName(long+"b")))))
		}
	})

	DescribeTable("shows whose the rule is", func(reader owner.Owner, name string, knownPools []string, want bool) {
		Expect(owner.OwnsRuleName(reader.Self, name, knownPools)).To(Equal(want))
	},
		Entry("our own", us, us.RuleName("my-pool"), nil, true),
		Entry("one that was taken over", successor, us.RuleName("pool"), nil, true),
		Entry("one that was inherited", upgraded, anonymous.RuleName("my-pool"), nil, true),
		Entry("an inherited one of a known long pool", upgraded, anonymous.RuleName(long+"a"), []string{long + "a"}, true),
		Entry("any, without a target cluster", anonymous, us.RuleName("pool"), nil, true),
		Entry("not another cluster's", twin, us.RuleName("pool"), nil, false),
		Entry("not one without an ID that was not inherited", us, anonymous.RuleName("pool"), nil, false),
		Entry("not one that a person has named", us, "databases", nil, false),
	)
})

var _ = Describe("The advice on a take-over", func() {
	It("names each ID, and the owner for marks without one", func() {
		Expect(us.HowToTakeOver("bbbb", "")).To(HaveSuffix("take-over=bbbb/aaaa,shoot/dev/aaaa'"))
	})

	It("offers no command without a target cluster", func() {
		Expect(anonymous.HowToTakeOver("bbbb")).To(And(ContainSubstring("cannot take them over"), Not(ContainSubstring("kubectl"))))
	})
})
