package edge

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// allocateByValueAPIVersion is that of VCD 10.4.2, the first that allocates a given address.
const allocateByValueAPIVersion = "37.2"

// SettleTime is how long a change of unknown outcome is given to show in a list.
const SettleTime = collection.SettleTime

// Usage is the state of an allocation.
type Usage string

// These are the states of an allocation. Only one that is UsedManually can have a description.
const (
	Unused       Usage = "UNUSED"
	Used         Usage = "USED"
	UsedManually Usage = "USED_MANUAL"
)

// Allocation is an address that the org holds.
type Allocation struct {
	ID          string     `json:"id"`
	Address     netip.Addr `json:"value"`
	Usage       Usage      `json:"usageState"`
	Description string     `json:"description,omitempty"`
}

// Identity returns the allocation's fields for package collection.
func (a Allocation) Identity() collection.Identity {
	return collection.Identity{ID: a.ID, Name: a.Address.String(), Description: a.Description}
}

func (s *IPSpace) allocations() collection.Collection[Allocation, Allocation] {
	return collection.Collection[Allocation, Allocation]{
		Session: s.gateway.all.session(s.gateway.session.Client, &s.state.queue),
		Kind:    "allocation", Path: root + "/ipSpaces/" + s.ID + "/allocations", List: s.Allocations, Forget: s.state.allocations.Forget,
	}
}

// Allocations lists the addresses that the org has allocated.
func (s *IPSpace) Allocations(ctx context.Context, maxAge time.Duration) ([]Allocation, error) {
	c := s.allocations()
	all, err := s.state.allocations.Get(ctx, c.Session, "", maxAge, func(ctx context.Context) ([]Allocation, error) {
		return rest.Values[Allocation](ctx, c.Client, filtered(c.Path, "type==FLOATING_IP"))
	})
	return all, rest.Wrap(err, "list the allocations of IP Space %q", s.Name)
}

// Allocation reads one allocation, which a list may not show yet.
func (s *IPSpace) Allocation(ctx context.Context, id string) (Allocation, error) {
	allocation, err := rest.Retry(ctx, func() (Allocation, error) { return s.allocations().Read(ctx, id) })
	return allocation, rest.Wrap(err, "read allocation %s", id)
}

// AwaitListed returns a new allocation once the list shows it. It returns zero if that has not happened within SettleTime.
func (s *IPSpace) AwaitListed(ctx context.Context, id string) (listed Allocation, _ error) {
	err := collection.Poll(ctx, time.Now().Add(SettleTime), readcache.Retention, func(maxAge time.Duration) (bool, error) {
		all, err := s.Allocations(ctx, maxAge)
		if i := slices.IndexFunc(all, func(a Allocation) bool { return a.ID == id }); i >= 0 {
			listed = all[i]
		}
		return listed.ID != "", err
	})
	return listed, err
}

// AllocatesByValue reports whether Allocate can be given an address, which it can from VCD 10.4.2 on.
func (s *IPSpace) AllocatesByValue(ctx context.Context) (bool, error) {
	_, offered, err := s.gateway.offers(ctx, allocateByValueAPIVersion)
	return offered, err
}

// Allocate makes one attempt at allocating the address, or any address if that is zero. started is told the task's ID
// before it is waited for. The request cannot carry a mark, so it is for the caller to find out what became of
// an attempt for which MayHaveHappened is true.
func (s *IPSpace) Allocate(ctx context.Context, address netip.Addr, started func(taskID string)) error {
	body := struct {
		Type     string     `json:"type"`
		Quantity int        `json:"quantity,omitempty"`
		Value    netip.Addr `json:"value,omitzero"`
	}{Type: "FLOATING_IP", Value: address}
	var version string
	var err error
	if !address.IsValid() {
		body.Quantity = 1
	} else if version, _, err = s.gateway.offers(ctx, allocateByValueAPIVersion); err != nil {
		return err
	}
	err = s.allocations().Try(ctx, collection.Change{
		Prepare: func() (*rest.Request, error) {
			request, err := rest.WithJSON(http.MethodPost, root+"/ipSpaces/"+s.ID+"/allocate", body)
			request.APIVersion = version
			return &request, err
		},
		Started: started,
		Ended:   func(error) { s.state.allocations.Forget() },
	})
	return rest.Wrap(err, "allocate an address from IP Space %q", s.Name)
}

// MayHaveHappened reports whether a change that has ended in this error can still have taken effect, or yet take it.
func MayHaveHappened(err error) bool { return collection.MayHaveHappened(err) }

// AllocatedBy waits for a task of Allocate, and returns the ID and address of what it has allocated.
func (s *IPSpace) AllocatedBy(ctx context.Context, taskID string) (Allocation, error) {
	var failure error
	outcome, err := rest.Retry(ctx, func() (rest.Outcome, error) {
		outcome, err := s.gateway.session.Client.Outcome(ctx, taskID)
		if rest.IsTaskFailure(err) {
			failure, err = err, nil // Reading the task again would not change it.
		}
		return outcome, err
	})
	if err != nil || failure != nil {
		return Allocation{}, cmp.Or(err, failure)
	}
	var allocated []Allocation
	if json.Unmarshal([]byte(outcome.Result), &allocated) != nil || len(allocated) != 1 || !allocated[0].Address.IsValid() {
		return Allocation{}, rest.Errorf(rest.ErrRejected, "task %s does not name one allocated address, but says %s", taskID, rest.Excerpt([]byte(outcome.Result)))
	}
	return allocated[0], nil
}

// OwnTasks returns the IDs of the tasks that this user has started on the space around a time, the nearest first.
// They show what a request has allocated whose reply was lost.
func (s *IPSpace) OwnTasks(ctx context.Context, around time.Time, within time.Duration) ([]string, error) {
	tasks, err := rest.Retry(ctx, func() ([]rest.PastTask, error) { return s.gateway.session.Client.OwnTasksOn(ctx, s.ID, s.Name) })
	distance := func(task rest.PastTask) time.Duration { return task.Started.Sub(around).Abs() }
	slices.SortFunc(tasks, func(a, b rest.PastTask) int { return cmp.Compare(distance(a), distance(b)) })
	var ids []string
	for _, task := range tasks {
		if distance(task) <= within {
			ids = append(ids, task.ID)
		}
	}
	return ids, rest.Wrap(err, "list the tasks of IP Space %q", s.Name)
}

// UpdateAllocation changes the usage and the description of an allocation. If edit fails, nothing is written.
// It goes ahead of waiting calls of Allocate, so that an address is not left without a description for long.
func (s *IPSpace) UpdateAllocation(ctx context.Context, id string, edit func(*Allocation) error) error {
	c := s.allocations()
	c.Urgent = true
	return c.Update(ctx, id, edit)
}

// DeleteAllocation gives an Unused address back.
func (s *IPSpace) DeleteAllocation(ctx context.Context, id string) error {
	return s.allocations().Delete(ctx, id)
}
