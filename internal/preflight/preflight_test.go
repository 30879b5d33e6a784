package preflight_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/preflight"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func run(w *world, machines int) []finding.Finding {
	return preflight.Run(w.Ctx, w.Classes, w.Class, w.Secret, machines, 0)
}

func checksOf(findings []finding.Finding) (checks []string) {
	for _, f := range findings {
		checks = append(checks, f.Check)
	}
	return checks
}

func haveFinding(check string, result finding.Result, words string) types.GomegaMatcher {
	return ContainElement(And(HaveField("Check", check), HaveField("Result", result), HaveField("Message", ContainSubstring(words))))
}

var _ = Describe("A run of the checks", func() {
	it("passes each for a sound class, in order, and changes nothing", func(w *world) {
		findings := run(w, 1)
		Expect(checksOf(findings)).To(HaveExactElements("spec", "secret", "user data", "tls", "api version", "login", "vdc", "template", "networks",
			"policies", "size", "addresses", "quota", "owner", "lease", "guest", "rights", "cpi and csi"))
		Expect(findings).To(HaveEach(And(HaveField("Result", finding.Pass), HaveField("Message", Not(BeEmpty())), HaveField("Advice", BeEmpty()))))
		Expect(w.VApps()).To(BeEmpty())
	})

	it("asks VCD nothing more after one failed login", func(w *world) {
		w.SetSecret("password", "wrong")
		findings := run(w, 1)
		Expect(findings).To(haveFinding("login", finding.Fail, ""))
		Expect(checksOf(findings)).To(HaveExactElements("spec", "secret", "user data", "tls", "api version", "login", "cpi and csi"))
		Expect(w.Stats().FailedLogins).To(Equal(1))
	})

	it("does not blame TLS for a VCD that is in maintenance", func(w *world) {
		w.Refuse("/api/versions", 503)
		findings := run(w, 1)
		Expect(findings).To(And(haveFinding("tls", finding.Pass, ""), haveFinding("availability", finding.Fail, "HTTP 503")))
		Expect(checksOf(findings)).NotTo(ContainElement("login"))
	})

	it("goes on without a VDC with the checks that need none", func(w *world) {
		w.SetSecret("vdc", "unknown")
		findings := run(w, 1)
		Expect(findings).To(And(haveFinding("vdc", finding.Fail, "unknown"), haveFinding("template", finding.Pass, ""), haveFinding("rights", finding.Pass, "")))
		Expect(checksOf(findings)).NotTo(ContainElement(BeElementOf("networks", "quota", "owner")))
	})

	DescribeTable("finds", func(prepare func(*world), check string, result finding.Result, words string) {
		drivertest.Run(vcdsim.Config{}, func(w *world) {
			prepare(w)
			findings := run(w, 3)
			Expect(findings).To(haveFinding(check, result, words))
			Expect(findings).To(HaveEach(Or(HaveField("Result", finding.Pass), HaveField("Advice", Not(BeEmpty())))))
		})
	},
		Entry("a certificate that is not verified", func(w *world) { w.SetSecret("insecure", "true") }, "tls", finding.Warn, "not verified"),
		Entry("an unknown template", func(w *world) { w.Set(spec{"vAppTemplateName": "unknown"}) }, "template", finding.Fail, "vAppTemplateName"),
		Entry("a disk below the template's", func(w *world) { w.Set(spec{"disk": 5}) }, "size", finding.Fail, "providerSpec.disk"),
		Entry("a nodeTemplate with a larger disk", func(w *world) {
			w.Class.NodeTemplate = &v1alpha1.NodeTemplate{Capacity: corev1.ResourceList{"ephemeral-storage": resource.MustParse("51Gi")}}
		}, "size", finding.Warn, "ephemeral-storage"),
		Entry("just enough room", func(w *world) { w.SetQuota(vcdsim.Quota{CPUs: 12}) }, "quota", finding.Pass, "room for 3"),
		Entry("room for too few", func(w *world) { w.SetQuota(vcdsim.Quota{CPUs: 11}) }, "quota", finding.Warn, "room for 2"),
		Entry("room for none", func(w *world) { w.SetQuota(vcdsim.Quota{CPUs: 3}) }, "quota", finding.Fail, "room for 0"),
		Entry("room for none, where a standby may be claimed", func(w *world) {
			w.SetQuota(vcdsim.Quota{CPUs: 3})
			w.Set(spec{"standby": 1})
		}, "quota", finding.Warn, "room for 0"),
		Entry("another cluster of the same name", func(w *world) { w.Twin().Create("twin") }, "owner", finding.Warn, `such as "twin"`),
		Entry("no other cluster in this one's own VMs", func(w *world) {
			w.Create("worker")
			w.Restart(nil)
		}, "owner", finding.Pass, ""),
		Entry("the cap on leases in a single vApp", func(w *world) {
			w.SetMaxLease(time.Hour)
			w.Set(spec{"vAppName": nil})
			w.Create("worker")
		}, "lease", finding.Warn, "after 1h"),
		Entry("a right that every class needs", func(w *world) { w.Revoke(vcdsim.RightDelete) }, "rights", finding.Fail, "vApp: Delete"),
		Entry("a right that only rules need", func(w *world) {
			w.Revoke(vcdsim.RightAffinity)
			w.Set(spec{"antiAffinity": "preferred"})
		}, "rights", finding.Warn, "Affinity Edit"),
		Entry("no fault in a right that the class does not use", func(w *world) { w.Revoke(vcdsim.RightAffinity) }, "rights", finding.Pass, ""),
		Entry("another class of the cluster in another vApp", func(w *world) {
			other := w.Class.DeepCopy()
			other.Name = "large"
			w.Cluster.Classes = append(w.Cluster.Classes, other)
			w.Set(spec{"vAppName": "other"})
		}, "cpi and csi", finding.Warn, `class "large"`),
	)

	it("points to the user's role, and not to the class, when VCD refuses a look-up", func(w *world) {
		w.Refuse("/api/network/", 403)
		Expect(run(w, 1)).To(ContainElement(And(HaveField("Check", "networks"), HaveField("Result", finding.Fail), HaveField("Advice", ContainSubstring("role")))))
	})
})

var _ = it("The offline checks look at the Secret only if there is one", func(w *world) {
	Expect(checksOf(preflight.Offline(w.Class, nil))).To(HaveExactElements("spec", "cpi and csi"))
	w.Set(spec{"vCPU": -1})
	Expect(preflight.Offline(w.Class, &corev1.Secret{})).To(And(haveFinding("spec", finding.Fail, "vCPU"), haveFinding("secret", finding.Fail, "secretRef")))
})

var _ = Describe("The controller's short check", func() {
	check := func(w *world) (preflight.Report, error) {
		return preflight.Check(w.Ctx, w.Classes, nil, w.Class, w.Secret)
	}

	it("says as whom and where, without the password", func(w *world) {
		report := drivertest.Must(check(w))
		Expect(report.Summary).To(And(ContainSubstring(`as "gardener"`), ContainSubstring(`VDC "workers"`), Not(ContainSubstring(vcdsim.Password))))
		Expect(report.Warnings).To(BeEmpty())
	})

	it("keeps its warnings beside an error", func(w *world) {
		w.SetSecret("insecure", "true")
		w.Set(spec{"networkName": "unknown"})
		report, err := check(w)
		Expect(err).To(drivertest.Mention("providerSpec.networkName"))
		Expect(report).To(And(HaveField("Summary", BeEmpty()), HaveField("Warnings", ConsistOf(ContainSubstring("insecure")))))
	})

	it("works while the target cluster is down, and then takes no vApp for another cluster's", func(w *world) {
		w.Twin().Create("twin")
		w.Class.Namespace = "other"
		Expect(check(w)).To(HaveField("Warnings", ConsistOf(ContainSubstring("another cluster"))))
		w.LoseTarget()
		Expect(check(w)).To(HaveField("Warnings", BeEmpty()))
	})
})

var _ = Describe("The checks of a class with an endpoint", func() {
	withPort := func(port int) spec { return spec{"endpoint": spec{"name": "api", "port": port}} }

	it("cover its gateway", func(w *world) {
		w.Set(withPort(6443))
		Expect(run(w, 1)).To(And(HaveEach(HaveField("Result", finding.Pass)), haveFinding("gateway", finding.Pass, vcdsim.Gateway), haveFinding("endpoint", finding.Pass, `"api"`)))
		w.SetLoadBalancing(false)
		Expect(run(w, 1)).To(haveFinding("load balancer", finding.Fail, "not enabled"))
	})

	it("find another class that asks for it differently", func(w *world) {
		w.Set(withPort(6443))
		other := w.Class.DeepCopy()
		other.Name = "other"
		w.Cluster.Classes = append(w.Cluster.Classes, other)
		w.Set(withPort(443))
		Expect(run(w, 1)).To(haveFinding("endpoint", finding.Fail, "differ in endpoint.port"))
	})
})
