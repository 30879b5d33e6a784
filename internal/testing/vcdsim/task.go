package vcdsim

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// operation is a kind of task.
type operation struct {
	// name is the task's operationName; code names it in a BUSY_ENTITY message.
	name, code string
	time       time.Duration
}

// The names are those in the recordings of astratto/vcloud-rest, where it has
// them, and follow their pattern elsewhere.
var (
	opCompose        = operation{"vdcComposeVapp", "VDC_COMPOSE_VAPP", recordTime}
	opRecompose      = operation{"vdcRecomposeVapp", "VDC_RECOMPOSE_VAPP", changeTime}
	opUpdateNetworks = operation{"vdcUpdateVappNetworkSection", "VDC_UPDATE_VAPP_NETWORK_SECTION", changeTime}
	opUpdateLease    = operation{"vdcUpdateVapp", "VDC_UPDATE_VAPP", recordTime}
	opDeleteVApp     = operation{"vdcDeleteVapp", "VDC_DELETE_VAPP", changeTime}
	opMetadata       = operation{"metadataUpdate", "METADATA_UPDATE", recordTime}
	opUpdateVM       = operation{"vappUpdateVm", "VAPP_UPDATE_VM", changeTime}
	opPowerOn        = operation{"vappDeploy", "VAPP_DEPLOY", bootTime}
	opPowerOff       = operation{"vappPowerOff", "VAPP_POWER_OFF", changeTime}
	opReset          = operation{"vappReset", "VAPP_RESET", bootTime}
	opUndeploy       = operation{"vappUndeployPowerOff", "VAPP_UNDEPLOY_POWER_OFF", changeTime}
	opAttachDisk     = operation{"vappAttachDisk", "VAPP_ATTACH_DISK", changeTime}
	opDetachDisk     = operation{"vappDetachDisk", "VAPP_DETACH_DISK", changeTime}
	opConsolidate    = operation{"vappConsolidateVm", "VAPP_CONSOLIDATE_VM", cloneTime}
	opAffinityRule   = operation{"affinityRuleUpdate", "AFFINITY_RULE_UPDATE", recordTime}
	opDeleteVM       = operation{"vappDeleteVm", "VAPP_DELETE_VM", changeTime}
)

// taskStatus is a state of VCD 9.1 schema's TaskType.
type taskStatus string

const (
	taskQueued  taskStatus = "queued"
	taskRunning taskStatus = "running"
	taskSuccess taskStatus = "success"
	taskError   taskStatus = "error"
	taskAborted taskStatus = "aborted"
)

type task struct {
	id, requestID string
	op            operation
	status        taskStatus
	user          *user
	org           *org
	start, end    time.Time
	failure       *refusal

	// A task has a vApp or a rule.
	vApp *vApp
	rule *affinityRule
	// vm is nil for a task of the vApp itself.
	vm *vm
	// members are the VMs that a task of the vApp adds or removes.
	members []*vm

	// faults are the rules that struck the task.
	faults []*rule
}

func (t *task) ref() ref {
	return ref{kind: "task", path: "/api/task/" + t.id, name: "task", urn: "urn:vcloud:task:" + t.id}
}

func (t *task) owner() *entity {
	switch {
	case t.rule != nil:
		return &t.rule.entity
	case t.vm != nil:
		return &t.vm.entity
	}
	return &t.vApp.entity
}

// holder is the user who, beside an administrator, sees the task.
func (t *task) holder() *user {
	if t.vApp == nil {
		return t.user
	}
	return t.vApp.owner
}

func (t *task) ended() bool { return !t.end.IsZero() }

// open registers a task, which makes its owner and members busy.
func (s *Simulator) open(t *task) {
	t.id, t.org, t.start = s.newID(), s.org, time.Now()
	t.status = cmp.Or(t.status, taskRunning)
	s.tasks[t.id] = t
	s.stats.RunningTasks++
	t.owner().tasks = append(t.owner().tasks, t)
	for _, v := range t.members {
		v.tasks = append(v.tasks, t)
	}
	s.taskChanged(t)
}

// openFor registers the task of a request, and exposes it to the faults.
func (s *Simulator) openFor(c *call, t *task) {
	t.user, t.requestID = c.session.user, c.requestID
	t.faults = s.taskFaults(c, t)
	s.open(t)
}

// run accepts a request whose effect comes at the end of a task.
func (s *Simulator) run(c *call, t *task, effect func() *refusal) (reply, *refusal) {
	s.openFor(c, t)
	s.finishAfter(s.taskTime(t.op.time), t, func() *refusal {
		if no := t.injectedFailure(t.vm); no != nil {
			return no
		}
		if t.owner().gone {
			return backendFault()
		}
		return effect()
	})
	return c.accepted(t), nil
}

// finishAfter ends a task with the outcome of work, once d has passed and no
// fault holds it.
func (s *Simulator) finishAfter(d time.Duration, t *task, work func() *refusal) {
	finish := func() { s.finish(t, work()) }
	s.after(d, func() {
		if hold := t.struckBy(HoldTask); hold != nil && !hold.cleared {
			hold.held = append(hold.held, finish)
			return
		}
		finish()
	})
}

func (s *Simulator) finish(t *task, failure *refusal) {
	t.end = time.Now()
	s.stats.RunningTasks--
	switch {
	case t.struckBy(AbortTask) != nil:
		t.status = taskAborted
	case failure != nil:
		t.status, t.failure = taskError, failure
	default:
		t.status = taskSuccess
	}
	if t.status != taskError {
		t.owner().tasks = without(t.owner().tasks, t)
	}
	for _, v := range t.members {
		v.tasks = without(v.tasks, t)
	}
	s.taskChanged(t)
}

func (s *Simulator) taskChanged(t *task) {
	s.tables[taskQuery].put(t.id, t.row())
	if t.vm != nil {
		s.vmChanged(t.vm)
	} else if t.vApp != nil {
		s.vAppAndVMsChanged(t.vApp)
	}
}

func (c *call) accepted(t *task) reply {
	answer := c.xmlReply(http.StatusAccepted, "task", c.task(t))
	answer.header.Set("Location", c.base+t.ref().path)
	return answer
}

// getTask answers 200 for a failed task too (recordings of astratto/vcloud-rest).
func (s *Simulator) getTask(c *call) (reply, *refusal) {
	t := s.tasks[c.target]
	if t == nil || !c.session.user.sees(t.holder()) {
		return reply{}, forbidden("TASK_VIEW", c.target)
	}
	return c.ok("task", c.task(t))
}

func (c *call) task(t *task) *element {
	owner := t.owner()
	e := c.resource("Task", t.ref()).with(
		"status", string(t.status), "operationName", t.op.name,
		"operation", t.op.code+" "+owner.name+"("+owner.id+")",
		"serviceNamespace", "com.vmware.vcloud", "cancelRequested", "false",
		"startTime", timestamp(t.start), "endTime", timestamp(t.end), "expiryTime", timestamp(t.start.AddDate(0, 0, 90)),
	).add(c.resource("Owner", owner.ref()))
	var details string
	if t.failure != nil {
		e.add(t.failure.element(t.requestID))
		details = t.failure.text(t.requestID)
	}
	return e.add(
		c.resource("User", t.user.ref()),
		c.resource("Organization", t.org.ref()),
		leaf("Progress", t.progress()),
		el("Details").holding(details),
	)
}

// progress tells a client nothing until the end, so that none relies on it.
func (t *task) progress() int {
	if t.status == taskSuccess {
		return 100
	}
	return 0
}

func (t *task) row() *row {
	object := t.owner().ref()
	return &row{ref: t.ref(), owner: t.holder(), fields: map[string]string{
		"name": t.op.name, "status": string(t.status), "progress": strconv.Itoa(t.progress()),
		"startDate": timestamp(t.start), "endDate": timestamp(t.end),
		"object": object.path, "objectName": object.name, "objectType": object.kind,
		"org": t.org.ref().path, "orgName": t.org.name, "ownerName": t.user.name, "serviceNamespace": "com.vmware.vcloud",
	}}
}
