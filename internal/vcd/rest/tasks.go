package rest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

const (
	minPollGap = 200 * time.Millisecond
	maxPollGap = 3 * time.Second
	// tasksPerQuery keeps the URL within the 4 KiB that firewalls commonly allow.
	tasksPerQuery = 50
)

// taskEnded treats an unknown status as still running.
func taskEnded(status string) bool {
	return slices.Contains([]string{"success", "error", "canceled", "aborted"}, status)
}

// runningTasks filters an entity's tasks, among which failed ones linger for months.
func RunningTasks(list *types.TasksInProgress) []*types.Task {
	if list == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list.Task), func(t *types.Task) bool { return taskEnded(t.Status) })
}

// busyWith is the error for an entity on which tasks run, ours or anyone's.
func BusyWith(tasks []*types.Task) error {
	if len(tasks) == 0 {
		return nil
	}
	return Errorf(ErrBusy, "waiting for task %s (%s), which is %s", UUIDOf(tasks[0].HREF), Scrub(tasks[0].OperationName), Scrub(tasks[0].Status))
}

// outcome returns the error of an ended task. Unlike the SDK, it counts a
// cancelled or aborted task as failed.
func outcome(task *types.Task, secrets []string) error {
	if task.Status == "success" {
		return nil
	}
	f := Errorf(ErrUnavailable, "task %s (%s) ended as %s", UUIDOf(task.HREF), Scrub(task.OperationName), task.Status)
	f.ofTask = true
	if said := task.Error; said != nil {
		f.message += ": "
		f.explain(said.MajorErrorCode, *said, secrets)
	}
	return f
}

// poller watches all tasks of one client with one goroutine, which runs only
// while somebody waits. The zero value works.
type poller struct {
	mu      sync.Mutex
	watches map[*watch]struct{}
	// wake is nil while the goroutine is not running.
	wake chan struct{}
	// usual holds, by operation, the age at which its latest task was last seen running.
	usual map[string]time.Duration
}

type watch struct {
	id, operation string
	began         time.Time
	result        chan error
	// The rest is guarded by the poller's mutex. ranFor is the task's age when it was last seen running.
	ranFor  time.Duration
	due     time.Time
	trouble error
}

// await waits for a task to end. Failed polls do not end the wait, because the
// task runs on regardless. Nor does the end of ctx cancel the task.
func (c *Client) Await(ctx context.Context, task *types.Task) (err error) {
	operation, began := taskOperation(task.OperationName), time.Now()
	defer func() { c.factory.options.Meter.Task(operation, resultOf(err), time.Since(began)) }()
	if taskEnded(task.Status) {
		return outcome(task, c.wire.secrets)
	}
	w := &watch{id: UUIDOf(task.HREF), operation: operation, began: began, result: make(chan error, 1)}
	if w.id == "" {
		return Errorf(ErrUnavailable, "VCD answered with a task that has no ID")
	}
	c.tasks.add(c, w)

	select {
	case err := <-w.result:
		return err
	case <-ctx.Done():
		if trouble := c.tasks.remove(w); trouble != nil {
			return Wrap(context.Cause(ctx), "task %s (%s) cannot be polled: %v", w.id, Scrub(task.OperationName), trouble)
		}
		return Wrap(context.Cause(ctx), "task %s (%s) is still running after %s", w.id, Scrub(task.OperationName), time.Since(w.began).Round(time.Second))
	}
}

func (p *poller) add(c *Client, w *watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake == nil {
		p.watches, p.wake = map[*watch]struct{}{}, make(chan struct{}, 1)
		go p.run(c.factory.lifetime, c, p.wake)
	}
	p.watches[w], w.due = struct{}{}, time.Now().Add(p.gap(w))
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *poller) remove(w *watch) (trouble error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watches, w)
	return w.trouble
}

func (p *poller) run(ctx context.Context, c *Client, wake <-chan struct{}) {
	for {
		watches, due := p.byUrgency()
		if len(watches) == 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(time.Until(due)):
			// Tasks that are not yet due ride along for free.
			p.poll(ctx, c, watches[:min(len(watches), tasksPerQuery)])
		}
	}
}

// byUrgency returns the watches, the most urgent first. If there are none, the
// goroutine counts as stopped from then on.
func (p *poller) byUrgency() (watches []*watch, due time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for w := range p.watches {
		watches = append(watches, w)
	}
	if len(watches) == 0 {
		p.wake = nil
		return nil, time.Time{}
	}
	slices.SortFunc(watches, func(a, b *watch) int { return a.due.Compare(b.due) })
	return watches, watches[0].due
}

// poll asks about many tasks in one query. It reads a task directly if the
// query does not show it, or shows a failure, whose reason records do not hold.
func (p *poller) poll(ctx context.Context, c *Client, watches []*watch) {
	var statuses map[string]string
	if len(watches) > 1 {
		var err error
		if statuses, err = c.taskStatuses(ctx, watches); errors.Is(err, ErrUnavailable) || errors.Is(err, ErrBusy) {
			// Asking once per task would add to the load on a VCD in trouble.
			for _, w := range watches {
				p.postpone(w, err)
			}
			return
		}
	}

	var direct sync.WaitGroup
	for _, w := range watches {
		switch status, listed := statuses[w.id]; {
		case status == "success":
			p.finish(w, nil)
		case listed && !taskEnded(status):
			p.postpone(w, nil)
		default:
			direct.Go(func() { p.pollDirectly(ctx, c, w) })
		}
	}
	direct.Wait()
}

func (p *poller) pollDirectly(ctx context.Context, c *Client, w *watch) {
	task, err := Read[types.Task](ctx, c, Get("/api/task/"+w.id), "Task")
	switch {
	case errors.Is(err, ErrUnauthenticated):
		p.finish(w, err)
	case errors.Is(err, ErrForbidden), errors.Is(err, ErrRejected):
		p.finish(w, Errorf(ErrUnavailable, "the outcome of task %s is unknown: %v", w.id, err))
	case err == nil && taskEnded(task.Status):
		p.finish(w, outcome(task, c.wire.secrets))
	default:
		p.postpone(w, err)
	}
}

func (p *poller) finish(w *watch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watches, w)
	if p.usual == nil {
		p.usual = map[string]time.Duration{}
	}
	p.usual[w.operation] = w.ranFor
	w.result <- err
}

func (p *poller) postpone(w *watch, trouble error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if trouble == nil {
		w.ranFor = time.Since(w.began)
	}
	w.due, w.trouble = time.Now().Add(max(p.gap(w), faultOf(trouble).retryAfter)), trouble
}

// gap leaves a task alone for as long as its kind usually takes, and then polls
// it less often as it ages, so that the time lost after its end stays a small
// part of its length. It needs the mutex.
func (p *poller) gap(w *watch) time.Duration {
	age := time.Since(w.began)
	overdue := age - p.usual[w.operation]
	return min(max(-overdue, overdue/5, age/20, minPollGap), maxPollGap)
}

func (c *Client) taskStatuses(ctx context.Context, watches []*watch) (map[string]string, error) {
	var terms []string
	for _, w := range watches {
		terms = append(terms, "id==urn:vcloud:task:"+w.id)
	}
	found, err := Records(ctx, c, Query{Type: types.QtTask, Filter: strings.Join(terms, ",")},
		func(r *types.QueryResultRecordsType) []*types.QueryResultTaskRecordType { return r.TaskRecord })

	statuses := map[string]string{}
	for _, record := range found {
		statuses[UUIDOf(record.HREF)] = record.Status
	}
	return statuses, err
}

// TaskName names a task for a message, by its ID and its operation.
func TaskName(task *types.Task) string {
	return fmt.Sprintf("task %s (%s)", UUIDOf(task.HREF), Scrub(task.OperationName))
}
