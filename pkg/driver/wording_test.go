package driver_test

import (
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// finding returns the outcome of one of the checks before a create.
func (w *world) finding(check string) (found driver.Finding) {
	GinkgoHelper()
	Expect(w.driver.Preflight(w.ctx, w.class, w.secret, 1)).To(ContainElement(HaveField("Check", check), &found))
	return found
}

var _ = Describe("The words of a failure", func() {
	const (
		vdcHint, poolHint, noHint = "free capacity in the VDC", "static pool, or use ipMode DHCP", ""
		powerOnRoute              = "POST /api/vApp/vm-{id}/power/action/powerOn"
	)

	DescribeTable("in a power-on task decide the code and the hint", func(status int, minorCode, message string, code codes.Code, hint string) {
		inWorld(vcdsim.Config{}, func(w *world) {
			w.fault(vcdsim.Fault{Path: "powerOn", Effect: vcdsim.FailTask, Status: status, MinorCode: minorCode, Message: message})
			err := w.create("worker")
			Expect(err).To(failWith(code, hint))
			for _, other := range []string{vdcHint, poolHint} {
				if other != hint {
					Expect(err).NotTo(MatchError(ContainSubstring(other)))
				}
			}
			Expect(w.Stats().ByRoute[powerOnRoute]).To(BeNumerically("<=", 2))
			if code == codes.ResourceExhausted {
				w.expectNothingLeft()
			}
		})
	},
		// These are vSphere's words, from vmware/vic#4513 and #7750, NVIDIA's vGPU guide and other products that drive vSphere.
		Entry("memory in the pool", 500, "", "The available Memory resources in the parent resource pool are insufficient for the operation.", codes.ResourceExhausted, vdcHint),
		Entry("CPU in the pool", 500, "", "The amount of CPU resource available in the parent resource pool is insufficient for the operation.", codes.ResourceExhausted, vdcHint),
		Entry("graphics in the pool", 500, "", "The amount of graphics resource available in the parent resource pool is insufficient for the operation.", codes.ResourceExhausted, noHint),
		Entry("a host's memory", 500, "", "The host does not have sufficient memory resources to satisfy the reservation.", codes.ResourceExhausted, noHint),
		Entry("a host's cores", 500, "", "Insufficient capacity on each physical CPU.", codes.ResourceExhausted, noHint),
		Entry("failover", 500, "", "Insufficient resources to satisfy configured failover level for vSphere HA.", codes.ResourceExhausted, noHint),
		Entry("failover, in other words", 500, "", "Insufficient configured resources to satisfy the desired vSphere HA failover level", codes.ResourceExhausted, noHint),
		Entry("a datastore", 500, "", "Insufficient disk space on datastore 'local'.", codes.ResourceExhausted, noHint),
		Entry("no host", 500, "", "No host is compatible with the virtual machine.", codes.ResourceExhausted, noHint),

		// These are VCD's, from the recordings of astratto/vcloud-rest and vmware/terraform-provider-vcd#49, #474 and #605.
		Entry("the storage quota", 400, "", "The requested operation will exceed the VDC's storage quota.", codes.ResourceExhausted, vdcHint),
		Entry("the static pool", 400, "", "There are insufficient IP addresses to complete operation.", codes.ResourceExhausted, poolHint),
		Entry("a hidden reason", 500, "", "Unable to perform this action. Contact your cloud administrator.", codes.FailedPrecondition, noHint),
		Entry("refused IOPS", 400, "", `Requested disk iops 0 for virtual machine "vm" exceeds maximum allowed iops 3,501`, codes.FailedPrecondition, noHint),

		// These are made up, to try the edges of the patterns.
		Entry("vSphere's words in quotes", 500, "", `vCenter said "The host does not have enough memory."`, codes.ResourceExhausted, noHint),
		Entry("a quota that is not the VDC's", 400, "", "The user has reached the running VM quota.", codes.ResourceExhausted, noHint),
		Entry("a limit for one VM", 400, "VM_LIMITS_SOFT_VIOLATION", "The IOPS exceed the limit.", codes.FailedPrecondition, noHint),
		Entry("missing privileges", 500, "", "The privileges are insufficient.", codes.FailedPrecondition, noHint),
		Entry("a datastore named quota", 500, "", "Datastore 'the quota store' is not accessible.", codes.FailedPrecondition, noHint),
		Entry("a bare name", 400, "DUPLICATE_NAME", "The VCD entity quota already exists.", codes.FailedPrecondition, noHint),
	)

	it("lead to the static pool when a network has only DHCP", func(w *world) {
		w.AddNetwork(vcdsim.NetworkConfig{Name: "dhcp-only", DHCP: true})
		w.set(spec{"networkName": "dhcp-only"})
		Expect(w.create("worker")).To(And(failWith(codes.ResourceExhausted, poolHint), Not(MatchError(ContainSubstring(vdcHint)))))
	})

	it("start no consolidation because of a VM's name", func(w *world) {
		w.fault(vcdsim.Fault{Path: "reconfigureVm", Effect: vcdsim.Refuse, Status: 400, Message: `VM "consolidator" has an invalid size.`})
		Expect(w.create("consolidator")).To(failWith(codes.FailedPrecondition, "invalid size"))
		Expect(w.Stats().ByRoute).NotTo(HaveKey(ContainSubstring("consolidate")))
	})

	it("keep a check from blaming a name when VCD is down", func(w *world) {
		w.fault(vcdsim.Fault{Path: "/api/network/", Effect: vcdsim.Refuse, Status: 503})
		Expect(w.finding("networks")).To(And(HaveField("Result", driver.Fail), HaveField("Advice", "run the check again once VCD answers")))
	})
})
