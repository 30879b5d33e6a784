package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

type vmsReport struct {
	VMs []vmRow `json:"vms"`
	// Warnings say what the list cannot show, and Errors for which classes it lacks VMs.
	Warnings []string `json:"warnings,omitempty"`
	Errors   []string `json:"errors,omitempty"`
}

// vmRow is a VM, or a Machine for which VCD lists none.
type vmRow struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name,omitempty"`
	ID        string      `json:"id,omitempty"`
	VApp      string      `json:"vApp,omitempty"`
	Role      driver.Role `json:"role"`
	Power     string      `json:"power,omitempty"`
	Address   string      `json:"address,omitempty"`
	Created   time.Time   `json:"created,omitzero"`
	LeaseEnds time.Time   `json:"leaseEnds,omitzero"`

	Machine   string `json:"machine,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Node      string `json:"node,omitempty"`
	NodeReady bool   `json:"nodeReady"`
	// Note is MCM's latest word on a Machine that is not Running.
	Note string `json:"note,omitempty"`
	// Waiting is what the controller says that the Machine has long been waiting for.
	Waiting *waiting.Wait `json:"waiting,omitempty"`
}

const roleNoVM driver.Role = "no-vm"

func vms(ctx context.Context, in *input) report {
	r := vmsReport{VMs: []vmRow{}}
	for _, namespace := range in.namespaces() {
		r.addNamespace(ctx, in, namespace)
	}
	slices.SortStableFunc(r.VMs, func(a, b vmRow) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(cmp.Or(a.Name, a.Machine), cmp.Or(b.Name, b.Machine)))
	})
	return r
}

func (r *vmsReport) addNamespace(ctx context.Context, in *input, namespace string) {
	machines := map[string]*v1alpha1.Machine{}
	for _, machine := range inNamespace(in.Machines, namespace) {
		machines[machine.Name] = machine
	}
	// A Machine that was written by hand, unlike one from a dump, says nothing of the others.
	blind := !in.fromCluster && !slices.ContainsFunc(inNamespace(in.Machines, namespace), func(m *v1alpha1.Machine) bool { return m.Spec.ProviderID != "" })
	if blind {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the files hold no Machines with VMs of namespace %q, so orphans pass for workers; add --kubeconfig to tell them apart", namespace))
	} else if !in.fromCluster {
		r.Warnings = append(r.Warnings, "a VM whose Machine is not in the files passes for an orphan; add --kubeconfig to be sure")
	}

	seen, withVM, surveyed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, class := range inNamespace(in.chosen, namespace) {
		found, err := in.survey(ctx, class)
		if surveyed[class.Name] = err == nil; err != nil {
			r.Errors = append(r.Errors, fmt.Sprintf("class %s: %v", class.Name, err))
		}
		for _, vm := range found {
			if blind && vm.Role == driver.RoleOrphan {
				vm.Role = driver.RoleWorker
			}
			if !seen[vm.ID] {
				r.VMs = append(r.VMs, newRow(namespace, vm, machines[vm.Machine]))
			}
			seen[vm.ID], withVM[vm.Machine] = true, withVM[vm.Machine] || vm.Role == driver.RoleWorker
		}
	}
	for name, machine := range machines {
		if surveyed[machine.Spec.Class.Name] && !withVM[name] {
			row := vmRow{Namespace: namespace, Role: roleNoVM, Machine: name}
			row.describe(machine)
			r.VMs = append(r.VMs, row)
		}
	}
}

func (in *input) survey(ctx context.Context, class *v1alpha1.MachineClass) ([]driver.SurveyedVM, error) {
	secret, err := in.usableSecretOf(class)
	if err != nil {
		return nil, err
	}
	in.waitForVCD(ctx, class, secret)
	return in.driverFor(class).Survey(ctx, class, secret)
}

func newRow(namespace string, vm driver.SurveyedVM, machine *v1alpha1.Machine) vmRow {
	row := vmRow{
		Namespace: namespace, Name: vm.Name, ID: "urn:vcloud:vm:" + vm.ID, VApp: vm.VAppName, Role: vm.Role,
		Power: strings.TrimPrefix(string(vm.State), "powered "), Address: vm.Address, Created: vm.Created, LeaseEnds: vm.LeaseEnds,
	}
	if vm.State == driver.Unknown {
		row.Power = "unknown"
	}
	if vm.Role == driver.RoleWorker {
		if row.Machine = vm.Machine; machine != nil {
			row.describe(machine)
		}
	}
	return row
}

// describe takes the Node from the Machine, which mirrors its conditions, so that no access to the shoot is needed.
func (row *vmRow) describe(machine *v1alpha1.Machine) {
	row.Phase = string(machine.Status.CurrentStatus.Phase)
	if machine.Status.CurrentStatus.Phase != v1alpha1.MachineRunning {
		row.Note = machine.Status.LastOperation.Description
	}
	// The annotation may be left over from before the Machine ran.
	running := machine.Status.CurrentStatus.Phase == v1alpha1.MachineRunning && machine.DeletionTimestamp == nil
	if wait := waiting.Decode(machine.Annotations[api.AnnotationWaiting]); wait != nil && (!running || wait.For.WhileRunning()) {
		row.Waiting = wait
	}
	for _, condition := range machine.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			row.Node, row.NodeReady = machine.Labels[v1alpha1.NodeLabelKey], condition.Status == corev1.ConditionTrue
		}
	}
}

func (r vmsReport) failed() bool { return len(r.Errors) > 0 }

func (r vmsReport) writeTable(table io.Writer) {
	writeRow(table, "VM", "VAPP", "ROLE", "MACHINE", "PHASE", "NODE", "POWER", "ADDRESS", "AGE", "LEASE")
	for _, vm := range r.VMs {
		node, age, lease := vm.Node, "", ""
		if node != "" && !vm.NodeReady {
			node += " (not Ready)"
		}
		if !vm.Created.IsZero() {
			age = duration.HumanDuration(max(time.Since(vm.Created), 0))
		}
		if !vm.LeaseEnds.IsZero() {
			lease = duration.HumanDuration(max(time.Until(vm.LeaseEnds), 0))
		}
		writeRow(table, vm.Name, vm.VApp, string(vm.Role), vm.Machine, vm.Phase, node, vm.Power, vm.Address, age, lease)
	}
	for _, vm := range r.VMs {
		if vm.Note != "" {
			writeRow(table, "Machine "+vm.Machine+": "+vm.Note)
		}
		if vm.Waiting != nil {
			writeRow(table, "Machine "+vm.Machine+": "+vm.Waiting.String())
		}
	}
	for _, warning := range r.Warnings {
		writeRow(table, "Warning: "+warning)
	}
	for _, failure := range r.Errors {
		writeRow(table, "Error: "+failure)
	}
}
