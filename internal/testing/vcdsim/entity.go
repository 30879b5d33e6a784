package vcdsim

import (
	"net/http"
	"slices"
	"time"
)

// status is the state of a VM or vApp (VAppStatuses in go-vcloud-director).
type status int

const (
	failedCreation status = -1
	unresolved     status = 0
	resolved       status = 1
	suspended      status = 3
	poweredOn      status = 4
	poweredOff     status = 8
	mixed          status = 10
)

var statusNames = map[status]string{
	failedCreation: "FAILED_CREATION", unresolved: "UNRESOLVED", resolved: "RESOLVED", suspended: "SUSPENDED",
	poweredOn: "POWERED_ON", poweredOff: "POWERED_OFF", mixed: "MIXED",
}

func (s status) String() string { return statusNames[s] }

// entity is what VMs and vApps have in common.
type entity struct {
	id, name, description string
	// self lacks the name, which can change.
	self     ref
	created  time.Time
	deployed bool
	gone     bool
	metadata metadata
	// tasks holds the unfinished tasks and the failed ones, which stay for about
	// 90 days (recordings of xlab-si/fog-vcloud-director).
	tasks []*task
}

func (e *entity) ref() ref {
	r := e.self
	r.name = e.name
	return r
}

// blocker returns an unfinished task that matches, or nil.
func (e *entity) blocker(match func(operation) bool) *task {
	return find(e.tasks, func(t *task) bool { return !t.ended() && match(t.op) })
}

func anyOperation(operation) bool { return true }

func (e *entity) isBusy() bool { return e.blocker(anyOperation) != nil }

// refuseIfBusy is worded as in vmware/go-vcloud-director#616 and
// vmware/terraform-provider-vcd#649.
func (e *entity) refuseIfBusy(match func(operation) bool) *refusal {
	t := e.blocker(match)
	if t == nil {
		return nil
	}
	return badRequest("The entity %s (com.vmware.vcloud.entity.%s:%s) is busy completing an operation %s. %[4]s(com.vmware.vcloud.entity.task:%s)",
		e.name, map[string]string{"vm": "vm", "vApp": "vapp"}[e.self.kind], e.id, t.op.code, t.id).as(http.StatusBadRequest, "BUSY_ENTITY")
}

func (c *call) tasksOf(e *entity) *element {
	tasks := el("Tasks")
	for _, t := range e.tasks {
		tasks.add(c.task(t))
	}
	return tasks.unlessEmpty()
}

// without returns a new slice, so that a caller can range over the old one.
func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(other T) bool { return other == item })
}
