package driver_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

var _ = Describe("Doubtful input", func() {
	it("is named on the class and by check alike, and still makes a VM", func(w *world) {
		w.set(spec{"zone": 1.3})
		w.setSecret("userData", "#!/bin/sh\njoin <<BOOTSTRAP_TOKN>>\n", "proxy_url", "proxy:3128")
		report, err := w.driver.Check(w.ctx, w.class, w.secret)
		Expect(err).NotTo(HaveOccurred())
		for _, part := range []string{"providerSpec.zone is a number", `did you mean "proxyURL"`, "unknown placeholder <<BOOTSTRAP_TOKN>>", "holds no <<BOOTSTRAP_TOKEN>>"} {
			Expect(report.Warnings).To(ContainElement(ContainSubstring(part)))
			Expect(driver.PreflightOffline(w.class, w.secret)).To(ContainElement(And(HaveField("Result", driver.Warn), HaveField("Message", ContainSubstring(part)))))
		}
		Expect(w.create("worker")).To(Succeed())
	})
})
