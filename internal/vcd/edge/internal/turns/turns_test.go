package turns_test

import (
	"context"
	"sync"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/turns"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("A queue", func() {
	virtual.It("serves urgent changes first, and each kind in the order of arrival", func(ctx context.Context) {
		var q turns.Queue
		first, err := q.Wait(ctx, false)
		Expect(err).NotTo(HaveOccurred())

		var served []string
		var waiters sync.WaitGroup
		for _, name := range []string{"a", "urgent b", "c", "urgent d"} {
			waiters.Go(func() {
				if turn, err := q.Wait(ctx, len(name) > 1); err == nil {
					served = append(served, name)
					turn.End(nil)
				}
			})
			synctest.Wait()
		}
		Expect(served).To(BeEmpty())
		first.End(nil)
		waiters.Wait()
		Expect(served).To(Equal([]string{"urgent b", "urgent d", "a", "c"}))
	})

	virtual.It("loses no turn to a waiter that gives up, even at the moment that it is served", func(ctx context.Context) {
		var q turns.Queue
		first, err := q.Wait(ctx, false)
		Expect(err).NotTo(HaveOccurred())
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		Expect(q.Wait(brief, false)).Error().To(And(MatchError(context.DeadlineExceeded), MatchError(ContainSubstring("behind 1 other"))))

		first.End(nil)
		Expect(q.Wait(brief, false)).Error().To(MatchError(context.DeadlineExceeded))
		Expect(q.Wait(ctx, false)).Error().NotTo(HaveOccurred())
	})

	virtual.It("rests after VCD has said that it is busy", func(ctx context.Context) {
		var q turns.Queue
		turn, err := q.Wait(ctx, false)
		Expect(err).NotTo(HaveOccurred())
		ended := time.Now()
		turn.End(rest.ErrBusy)
		Expect(q.Wait(ctx, false)).Error().NotTo(HaveOccurred())
		Expect(time.Now()).To(BeTemporally(">", ended))
	})
})
