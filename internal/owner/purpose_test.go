package owner_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("A mark with a purpose", func() {
	const uid = "0c5a1e1e-7f55-4d0b-9d63-3f1c2b8e4a10"
	web := owner.Purpose{Use: owner.UseService, Key: uid, Part: "65535/TCP", Name: "shop/web"}
	cluster := func(name string, self identity.Identity) owner.Owner {
		return owner.Owner{Namespace: "prod", Cluster: name, Self: self}
	}
	first, anonymous := identity.Identity{ID: "1111"}, identity.Identity{Anonymous: true}

	It("has the stored format, and is read back also after a person has written around it", func() {
		mark := cluster("a", first).Mark(web)
		Expect(mark).To(Equal(`vcd.gardener.cloud/v1 owner="prod/a" id=1111 use=service key=` + uid + ` part=65535/TCP name=shop/web`))
		read, ours := cluster("a", first).PurposeOf("The shop. " + mark + " Ask the web team.")
		Expect(ours).To(BeTrue())
		Expect(read).To(Equal(web))
	})

	It("fits a description with the longest names, and loses only a part of the name", func() {
		longest := owner.Owner{Namespace: strings.Repeat("n", 63), Cluster: strings.Repeat("c", 63), Self: identity.Identity{ID: strings.Repeat("1", 16)}}
		long := web
		long.Name = strings.Repeat("s", 127)
		Expect(len(longest.Mark(long))).To(BeNumerically("<=", 256))
		read, ours := longest.PurposeOf(longest.Mark(long))
		Expect(ours).To(BeTrue())
		Expect([]string{read.Key, read.Part}).To(Equal([]string{web.Key, web.Part}))
	})

	DescribeTable("belongs",
		func(maker, reader owner.Owner, want bool) {
			_, ours := reader.PurposeOf(maker.Mark(web))
			Expect(ours).To(Equal(want))
		},
		Entry("not to a twin", cluster("a", first), cluster("a", identity.Identity{ID: "2222"}), false),
		Entry("to its cluster under another name", cluster("a", first), cluster("b", first), true),
		Entry("to a cluster that took it over", cluster("a", first), cluster("a", identity.Identity{ID: "2222", Former: []string{"1111"}}), true),
		Entry("not to a cluster without an ID, if it has one", cluster("a", first), cluster("a", anonymous), false),
		Entry("without an ID, to a cluster of its name that has none", cluster("a", anonymous), cluster("a", anonymous), true),
		Entry("without an ID, not to a cluster of another name", cluster("a", anonymous), cluster("b", anonymous), false),
		Entry("without an ID, not to a cluster that has not inherited it", cluster("a", anonymous), cluster("a", first), false),
		Entry("to the owner of a unique name, whatever its ID", cluster("a", first), owner.Owner{Namespace: "prod", Cluster: "a", UniqueName: true}, true),
		Entry("not to the owner of another unique name", cluster("a", first), owner.Owner{Namespace: "prod", Cluster: "b", UniqueName: true}, false),
	)

	It("binds an endpoint, and nothing else, to its namespace", func() {
		endpoint, maker := owner.Purpose{Use: owner.UseEndpoint, Key: "api"}, cluster("a", first)
		neighbour := owner.Owner{Namespace: "pro", Cluster: "a", Self: first}
		owns := func(reader owner.Owner, p owner.Purpose) bool {
			_, ours := reader.PurposeOf(maker.Mark(p))
			return ours
		}
		Expect(owns(neighbour, endpoint)).To(BeFalse())
		Expect(owns(neighbour, web)).To(BeTrue())
		Expect(owns(cluster("b", first), endpoint)).To(BeTrue())
	})

	It("is not found in the mark of a VM, and does not make a vApp one for VMs", func() {
		a := cluster("a", first)
		_, found := owner.ParsePurpose(a.VMMark("worker"))
		Expect(found).To(BeFalse())
		Expect(a.Made(&spi.VApp{Description: a.VAppMark()})).To(BeTrue())
		Expect(a.Made(&spi.VApp{Description: a.Mark(owner.Purpose{Use: owner.UseRecord})})).To(BeFalse())
	})

	It("gives twins different names, which a take-over keeps", func() {
		suffix := cluster("a", first).Suffix("web")
		Expect(cluster("a", identity.Identity{ID: "2222"}).Suffix("web")).NotTo(Equal(suffix))
		Expect(cluster("a", identity.Identity{ID: "2222", Former: []string{"1111"}}).Suffix("web")).To(Equal(suffix))
	})
})
