package waiting_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
)

func TestWaiting(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Waiting")
}

var _ = Describe("A wait", func() {
	// since is 2030-01-31T18:00:00Z, in another zone and with a fraction of a second.
	since := time.Date(2030, 1, 31, 19, 0, 0, 999, time.FixedZone("CET", 3600))
	withDeadline := waiting.Wait{For: waiting.Capacity, Since: since, Deadline: since.Add(20 * time.Minute), Message: "The VDC is full."}
	withoutDeadline := waiting.Wait{For: waiting.Budget, Since: since, Message: "A pod may not be evicted."}

	DescribeTable("is stored in UTC and whole seconds, and is read back",
		func(wait waiting.Wait, stored string) {
			Expect(wait.Encode()).To(Equal(stored))

			read := waiting.Decode(stored)
			Expect(read).To(And(HaveField("For", wait.For), HaveField("Message", wait.Message)))
			Expect(read.Since).To(BeTemporally("==", wait.Since.Truncate(time.Second)))
			Expect(read.Deadline).To(BeTemporally("==", wait.Deadline.Truncate(time.Second)))
		},
		Entry("with a deadline", withDeadline, `{"for":"capacity","since":"2030-01-31T18:00:00Z","deadline":"2030-01-31T18:20:00Z","message":"The VDC is full."}`),
		Entry("without one", withoutDeadline, `{"for":"disruption_budget","since":"2030-01-31T18:00:00Z","message":"A pod may not be evicted."}`),
	)

	It("is shown with its times in UTC", func() {
		Expect(withDeadline.String()).To(Equal("The VDC is full. (since 2030-01-31T18:00:00Z, deadline 2030-01-31T18:20:00Z)"))
		Expect(withoutDeadline.String()).To(Equal("A pod may not be evicted. (since 2030-01-31T18:00:00Z, no deadline)"))
	})

	It("is read although a later release has added a reason and a member", func() {
		Expect(waiting.Decode(`{"for":"something_new","attempt":2}`)).To(HaveField("For", waiting.Reason("something_new")))
	})

	DescribeTable("is not read from an annotation that",
		func(annotation string) { Expect(waiting.Decode(annotation)).To(BeNil()) },
		Entry("is missing", ""),
		Entry("is not JSON", "capacity"),
		Entry("names no reason", `{"message":"The VDC is full."}`),
		Entry("holds no valid time", `{"for":"capacity","since":"yesterday"}`),
	)
})

var _ = DescribeTable("A reason keeps its stored value, and only those about GPUs apply to a running Machine",
	func(reason waiting.Reason, stored string, whileRunning bool) {
		Expect(string(reason)).To(Equal(stored))
		Expect(reason.WhileRunning()).To(Equal(whileRunning))
	},
	Entry(nil, waiting.Class, "class", false),
	Entry(nil, waiting.VCD, "vcd", false),
	Entry(nil, waiting.Shoot, "shoot", false),
	Entry(nil, waiting.Capacity, "capacity", false),
	Entry(nil, waiting.Creation, "creation", false),
	Entry(nil, waiting.VMwareTools, "vmware_tools", false),
	Entry(nil, waiting.Join, "join", false),
	Entry(nil, waiting.NodeReady, "node_ready", false),
	Entry(nil, waiting.GPU, "gpu", true),
	Entry(nil, waiting.MIGLayout, "mig_layout", true),
	Entry(nil, waiting.Hold, "hold", false),
	Entry(nil, waiting.Replacement, "replacement", false),
	Entry(nil, waiting.Drain, "drain", false),
	Entry(nil, waiting.Budget, "disruption_budget", false),
	Entry(nil, waiting.Deletion, "deletion", false),
)
