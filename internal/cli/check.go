package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

type checkReport struct {
	Result  driver.Result  `json:"result"`
	Classes []checkedClass `json:"classes"`
}

type checkedClass struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Result    driver.Result    `json:"result"`
	Findings  []driver.Finding `json:"findings"`
}

func check(ctx context.Context, in *input) report {
	r := checkReport{Result: driver.Pass}
	for _, class := range in.chosen {
		secret, findings := in.secretOf(class)
		// Without any data, the reference has said all that can be of the Secret.
		if in.offline || len(secret.Data) == 0 && len(findings) > 0 {
			findings = append(findings, driver.PreflightOffline(class, secret)...)
		} else {
			findings = append(findings, in.driverFor(class).Preflight(ctx, class, secret, in.machinesToCome(class))...)
		}
		checked := checkedClass{Namespace: class.Namespace, Name: class.Name, Result: driver.Pass, Findings: findings}
		for _, finding := range findings {
			checked.Result = worse(checked.Result, finding.Result)
		}
		r.Result, r.Classes = worse(r.Result, checked.Result), append(r.Classes, checked)
	}
	return r
}

func worse(a, b driver.Result) driver.Result {
	order := []driver.Result{driver.Pass, driver.Warn, driver.Fail}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// machinesToCome is how many more VMs the class's pools may need at once: those that they lack, and a roll's surge.
func (in *input) machinesToCome(class *v1alpha1.MachineClass) (count int) {
	for _, deployment := range inNamespace(in.Deployments, class.Namespace) {
		if deployment.Spec.Template.Spec.Class.Name != class.Name {
			continue
		}
		wanted := int(deployment.Spec.Replicas)
		if rolling := deployment.Spec.Strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
			surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, wanted, true) // MCM reports a bad one
			count += surge
		}
		for _, machine := range inNamespace(in.Machines, class.Namespace) {
			if machine.Labels["name"] == deployment.Name && machine.Spec.ProviderID != "" {
				wanted--
			}
		}
		count += max(wanted, 0)
	}
	return max(count, 1)
}

func (r checkReport) failed() bool { return r.Result == driver.Fail }

func (r checkReport) writeTable(table io.Writer) {
	for i, class := range r.Classes {
		if i > 0 {
			fmt.Fprintln(table)
		}
		writeRow(table, fmt.Sprintf("MachineClass %s/%s: %s", class.Namespace, class.Name, class.Result))
		for _, finding := range class.Findings {
			writeRow(table, "  "+strings.ToUpper(string(finding.Result)), finding.Check, finding.Message)
			if finding.Advice != "" {
				writeRow(table, " ", " ", "To do: "+finding.Advice)
			}
		}
	}
}
