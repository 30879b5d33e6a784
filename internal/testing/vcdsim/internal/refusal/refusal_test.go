package refusal_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestRefusal(t *testing.T) { virtual.RunSpecs(t, "Refusals") }

var _ = Describe("A refusal", func() {
	It("is a violation only if the request is invalid in any state", func() {
		Expect(refusal.Invalid("bad").Violation).To(BeTrue())
		Expect(refusal.BadRequest("busy").Violation).To(BeFalse())
		Expect(refusal.Forbidden("VAPP_VIEW", "id").Violation).To(BeFalse())
	})

	It("is sent with its codes, after the ID of the request", func() {
		Expect(string(refusal.DuplicateName("a").Element("r1").Document())).To(ContainSubstring(
			`<Error majorErrorCode="400" message="[ r1 ] The VCD entity a already exists." minorErrorCode="DUPLICATE_NAME"/>`))
	})
})
