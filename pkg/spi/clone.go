package spi

import (
	"context"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// CloneRequest asks for a new VM, switched off.
type CloneRequest struct {
	Place Place
	// VAppDescription is given to the vApp if it has to be made.
	VAppDescription string
	// Merge says that others may clone into the same vApp, so that a short wait for them pays.
	Merge bool

	// Name is the VM's name and its computer name.
	Name        string
	Description string
	Template    *Template
	// StoragePolicy is nil for the VDC's default.
	StoragePolicy *StoragePolicy
	// Sizing and Placement may be nil. The latter may be a vGPU policy.
	Sizing, Placement *ComputePolicy
	NICs              []NICRequest

	// The VM has been wanted since Wanted, and is of no use unless cloned by Needed.
	Wanted time.Time
	Needed time.Time
}

// NICRequest asks for one network adapter.
type NICRequest struct {
	Network *Network
	DHCP    bool
	Adapter string
	Primary bool
}

// Clone makes the VM, and its vApp if need be, unless the vApp already has a VM
// of that name. It returns all VMs of that name; whose they are is for the
// caller to judge.
//
// The end of ctx does not cancel a clone that has begun, since others may share
// its task. SettledVApp waits for it, and shows the VM.
func (c *Client) Clone(ctx context.Context, request CloneRequest) ([]*VM, error) {
	interest, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	m := &member{client: c, request: &request, interest: interest, leave: leave, done: make(chan struct{})}

	go m.withdrawWhenLate()
	c.join(m)

	select {
	case <-m.done:
		return m.vms, m.err
	case <-interest.Done():
		return nil, rest.Wrap(context.Cause(interest), "%s", m.progress())
	}
}

// member is one caller's part in a queue and then in a batch.
type member struct {
	client  *Client
	request *CloneRequest
	// interest ends when the caller no longer wants the VM.
	interest context.Context
	leave    context.CancelCauseFunc

	// sent is true once a recompose has named the member. Only the queue's goroutine uses it.
	sent bool

	done chan struct{}
	vms  []*VM
	err  error

	mu    sync.Mutex
	begun bool
	state string
}

func (m *member) left() bool { return m.interest.Err() != nil }

func (m *member) finish(vms []*VM, err error) {
	m.vms, m.err = vms, err
	close(m.done)
}

// begin moves the member from the queue into a batch, unless it has left.
func (m *member) begin() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.begun = !m.left() && !m.withdrawIfLate()
	return m.begun
}

// withdrawWhenLate takes the member out of the queue as soon as a clone could
// no longer end in time.
func (m *member) withdrawWhenLate() {
	// The last moment moves while the client learns how long clones take.
	const recheck = 10 * time.Second
	for rest.Sleep(m.interest, min(time.Until(m.lastStart()), recheck)) == nil {
		m.mu.Lock()
		over := m.begun || m.withdrawIfLate()
		m.mu.Unlock()
		if over {
			return
		}
	}
}

func (m *member) withdrawIfLate() bool {
	if time.Now().Before(m.lastStart()) {
		return false
	}
	m.leave(rest.Errorf(ErrTooLate, "the clone was not started, since it could not have ended by %s", m.request.Needed.UTC().Format(time.RFC3339)))
	return true
}

// lastStart always leaves a member the first half of its time. Otherwise a
// timeout shorter than a clone, or one slow clone, would stop all cloning.
func (m *member) lastStart() time.Time {
	r := m.request
	return r.Needed.Add(-min(m.client.pacer.quickest(), r.Needed.Sub(r.Wanted)/2))
}

func (m *member) report(state string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
}

// progress says where the clone stood when its caller left.
func (m *member) progress() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.state != "":
		return m.state
	case m.begun:
		return "preparing the vApp"
	}
	return "waiting for its turn"
}
