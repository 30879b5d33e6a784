package driver_test

import (
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("Logging in", func() {
	it("works with an API token", func(w *world) {
		w.setSecret("apiToken", vcdsim.APIToken+"\n", "username", "", "password", "")
		Expect(w.create("worker")).To(Succeed())
		Expect(w.delete("worker")).To(Succeed())
		Expect(w.Stats().Logins).To(Equal(1))
	})

	it("says that a stale API token was used, and the password ignored", func(w *world) {
		w.setSecret("apiToken", "revoked")
		Expect(w.create("worker")).To(failWith(codes.Unauthenticated, "apiToken was used and refused", "password is ignored"))
	})

	it("is repeated once when the login has expired", func(w *world) {
		Expect(w.create("first")).To(Succeed())
		time.Sleep(time.Hour)
		Expect(together(names(5), w.create)).To(BeEmpty())
		Expect(w.Stats().Logins).To(Equal(2))
	})

	It("uses a later API version when VCD no longer offers the oldest", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{MinAPIVersion: "38.0"}}, func(w *world) {
			Expect(w.create("worker")).To(Succeed())
			w.expectNode("worker")
		})
	})

	It("refuses a VCD that is too old", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{APIVersion: "36.3"}}, func(w *world) {
			Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "VCD 10.4 or later"))
		})
	})

	it("logs a line for each request at verbosity 4, and no secret at any", func(w *world) {
		for verbosity, linePerRequest := range map[int]bool{3: false, 4: true, 10: true} {
			log := gbytes.NewBuffer()
			w.logger = funcr.New(func(_, line string) { _, _ = io.WriteString(log, line+"\n") }, funcr.Options{Verbosity: verbosity})
			w.restart()
			before := w.Stats().Requests
			Expect(w.create("worker")).To(Succeed())
			encoded := sentTo(w.vm("worker"))
			Expect(w.delete("worker")).To(Succeed())

			text, want := string(log.Contents()), 0
			if linePerRequest {
				want = w.Stats().Requests - before
			}
			Expect(strings.Count(text, `"VCD request"`)).To(Equal(want))
			Expect(text).NotTo(Or(ContainSubstring(vcdsim.Password), ContainSubstring("0123456789abcdef"), ContainSubstring(encoded)))
		}
	})

	Describe("over HTTPS", func() {
		var (
			w      *world
			server *vcdsim.Server
		)
		BeforeEach(func() {
			sim := vcdsim.New(vcdsim.Config{Speed: math.Inf(1)})
			DeferCleanup(sim.Close)
			var err error
			server, err = sim.Serve()
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(server.Close)

			w = newWorld(context.Background(), sim, namespace)
			DeferCleanup(func() { w.kill() })
			w.transport = nil
			w.restart()
			w.setSecret("url", server.URL+"/tenant/acme/vdcs")
		})

		It("refuses an unknown CA before it sends credentials", func() {
			Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "certificate", "caBundle"))
			Expect(w.Stats().Requests).To(BeZero())
		})

		It("trusts the Secret's CA for a whole life", func() {
			w.setSecret("caBundle", string(server.CAPEM))
			Expect(w.create("worker")).To(Succeed())
			Expect(w.list()).To(HaveLen(1))
			Expect(w.delete("worker")).To(Succeed())
		})

		It("skips verification if told to, and warns", func() {
			w.setSecret("insecure", "true")
			Expect(w.driver.Check(w.ctx, w.class, w.secret)).To(HaveField("Warnings", ConsistOf(ContainSubstring("not verified"))))
		})

		It("sends everything through the Secret's proxy", func() {
			var tunnels atomic.Int32
			proxy := httptest.NewServer(tunnelTo(strings.TrimPrefix(server.URL, "https://"), &tunnels))
			DeferCleanup(proxy.Close)
			// Nothing listens on this port, so a request that bypassed the proxy would fail.
			closed := httptest.NewServer(nil)
			closed.Close()
			w.setSecret("url", closed.Listener.Addr().String(), "caBundle", string(server.CAPEM), "proxyURL", proxy.URL)

			Expect(w.create("worker")).To(Succeed())
			Expect(w.delete("worker")).To(Succeed())
			Expect(tunnels.Load()).To(BeNumerically(">", 0))
		})
	})
})

// tunnelTo is a proxy that answers every CONNECT with a tunnel to one address.
func tunnelTo(address string, tunnels *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		tunnels.Add(1)
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
		Expect(err).NotTo(HaveOccurred())
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		Expect(err).NotTo(HaveOccurred())
		defer near.Close()

		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}
}
