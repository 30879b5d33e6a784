package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// question is something about VCD that no public source settles.
type question struct {
	text string
	// switches names the fields of vcdsim.Switches that play its answers.
	switches string
	// unasked says why it is not asked, where the reason is not that the run stopped early.
	unasked string
}

var (
	parallelClones  = question{text: "Are the VMs of one recompose cloned in parallel?", switches: "SerialClones"}
	operationBeside = question{text: "Is a VM operation accepted during a recompose of its vApp?", switches: "BusyDuringRecompose"}
	recomposeBeside = question{text: "Is a second recompose accepted during the first?", switches: "OverlappingRecomposes"}
	leftovers       = question{
		text: "What does a failed recompose of several VMs leave behind?", switches: "FailedRecompose",
		unasked: "no recompose failed half-way, and forcing that would take a full quota or address pool",
	}
	descriptionKept = question{text: "Is the description given at clone time kept?", switches: "DropCloneDescription"}
	listedEarly     = question{text: "Do queries show a VM that is still being cloned?", switches: "ListUnfinishedVMs"}
	queryLag        = question{text: "Do queries lag behind a task's end?", switches: "QueryLag"}
	namedDisks      = question{
		text: "What does deleting a VM do to an attached named disk?", switches: "DeleteSparesNamedDisks",
		unasked: "it could destroy a disk, or leave one that the tenant cannot remove; the driver always detaches first",
	}
	duplicateName = question{text: "Is a second VM of the same name in one vApp refused?", switches: "AllowDuplicateVMNames"}
	vAppLimit     = question{
		text: "How many VMs fit into one vApp?", switches: "MaxVMsPerVApp",
		unasked: "it would take more than a hundred VMs",
	}
	shortageWording = question{
		text: "How are a full quota and a failed vGPU placement worded?", switches: "LateQuotaErrors",
		unasked: "it would take filling a quota that others depend on",
	}
	sizesInHardware = question{text: "Does one reconfigure set both a VM's size and its ExtraConfig?", switches: "ReconfigureIgnoresSizes"}
	toolsAwaited    = question{
		text: "Does the shutdown of a guest without VMware Tools fail at once?", switches: "ShutdownAwaitsTools",
		unasked: "it would take a guest that hangs, whose VM may then stay busy for a long time",
	}
	shutdownCancelled = question{
		text: "Can a shutdown be cancelled while the guest ignores it?", switches: "ShutdownIgnoresCancel",
		unasked: "it would take a guest that ignores a shutdown, whose VM may then stay busy for a long time",
	}
	cloneShown          = question{text: "Does a read of its vApp show a VM that is still being cloned?", switches: "HideUnfinishedVMs"}
	hostShown           = question{text: "Do queries show a tenant the ESXi host of a VM?", switches: "ShowHosts"}
	undeployedWithVM    = question{text: "Is a vApp undeployed with its last VM?", switches: "VAppStaysDeployed"}
	vAppDescriptionKept = question{text: "Does a recompose without a description keep the vApp's?", switches: "RecomposeClearsDescription"}
	policiesKept        = question{text: "Does a reconfigure without compute policies keep the VM's?", switches: "ReconfigureResetsPolicies"}
	longLeaseLowered    = question{text: "Is a lease above the org's maximum lowered without an error?", switches: "RefuseLongLease"}
	emptyVAppExpires    = question{text: "Does the storage lease of a vApp without VMs run?", switches: "EmptyVAppsDoNotExpire"}
	expiredKept         = question{
		text: "Is a vApp or a template kept after the end of its storage lease?", switches: "DeleteExpired",
		unasked: "it would take waiting for a lease to end",
	}
	earlyUUID      = question{text: "Does a named disk show its uuid before its first attach?", switches: "Disks.UUIDAfterAttach"}
	attachedGrowth = question{text: "Can a named disk grow while it is attached?", switches: "Disks.NoGrowthWhileAttached"}

	questions = []question{
		parallelClones, operationBeside, recomposeBeside, leftovers, descriptionKept,
		listedEarly, queryLag, namedDisks, duplicateName, vAppLimit, shortageWording,
		sizesInHardware, toolsAwaited, shutdownCancelled, cloneShown, hostShown, undeployedWithVM,
		vAppDescriptionKept, policiesKept, longLeaseLowered, emptyVAppExpires, expiredKept, earlyUUID, attachedGrowth,
	}

	newestVersion     = question{text: "Which is the newest API version on offer?", switches: "APIVersion"}
	oldestVersion     = question{text: "Which is the oldest?", switches: "MinAPIVersion"}
	entityWithoutETag = question{text: "Can a defined entity be changed without If-Match?", switches: "EntityNeedsETag"}

	apiQuestions = []question{newestVersion, oldestVersion, entityWithoutETag}
)

// The verdicts.
const (
	yes      = "yes"
	no       = "no"
	unclear  = "unclear"
	notAsked = "not asked"

	leavesNothing = "nothing"
	leavesGood    = "the good ones"
	leavesBroken  = "broken ones too"
)

func yesIf(condition bool) string {
	if condition {
		return yes
	}
	return no
}

type answer struct{ verdict, evidence string }

var notReached = answer{notAsked, "the run did not get that far"}

// topic is the questions under one heading of the report.
type topic struct {
	title     string
	questions []question
}

var topics = []topic{{"the API", apiQuestions}, {"VMs and their disks", slices.Concat(questions, diskQuestions)}, {"the edge gateway", gatewayQuestions}}

type check struct {
	name string
	took time.Duration
	err  error
}

// report holds the checks, which can fail, and the answers, of which none is wrong.
type report struct {
	checks  []check
	answers map[question]answer
	// queryLag is how far the queries were seen to lag.
	queryLag time.Duration
}

func newReport() report {
	r := report{answers: map[question]answer{}}
	for _, topic := range topics {
		for _, q := range topic.questions {
			r.answers[q] = answer{notAsked, q.unasked}
			if q.unasked == "" {
				r.answers[q] = notReached
			}
		}
	}
	return r
}

func (r *report) passed() bool {
	return !slices.ContainsFunc(r.checks, func(c check) bool { return c.err != nil && !isSkipped(c.err) })
}

func (r *report) print(out io.Writer) {
	fmt.Fprintln(out, "\nChecks")
	for _, c := range r.checks {
		switch {
		case isSkipped(c.err):
			fmt.Fprintf(out, "  skipped %s: %v\n", c.name, c.err)
		case c.err != nil:
			fmt.Fprintf(out, "  FAILED  %s: %v\n", c.name, c.err)
		default:
			fmt.Fprintf(out, "  ok      %s, %s\n", c.name, c.took.Round(time.Second))
		}
	}
	for _, topic := range topics {
		fmt.Fprintf(out, "\nOpen questions about %s, each with the simulator's switch for it\n", topic.title)
		for _, q := range topic.questions {
			fmt.Fprintf(out, "  %s (%s)\n      %s: %s\n", q.text, q.switches, r.answers[q].verdict, r.answers[q].evidence)
		}
	}
	r.printAgreement(out)
	if r.passed() {
		fmt.Fprintln(out, "\nPASSED")
	} else {
		fmt.Fprintln(out, "\nFAILED")
	}
}
