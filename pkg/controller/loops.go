package controller

import (
	"context"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineinformers "github.com/gardener/machine-controller-manager/pkg/client/informers/externalversions/machine/v1alpha1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/affinity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/annotations"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/boot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/capacity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/class"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/csr"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lease"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/meter"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/ownership"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/placement"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/repair"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/safety"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/standby"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/token"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/vapp"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/waits"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// loopNames are the loops that --controllers switches.
var loopNames = []string{safety.Name, class.Name, vapp.Name, lease.Name, inventory.Name, repair.Name, boot.Name, csr.Name, affinity.Name, placement.Name, standby.Name, capacity.Name, gpu.Name, token.Name, waits.Name, ownership.Name}

// assembly says which loop watches what, and what freezes it.
type assembly struct {
	*Controller
	cluster *store.Store
	vms     *driver.Driver
	guard   *safety.Loop
	// everything is the gate of work that stops or deletes a VM on its own judgement.
	everything queue.Gate
	// targetEvents is nil without a target cluster.
	targetEvents record.EventRecorder

	// classCheck, boot, repair and gpu are nil if they do not run.
	classCheck *class.Loop
	boot       *boot.Loop
	repair     *repair.Loop
	gpu        *gpu.Loop
	library    *lifecycle.Lifecycle
	loops      map[string]func(context.Context)
	err        error
}

func (c *Controller) newAssembly(ctx context.Context, recorder record.EventRecorder) *assembly {
	a := &assembly{Controller: c, loops: map[string]func(context.Context){}}
	a.cluster = &store.Store{
		EventRecorder: recorder,
		Namespace:     c.options.mcm.Namespace,
		API:           c.clients.machines.MachineV1alpha1(),
		Target:        c.clients.target,
		Machines:      a.machines().Lister(),
		Classes:       a.classes().Lister(),
		Secrets:       a.secrets().Lister(),
	}
	if c.clients.target != nil {
		a.targetEvents = c.clients.targetRecorder(ctx)
	}
	measured, vcdOptions, driverOptions := meter.New(a.metrics), c.options.vcd, c.options.driverOptions()
	vcdOptions.Meter, driverOptions.StepTook = measured, measured.Step
	driverOptions.Target = c.clients.target
	a.vms = driver.New(spi.NewPool(ctx, vcdOptions), a.cluster, driverOptions)
	a.guard = safety.New(a.cluster, a.vms, c.options.mcm.SafetyOptions, a.metrics)
	a.everything = a.guard.Gate(safety.Seed, safety.Shoot, safety.VCD, safety.NoPause)
	return a
}

func (a *assembly) addLoops() {
	a.addSeedLoops()
	if a.targetInformers != nil {
		a.addShootLoops()
	}
	a.addInventory()
	a.addWaits()
	a.addAnnotationWarnings()
}

func (a *assembly) addSeedLoops() {
	if a.options.enabled(safety.Name) {
		l := a.guard
		a.add(safety.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.secrets(), l.SecretChanged))
	}
	if a.options.enabled(class.Name) {
		l := class.New(a.cluster, a.vms, a.guard.Gate(safety.Seed))
		a.classCheck = l
		a.add(class.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.secrets(), l.SecretChanged), watch(a.machines(), l.MachineChanged))
	}
	if a.options.enabled(vapp.Name) {
		l := vapp.New(a.cluster, a.vms, a.guard.Gate(safety.Seed, safety.VCD, safety.NoPause))
		a.add(vapp.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.secrets(), l.SecretChanged), watch(a.machines(), l.MachineChanged))
	}
	if a.options.enabled(affinity.Name) {
		l := affinity.New(a.cluster, a.vms, a.guard.Gate(safety.Seed, safety.VCD, safety.NoPause))
		a.add(affinity.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.machines(), l.MachineChanged))
	}
	if a.options.enabled(standby.Name) {
		l := standby.New(standby.Config{
			Store:       a.cluster,
			Driver:      a.vms,
			Deployments: a.deployments().Lister(),
			Period:      a.options.inventoryPeriod,
			Frozen:      a.guard.Gate(safety.Seed, safety.VCD, safety.NoPause),
			Metrics:     a.metrics,
		})
		a.add(standby.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.secrets(), l.SecretChanged),
			watch(a.deployments(), l.DeploymentChanged), watch(a.machines(), l.MachineChanged))
	}
	if a.options.enabled(capacity.Name) {
		l := capacity.New(capacity.Config{
			Store:           a.cluster,
			Driver:          a.vms,
			InventoryPeriod: a.options.inventoryPeriod,
			Frozen:          a.guard.Gate(safety.VCD),
			Metrics:         a.metrics,
		})
		a.add(capacity.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.machines(), l.MachineChanged))
	}
	if a.options.enabled(ownership.Name) {
		l := ownership.New(ownership.Config{
			Store:           a.cluster,
			Driver:          a.vms,
			InventoryPeriod: a.options.inventoryPeriod,
			Frozen:          a.guard.Gate(safety.VCD),
			MarksFrozen:     a.everything,
			Metrics:         a.metrics,
		})
		a.add(ownership.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.secrets(), l.SecretChanged))
	}
	if a.options.enabled(lease.Name) {
		// A pause does not stop it, since VCD stops every VM of a vApp whose lease runs out.
		l := lease.New(a.cluster, a.vms, a.guard.Gate(safety.VCD), a.metrics)
		a.add(lease.Name, l.Run, watch(a.machines(), l.MachineChanged))
	}
}

func (a *assembly) addShootLoops() {
	o, nodes := a.options, a.targetInformers.Core().V1().Nodes()
	if o.enabled(repair.Name) {
		unreplaceable := a.guard.Gate(safety.ValidClass, safety.VCD, safety.NoPause)
		if o.enabled(safety.Name) {
			unreplaceable = a.guard.Gate(safety.ValidClass, safety.VCDAnswering, safety.NoPause)
		}
		if a.classCheck != nil {
			unreplaceable = unreplaceable.Or(a.classCheck.Rejected)
		}
		l := repair.New(repair.Config{
			Settings:      o.repair,
			Store:         a.cluster,
			Driver:        a.vms,
			Nodes:         nodes.Lister(),
			NodesSynced:   nodes.Informer().HasSynced,
			Deployments:   a.deployments().Lister(),
			Frozen:        a.everything,
			Unreplaceable: unreplaceable,
			Wake:          func(machine *v1alpha1.Machine) { a.library.Wake(machine) },
			Metrics:       a.metrics,
		})
		a.repair = l
		a.add(repair.Name, l.Run, watch(a.machines(), l.MachineChanged), watch(a.classes(), l.ClassChanged), watch(nodes, l.NodeChanged))
	}
	if o.enabled(boot.Name) {
		l := boot.New(boot.Config{
			Store:         a.cluster,
			Driver:        a.vms,
			Nodes:         nodes.Lister(),
			Period:        o.inventoryPeriod,
			Frozen:        a.guard.Gate(safety.VCD),
			FailingFrozen: a.everything,
			DryRun:        o.repair.DryRun,
		})
		a.boot = l
		a.add(boot.Name, l.Run, watch(a.machines(), l.MachineChanged))
	}
	if o.enabled(csr.Name) {
		l := csr.New(csr.Config{
			Store:        a.cluster,
			Driver:       a.vms,
			TargetEvents: a.targetEvents,
			// A pause does not stop it, since a certificate can expire during one.
			Frozen:  a.guard.Gate(safety.Seed, safety.Shoot, safety.VCD),
			Metrics: a.metrics,
		})
		a.add(csr.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.machines(), l.MachineChanged))
	}
	if o.enabled(token.Name) {
		l := token.New(a.cluster, a.vms.JoinDeadline)
		a.add(token.Name, l.Run, watch(a.machines(), l.MachineChanged))
	}
	if o.enabled(placement.Name) {
		l := placement.New(placement.Config{
			Store:           a.cluster,
			Driver:          a.vms,
			Nodes:           nodes.Lister(),
			InventoryPeriod: o.inventoryPeriod,
			Frozen:          a.guard.Gate(safety.Shoot, safety.VCD),
		})
		a.add(placement.Name, l.Run, watch(a.machines(), l.MachineChanged), watch(nodes, l.NodeChanged))
	}
	if o.enabled(gpu.Name) {
		l := gpu.New(gpu.Config{
			Store:             a.cluster,
			Deployments:       a.deployments().Lister(),
			Nodes:             nodes.Lister(),
			SettingsFile:      o.gpuSettings,
			DrainTimeout:      o.mcm.SafetyOptions.MachineDrainTimeout.Duration,
			ChartAccess:       o.chartAccess,
			ShootFrozen:       a.guard.Gate(safety.Seed, safety.Shoot),
			ReplacementFrozen: a.everything,
			Metrics:           a.metrics,
		})
		a.gpu = l
		a.add(gpu.Name, l.Run, watch(a.classes(), l.ClassChanged), watch(a.deployments(), l.DeploymentChanged),
			watch(a.machines(), l.MachineChanged), watch(nodes, l.NodeChanged))
	}
}

func (a *assembly) addInventory() {
	if !a.options.enabled(inventory.Name) {
		return
	}
	config := inventory.Config{
		Store:   a.cluster,
		Driver:  a.vms,
		Period:  a.options.inventoryPeriod,
		Frozen:  a.guard.Gate(safety.VCD),
		Changed: func(string) {},
		Metrics: a.metrics,
	}
	if a.repair != nil {
		config.Changed = a.repair.VMChanged
	}
	l := inventory.New(config)
	a.add(inventory.Name, l.Run, watch(a.machines(), l.MachineChanged), watch(a.classes(), l.ClassChanged))
}

func (a *assembly) addWaits() {
	if !a.options.enabled(waits.Name) {
		return
	}
	config := waits.Config{
		Store:        a.cluster,
		After:        a.options.reportWaitsAfter,
		Timeouts:     a.options.mcm.SafetyOptions,
		JoinDeadline: a.vms.JoinDeadline,
		VCDFrozen:    a.guard.Gate(safety.VCD),
		ShootFrozen:  a.guard.Gate(safety.Shoot),
		Metrics:      a.metrics,
	}
	if a.targetInformers != nil {
		// The library keeps both caches for its drains.
		config.Pods = a.targetInformers.Core().V1().Pods().Lister()
		config.Budgets = a.targetInformers.Policy().V1().PodDisruptionBudgets().Lister()
	}
	if a.boot != nil {
		config.BootProgress = a.boot.Progress
	}
	if a.repair != nil {
		config.Held = a.repair.Held
	}
	if a.gpu != nil {
		config.GPUWait = a.gpu.WaitOf
	}
	l := waits.New(config)
	a.add(waits.Name, l.Run, watch(a.machines(), l.MachineChanged))
	if a.gpu != nil {
		a.err = errors.Join(a.err, watch(a.targetInformers.Core().V1().Nodes(), l.NodeChanged))
	}
}

func (a *assembly) addAnnotationWarnings() {
	warner := annotations.Warner{Store: a.cluster}
	a.err = errors.Join(a.err, watch(a.machines(), warner.MachineChanged))
	if a.targetInformers != nil {
		a.err = errors.Join(a.err, watch(a.targetInformers.Core().V1().Nodes(), warner.NodeChanged))
	}
}

func (a *assembly) addLibrary() *lifecycle.Lifecycle {
	config := lifecycle.Config{
		Settings:        a.options.mcm.MachineControllerConfiguration,
		Driver:          meter.Driver{Driver: a.vms},
		JoinDeadline:    a.vms.JoinDeadline,
		OrphansFrozen:   a.everything,
		Store:           a.cluster,
		Control:         a.clients.control,
		Machines:        a.machines(),
		Classes:         a.classes(),
		Secrets:         a.secrets(),
		TargetInformers: a.targetInformers,
	}
	if a.repair != nil {
		config.HealthClock = a.repair.HealthClock
	}
	if a.options.enabled(gpu.Name) {
		config.WrapTarget = gpu.HoldLayouts
	}
	l := lifecycle.New(config)
	a.library = l
	a.err = errors.Join(a.err, watch(a.machines(), l.MachineChanged), watch(a.classes(), l.ClassChanged), watch(a.secrets(), l.SecretChanged))
	return l
}

func (a *assembly) add(name string, run func(context.Context), watches ...error) {
	a.loops[name], a.err = run, errors.Join(a.err, errors.Join(watches...))
}

func (a *assembly) machines() machineinformers.MachineInformer {
	return a.machineInformers.Machine().V1alpha1().Machines()
}

func (a *assembly) classes() machineinformers.MachineClassInformer {
	return a.machineInformers.Machine().V1alpha1().MachineClasses()
}

func (a *assembly) deployments() machineinformers.MachineDeploymentInformer {
	return a.machineInformers.Machine().V1alpha1().MachineDeployments()
}

func (a *assembly) secrets() coreinformers.SecretInformer {
	return a.secretInformers.Core().V1().Secrets()
}

type source interface {
	Informer() cache.SharedIndexInformer
}

func watch[T any](s source, changed func(before, after *T)) error {
	if _, err := s.Informer().AddEventHandler(queue.OnChange(changed)); err != nil {
		return fmt.Errorf("watch %T: %w", new(T), err)
	}
	return nil
}
