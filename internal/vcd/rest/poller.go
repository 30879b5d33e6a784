package rest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

const (
	minPollInterval = 200 * time.Millisecond
	maxPollInterval = 3 * time.Second
	// tasksPerQuery keeps the URL within the 4 KiB that firewalls commonly allow.
	tasksPerQuery = 50
)

// poller watches all tasks of one client, so that one query can ask about many.
// Its goroutine runs only while somebody waits for a task.
type poller struct {
	client *Client

	mu      sync.Mutex
	watches map[*watch]struct{}
	// wake tells the goroutine that a watch was added. It is nil while the goroutine is not running.
	wake chan struct{}
	// usualDuration holds, for each operation, how long its latest task is known to have run.
	usualDuration map[string]time.Duration
}

// watch is one caller's wait for one task.
type watch struct {
	id, operation string
	began         time.Time
	result        chan error

	// The poller's mutex guards the fields below.

	// ranFor is the task's age when it was last seen running.
	ranFor time.Duration
	// due is when the task is to be polled next.
	due time.Time
	// pollErr is why the latest poll failed, or nil.
	pollErr error
}

func newPoller(client *Client) *poller {
	return &poller{client: client, watches: map[*watch]struct{}{}, usualDuration: map[string]time.Duration{}}
}

func (p *poller) add(w *watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake == nil {
		p.wake = make(chan struct{}, 1)
		go p.run(p.client.factory.lifetime, p.wake)
	}
	w.due = time.Now().Add(p.nextPollIn(w))
	p.watches[w] = struct{}{}
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// remove stops watching a task, and returns why its latest poll failed, if it did.
func (p *poller) remove(w *watch) (pollErr error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watches, w)
	return w.pollErr
}

func (p *poller) run(ctx context.Context, wake <-chan struct{}) {
	for {
		watches, firstDue := p.sortedByDue()
		if len(watches) == 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(time.Until(firstDue)):
			// Tasks that are not due yet are included, since that costs no further request.
			p.poll(ctx, watches[:min(len(watches), tasksPerQuery)])
		}
	}
}

// sortedByDue returns the watches in the order in which they are due.
// If there are none, it marks the goroutine as stopped, which must then end.
func (p *poller) sortedByDue() (watches []*watch, firstDue time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.watches) == 0 {
		p.wake = nil
		return nil, time.Time{}
	}
	watches = slices.SortedFunc(maps.Keys(p.watches), func(a, b *watch) int { return a.due.Compare(b.due) })
	return watches, watches[0].due
}

// poll asks about many tasks in one query. It reads a task directly if the query does
// not show it, or shows that it has failed, since a record does not hold the reason.
func (p *poller) poll(ctx context.Context, watches []*watch) {
	var statuses map[string]string
	if len(watches) > 1 {
		var err error
		statuses, err = p.queryStatuses(ctx, watches)
		if errors.Is(err, ErrUnavailable) || errors.Is(err, ErrBusy) {
			// Reading each task instead would add to the load on a VCD that is in trouble.
			for _, w := range watches {
				p.postpone(w, err)
			}
			return
		}
	}

	var directReads sync.WaitGroup
	for _, w := range watches {
		status, listed := statuses[w.id]
		switch {
		case status == "success":
			p.finish(w, nil)
		case listed && !taskEnded(status):
			p.postpone(w, nil)
		default:
			directReads.Go(func() { p.pollDirectly(ctx, w) })
		}
	}
	directReads.Wait()
}

// queryStatuses maps the IDs of the tasks that a query shows to their statuses.
func (p *poller) queryStatuses(ctx context.Context, watches []*watch) (map[string]string, error) {
	var terms []string
	for _, w := range watches {
		terms = append(terms, "id==urn:vcloud:task:"+w.id)
	}
	records, err := Records(ctx, p.client, Query{Type: types.QtTask, Filter: strings.Join(terms, ",")},
		func(page *types.QueryResultRecordsType) []*types.QueryResultTaskRecordType { return page.TaskRecord })

	statuses := map[string]string{}
	for _, record := range records {
		statuses[UUIDOf(record.HREF)] = record.Status
	}
	return statuses, err
}

func (p *poller) pollDirectly(ctx context.Context, w *watch) {
	task, err := Read[types.Task](ctx, p.client, Get("/api/task/"+w.id), "Task")
	switch {
	case errors.Is(err, ErrUnauthenticated):
		p.finish(w, err)
	case IsWithheld(err):
		// The refusal is about the task. Its kind must not reach the caller, who would take it to be about the entity.
		p.finish(w, Errorf(ErrUnavailable, "the outcome of task %s is unknown, since VCD refuses to show it: %v", w.id, err))
	case err == nil && taskEnded(task.Status):
		p.finish(w, taskError(task, p.client.conn.secrets))
	default:
		p.postpone(w, err)
	}
}

func (p *poller) finish(w *watch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watches, w)
	p.usualDuration[w.operation] = w.ranFor
	w.result <- err
}

// postpone schedules the next poll of a task that is still running or, with an error, could not be polled.
func (p *poller) postpone(w *watch, pollErr error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pollErr == nil {
		w.ranFor = time.Since(w.began)
	}
	w.pollErr = pollErr
	w.due = time.Now().Add(max(p.nextPollIn(w), detailsOf(pollErr).retryAfter))
}

// nextPollIn returns how long to wait before a task is polled. The caller holds the mutex.
//
// A task is polled rarely until its operation usually ends. From then on the interval grows with
// its age, so that the delay in noticing its end stays a small part of its duration.
func (p *poller) nextPollIn(w *watch) time.Duration {
	age := time.Since(w.began)
	untilUsualEnd := p.usualDuration[w.operation] - age
	overdue := -untilUsualEnd
	return min(max(untilUsualEnd, overdue/5, age/20, minPollInterval), maxPollInterval)
}
