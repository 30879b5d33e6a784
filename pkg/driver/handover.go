package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// offeredTo reports whether metadata hands its VM to the pool, or would if it named that VM.
func (c *class) offeredTo(metadata map[string]string, pool string) bool {
	id, ours := strings.CutPrefix(strings.TrimSpace(metadata[metadataHandOver]), c.owner().String()+"/"+pool+"/")
	return ours && pool != "" && !strings.Contains(id, "/")
}

// namesItself is false in a copy of a VM that was handed over. The ID may be a UUID or a URN.
func namesItself(metadata map[string]string, vmID string) bool {
	entry := metadata[metadataHandOver]
	named, _ := api.ParseProviderID(entry[strings.LastIndex(entry, "/")+1:])
	return named == vmID
}

// misfit returns all that keeps a handed-over VM from serving the class, or nil.
// Its root disk is grown and its data disks are added, as a clone's are.
func (c *class) misfit(vm *spi.VM, vApp string, metadata map[string]string, b blueprint) error {
	unless := func(fits bool, format string, args ...any) error {
		if fits {
			return nil
		}
		return fmt.Errorf(format, args...)
	}
	has, wish := vm.Hardware, b.wish.Over(vm.Hardware)
	return joined(
		unless(namesItself(metadata, vm.ID), "its entry does not end in its own ID, %s, as in a copy", vm.ID),
		unless(metadata[metadataVMID] != vm.ID, "it belongs to cluster %s", metadata[metadataOwner]),
		unless(vm.Power() == spi.PowerOff, "it is %s", stateOf(vm.Power())),
		unless(!guest.HasUserData(vm), "it has user data already"),
		unless(!vm.HasNamedDisks(), "it has a named disk"),
		c.checkVApp(vApp),
		unless(has.CPUs == wish.CPUs, "it has %d CPUs, not %d", has.CPUs, wish.CPUs),
		unless(has.MemoryMiB == wish.MemoryMiB, "it has %d MiB of memory, not %d", has.MemoryMiB, wish.MemoryMiB),
		unless(has.DiskMiB <= wish.DiskMiB, "its root disk has %d MiB, and cannot shrink to %d", has.DiskMiB, wish.DiskMiB),
		unless(b.storage == nil || b.storage.ID == vm.StoragePolicyID, "it lacks the class's storage policy"),
		unless(b.sizing == nil || b.sizing.ID == vm.SizingPolicyID, "it lacks the class's sizing policy"),
		unless(b.placement == nil || b.placement.ID == vm.PlacementPolicyID, "it lacks the class's placement or vGPU policy"),
		unless(slices.Equal(nicsOf(vm), b.nicNames()), "its NICs are on (%s), not on (%s)", strings.Join(nicsOf(vm), ", "), strings.Join(b.nicNames(), ", ")),
	)
}

func (c *class) checkVApp(name string) error {
	if c.spec.VAppName != "" && !strings.EqualFold(name, c.spec.VAppName) {
		return fmt.Errorf("it is in vApp %q, not in %q", name, c.spec.VAppName)
	}
	return nil
}

func nicName(network string, dhcp bool) string {
	if dhcp {
		return network + " by DHCP"
	}
	return network
}

func nicsOf(vm *spi.VM) (names []string) {
	for _, nic := range vm.NICs {
		names = append(names, nicName(nic.Network, nic.DHCP))
	}
	return names
}

// nicNames begins with the primary NIC, as a VM's list does.
func (b *blueprint) nicNames() (names []string) {
	for _, nic := range b.nics {
		if name := nicName(nic.Network.Name, nic.DHCP); nic.Primary {
			names = slices.Insert(names, 0, name)
		} else {
			names = append(names, name)
		}
	}
	return names
}

// Offer is a VM that an operator has handed to a pool, and that no Machine has claimed yet.
type Offer struct {
	VM string
	// Misfit says why the class cannot use it, or is empty. It may be minutes old.
	Misfit string
}

// Offers returns the VMs that wait for a Machine of the class, which the named MachineDeployments use.
func (d *Driver) Offers(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, deployments []string) (offers []Offer, _ error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil || c.mistakes != nil {
		return nil, nil // the class loop reports mistakes
	}
	vdc, err := c.home(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := c.listing(ctx, vdc.ID, d.options.HintAge)
	if err != nil {
		return nil, err
	}
	if c.spec.WorkerPoolName != "" {
		deployments = []string{c.spec.WorkerPoolName}
	}
	for _, offered := range listed {
		if !slices.ContainsFunc(deployments, func(pool string) bool { return c.offeredTo(offered.Metadata, pool) }) || d.taken()[offered.ID] != "" {
			continue
		}
		b, err := c.resolve(ctx, vdc.ID)
		if err != nil {
			return nil, err
		}
		vm, err := c.vcd.RecentVM(ctx, offered.ID)
		if errors.Is(err, spi.ErrForbidden) {
			continue
		} else if err != nil {
			return nil, err
		}
		offer := Offer{VM: offered.Name}
		if misfit := c.misfit(vm, offered.VAppName, offered.Metadata, b); misfit != nil {
			offer.Misfit = misfit.Error()
		}
		offers = append(offers, offer)
	}
	return offers, nil
}
