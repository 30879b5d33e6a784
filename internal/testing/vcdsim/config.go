package vcdsim

import "time"

const (
	defaultCloneSlots    = 8
	defaultIdleTimeout   = 30 * time.Minute
	defaultMaxVMsPerVApp = 128
	defaultAPIVersion    = "39.1"
)

// Config sets up a [Simulator]. The zero value is a VCD in real time.
type Config struct {
	// Speed divides every time of the timing model. Zero means 1. With
	// math.Inf(1) a task has ended by the time its client sees the reply.
	Speed float64
	// CloneSlots is how many clones run at a time in the org. Zero means 8.
	CloneSlots int
	// TaskJitter varies each task's time by up to this fraction, either way.
	TaskJitter float64
	// Seed decides the jitter and all IDs.
	Seed uint64
	// SessionIdleTimeout ends an unused login. Zero means 30 minutes. It is not
	// divided by Speed.
	SessionIdleTimeout time.Duration
	// Switches choose between behaviours that no source settles.
	Switches Switches
	// Observe, if set, sees every VCD request with its reply. It is called on
	// the request's goroutine, and may call the simulator.
	Observe func(Exchange)
}

// Switches holds the open questions about VCD. The zero value of each is the
// likelier answer; a sound client works with any.
type Switches struct {
	// SerialClones makes the VMs of one recompose one after another.
	SerialClones bool
	// BusyDuringRecompose refuses VM operations while their vApp recomposes,
	// and a recompose while one of its VMs is busy.
	BusyDuringRecompose bool
	// OverlappingRecomposes accepts a recompose while another runs on the vApp.
	OverlappingRecomposes bool
	// FailedRecompose is what a failed recompose leaves behind.
	FailedRecompose Leftovers
	// DropCloneDescription gives a clone its template's description, whatever
	// the request says.
	DropCloneDescription bool
	// ListUnfinishedVMs shows a VM in queries while it is being cloned.
	ListUnfinishedVMs bool
	// HideUnfinishedVMs leaves such a VM out of a direct read of its vApp too.
	HideUnfinishedVMs bool
	// QueryLag is how far vm and vApp queries trail the truth. It is not
	// divided by Speed.
	QueryLag time.Duration
	// DeleteSparesNamedDisks detaches the named disks of a deleted VM instead of
	// destroying them.
	DeleteSparesNamedDisks bool
	// AllowDuplicateVMNames accepts two VMs of one name in a vApp.
	AllowDuplicateVMNames bool
	// VAppStaysDeployed keeps a vApp deployed, and so undeletable, after its
	// last VM has stopped, until the vApp itself is undeployed.
	VAppStaysDeployed bool
	// RecomposeClearsDescription treats a recompose without a description as
	// reconfigureVm is known to, and clears the vApp's.
	RecomposeClearsDescription bool
	// ReconfigureResetsPolicies takes the compute policies from a VM whose reconfigure
	// has no ComputePolicy.
	ReconfigureResetsPolicies bool
	// ShowHosts gives a tenant's VM records the ESXi host, which in the VCD 9.1 schema only the provider's have.
	ShowHosts bool
	// MaxVMsPerVApp caps a vApp. Zero means 128.
	MaxVMsPerVApp int
	// LateQuotaErrors reports a full quota or address pool by a failed task, and
	// the quota in other words, instead of by a 400 reply.
	LateQuotaErrors bool
	// RefuseLongLease answers a lease above the org's maximum with a 400 instead
	// of lowering it silently.
	RefuseLongLease bool
	// DeleteExpired deletes a vApp or a template at the end of its storage lease, instead of marking it as expired.
	DeleteExpired bool
	// APIVersion is the highest version on offer. Empty means 39.1. At 37.0
	// (VCD 10.4.0) ExtraConfig is stored but never reported.
	APIVersion string
	// MinAPIVersion is the lowest version on offer. Empty means 35.0.
	MinAPIVersion string
}

// Leftovers is what remains of the VMs of a failed recompose.
type Leftovers int

const (
	// KeepGood keeps the VMs whose clone succeeded.
	KeepGood Leftovers = iota
	// KeepNothing removes them all.
	KeepNothing
	// KeepBroken keeps the good ones, and the others as FAILED_CREATION.
	KeepBroken
)

// Exchange is one VCD request and its reply.
type Exchange struct {
	// Login is the user name that opened the request's session, spelt as the client spelt it, so that
	// two clients of one user can be told apart. It is empty after a login by token, and without a session.
	Login  string
	Method string
	// Path includes the query string, if there is one.
	Path string
	// Route is the request's key in [Stats.ByRoute].
	Route       string
	RequestBody []byte
	// Status is zero if a fault kept the request from being answered at all.
	Status      int
	ContentType string
	ReplyBody   []byte
}
