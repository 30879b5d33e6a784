package spi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

// counter is a shared read that takes a second, and returns how many have begun.
type counter struct {
	shared[string, int32]
	pool  *Pool
	reads atomic.Int32
	err   error
}

func (c *counter) read(ctx context.Context, maxAge time.Duration) (int32, error) {
	return c.get(ctx, c.pool, "key", maxAge, func(ctx context.Context) (int32, error) {
		number := c.reads.Add(1)
		if err := errors.Join(sleep(ctx, time.Second), c.err); err != nil {
			return 0, err
		}
		return number, nil
	})
}

var _ = Describe("A shared read", func() {
	virtual.It("is reused until it is too old", func(ctx context.Context) {
		c := &counter{pool: NewPool(ctx, Options{})}
		Expect(c.read(ctx, time.Minute)).To(BeEquivalentTo(1))
		Expect(c.read(ctx, time.Minute)).To(BeEquivalentTo(1))
		time.Sleep(time.Minute)
		Expect(c.read(ctx, time.Minute)).To(BeEquivalentTo(2))
	})

	virtual.It("is fresh only if it began after the call, and then serves all who waited", func(ctx context.Context) {
		c := &counter{pool: NewPool(ctx, Options{})}
		go func() { _, _ = c.read(ctx, fresh) }()
		synctest.Wait()

		var late sync.WaitGroup
		results := make([]int32, 5)
		for i := range results {
			late.Go(func() { results[i], _ = c.read(ctx, fresh) })
		}
		late.Wait()
		Expect(results).To(HaveEach(int32(2)))
	})

	virtual.It("survives the caller who started it", func(ctx context.Context) {
		c := &counter{pool: NewPool(ctx, Options{})}
		impatient, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		Expect(c.read(impatient, forever)).Error().To(MatchError(context.DeadlineExceeded))
		Expect(c.read(ctx, forever)).To(BeEquivalentTo(1))
	})

	virtual.It("keeps no failure", func(ctx context.Context) {
		c := &counter{pool: NewPool(ctx, Options{}), err: ErrRejected}
		Expect(c.read(ctx, forever)).Error().To(MatchError(ErrRejected))
		c.err = nil
		Expect(c.read(ctx, forever)).To(BeEquivalentTo(2))
	})

	virtual.It("is not served once a change has overtaken it", func(ctx context.Context) {
		c := &counter{pool: NewPool(ctx, Options{})}
		go func() { _, _ = c.read(ctx, forever) }()
		synctest.Wait()
		c.forgetAll()
		Expect(c.read(ctx, forever)).To(BeEquivalentTo(2))
	})
})
