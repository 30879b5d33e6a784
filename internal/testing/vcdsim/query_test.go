package vcdsim_test

import (
	"net/http"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("The query service", func() {
	DescribeTable("filters",
		func(filter string, want []string, params ...string) {
			world(vcdsim.Config{}, func(t *tenant) {
				must(t.AddVM(vcdsim.VM{Name: "web-1", Status: "POWERED_ON", Metadata: map[string]string{"example.org/owner": "a b"}}))
				must(t.AddVM(vcdsim.VM{Name: "web-2", VDC: vcdsim.OtherVDC}))
				must(t.AddVM(vcdsim.VM{Name: "db (a,b); c+d"}))
				Expect(t.listed(filter, params...)).To(ConsistOf(want))
			})
		},
		Entry("in any case", "name==WEB-1", []string{"web-1"}),
		Entry("by the whole value", "name==web", nil),
		Entry("with a wildcard", "name==w*-*", []string{"web-1", "web-2"}),
		Entry("by inequality", "name!=web*", []string{"db (a,b); c+d"}),
		Entry("with AND before OR", "name==web-1,name==web-2;status==POWERED_OFF", []string{"web-1", "web-2"}),
		Entry("with parentheses", "(name==web-1,name==web-2);status==POWERED_OFF", []string{"web-2"}),
		Entry("with escapes", `name==db \(a\,b\)\; c+d`, []string{"db (a,b); c+d"}),
		Entry("with encoded values", "name=="+url.QueryEscape(`db \(a\,b\)\; c+d`), []string{"db (a,b); c+d"}, "filterEncoded=true"),
		Entry("by metadata", "metadata:example.org/owner==STRING:a b", []string{"web-1"}),
		Entry("by the type of metadata", "metadata:example.org/owner==NUMBER:*", nil),
	)

	It("matches references by their UUID", in(func(t *tenant) {
		a := must(t.AddVM(vcdsim.VM{Name: "a"}))
		b := must(t.AddVM(vcdsim.VM{Name: "b", VDC: vcdsim.OtherVDC}))
		Expect(t.listed("vdc==" + t.vdc)).To(ConsistOf("a"))
		Expect(t.listed("id==" + a.ID + ",id==" + b.ID + ",href==" + t.href("a"))).To(ConsistOf("a", "b"))
		Expect(t.listed("id==" + a.ID + ",name==b")).To(ConsistOf("a", "b"))
		Expect(t.listed("id==" + a.ID + ";name==b")).To(BeEmpty())
	}))

	It("returns only the fields asked for", in(func(t *tenant) {
		must(t.AddVM(vcdsim.VM{Name: "a", Metadata: map[string]string{"wanted": "1", "other": "2"}}))
		Expect(t.query("vm", "name==a", "fields=name,metadata:wanted").VMRecord).To(ConsistOf(And(
			HaveField("HREF", t.href("a")), HaveField("Name", "a"), HaveField("Status", ""),
			HaveField("MetaData.MetadataEntry", ConsistOf(HaveField("Key", "wanted"))),
		)))
	}))

	It("pages, with links and a cap", in(func(t *tenant) {
		names := numbered(130)
		for _, name := range names {
			must(t.AddVM(vcdsim.VM{Name: name}))
		}
		Expect(t.listed("name==vm*", "sortAsc=name")).To(Equal(names[:25]))

		first := t.query("vm", "name==vm*", "sortDesc=name", "pageSize=500")
		Expect(first).To(And(HaveField("PageSize", 128), HaveField("Total", 130.0)))
		last := parse[types.QueryResultRecordsType](t.get(types.LinkList(first.Link).ForType(types.MimeQueryRecords, "nextPage").HREF))
		Expect(last.VMRecord).To(HaveExactElements(HaveField("Name", names[1]), HaveField("Name", names[0])))
		Expect(last.Link).To(BeEmpty())
		Expect(t.get(queryURL("vm", "name==vm*", "page=7"))).To(refused(http.StatusBadRequest, "less or equal to 6"))

		t.SetMaxPageSize(10)
		Expect(t.listed("name==vm*", "sortAsc=name", "pageSize=128", "page=2")).To(Equal(names[10:20]))
	}))

	It("reports several tasks at once", in(func(t *tenant) {
		a, b := t.vm("a"), t.vm("b")
		ended, running := t.await(t.power(a, "powerOn")), parse[types.Task](t.power(b, "powerOn"))
		Expect(t.query("task", "id=="+ended.ID+",id=="+running.ID).TaskRecord).To(ConsistOf(
			And(HaveField("HREF", ended.HREF), HaveField("Status", "success"), HaveField("Object", a)),
			And(HaveField("HREF", running.HREF), HaveField("Status", "running"), HaveField("ObjectName", "b")),
		))
	}))
})
