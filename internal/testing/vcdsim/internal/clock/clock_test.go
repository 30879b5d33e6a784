package clock_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/clock"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestClock(t *testing.T) { virtual.RunSpecs(t, "The clock") }

var _ = Describe("A clock", func() {
	virtual.It("runs work that takes no time when the lock is released, and other work when it is due", func(context.Context) {
		c, ran := clock.New(1, 0, nil), make(chan string, 2)
		c.Lock()
		c.After(time.Minute, func() { ran <- "later" })
		c.After(0, func() { ran <- "at once" })
		Expect(ran).NotTo(Receive())
		c.Unlock()
		Expect(ran).To(Receive(Equal("at once")))

		began := time.Now()
		Expect(<-ran).To(Equal("later"))
		Expect(time.Since(began)).To(Equal(time.Minute))
	})

	virtual.It("divides a sleep by the speed, and ends sleeps and work when it stops", func(ctx context.Context) {
		c, began, ran := clock.New(60, 0, nil), time.Now(), make(chan struct{})
		Expect(c.Sleep(ctx, time.Minute)).To(BeTrue())
		Expect(time.Since(began)).To(Equal(time.Second))

		c.Lock()
		c.After(time.Minute, func() { close(ran) })
		c.Unlock()
		time.AfterFunc(time.Second, c.Stop)
		Expect(c.Sleep(ctx, time.Hour)).To(BeFalse())
		time.Sleep(time.Hour)
		Expect(ran).NotTo(BeClosed())
	})
})
