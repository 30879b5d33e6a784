package vcdsim_test

import (
	"testing"
	"testing/synctest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// suiteT is what synctest needs, and Ginkgo does not hand out.
var suiteT *testing.T

func TestSimulator(t *testing.T) {
	suiteT = t
	RegisterFailHandler(Fail)
	RunSpecs(t, "VCD simulator")
}

// inVirtualTime runs body in a synctest bubble. A failed assertion must not
// call Ginkgo in there, so it travels out as a panic.
func inVirtualTime(body func()) {
	GinkgoHelper()
	var failure error
	synctest.Test(suiteT, func(*testing.T) { failure = InterceptGomegaFailure(body) })
	Expect(failure).NotTo(HaveOccurred())
}
