package driver_test

import (
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// exportedMembers returns the names of the exported fields and methods that a value of the type, or a pointer to one, offers.
func exportedMembers(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.IsExported() {
				names = append(names, field.Name)
			}
		}
	}
	if t.Kind() != reflect.Interface {
		t = reflect.PointerTo(t)
	}
	for method := range t.Methods() {
		names = append(names, method.Name+"()")
	}
	return names
}

// The release check finds a member that is lost, but allows a new one. Behind an alias, a member that is
// added for the sake of another internal package would become public by accident, and then have to stay.
var _ = DescribeTable("A type that is defined in an internal package publishes only what it is meant to", func(t reflect.Type, members string) {
	Expect(exportedMembers(t)).To(ConsistOf(strings.Fields(members)))
},
	EntryDescription("%[1]s"),
	Entry(nil, reflect.TypeFor[driver.Cluster](), "Machine() CachedMachines() CachedClasses() Annotate() Node() Eventf()"),
	Entry(nil, reflect.TypeFor[driver.State](), ""),
	Entry(nil, reflect.TypeFor[driver.Observation](), "State Address Phases Failure"),
	Entry(nil, reflect.TypeFor[driver.Stock](), "Ready Wanted Short"),
	Entry(nil, reflect.TypeFor[driver.Offer](), "VM Misfit"),
	Entry(nil, reflect.TypeFor[driver.RuleID](), "VDCID Name"),
	Entry(nil, reflect.TypeFor[driver.Rule](), "Classes"),
	Entry(nil, reflect.TypeFor[driver.Limit](), "Resource Of Free PerMachine Machines String()"),
	Entry(nil, reflect.TypeFor[driver.Clash](), "VMs Message"),
	Entry(nil, reflect.TypeFor[driver.Report](), "Summary Warnings"),
	Entry(nil, reflect.TypeFor[driver.Finding](), "Check Result Message Advice"),
	Entry(nil, reflect.TypeFor[driver.Result](), ""),
	Entry(nil, reflect.TypeFor[driver.SurveyedVM](), "ListedVM Role State Machine"),
	Entry(nil, reflect.TypeFor[driver.Role](), ""),
)
