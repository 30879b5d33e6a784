package driver_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A VM's host", func() {
	it("comes from the administrators' record, where the user may read that", func(w *world) {
		w.setSecret("username", vcdsim.AdminUser, "password", vcdsim.AdminPassword)
		Expect(w.create("worker")).To(Succeed())
		Expect(w.driver.Locations(w.ctx, w.class, w.secret)).To(HaveKeyWithValue("worker", HaveField("Host", Not(BeEmpty()))))
	})

	it("is asked for only once by a tenant, who still learns the rest", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		for range 3 {
			Expect(w.driver.Locations(w.ctx, w.class, w.secret)).To(HaveKeyWithValue("worker", And(HaveField("Host", BeEmpty()), HaveField("VApp", sharedVApp))))
			time.Sleep(time.Minute)
		}
		Expect(w.Stats().ByRoute).To(HaveKeyWithValue("GET /api/query?type=adminVM", 1))
	})
})
