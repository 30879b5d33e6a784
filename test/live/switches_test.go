package main

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func diskVerdicts(s vcdsim.DiskSwitches) map[question]string {
	verdicts := map[question]string{
		diskListedEarly: yesIf(!s.HideUnfinished), diskBusyByTask: yesIf(s.BusyFailsTask), shareableEnough: yesIf(s.ShareableSuffices),
		attachQueues: yesIf(s.QueueWhileBusy), uuidShown: yesIf(!s.NoUUID), uuidInLowerCase: yesIf(!s.UpperCaseUUID), linksStay: yesIf(!s.HideLinks),
		repeatPasses: yesIf(s.RepeatsPass), stateByTask: yesIf(s.ErrorsInTask), sizeAtOnce: yesIf(s.SizeLag == 0), freeAtOnce: yesIf(s.ReleaseLag == 0),
		hotController: yesIf(!s.NoHotAddController), policyKept: yesIf(s.MoveOnAttach == 0),
		attachWhileOff: yesIf(!s.NoAttachWhileOff), detachWhileOff: yesIf(!s.NoDetachWhileOff),
	}
	if s.NoUUID {
		verdicts[uuidInLowerCase] = notAsked
	}
	if s.NoGrowthWhileAttached {
		verdicts[sizeAtOnce] = notAsked
	}
	return verdicts
}

func gatewayVerdicts(s vcdsim.GatewaySwitches) map[question]string {
	verdicts := map[question]string{
		ipSpaces: yesIf(s.IPSpaces), groupOwns: yesIf(s.OwnedByGroup), defaultAllows: yesIf(s.FirewallAllowsByDefault), dedicatedGroup: yesIf(s.DedicatedEngineGroup),
		markSurvivesUse: yesIf(!s.UseClearsManualMark), alwaysSuggested: yesIf(!s.SuggestOnlyUnused),
		realizedAtOnce: yesIf(s.RealizeLag == 0), listedAtOnce: yesIf(s.ListLag == 0), membersKept: yesIf(s.PoolKeepsMembers), missingIs404: yesIf(s.MissingIs404),
		poolBusyByTask: yesIf(s.BusyFailsTask), poolsSideBySide: yesIf(s.SeparateLocks), longName: yesIf(s.MaxNameLength == 0),
		inUseByTask: yesIf(s.InUseFailsTask), addressChanges: yesIf(!s.FixedVirtualAddress), standardTakesUDP: yesIf(!s.StandardRefusesUDPAndTLS),
		sharedAddress: yesIf(!s.NoSharedAddress), sharedPort: yesIf(!s.NoTCPAndUDPOnOnePort), sharedByGroups: yesIf(!s.NoSharingAcrossEngineGroups),
		serviceOnEgress: yesIf(!s.NoVirtualServiceOnSNATAddress), serviceInNetwork: yesIf(!s.NoVirtualServiceInNetwork),
		taskNamesRule: yesIf(s.NATTaskNamesRule), ruleNamesRepeat: yesIf(!s.UniqueRuleNames), staleRule: staleIs400, profileNamesRepeat: yesIf(s.RepeatedProfileNames),
		freeAfterCompose: yesIf(s.NetworkLockAfterCompose == 0),
	}
	if s.StaleVersionIs409 {
		verdicts[staleRule] = staleIs409
	}
	if s.IgnoreStaleVersion {
		verdicts[staleRule] = staleAccepted
	}
	if !s.IPSpaces {
		verdicts[markSurvivesUse], verdicts[alwaysSuggested] = notAsked, notAsked
	}
	if s.NoSharedAddress {
		verdicts[sharedByGroups] = notAsked
	}
	if s.NoSharedAddress || s.StandardRefusesUDPAndTLS {
		verdicts[sharedPort] = notAsked
	}
	return verdicts
}

// switchTypes maps the name of each switch, at any depth, to its type.
func switchTypes(prefix string, switches reflect.Type) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for field := range switches.Fields() {
		if field.Type.Kind() == reflect.Struct {
			maps.Copy(types, switchTypes(prefix+field.Name+".", field.Type))
		} else {
			types[prefix+field.Name] = field.Type
		}
	}
	return types
}

// questionsFor returns those that name a switch.
func questionsFor(name string) []question {
	all := slices.Concat(apiQuestions, questions, diskQuestions, gatewayQuestions)
	return slices.DeleteFunc(all, func(q question) bool { return !slices.Contains(strings.Split(q.switches, ", "), name) })
}

// eachSwitch returns an entry for each switch that a probe asks about, with only that one set. So no probe can answer for another.
func eachSwitch[Switches vcdsim.Switches | vcdsim.DiskSwitches | vcdsim.GatewaySwitches](prefix string) (entries []TableEntry) {
	for field := range reflect.TypeFor[Switches]().Fields() {
		name := prefix + field.Name
		if !slices.ContainsFunc(questionsFor(name), func(q question) bool { return q.unasked == "" }) {
			continue
		}
		var switches Switches
		switch value := reflect.ValueOf(&switches).Elem().FieldByName(field.Name); {
		case field.Type.Kind() == reflect.Bool:
			value.SetBool(true)
		case field.Type.Kind() == reflect.String:
			value.SetString("38.0")
		case field.Type == reflect.TypeFor[time.Duration]():
			value.SetInt(int64(20 * time.Second))
		default:
			value.SetInt(64) // It is the length of a name.
		}
		entries = append(entries, Entry(name, faultmatrix.Share(name), name, switches))
	}
	return entries
}

// expectAdvice wants the report to end with a line that sets the switch as eachSwitch has.
func expectAdvice(r *report, name string) {
	GinkgoHelper()
	value := map[reflect.Kind]string{
		reflect.Bool: "true", reflect.String: `"38\.0"`, reflect.Int64: `(19|20|21) \* time\.Second`, reflect.Int: "64",
	}[switchTypes("", reflect.TypeFor[vcdsim.Switches]())[name].Kind()]
	Expect(printed(r)).To(MatchRegexp(`(?m)^  %s = %s( //.*)?$`, regexp.QuoteMeta(name), value))
}

// runAskingAll runs both halves for a tenant and a class that leave no question unasked for lack of something.
func runAskingAll(switches vcdsim.Switches) *report {
	GinkgoHelper()
	return runClass(classWith("placementPolicy: "+vcdsim.PlacementPolicy), "", vcdsim.Config{Switches: switches}, func(sim *vcdsim.Simulator, t *trial, _ func()) {
		addEngineGroup(sim, t, nil)
		installEntityType(sim)
		sim.SetMaxLease(7 * 24 * time.Hour)
		sim.SetMaxStorageLease(30 * 24 * time.Hour)
	})
}

func expectVerdicts(r *report, asked []question, wanted map[question]string) {
	GinkgoHelper()
	for _, q := range asked {
		if q.unasked == "" {
			Expect(r.answers[q].verdict).To(Equal(wanted[q]), "%s %s", q.text, r.answers[q].evidence)
		} else {
			Expect(r.answers[q]).To(Equal(answer{notAsked, q.unasked}))
		}
	}
}

var _ = Describe("The report", func() {
	It("has one question for each switch of the simulator", func() {
		for name := range switchTypes("", reflect.TypeFor[vcdsim.Switches]()) {
			Expect(questionsFor(name)).To(HaveLen(1), "%s needs a probe, or a reason why it is not asked", name)
		}
	})

	It("finds no difference between the simulator and its defaults", Label("slow"), func() {
		r := runAskingAll(vcdsim.Switches{})
		for _, q := range slices.Concat(apiQuestions, questions) {
			Expect(slices.Contains(r.agreement().same, q)).To(Equal(q.unasked == ""), "%s %v", q.text, r.answers[q])
		}
		expectVerdicts(r, diskQuestions, diskVerdicts(vcdsim.DiskSwitches{}))
		expectVerdicts(r, gatewayQuestions, gatewayVerdicts(vcdsim.GatewaySwitches{}))
		Expect(r.agreement().different).To(BeEmpty())
	})

	It("ends with the switches that play the VCD", Label("slow"), func() {
		switches := vcdsim.GatewaySwitches{IPSpaces: true, MissingIs404: true, IgnoreStaleVersion: true}
		out := &strings.Builder{}
		runPart(gatewayPart, vcdsim.Config{Switches: vcdsim.Switches{Gateway: switches}}, nil).print(out)
		Expect(out.String()).To(MatchRegexp(`24 the same, 3 different, \d+ left open\n.*\n  Gateway.IPSpaces = true\n  Gateway.MissingIs404 = true\n  Gateway.IgnoreStaleVersion = true\n\nPASSED\n$`))
	})

	DescribeTable("finds that one switch and no other, with", func(name string, switches vcdsim.Switches) {
		r := runAskingAll(switches)
		Expect(r.passed()).To(BeTrue())
		// A lag also keeps a disk that is being made out of the queries, as that answer says.
		different := slices.DeleteFunc(r.agreement().different, func(q question) bool { return q == diskListedEarly && switches.QueryLag > 0 })
		Expect(different).To(Equal(questionsFor(name)))
		expectAdvice(r, name)
	}, eachSwitch[vcdsim.Switches](""))

	DescribeTable("matches the simulated disks, with", func(name string, switches vcdsim.DiskSwitches) {
		r := inVirtualTime(vcdsim.Config{Switches: vcdsim.Switches{Disks: switches}}, nil)
		expectVerdicts(r, diskQuestions, diskVerdicts(switches))
		expectAdvice(r, name)
		// A node could not find a disk without a uuid, so the CSI driver refuses to attach it.
		Expect(r.passed()).To(Equal(!switches.NoUUID))
	}, eachSwitch[vcdsim.DiskSwitches]("Disks."))

	DescribeTable("matches the simulated gateway, with", func(name string, switches vcdsim.GatewaySwitches) {
		switches.IPSpaces = switches.IPSpaces || switches.UseClearsManualMark || switches.SuggestOnlyUnused
		r := runPart(gatewayPart, vcdsim.Config{Switches: vcdsim.Switches{Gateway: switches}}, addEngineGroup)
		expectVerdicts(r, gatewayQuestions, gatewayVerdicts(switches))
		expectAdvice(r, name)
		Expect(r.passed()).To(BeTrue())
	}, eachSwitch[vcdsim.GatewaySwitches]("Gateway."))
})

func addEngineGroup(sim *vcdsim.Simulator, _ *trial, _ func()) { sim.AddEngineGroup("second", 10) }
