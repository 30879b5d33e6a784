package vcdsim_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = DescribeTable("A request that no correct client sends is refused and recorded",
	func(status int, words string, request func(t *tenant, vApp string) response) {
		lawlessWorld(vcdsim.Config{}, func(t *tenant) {
			vApp := t.vApp("app")
			t.done(t.clone(vApp, "vm"))
			before := t.VMs()

			reply := request(t, vApp)
			Expect(reply).To(refused(status, "[ "+reply.Header.Get("X-VMWARE-VCLOUD-REQUEST-ID")+" ] "))
			Expect(t.Violations()).To(ConsistOf(ContainSubstring(words)))
			Expect(t.VMs()).To(Equal(before))
			Expect(t.Stats().RunningTasks).To(BeZero())
		})
	},
	Entry("an unknown route", 404, "/nothing", func(t *tenant, vApp string) response { return t.get(vApp + "/nothing") }),
	Entry("an unknown parameter", 400, "no query parameters", func(t *tenant, vApp string) response { return t.delete(vApp + "?force=true") }),
	Entry("no API version", 406, "accept header", func(t *tenant, vApp string) response {
		return t.with("Accept", "application/*+xml").get(vApp)
	}),
	Entry("a version that is not on offer", 406, "accept header", func(t *tenant, vApp string) response {
		return t.with("Accept", "application/*+xml;version=99.0").get(vApp)
	}),
	Entry("the wrong content type", 415, "media type", func(t *tenant, vApp string) response {
		return t.send(http.MethodPost, vApp+"/action/recomposeVApp", "vm", `<RecomposeVAppParams`+namespaces+`/>`)
	}),
	Entry("a body where none belongs", 400, "no request body", func(t *tenant, _ string) response {
		return t.send(http.MethodPost, t.href("vm")+"/power/action/powerOn", "vm", `<Vm/>`)
	}),
	Entry("malformed XML", 400, "malformed XML", func(t *tenant, vApp string) response { return t.recompose(vApp, stayOff, "<Description>") }),
	Entry("no namespace", 400, "root element", func(t *tenant, vApp string) response {
		return t.send(http.MethodPost, vApp+"/action/recomposeVApp", "recomposeVAppParams", `<RecomposeVAppParams/>`)
	}),
	Entry("an element in the wrong namespace", 400, "ovf:Info is missing", func(t *tenant, vApp string) response {
		return t.recompose(vApp, stayOff, strings.Replace(t.item("new", connection(vcdsim.Network, "POOL")), "ovf:Info", "Info", 1))
	}),
	Entry("elements out of order", 400, "Description is out of order", func(t *tenant, vApp string) response {
		return t.recompose(vApp, stayOff, t.item("new", "")+"<Description/>")
	}),
	Entry("a misspelt attribute", 400, "unexpected attribute poweron", func(t *tenant, vApp string) response {
		return t.recompose(vApp, ` poweron="false"`, "")
	}),
	Entry("an attribute without its namespace", 400, "unexpected attribute key", func(t *tenant, _ string) response {
		return t.putHardware(t.href("vm"), strings.Replace(t.hardwareWith(t.href("vm"), "k", "v"), "vmw:key", "key", 1))
	}),
	Entry("text for a number", 400, "many", func(t *tenant, _ string) response { return t.reconfigure("vm", spec("<NumCpus>many</NumCpus>")) }),
	Entry("an unknown address mode", 400, "allocation mode", func(t *tenant, vApp string) response {
		return t.recompose(vApp, stayOff, t.item("good", "")+t.item("bad", connection(vcdsim.Network, "pool")))
	}),
	Entry("a hardware section without items", 400, "must list", func(t *tenant, _ string) response {
		return t.putHardware(t.href("vm"), `<ovf:VirtualHardwareSection`+namespaces+`><ovf:Info/></ovf:VirtualHardwareSection>`)
	}),
	Entry("a disk list without the root disk", 400, "root disk", func(t *tenant, _ string) response { return t.reconfigure("vm", disks("")) }),
	Entry("a smaller disk", 400, "cannot be reduced", func(t *tenant, _ string) response { return t.reconfigure("vm", disks("", 1024)) }),
	Entry("an unknown query type", 400, "colour", querying("colour", "")),
	Entry("an unknown filter field", 400, "description", querying("vm", "description==x")),
	Entry("an unescaped parenthesis", 400, "Invalid filter", querying("vm", "name==a(b)")),
	Entry("an encoded but unescaped comma", 400, "unescaped ,", querying("vm", "name==a%2Cb", "filterEncoded=true")),
	Entry("an untyped metadata value", 400, "its type", querying("vm", "metadata:k==v")),
	Entry("an unknown query parameter", 400, "pagesize", querying("vm", "", "pagesize=5")),
	Entry("an unknown field", 400, "colour", querying("vm", "", "fields=name,colour")),
	Entry("an unknown sort field", 400, "colour", querying("vm", "", "sortAsc=colour")),
	Entry("nine metadata fields", 400, "8 metadata fields", querying("vm", "", "fields=name"+strings.Repeat(",metadata:k", 9))),
)

func querying(kind, filter string, params ...string) func(*tenant, string) response {
	return func(t *tenant, _ string) response { return t.get(queryURL(kind, filter, params...)) }
}
