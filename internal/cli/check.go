package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

type checkReport struct {
	Result  driver.Result  `json:"result"`
	Classes []checkedClass `json:"classes"`
	// Findings are about objects that belong to none of the classes.
	Findings []driver.Finding `json:"findings,omitempty"`
}

type checkedClass struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Result    driver.Result    `json:"result"`
	Findings  []driver.Finding `json:"findings"`
}

// check is the command that looks for all that would keep each class from giving a node.
func check(ctx context.Context, in *input) console.Report {
	r := checkReport{Result: driver.Pass}
	for _, class := range in.selected {
		secret, missingSecrets := in.secretOf(class)
		findings := slices.Concat(in.checkManifests(class), checkSecretRefs(class), missingSecrets, checkNodeTemplate(class), in.checkClassIsUsed(class), in.checkMachines(class))
		if in.offline || secret == nil {
			findings = append(findings, driver.PreflightOffline(class, secret)...)
		} else {
			in.waitForVCD(ctx, class, secret)
			findings = append(findings, in.driverFor(class).Preflight(ctx, class, secret, in.machinesNeeded(class))...)
		}
		checked := checkedClass{Namespace: class.Namespace, Name: class.Name, Result: console.Worst(findings), Findings: findings}
		r.Classes = append(r.Classes, checked)
		r.Result = console.Worse(r.Result, checked.Result)
	}
	if in.allClasses {
		r.Findings = in.checkClassesExist()
		r.Result = console.Worse(r.Result, console.Worst(r.Findings))
	}
	return r
}

func finding(check string, result driver.Result, advice, format string, args ...any) driver.Finding {
	return driver.Finding{Check: check, Result: result, Message: fmt.Sprintf(format, args...), Advice: advice}
}

func (r checkReport) Failed() bool { return r.Result == driver.Fail }

func (r checkReport) WriteTable(table io.Writer) {
	for i, class := range r.Classes {
		if i > 0 {
			fmt.Fprintln(table)
		}
		console.WriteRow(table, fmt.Sprintf("MachineClass %s/%s: %s", class.Namespace, class.Name, class.Result))
		console.WriteFindings(table, class.Findings)
	}
	if len(r.Findings) > 0 {
		fmt.Fprintf(table, "\nWithout a class: %s\n", console.Worst(r.Findings))
		console.WriteFindings(table, r.Findings)
	}
}
