package vcdsim_test

import (
	"net/http"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func policiesURL(vdc string) string {
	return host + "/cloudapi/2.0.0/vdcs/urn:vcloud:vdc:" + path.Base(vdc) + "/computePolicies"
}

func placedBy(policy string) string {
	return `<ComputePolicy><VmPlacementPolicy href="` + policy + `"/></ComputePolicy>`
}

// cloneWith asks for a VM with a placement policy, in a new vApp of the same name.
func (t *tenant) cloneWith(name, policy string) response {
	item := strings.Replace(t.item(name, ""), "</SourcedItem>", placedBy(policy)+"</SourcedItem>", 1)
	return t.recompose(t.vApp(name), stayOff, item)
}

var _ = Describe("A vGPU policy", func() {
	t4 := vcdsim.PolicyConfig{Name: "t4"}

	It("is named by its URN or its URL, and reported with the VM", in(func(t *tenant) {
		urn := t.AddGPUPolicy(t4)
		t.done(t.cloneWith("a", urn))
		reported := parse[types.Vm](t.get(t.href("a"))).ComputePolicy
		Expect(reported.VmPlacementPolicy).To(And(HaveField("ID", urn), HaveField("Name", "t4")))
		Expect(reported.VmSizingPolicy.Name).To(Equal(vcdsim.DefaultComputePolicy))

		t.done(t.cloneWith("b", reported.VmPlacementPolicy.HREF))
		Expect(t.VMs()).To(HaveEach(HaveField("GPUPolicy", "t4")))
	}))

	It("is neither listed nor accepted in a VDC that does not have it", in(func(t *tenant) {
		urn := t.AddGPUPolicy(t4)
		t.vdc = t.query("orgVdc", "name=="+vcdsim.OtherVDC).OrgVdcRecord[0].HREF
		Expect(t.get(policiesURL(t.vdc)).Body).To(And(ContainSubstring(`"resultTotal":1,`), Not(ContainSubstring(`"isVgpuPolicy":true`))))
		Expect(t.cloneWith("a", urn)).To(refused(http.StatusBadRequest, "is not assigned to VDC"))
		Expect(t.VMs()).To(BeEmpty())
	}))

	It("is listed in pages, and with no other parameter", func() {
		lawlessWorld(vcdsim.Config{}, func(t *tenant) {
			Expect(t.get(policiesURL(t.vdc) + "?page=2&pageSize=1").Body).To(And(ContainSubstring(vcdsim.GPUPolicy), ContainSubstring(`"pageCount":4`)))
			Expect(t.get(policiesURL(t.vdc) + "?page=9").Body).To(ContainSubstring(`"values":[]`))
			Expect(t.Violations()).To(BeEmpty())
			Expect(t.get(policiesURL(t.vdc) + "?filter=name==t4")).To(refused(http.StatusBadRequest, "not simulated"))
		})
	})

	It("gives a clone the sizes that it fixes, and keeps it to them", in(func(t *tenant) {
		t.done(t.cloneWith("a", t.AddGPUPolicy(vcdsim.PolicyConfig{Name: "sized", CPUs: 8})))
		Expect(t.reconfigure("a", spec(`<NumCpus>16</NumCpus>`))).To(refused(http.StatusBadRequest, "compute policy"))
		t.done(t.reconfigure("a", spec(`<MemoryResourceMb><Configured>4096</Configured></MemoryResourceMb>`)))
		Expect(t.truth("a")).To(And(HaveField("CPUs", 8), HaveField("MemoryMiB", int64(4096)), HaveField("GPUPolicy", "sized")))
	}))

	It("goes when a stopped VM is given a ComputePolicy without it", in(func(t *tenant) {
		t.done(t.cloneWith("a", t.AddGPUPolicy(t4)))
		t.done(t.power(t.href("a"), "powerOn"))
		Expect(t.reconfigure("a", `<ComputePolicy/>`)).To(refused(http.StatusBadRequest, "while it is powered on"))
		t.done(t.undeploy(t.href("a")))
		t.done(t.reconfigure("a", `<ComputePolicy/>`))
		Expect(t.truth("a").GPUPolicy).To(BeEmpty())
	}))

	It("must be repeated in a reconfigure, under that switch", under(vcdsim.Switches{ReconfigureResetsPolicies: true}, func(t *tenant) {
		urn := t.AddGPUPolicy(t4)
		t.done(t.cloneWith("a", urn))
		t.done(t.setExtraConfig(t.href("a"), "key", "value"))
		t.done(t.reconfigure("a", placedBy(urn)))
		Expect(t.truth("a").GPUPolicy).To(Equal("t4"))
		t.done(t.reconfigure("a", ""))
		Expect(t.truth("a").GPUPolicy).To(BeEmpty())
	}))

	It("fails a power-on task if its vGPU needs MMIO space that the VM lacks", in(func(t *tenant) {
		t.done(t.cloneWith("a", t.AddGPUPolicy(vcdsim.PolicyConfig{Name: "large", MMIOGiB: 128})))
		Expect(t.await(t.power(t.href("a"), "powerOn"))).To(failed("could not map the memory"))
	}))

	It("fails a power-on task while no GPU is free", in(func(t *tenant) {
		urn := t.AddGPUPolicy(t4)
		t.SetFreeGPUs("t4", 1)
		t.done(t.cloneWith("a", urn))
		t.done(t.cloneWith("b", urn))
		t.done(t.power(t.href("a"), "powerOn"))
		Expect(t.await(t.power(t.href("b"), "powerOn"))).To(failed("NO_FEASIBLE_PLACEMENT_SOLUTION"))
		t.done(t.power(t.vm("plain"), "powerOn"))

		t.done(t.undeploy(t.href("a")))
		t.done(t.power(t.href("b"), "powerOn"))
	}))
})
