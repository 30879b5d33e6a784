package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestGateway(t *testing.T) {
	virtual.RunSpecs(t, "Forwarding gateway")
}

// A gateway that was kinder than a real one would let the journeys with real guests pass for nothing.
var _ = Describe("A pool", func() {
	const a, b = "10.20.0.10:30000", "10.20.0.11:30000"
	client := netip.MustParseAddr("198.51.100.2")

	var (
		p    *pools
		pool vcdsim.Pool
		dead *sync.Map
	)
	// play gives the body a function that tells the pools of a change, and lets the monitors act on it.
	play := func(body func(apply func())) func() {
		return func() {
			virtual.Run(func(ctx context.Context) {
				dead = &sync.Map{}
				pool = vcdsim.Pool{ID: "1", Name: "web", Targets: []string{a, b}, Monitors: []string{tcp}, Algorithm: "ROUND_ROBIN", GracefulTimeout: 1}
				p = &pools{log: slog.New(slog.DiscardHandler), dial: func(_ context.Context, _, target string) (net.Conn, error) {
					if _, is := dead.Load(target); is {
						return nil, syscall.ECONNREFUSED
					}
					conn, _ := net.Pipe()
					return conn, nil
				}}
				ctx, stop := context.WithCancel(ctx)
				var monitors sync.WaitGroup
				defer monitors.Wait()
				defer stop()
				body(func() {
					p.follow(ctx, []vcdsim.LoadBalancer{{Pool: pool}}, &monitors)
					time.Sleep(time.Millisecond)
				})
			})
		}
	}
	open := func() route {
		GinkgoHelper()
		r, err := p.pick(pool, client)
		Expect(err).NotTo(HaveOccurred())
		return r
	}
	next := func(count int) (targets []string) {
		GinkgoHelper()
		for range count {
			r := open()
			r.done()
			targets = append(targets, r.target)
		}
		return targets
	}

	It("uses a new member only once its monitor has passed", play(func(apply func()) {
		dead.Store(b, true)
		apply()
		Expect(next(2)).To(HaveEach(a))

		dead.Delete(b)
		time.Sleep(time.Second)
		Expect(next(2)).To(ConsistOf(a, b))
	}))

	It("goes on sending to a member that has died until two checks have failed", play(func(apply func()) {
		apply()
		dead.Store(b, true)
		time.Sleep(19 * time.Second)
		Expect(next(2)).To(ConsistOf(a, b))

		time.Sleep(2 * time.Second)
		Expect(next(2)).To(HaveEach(a))
	}))

	It("sends to a dead member for ever if it has no monitor", play(func(apply func()) {
		pool.Monitors = nil
		dead.Store(b, true)
		apply()
		time.Sleep(time.Hour)
		Expect(next(2)).To(ConsistOf(a, b))
	}))

	It("cuts the connections of a member that has left, after the graceful timeout", play(func(apply func()) {
		apply()
		connection := open()
		Expect(connection.target).To(Equal(a))

		pool.Targets = []string{b}
		apply()
		Expect(next(2)).To(HaveEach(b))
		time.Sleep(59 * time.Second)
		Expect(connection.cut.Err()).To(Succeed())
		time.Sleep(time.Second)
		Expect(connection.cut.Err()).To(HaveOccurred())
	}))

	It("prefers the member with the fewest connections, or keeps a client with one member", play(func(apply func()) {
		pool.Algorithm = "LEAST_CONNECTIONS"
		apply()
		busy := open()
		Expect(next(3)).NotTo(ContainElement(busy.target))

		pool.Persistence = "CLIENT_IP"
		Expect(next(3)).To(HaveEach(open().target))
	}))
})
