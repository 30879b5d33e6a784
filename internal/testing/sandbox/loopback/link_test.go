package loopback_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
)

var _ = Describe("A reserved port", func() {
	It("takes a server again and again, and is given to no one else in between", func(ctx context.Context) {
		// With this many ports, one that was not really reserved would be handed out twice.
		const count = 100
		reserved := map[string]bool{}
		for range count {
			port, err := loopback.Reserve()
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(port.Release)
			reserved[port.Address()] = true
		}
		Expect(reserved).To(HaveLen(count))
		listen := func(address string) string {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
			Expect(err).NotTo(HaveOccurred())
			defer listener.Close()
			return listener.Addr().String()
		}

		for address := range reserved {
			Expect([]string{listen(address), listen(address)}).To(HaveEach(address))
		}
		for range 10 * count {
			Expect(reserved).NotTo(HaveKey(listen(loopback.Host + ":0")))
		}
	})
})

var _ = Describe("A link", func() {
	It("drops and refuses connections while it is cut", func(ctx context.Context) {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		DeferCleanup(server.Close)
		link, err := loopback.NewLink(server.Listener.Addr().String())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(link.Close)
		url := "http://" + link.Address()
		live, err := new(net.Dialer).DialContext(ctx, "tcp", link.Address())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(live.Close)
		Expect(loopback.Answers(ctx, server.Client(), url)).To(BeTrue())

		link.Cut()

		Expect(live.SetDeadline(time.Now().Add(10 * time.Second))).To(Succeed())
		Expect(io.ReadAll(live)).To(BeEmpty())
		Expect(new(net.Dialer).DialContext(ctx, "tcp", link.Address())).Error().To(MatchError(syscall.ECONNREFUSED))
		Expect(loopback.Answers(ctx, server.Client(), server.URL)).To(BeTrue())

		Expect(link.Restore()).To(Succeed())
		Expect(loopback.Answers(ctx, server.Client(), url)).To(BeTrue())
	})
})
