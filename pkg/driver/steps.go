package driver

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	addressPollGap = 3 * time.Second
	powerOnStep    = "power on"
)

// stepError says at which step provisioning has failed.
type stepError struct {
	step string
	error
}

func (e stepError) Unwrap() error { return e.error }

// step brings a cloned VM one stage nearer to being a node. It does nothing if
// VCD shows that it is done.
type step struct {
	name string
	// verb goes before "VM" in an error.
	verb   string
	needed func(*held) bool
	run    func(context.Context, *held) (*spi.VM, error)
}

func (d *Driver) steps(s *subject) []step {
	unconfigured := func(vm *held) bool { return !s.configured(vm) }
	return []step{
		{"metadata", "tag", func(vm *held) bool { return !vm.tagged }, s.tag},
		// Starting a vApp by hand starts its half-made VMs too.
		{"stop", "stop", func(vm *held) bool { return vm.Deployed && unconfigured(vm) }, s.stop},
		{"size", "size", unconfigured, s.size},
		{"user data", "write user data to", unconfigured, func(ctx context.Context, vm *held) (*spi.VM, error) { return d.configureGuest(ctx, s, vm) }},
		// Power comes last: a Node that joins makes its Machine Running, whatever is left undone.
		{powerOnStep, "power on", func(vm *held) bool { return !vm.PoweredOn() }, s.powerOn},
		{"address", "wait for the address of", func(vm *held) bool { return d.options.AwaitAddress && len(vm.addresses()) == 0 }, s.awaitAddress},
	}
}

// provision runs the steps that the VM needs, and keeps vm up to date.
func (d *Driver) provision(ctx context.Context, s *subject, vm *held) error {
	var story []string
	for _, step := range d.steps(s) {
		if !step.needed(vm) {
			continue
		}
		began := time.Now()
		next, err := step.run(ctx, vm)
		if err != nil {
			return stepError{step.name, fmt.Errorf("%s VM %q (%s): %w", step.verb, vm.Name, vm.ID, err)}
		}
		vm.VM = next
		d.options.StepTook(step.name, time.Since(began))
		story = append(story, step.name+" "+since(began))
		klog.FromContext(ctx).V(2).Info("Finished a step", "machine", s.machine.Name, "step", step.name, "duration", since(began))
	}
	if len(story) > 0 {
		d.cluster.Eventf(s.machine, corev1.EventTypeNormal, "VMStarted", "The VM is running, after these steps: %s", strings.Join(story, ", "))
	}
	return nil
}

func since(began time.Time) string { return time.Since(began).Round(100 * time.Millisecond).String() }

// finished reports whether no step is left to do.
func (d *Driver) finished(s *subject, vm *held) bool {
	for _, step := range d.steps(s) {
		if step.needed(vm) {
			return false
		}
	}
	return true
}

// configured reports whether the VM's size and user data are final. They are
// once it may have been a node; until then each call writes what is missing,
// since the bootstrap token can have changed.
func (s *subject) configured(vm *held) bool {
	saved := s.machine.Spec.ProviderID != ""
	if vm.fromFork || saved && vm.PoweredOn() {
		return true
	}
	// Some VCDs do not show guestinfo. A saved VM may have got its user data that way from a
	// release that chose no channel by the template, and must not be given it again by OVF.
	byGuestInfo := s.spec.Guest.Channel == api.ChannelExtraConfig
	hidden := vm.ExtraConfig == nil && byGuestInfo && (saved || s.trialGuest().Channel(vm.Properties) == api.ChannelExtraConfig)
	written := (hidden || guest.Configured(vm.VM)) && (saved || vm.Name == s.machine.Name)
	return written && (saved || vm.PoweredOn())
}

func (s *subject) tag(ctx context.Context, vm *held) (*spi.VM, error) {
	metadata := map[string]string{metadataPool: poolOf(s.spec, s.machine), metadataZone: s.spec.Zone}
	maps.Copy(metadata, s.spec.Metadata)
	if p := s.placement; p != nil && p.VMID != "" {
		// A VM that was handed over may be the copy of a standby.
		metadata[metadataStandby] = claimed
		if p.HandedOver {
			metadata[metadataHandOver] = claimed
		}
	}
	maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
	return vm.VM, s.mark(ctx, vm.VM, metadata)
}

// mark adds the proof of ownership to metadata, and writes it.
func (s *subject) mark(ctx context.Context, vm *spi.VM, metadata map[string]string) error {
	metadata[metadataOwner], metadata[metadataMachine], metadata[metadataVMID] = s.owner().String(), s.machine.Name, vm.ID
	metadata[metadataClass] = s.object.Name
	if s.self.ID != "" {
		metadata[metadataIdentity] = s.self.ID
	}
	return s.vcd.SetMetadata(ctx, vm, metadata)
}

func (s *subject) stop(ctx context.Context, vm *held) (*spi.VM, error) {
	return s.vcd.Undeploy(ctx, vm.VM)
}

func (s *subject) size(ctx context.Context, vm *held) (*spi.VM, error) {
	if s.mistakes != nil {
		return nil, s.mistakes
	}
	at, err := s.presumedSite(ctx)
	if err != nil {
		return nil, err
	}
	// Only storage policies are looked up, since the template may be gone by now.
	var b blueprint
	if err := s.lookUp(s.storageLookups(ctx, at.VDCID, &b)); err != nil {
		return nil, err
	}
	return s.vcd.Reconfigure(ctx, vm.VM, spi.Shape{
		Name: s.machine.Name, Description: s.owner().vmMark(s.machine.Name),
		Hardware: s.hardware(), DataDisks: b.dataDisks, RootPolicy: b.storage, Firmware: string(s.spec.Firmware),
	})
}

func (s *subject) powerOn(ctx context.Context, vm *held) (*spi.VM, error) {
	return s.vcd.PowerOn(ctx, vm.VM)
}

// awaitAddress waits for VMware Tools to report what DHCP has given the guest.
func (s *subject) awaitAddress(ctx context.Context, vm *held) (current *spi.VM, err error) {
	err = wait.PollUntilContextCancel(ctx, addressPollGap, false, func(ctx context.Context) (_ bool, err error) {
		current, err = s.vcd.VM(ctx, vm.ID)
		return err == nil && len((&held{VM: current}).addresses()) > 0, err
	})
	return current, err
}
