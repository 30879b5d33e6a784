package rest_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("Retry", func() {
	// failFor returns an attempt that fails until the time has passed.
	failFor := func(d time.Duration, err error) func() error {
		until := time.Now().Add(d)
		return func() error {
			if time.Now().Before(until) {
				return err
			}
			return nil
		}
	}

	virtual.It("waits for as long as VCD is busy", func(ctx context.Context) {
		Expect(rest.RetryVoid(ctx, failFor(time.Hour, rest.ErrBusy))).To(Succeed())
	})

	virtual.It("outlasts a short outage, but not a long one", func(ctx context.Context) {
		Expect(rest.RetryVoid(ctx, failFor(29*time.Second, rest.ErrUnavailable))).To(Succeed())
		Expect(rest.RetryVoid(ctx, failFor(40*time.Second, rest.ErrUnavailable))).To(MatchError(rest.ErrUnavailable))
	})

	virtual.It("does not retry what an inner Retry has given up on", func(ctx context.Context) {
		attempt := failFor(40*time.Second, rest.ErrUnavailable)
		Expect(rest.RetryVoid(ctx, func() error { return rest.RetryVoid(ctx, attempt) })).To(MatchError(rest.ErrUnavailable))
	})

	virtual.It("does not retry a refusal, or an error that is marked", func(ctx context.Context) {
		for _, err := range []error{rest.ErrRejected, rest.ErrForbidden, rest.ErrExhausted, rest.ErrUnauthenticated, rest.NoRetry(rest.ErrBusy)} {
			Expect(rest.RetryVoid(ctx, failFor(time.Millisecond, err))).To(MatchError(err))
		}
	})

	virtual.It("names the last failure when the caller gives up", func(ctx context.Context) {
		brief, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		err := rest.RetryVoid(brief, failFor(time.Hour, rest.Errorf(rest.ErrBusy, "a backup is running")))
		Expect(err).To(failWith(context.DeadlineExceeded, "a backup is running"))
	})

	it("waits for as long as a Retry-After header asks", func(ctx context.Context, w *world) {
		w.fault(vcdsim.Fault{Path: "/api/versions", Count: 1, Effect: vcdsim.Refuse, Status: 429, Header: map[string]string{"Retry-After": "45"}})
		began := time.Now()
		Expect(w.Login(ctx)).Error().NotTo(HaveOccurred())
		Expect(time.Since(began)).To(BeNumerically(">=", 45*time.Second))
	})
})
