package clonequeue_test

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/clonequeue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/vapplock"
)

type (
	job     = clonequeue.Job[string]
	request = clonequeue.Request[string]
)

// fakeVCD clones any batch in a minute. A clone is just its name.
type fakeVCD struct {
	*clonequeue.Cloner[string]

	mu      sync.Mutex
	batches [][]string
	// refusals fail every batch that has a clone of that name.
	refusals map[string]error
}

func newQueues(ctx context.Context) *clonequeue.Queues[string] {
	return clonequeue.NewQueues[string](ctx, new(vapplock.Locks[string]).Lock)
}

func newFakeVCD(queues *clonequeue.Queues[string], refusals map[string]error) *fakeVCD {
	vcd := &fakeVCD{refusals: refusals}
	vcd.Cloner = clonequeue.NewCloner(queues, vcd.attempt)
	return vcd
}

func (v *fakeVCD) attempt(ctx context.Context, jobs []*job) ([]*job, error) {
	if jobs = v.FailUnstartable(jobs); len(jobs) == 0 {
		return nil, nil
	}
	var (
		names   []string
		refusal error
	)
	for _, job := range jobs {
		names = append(names, job.Clone)
		refusal = cmp.Or(refusal, v.refusals[job.Clone])
		job.SetState("cloning")
	}
	v.mu.Lock()
	v.batches = append(v.batches, names)
	v.mu.Unlock()
	if refusal != nil {
		return jobs, refusal
	}

	began := time.Now()
	if err := rest.Sleep(ctx, time.Minute); err != nil {
		return jobs, err
	}
	v.RecordRecompose(len(jobs), began)
	for _, job := range jobs {
		job.Finish()
	}
	return nil, nil
}

func (v *fakeVCD) sent() [][]string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.batches)
}

func (v *fakeVCD) sizes() (sizes []int) {
	for _, batch := range v.sent() {
		sizes = append(sizes, len(batch))
	}
	return sizes
}

// start queues a clone, and returns a function that waits for its result.
func (v *fakeVCD) start(ctx context.Context, r request) func() error {
	result := make(chan error, 1)
	go func() { result <- v.Clone(ctx, r) }()
	synctest.Wait()
	return func() error { return <-result }
}

// cloneAll queues clones into one vApp in the order of their names, and returns the errors of those that have failed.
func (v *fakeVCD) cloneAll(ctx context.Context, names ...string) map[string]error {
	results := map[string]func() error{}
	for _, name := range names {
		results[name] = v.start(ctx, clone(name, time.Hour))
	}
	failures := map[string]error{}
	for name, result := range results {
		if err := result(); err != nil {
			failures[name] = err
		}
	}
	return failures
}

func clone(name string, neededIn time.Duration) request {
	return request{VApp: "pool", Merge: true, Wanted: time.Now(), Needed: time.Now().Add(neededIn), Demand: name, Clone: name}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

var _ = Describe("The queue of a vApp", func() {
	virtual.It("sends clones that come together as one batch", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		Expect(vcd.cloneAll(ctx, "a", "b", "c")).To(BeEmpty())
		Expect(vcd.sent()).To(Equal([][]string{{"a", "b", "c"}}))
	})

	virtual.It("does not wait for others in a vApp that is not shared", func(ctx context.Context) {
		r := clone("a", time.Hour)
		r.Merge = false
		Expect(newFakeVCD(newQueues(ctx), nil).Clone(ctx, r)).To(Succeed())
		Expect(time.Since(r.Wanted)).To(Equal(time.Minute))
	})

	virtual.It("puts the most urgent clone first", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		vcd.start(ctx, clone("late", 3*time.Hour))
		vcd.start(ctx, clone("soon", time.Hour))
		Expect(vcd.Clone(ctx, clone("between", 2*time.Hour))).To(Succeed())
		Expect(vcd.sent()).To(Equal([][]string{{"soon", "between", "late"}}))
	})

	virtual.It("lets two logins take turns, each with a batch of its own", func(ctx context.Context) {
		queues, began := newQueues(ctx), time.Now()
		old, rotated := newFakeVCD(queues, nil), newFakeVCD(queues, nil)
		old.start(ctx, clone("a", time.Hour))
		result := rotated.start(ctx, clone("b", time.Hour))
		old.start(ctx, clone("c", time.Hour))
		Expect(result()).To(Succeed())
		Expect(old.sent()).To(Equal([][]string{{"a", "c"}}))
		Expect(rotated.sent()).To(Equal([][]string{{"b"}}))
		Expect(time.Since(began)).To(BeNumerically(">=", 2*time.Minute))
	})

	virtual.It("does not send a clone whose caller has given up", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		Expect(vcd.Clone(brief, clone("a", time.Hour))).To(And(MatchError(context.DeadlineExceeded), MatchError(HavePrefix("waiting for its turn"))))
		Expect(vcd.cloneAll(ctx, "b")).To(BeEmpty())
		Expect(vcd.sent()).To(Equal([][]string{{"b"}}))
	})

	virtual.It("finishes a batch that one caller has left, and tells that caller where it stood", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		brief, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		left := vcd.start(brief, clone("a", time.Hour))
		Expect(vcd.cloneAll(ctx, "b")).To(BeEmpty())
		Expect(left()).To(MatchError(HavePrefix("cloning")))
		Expect(vcd.sent()).To(Equal([][]string{{"a", "b"}}))
	})

	virtual.It("withdraws a waiting clone as soon as it could no longer end in time", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		Expect(vcd.cloneAll(ctx, "timed")).To(BeEmpty())
		running := vcd.start(ctx, clone("running", time.Hour))
		time.Sleep(time.Second)

		r := clone("late", 100*time.Second)
		Expect(vcd.Clone(ctx, r)).To(MatchError(rest.ErrTooLate))
		Expect(time.Since(r.Wanted)).To(Equal(50*time.Second), "it keeps the first half of its time")
		Expect(running()).To(Succeed())
		Expect(vcd.sent()).To(Equal([][]string{{"timed"}, {"running"}}))
	})
})

var _ = Describe("A batch that fails", func() {
	virtual.It("is split until the refusal reaches only the clone that causes it", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), map[string]error{"c": rest.ErrRejected})
		Expect(vcd.cloneAll(ctx, "a", "b", "c", "d")).To(Equal(map[string]error{"c": rest.ErrRejected}))
		Expect(vcd.sent()).To(Equal([][]string{{"a", "b", "c", "d"}, {"a", "b"}, {"c", "d"}, {"c"}, {"d"}}))
	})

	virtual.It("is retried as a whole during an outage", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), map[string]error{"a": rest.ErrUnavailable})
		Expect(vcd.cloneAll(ctx, "a", "b")).To(And(HaveLen(2), HaveEach(MatchError(rest.ErrUnavailable))))
		Expect(len(vcd.sent())).To(BeNumerically(">", 2))
		Expect(vcd.sizes()).To(HaveEach(2))
	})

	DescribeTable("for lack of room keeps clones with the same demand from being tried",
		func(meanwhile func(*fakeVCD), demand string, tried bool) {
			virtual.Run(func(ctx context.Context) {
				vcd := newFakeVCD(newQueues(ctx), map[string]error{"a": rest.ErrExhausted})
				Expect(vcd.cloneAll(ctx, "a")).To(HaveLen(1))
				meanwhile(vcd)
				r := clone("b", time.Hour)
				r.Demand = demand
				if tried {
					Expect(vcd.Clone(ctx, r)).To(Succeed())
				} else {
					Expect(vcd.Clone(ctx, r)).To(MatchError(rest.ErrExhausted))
				}
			})
		},
		Entry("at once", func(*fakeVCD) {}, "a", false),
		Entry("but no others", func(*fakeVCD) {}, "b", true),
		Entry("but not for long", func(*fakeVCD) { time.Sleep(10 * time.Second) }, "a", true),
		Entry("but not after a delete", func(vcd *fakeVCD) { vcd.ForgetShortages() }, "a", true),
	)
})

var _ = Describe("The pacer", func() {
	virtual.It("starts with a small batch, doubles it, and starts small again after a pause", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		Expect(vcd.cloneAll(ctx, numbered(60)...)).To(BeEmpty())
		time.Sleep(2 * time.Minute)
		Expect(vcd.cloneAll(ctx, numbered(20)...)).To(BeEmpty())
		Expect(vcd.sizes()).To(Equal([]int{8, 16, 32, 4, 8, 12}))
	})

	virtual.It("limits the clones of all vApps together while their speed is unknown", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		var results []func() error
		for _, name := range numbered(20) {
			r := clone(name, time.Hour)
			r.VApp, r.Merge = name, false
			results = append(results, vcd.start(ctx, r))
		}
		Expect(vcd.sent()).To(HaveLen(12))
		for _, result := range results {
			Expect(result()).To(Succeed())
		}
	})

	virtual.It("sends no more than can end in time", func(ctx context.Context) {
		vcd := newFakeVCD(newQueues(ctx), nil)
		Expect(vcd.cloneAll(ctx, "timed")).To(BeEmpty())
		for _, name := range numbered(8) {
			vcd.start(ctx, clone(name, 4*time.Minute))
		}
		time.Sleep(time.Second)
		Expect(vcd.sizes()).To(Equal([]int{1, 3}))
	})
})
