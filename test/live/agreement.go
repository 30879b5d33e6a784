package main

import (
	"fmt"
	"io"
	"strconv"
	"time"
)

// simulated is what the simulator answers while none of its switches is set.
var simulated = map[question]string{
	parallelClones: yes, operationBeside: yes, recomposeBeside: no, leftovers: leavesGood, descriptionKept: yes, listedEarly: no, queryLag: no, duplicateName: yes,
	sizesInHardware: yes, cloneShown: yes, hostShown: no, undeployedWithVM: yes, vAppDescriptionKept: yes, policiesKept: yes, longLeaseLowered: yes, emptyVAppExpires: yes,

	newestVersion: "39.1", oldestVersion: "35.0", entityWithoutETag: yes,

	earlyUUID: yes, attachedGrowth: yes, diskListedEarly: yes, diskBusyByTask: no, shareableEnough: no, attachQueues: no, uuidShown: yes, uuidInLowerCase: yes,
	linksStay: yes, repeatPasses: no, stateByTask: no, sizeAtOnce: yes, freeAtOnce: yes, hotController: yes, policyKept: yes, attachWhileOff: yes, detachWhileOff: yes,

	ipSpaces: no, groupOwns: no, defaultAllows: no, dedicatedGroup: no, markSurvivesUse: yes, alwaysSuggested: yes,
	realizedAtOnce: yes, listedAtOnce: yes, membersKept: no, missingIs404: no, poolBusyByTask: no, poolsSideBySide: no, longName: yes,
	inUseByTask: no, addressChanges: yes, standardTakesUDP: yes, sharedAddress: yes, sharedPort: yes, sharedByGroups: yes, serviceOnEgress: yes, serviceInNetwork: yes,
	taskNamesRule: no, ruleNamesRepeat: yes, staleRule: staleIs400, profileNamesRepeat: no, freeAfterCompose: yes,
}

// agreement sorts the questions by how their answers compare with the simulator's.
type agreement struct{ same, different, open []question }

func (r *report) agreement() (a agreement) {
	for _, topic := range topics {
		for _, q := range topic.questions {
			switch r.answers[q].verdict {
			case notAsked, unclear:
				a.open = append(a.open, q)
			case simulated[q]:
				a.same = append(a.same, q)
			default:
				a.different = append(a.different, q)
			}
		}
	}
	return a
}

func (r *report) printAgreement(out io.Writer) {
	a := r.agreement()
	fmt.Fprintf(out, "\nCompared with the simulator's defaults: %d the same, %d different, %d left open\n", len(a.same), len(a.different), len(a.open))
	if len(a.different) > 0 {
		fmt.Fprintln(out, "These fields of vcdsim.Switches make it behave as your VCD does:")
	}
	for _, q := range a.different {
		fmt.Fprintln(out, " ", r.setting(q))
	}
}

// setting returns, as Go, the one switch and the value that play an answer which is not the simulator's default.
func (r *report) setting(q question) string {
	verdict, value := r.answers[q].verdict, "true"
	switch q {
	case staleRule:
		return map[string]string{staleIs409: "Gateway.StaleVersionIs409 = true", staleAccepted: "Gateway.IgnoreStaleVersion = true"}[verdict]
	case leftovers:
		value = map[string]string{leavesNothing: "vcdsim.KeepNothing", leavesBroken: "vcdsim.KeepBroken"}[verdict]
	case newestVersion, oldestVersion:
		value = strconv.Quote(verdict)
	case queryLag:
		value = fmt.Sprintf("%d * time.Second", r.queryLag/time.Second)
	case sizeAtOnce, freeAtOnce, policyKept, realizedAtOnce, listedAtOnce, freeAfterCompose:
		value = "20 * time.Second // The time is an example, since the run does not measure it."
	case longName:
		value = "64 // The length is an example, since the run only shows that 128 is too long."
	}
	return q.switches + " = " + value
}
