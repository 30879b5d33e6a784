package rest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

var _ = Describe("The throttle", func() {
	// passed lets 100 requests of that length try at once, and counts those that have begun within 2.5 s.
	passed := func(ctx context.Context, t *throttle, length time.Duration) int32 {
		ctx, cancel := context.WithTimeout(ctx, 2550*time.Millisecond)
		defer cancel()
		var (
			all   sync.WaitGroup
			count atomic.Int32
		)
		for range 100 {
			all.Go(func() {
				if t.acquire(ctx) == nil {
					count.Add(1)
					time.Sleep(length)
					t.release()
				}
			})
		}
		all.Wait()
		Expect(t.inFlight).To(BeEmpty())
		return count.Load()
	}

	virtual.It("caps the requests in flight", func(ctx context.Context) {
		Expect(passed(ctx, newThrottle(4, 1000), time.Second)).To(BeEquivalentTo(3 * 4))
	})

	virtual.It("caps their rate, after a burst", func(ctx context.Context) {
		Expect(passed(ctx, newThrottle(100, 10), 0)).To(BeEquivalentTo(20 + 25))
	})
})
