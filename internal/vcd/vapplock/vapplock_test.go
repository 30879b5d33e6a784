package vapplock_test

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/vapplock"
)

var _ = Describe("The lock of a vApp", func() {
	lock := func(ctx context.Context, locks *vapplock.Locks[int32], vApp string) func() {
		GinkgoHelper()
		unlock, err := locks.Lock(ctx, vApp)
		Expect(err).NotTo(HaveOccurred())
		return unlock
	}

	virtual.It("has one holder at a time, and does not affect other vApps", func(ctx context.Context) {
		var locks vapplock.Locks[int32]
		began := time.Now()
		time.AfterFunc(time.Minute, lock(ctx, &locks, "a"))

		lock(ctx, &locks, "b")()
		Expect(time.Since(began)).To(BeZero())
		lock(ctx, &locks, "a")()
		Expect(time.Since(began)).To(Equal(time.Minute))
	})

	virtual.It("stays with its holder when a waiter gives up", func(ctx context.Context) {
		var locks vapplock.Locks[int32]
		defer lock(ctx, &locks, "a")()
		for range 2 {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			Expect(locks.Lock(brief, "a")).Error().To(MatchError(context.DeadlineExceeded))
			cancel()
		}
	})

	Describe("gives readers", func() {
		user, otherUser := &rest.Client{}, &rest.Client{}

		// readAll starts the readers one second apart while the lock is held for heldFor.
		// A read takes ten seconds. It returns the number of the read that each reader got.
		readAll := func(ctx context.Context, heldFor time.Duration, firstErr error, readers ...*rest.Client) []int32 {
			var (
				locks vapplock.Locks[int32]
				reads atomic.Int32
				all   sync.WaitGroup
			)
			time.AfterFunc(heldFor, lock(ctx, &locks, "a"))
			results := make([]int32, len(readers))
			for i, reader := range readers {
				all.Go(func() {
					results[i], _ = locks.Read(ctx, "a", reader, func() (int32, error) {
						time.Sleep(10 * time.Second)
						if number := reads.Add(1); number > 1 {
							return number, nil
						}
						return 1, firstErr
					})
				})
				time.Sleep(time.Second)
			}
			all.Wait()
			return results
		}

		virtual.It("one read if they have waited together", func(ctx context.Context) {
			Expect(readAll(ctx, time.Minute, nil, user, user, user)).To(Equal([]int32{1, 1, 1}))
		})

		virtual.It("no read that began before their call", func(ctx context.Context) {
			Expect(readAll(ctx, time.Millisecond, nil, user, user, user)).To(Equal([]int32{1, 2, 2}))
		})

		virtual.It("no read of another login", func(ctx context.Context) {
			Expect(readAll(ctx, time.Minute, nil, user, otherUser)).To(Equal([]int32{1, 2}))
		})

		virtual.It("no read that has failed", func(ctx context.Context) {
			Expect(readAll(ctx, time.Minute, rest.ErrUnavailable, user, user)).To(Equal([]int32{1, 2}))
		})
	})
})

var _ = DescribeTable("A recompose waits for the operations on VMs",
	func(result error, vApp string, operationTakes, wantWait time.Duration) {
		virtual.Run(func(ctx context.Context) {
			var operations vapplock.Operations
			operations.NoteResult(result)
			defer time.AfterFunc(operationTakes, operations.Begin(vApp)).Stop()

			began := time.Now()
			operations.WaitUntilQuiet(ctx, "a")
			Expect(time.Since(began)).To(BeNumerically("~", wantWait, 250*time.Millisecond))
		})
	},
	Entry("not while VCD has refused none", nil, "a", time.Minute, time.Duration(0)),
	Entry("not if VCD was busy with something else", rest.Errorf(rest.ErrBusy, "VAPP_DEPLOY"), "a", time.Minute, time.Duration(0)),
	Entry("once a recompose has blocked one", blocked, "a", time.Minute, time.Minute+time.Second),
	Entry("not in another vApp", blocked, "b", time.Minute, time.Second),
	Entry("not for ever", blocked, "a", time.Hour, 2*time.Minute),
)

var blocked = rest.Errorf(rest.ErrBusy, "the entity is busy completing an operation VDC_RECOMPOSE_VAPP")
