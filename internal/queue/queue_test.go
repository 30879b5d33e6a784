package queue_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestQueue(t *testing.T) {
	virtual.RunSpecs(t, "Queue")
}

type outcome func() (time.Duration, error)

// timesOfCalls runs one key through the outcomes, and returns when each was asked for.
func timesOfCalls(ctx context.Context, outcomes ...outcome) (times []time.Duration) {
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, logr.Discard()), time.Hour)
	defer cancel()
	began := time.Now()
	runner := queue.New("test", 2, func(context.Context, string) (time.Duration, error) {
		times = append(times, time.Since(began))
		return outcomes[min(len(times), len(outcomes))-1]()
	})
	runner.Add("key")
	runner.Run(ctx)
	synctest.Wait()
	return times
}

var _ = Describe("A runner", func() {
	fail := func() (time.Duration, error) { return 0, errors.New("no") }
	done := func() (time.Duration, error) { return 0, nil }

	virtual.It("backs off after errors, and starts afresh after a success", func(ctx context.Context) {
		again := func() (time.Duration, error) { return time.Minute, nil }
		Expect(timesOfCalls(ctx, fail, fail, again, fail, done)).To(Equal([]time.Duration{0, time.Second, 3 * time.Second, 63 * time.Second, 64 * time.Second}))
	})

	virtual.It("backs off after conflicts too, from a shorter start", func(ctx context.Context) {
		conflict := func() (time.Duration, error) {
			return 0, apierrors.NewConflict(schema.GroupResource{}, "key", errors.New("changed"))
		}
		times := timesOfCalls(ctx, conflict)
		Expect(times[1]).To(BeNumerically("<", 200*time.Millisecond))
		Expect(times[8] - times[7]).To(BeNumerically(">", 10*time.Second))
	})

	virtual.It("treats a panic as an error", func(ctx context.Context) {
		Expect(timesOfCalls(ctx, func() (time.Duration, error) { panic("bug") }, done)).To(HaveLen(2))
	})
})

var _ = Describe("A typed handler", func() {
	It("sees the last state of an object whose deletion was missed", func() {
		var seen []*string
		last := "object"
		queue.OnChange(func(before, after *string) { seen = append(seen, before, after) }).OnDelete(cache.DeletedFinalStateUnknown{Obj: &last})
		Expect(seen).To(Equal([]*string{&last, nil}))
	})
})
