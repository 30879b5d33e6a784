package readcache_test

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
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// counter is a shared read that takes a second, and returns how many have begun.
type counter struct {
	readcache.Cache[string, int32]
	lifetime context.Context
	reads    atomic.Int32
	err      error
}

func (c *counter) read(ctx context.Context, maxAge time.Duration) (int32, error) {
	return c.Get(ctx, c.lifetime, "key", maxAge, func(ctx context.Context) (int32, error) {
		number := c.reads.Add(1)
		if err := errors.Join(rest.Sleep(ctx, time.Second), c.err); err != nil {
			return 0, err
		}
		return number, nil
	})
}

var _ = Describe("A shared read", func() {
	virtual.It("is reused until it is too old", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		Expect(c.read(ctx, time.Minute)).To(BeEquivalentTo(1))
		Expect(c.read(ctx, time.Minute)).To(BeEquivalentTo(1))
		time.Sleep(time.Minute)
		Expect(c.read(ctx, time.Minute)).To(BeEquivalentTo(2))
	})

	virtual.It("is fresh only if it began after the call, and then serves all who waited", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		go func() { _, _ = c.read(ctx, readcache.Fresh) }()
		synctest.Wait()

		var late sync.WaitGroup
		results := make([]int32, 5)
		for i := range results {
			late.Go(func() { results[i], _ = c.read(ctx, readcache.Fresh) })
		}
		late.Wait()
		Expect(results).To(HaveEach(int32(2)))
	})

	virtual.It("survives the caller who started it", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		impatient, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		Expect(c.read(impatient, readcache.Forever)).Error().To(MatchError(context.DeadlineExceeded))
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(1))
	})

	virtual.It("keeps no failure", func(ctx context.Context) {
		c := &counter{lifetime: ctx, err: rest.ErrRejected}
		Expect(c.read(ctx, readcache.Forever)).Error().To(MatchError(rest.ErrRejected))
		c.err = nil
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(2))
	})

	virtual.It("is not served once a change has overtaken it", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		go func() { _, _ = c.read(ctx, readcache.Forever) }()
		synctest.Wait()
		c.ForgetAll()
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(2))
	})
})

var _ = Describe("A kept result", func() {
	virtual.It("is forgotten only if it is the one that is meant", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(1))
		c.ForgetIf("key", func(kept int32) bool { return kept == 7 })
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(1))
		c.ForgetIf("key", func(kept int32) bool { return kept == 1 })
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(2))
	})

	virtual.It("is dropped after the retention, but only when another read begins", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(1))
		time.Sleep(readcache.Retention)
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(1))
		Expect(c.Get(ctx, ctx, "other", readcache.Fresh, func(context.Context) (int32, error) { return 9, nil })).To(BeEquivalentTo(9))
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(2))
	})

	virtual.It("does not exist in a transient cache", func(ctx context.Context) {
		c := &counter{lifetime: ctx}
		c.Transient = true
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(1))
		Expect(c.read(ctx, readcache.Forever)).To(BeEquivalentTo(2))
	})
})
