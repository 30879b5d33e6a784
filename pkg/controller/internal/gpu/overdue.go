package gpu

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// maxReplacements in a row show that the fault is not the VM's.
	maxReplacements = 2
	// replacementPeriod is how often an overdue Node asks whether its turn has come.
	replacementPeriod = 5 * time.Second
)

// tendWait reports a Node that has not got its GPU in time, and replaces it if the settings say so.
func (l *Loop) tendWait(ctx context.Context, n gpuNode, facts nodeFacts) (time.Duration, error) {
	timeout := n.settings.Timeout.Duration
	if l.metrics.setOverdue(n.Name, facts.overdue) {
		l.Store.Eventf(n.machine, corev1.EventTypeWarning, "GPUOverdue",
			"The Node has had no allocatable GPU in %s; look at the GPU operator's pods on it, and at the Events of MachineClass %s", timeout, n.machine.Spec.Class.Name)
	}
	switch {
	case facts.hadGPU:
		return 0, nil
	case !facts.overdue:
		return timeout - facts.age, nil
	case !n.settings.Replace, api.RepairSwitchedOff(n.Annotations), api.RepairSwitchedOff(n.machine.Annotations):
		return 0, nil
	}

	// A new VM would fare no better without an operator, and an old Node needs its time under a new one.
	operator := l.currentOperator()
	working := operator.state == operatorOurs || operator.state == operatorTheirs
	if !working || time.Since(operator.since) < timeout || l.ReplacementFrozen(n.machine.Spec.Class.Name) != nil {
		return replacementPeriod, nil //nolint:nilerr // A freeze is no failure.
	}
	return replacementPeriod, l.replace(ctx, n)
}

// replace deletes the Machine, whose MachineSet then makes a new one. The caches
// rule out most calls; the API server decides the rest, one at a time.
func (l *Loop) replace(ctx context.Context, n gpuNode) error {
	cluster, poolName := l.Store, machineutils.GetMachineDeploymentName(n.machine)
	cached, err := l.Deployments.MachineDeployments(cluster.Namespace).Get(poolName)
	if err != nil || !mayReplace(n, cached, cluster.CachedMachines()) {
		return nil // Nothing would replace a Machine without a deployment.
	}

	l.replacing.Lock()
	defer l.replacing.Unlock()
	pool, err := cluster.API.MachineDeployments(cluster.Namespace).Get(ctx, poolName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	list, err := cluster.API.Machines(cluster.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(map[string]string{"name": poolName})})
	if err != nil {
		return err
	}
	var machines []*v1alpha1.Machine
	for i := range list.Items {
		machines = append(machines, &list.Items[i])
	}
	if !mayReplace(n, pool, machines) {
		return nil
	}

	// Recording comes first, so that no crash can exceed the limit.
	replaced := replacedIn(pool)
	if !slices.Contains(replaced, n.Name) {
		replaced = append(replaced, n.Name)
	}
	if err := l.setReplaced(ctx, poolName, fmt.Sprintf("%q", strings.Join(replaced, ","))); err != nil {
		return err
	}
	if err := cluster.API.Machines(cluster.Namespace).Delete(ctx, n.Name, *metav1.NewPreconditionDeleteOptions(string(n.machine.UID))); err != nil {
		return err
	}
	const message = "Machine %s is replaced for lack of a GPU, as number %d of at most %d until a Node of the pool gets one"
	cluster.Eventf(n.machine, corev1.EventTypeWarning, "GPUReplacing", message, n.Name, len(replaced), maxReplacements)
	cluster.Eventf(pool, corev1.EventTypeWarning, "GPUReplacing", message, n.Name, len(replaced), maxReplacements)
	return nil
}

// mayReplace demands a pool that is whole and at rest, which also means that an earlier replacement has ended.
func mayReplace(n gpuNode, pool *v1alpha1.MachineDeployment, machines []*v1alpha1.Machine) bool {
	if replaced := replacedIn(pool); len(replaced) >= maxReplacements && !slices.Contains(replaced, n.Name) {
		return false
	}
	var size int32
	found := false
	for _, machine := range machines {
		if machineutils.GetMachineDeploymentName(machine) != pool.Name {
			continue
		}
		size++
		if machine.Name == n.Name {
			found = metav1.GetControllerOf(machine) != nil && !preserved(machine, n.Node)
		}
		// A preserved Machine can stay Failed for days.
		if machine.DeletionTimestamp != nil || machine.Status.CurrentStatus.Phase != v1alpha1.MachineRunning && !machineutils.IsPreserved(machine) {
			return false
		}
	}
	return found && size >= pool.Spec.Replicas
}

// preserved includes a Machine that is only to be kept if it fails, as this one has.
func preserved(machine *v1alpha1.Machine, node *corev1.Node) bool {
	asks := func(annotations map[string]string) bool {
		value := annotations[machineutils.PreserveMachineAnnotationKey]
		return value != "" && value != machineutils.PreserveMachineAnnotationValueFalse
	}
	return machineutils.IsPreserved(machine) || asks(machine.Annotations) || asks(node.Annotations)
}

func replacedIn(pool *v1alpha1.MachineDeployment) []string {
	return strings.FieldsFunc(pool.Annotations[api.AnnotationGPUReplaced], func(r rune) bool { return r == ',' })
}

// forgivePool allows replacements again, since a Node of the pool has got its GPU.
func (l *Loop) forgivePool(ctx context.Context, machine *v1alpha1.Machine) error {
	pool, err := l.Deployments.MachineDeployments(l.Store.Namespace).Get(machineutils.GetMachineDeploymentName(machine))
	if err != nil || len(replacedIn(pool)) == 0 {
		return nil //nolint:nilerr // A Machine without a deployment has nothing to be forgiven.
	}
	return l.setReplaced(ctx, pool.Name, "null")
}

func (l *Loop) setReplaced(ctx context.Context, pool, jsonValue string) error {
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, api.AnnotationGPUReplaced, jsonValue)
	_, err := l.Store.API.MachineDeployments(l.Store.Namespace).Patch(ctx, pool, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}
