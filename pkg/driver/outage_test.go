package driver_test

import (
	"net/http"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// foreignReply is an answer from something that stands in front of VCD.
func foreignReply(status int, body string) vcdsim.Fault {
	return vcdsim.Fault{Effect: vcdsim.Refuse, Status: status, Body: body, ContentType: "text/html"}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

var _ = Describe("On the way to VCD,", func() {
	DescribeTableSubtree("whatever answers", func(f vcdsim.Fault, cause string) {
		it("is named as the cause, and never read as a missing VM", func(w *world) {
			Expect(w.create("worker")).To(Succeed())
			w.fault(f)
			time.Sleep(time.Minute)
			for range 2 {
				Expect(w.status("worker")).Error().To(failWith(codes.Unavailable, cause))
				Expect(w.list()).Error().To(failWith(codes.Unavailable, cause))
				Expect(w.create("new")).To(failWith(codes.Unavailable, cause))
				Expect(w.delete("worker")).To(failWith(codes.Unavailable, cause))
				w.restart() // so that the login meets it too
			}

			w.ClearFaults()
			Expect(w.delete("worker")).To(Succeed())
			w.expectNothingLeft()
		})

		it("is ridden out if it passes soon", func(w *world) {
			f.Skip, f.Count = 20, 2
			w.fault(f)
			Expect(w.create("worker")).To(Succeed())
		})
	},
		Entry("a maintenance page", foreignReply(200, "<html><style>p {}</style><h1>Down for [maintenance</h1></html>"), `"Down for (maintenance"`),
		Entry("a load balancer", foreignReply(503, "<p>No server is available"), "503 Service Unavailable from something other than VCD's API"),
		Entry("a firewall", foreignReply(403, "Request blocked by policy"), "Request blocked by policy"),
		Entry("a wrong route", foreignReply(404, "default backend - 404"), "404 Not Found"),
		Entry("a proxy", foreignReply(407, "who are you"), "Proxy Authentication Required"),
		Entry("an empty success", foreignReply(200, ""), "no text"),
		Entry("a redirect", vcdsim.Fault{Effect: vcdsim.Refuse, Status: 302, Body: "x", Header: map[string]string{"Location": "https://sso.example.com/login?x"}}, "redirect to https://sso.example.com/login, which is not followed"),
		Entry("VCD's own failure", vcdsim.Fault{Effect: vcdsim.Refuse, Message: "Database ] is down"}, "Database ) is down"),
		Entry("a dropped connection", vcdsim.Fault{Effect: vcdsim.Drop}, "connection to vcd.example.com failed"),
		Entry("silence", vcdsim.Fault{Effect: vcdsim.Stall}, "got no answer from vcd.example.com"),
	)

	it("throttling is waited out, for as long as VCD asks", func(w *world) {
		w.fault(vcdsim.Fault{Path: "powerOn", Count: 20, Effect: vcdsim.Refuse, Status: 400, MinorCode: "OPERATION_LIMITS_EXCEEDED", Message: "The maximum number of simultaneous operations has been reached."})
		w.fault(vcdsim.Fault{Path: "metadata", Count: 3, Effect: vcdsim.Refuse, Status: 429, Body: "slow down", Header: map[string]string{"Retry-After": "60"}})
		began := time.Now()
		Expect(w.create("worker")).To(Succeed())
		Expect(time.Since(began)).To(BeNumerically(">", 5*time.Minute))
	})

	it("credentials go only to the configured host, whatever links say", func(w *world) {
		vcd := w.transport
		w.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			defer GinkgoRecover()
			Expect(req.URL.Host).To(Equal("vcd.example.com"))
			// The simulator builds its links from this.
			req.Host = "elsewhere.example.com"
			return vcd.RoundTrip(req)
		})
		w.restart()
		Expect(w.create("worker")).To(Succeed())
		Expect(w.list()).To(HaveLen(1))
		Expect(w.delete("worker")).To(Succeed())
	})

	it("a reply that echoes secrets is cleaned", func(w *world) {
		w.setSecret("userData", "#!/bin/sh\n"+strings.Repeat("secret ", 50))
		Expect(w.create("first")).To(Succeed())
		encoded := sentTo(w.vm("first"))
		w.fault(vcdsim.Fault{Method: "PUT", Effect: vcdsim.Refuse, Status: 400, Message: "Bad value " + encoded + " from " + vcdsim.Password})
		Expect(w.create("second")).To(failWith(codes.FailedPrecondition, "Bad value (redacted) from (redacted)"))
	})

	it("an endless reply is refused", func(w *world) {
		w.transport = roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 200, Body: endless{}}, nil
		})
		w.restart()
		Expect(w.create("worker")).To(failWith(codes.FailedPrecondition, "limit of 64 MiB"))
	})
})

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }
func (endless) Close() error               { return nil }

var _ = Describe("A task", func() {
	it("that outlasts the login is polled on, after one more login", func(w *world) {
		time.AfterFunc(30*time.Second, w.ExpireSessions)
		Expect(w.create("worker")).To(Succeed())
		Expect(w.Stats()).To(And(HaveField("Logins", 2), HaveField("Clones", 1)))
	})

	it("that outlasts a VCD outage is not started again", func(w *world) {
		time.AfterFunc(30*time.Second, func() { w.fault(foreignReply(503, "upgrade")) })
		time.AfterFunc(10*time.Minute, w.ClearFaults)
		Expect(w.create("worker")).To(Succeed())
		Expect(w.Stats().Clones).To(Equal(1))
	})

	for _, path := range []string{recompose, "powerOn"} {
		it("that never ends is named at the deadline: "+path, func(w *world) {
			w.fault(vcdsim.Fault{Path: path, Effect: vcdsim.HoldTask})
			Expect(w.create("worker")).To(And(failWith(codes.DeadlineExceeded), MatchError(MatchRegexp(`task [0-9a-f-]{36}`))))
			Expect(w.delete("worker")).NotTo(Succeed())
			w.ClearFaults()
			Expect(w.delete("worker")).To(Succeed())
			w.expectNothingLeft()
		})
	}

	it("that is aborted has failed", func(w *world) {
		w.fault(vcdsim.Fault{Path: "reconfigureVm", Effect: vcdsim.AbortTask})
		Expect(w.create("worker")).To(failWith(codes.Unavailable, `size VM "worker"`, "ended as aborted"))
		Expect(w.vm("worker").Boots).To(BeZero())
	})

	it("of somebody else's is waited for, on the vApp and on the VM", func(w *world) {
		Expect(w.create("first")).To(Succeed())
		Expect(w.Occupy(sharedVApp, 3*time.Minute)).To(Succeed())
		Expect(together(names(10), w.create)).To(BeEmpty())
		Expect(w.Occupy("first", 3*time.Minute)).To(Succeed())
		Expect(w.delete("first")).To(Succeed())
	})
})

var _ = Describe("Credentials", func() {
	it("can be rotated, and wrong ones never lock the account", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.SetPassword(vcdsim.User, "rotated-password")
		w.ExpireSessions()
		for range 240 {
			Expect(w.delete("worker")).To(failWith(codes.Unavailable, "Authentication failed"))
			time.Sleep(5 * time.Second)
		}
		Expect(w.Stats().FailedLogins).To(Equal(3))

		w.setSecret("password", "rotated-password")
		Expect(w.delete("worker")).To(Succeed())
	})

	it("that VCD comes to accept work again without any change", func(w *world) {
		w.setSecret("password", "tomorrow's")
		Expect(together(names(20), w.create)).To(HaveEach(failWith(codes.Unauthenticated)))
		Expect(w.Stats().FailedLogins).To(Equal(1))
		w.SetPassword(vcdsim.User, "tomorrow's")
		time.Sleep(time.Minute)
		Expect(w.create("worker-000")).To(Succeed())
	})

	it("of a service account are refused, since they work only once", func(w *world) {
		w.setSecret("apiToken", vcdsim.ServiceAccountToken)
		Expect(w.create("worker")).To(failWith(codes.Unauthenticated, "service account", "user's API token"))
		w.restart()
		Expect(w.create("worker")).To(failWith(codes.Unauthenticated, "invalid_grant", "service account"))
	})

	it("are not put on hold by an outage", func(w *world) {
		w.fault(vcdsim.Fault{Method: "POST", Path: "sessions", Effect: vcdsim.Refuse, Status: 503, Count: 3})
		Expect(w.create("worker")).To(Succeed())
	})
})
