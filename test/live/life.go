package main

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// life takes one Machine through the calls that MCM would make.
type life struct {
	*trial
	class   *v1alpha1.MachineClass
	machine *v1alpha1.Machine
	// made is the provider ID that the Machine is yet to be given.
	made string
}

// live reports whether a Machine came and went as it should.
func (t *trial) live(ctx context.Context, layout string, class *v1alpha1.MachineClass) bool {
	machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: t.id + "-" + layout, Namespace: t.id, CreationTimestamp: metav1.Now()}}
	t.cluster.machines = append(t.cluster.machines, machine)
	l := &life{trial: t, class: class, machine: machine}

	step := func(name string, run func(context.Context) error) bool {
		return t.check(ctx, fmt.Sprintf("%s (%s vApp)", name, layout), run)
	}
	listed := step("Create a VM", l.create) &&
		step("Create again, and get the same VM", l.create) &&
		step("Get its status", l.status) &&
		step("List it, and nothing else", l.list)
	if listed && layout == "shared" {
		t.leaveOpen(l.findHost(ctx), hostShown)
	}
	return listed &&
		(layout != "own" || t.tryVolume(ctx, l.made)) &&
		step("Delete it", func(ctx context.Context) error { return t.deleteMachine(ctx, machine, class) }) &&
		step("Prove that it is gone", l.gone)
}

func (l *life) create(ctx context.Context) error {
	created, err := l.driver.CreateMachine(ctx, &mcm.CreateMachineRequest{Machine: l.machine, MachineClass: l.class, Secret: l.secret})
	switch {
	case err != nil:
		return err
	case l.made != "" && l.made != created.ProviderID:
		return fmt.Errorf("the first call made %s, and the second %s", l.made, created.ProviderID)
	}
	l.made = created.ProviderID
	return nil
}

// status asks by name, as MCM does after a restart, and then by provider ID.
func (l *life) status(ctx context.Context) error {
	for _, id := range []string{"", l.made} {
		l.machine.Spec.ProviderID = id
		found, err := l.getStatus(ctx)
		if err != nil {
			return err
		} else if found.ProviderID != l.made {
			return fmt.Errorf("found %s instead of %s", found.ProviderID, l.made)
		}
	}
	return nil
}

func (l *life) getStatus(ctx context.Context) (*mcm.GetMachineStatusResponse, error) {
	return l.driver.GetMachineStatus(ctx, &mcm.GetMachineStatusRequest{Machine: l.machine, MachineClass: l.class, Secret: l.secret})
}

func (l *life) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lagPatience, fmt.Errorf("the VM is not listed after %s", lagPatience))
	defer cancel()
	return l.poll(ctx, func() (bool, error) {
		listed, err := l.driver.ListMachines(ctx, &mcm.ListMachinesRequest{MachineClass: l.class, Secret: l.secret})
		if err != nil || len(listed.MachineList) == 0 {
			return false, err
		}
		if !maps.Equal(listed.MachineList, map[string]string{l.made: l.machine.Name}) {
			return false, fmt.Errorf("the list is %v", listed.MachineList)
		}
		return true, nil
	})
}

// findHost needs a running VM, since another may have no host.
func (l *life) findHost(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lagPatience, fmt.Errorf("no query shows the VM as running after %s", lagPatience))
	defer cancel()
	return l.poll(ctx, func() (bool, error) {
		record, err := l.queryVM(ctx, l.machine.Name)
		if err != nil || record.Status != "POWERED_ON" {
			return false, err
		}
		l.answer(hostShown, yesIf(record.Host != ""), "the hostName of a running VM is %q", record.Host)
		return true, nil
	})
}

func (t *trial) deleteMachine(ctx context.Context, machine *v1alpha1.Machine, class *v1alpha1.MachineClass) error {
	machine.DeletionTimestamp = new(metav1.Now())
	_, err := t.driver.DeleteMachine(ctx, &mcm.DeleteMachineRequest{Machine: machine, MachineClass: class, Secret: t.secret})
	return err
}

func (l *life) gone(ctx context.Context) error {
	_, err := l.getStatus(ctx)
	if err == nil {
		return errors.New("the VM is still there")
	} else if decoded, _ := status.FromError(err); decoded.Code() != codes.NotFound {
		return err
	}
	return l.deleteMachine(ctx, l.machine, l.class)
}
