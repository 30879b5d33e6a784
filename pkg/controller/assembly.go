package controller

import (
	"context"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineinformers "github.com/gardener/machine-controller-manager/pkg/client/informers/externalversions/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/annotations"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/boot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/class"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/endpoint"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/meter"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/repair"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/safety"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// assembly holds what the loops share, and the loops themselves once they are built. The leader makes one.
type assembly struct {
	*Controller
	store  *store.Store
	driver *driver.Driver
	safety *safety.Loop
	// targetEvents is nil without a target cluster.
	targetEvents record.EventRecorder

	// loops holds, by name, the loops that are to run.
	loops map[string]loop
	// Other loops consult these five. Each is nil if it is not to run.
	class    *class.Loop
	boot     *boot.Loop
	repair   *repair.Loop
	gpu      *gpu.Loop
	endpoint *endpoint.Loop
	// library runs MCM's own machine controller.
	library *lifecycle.Lifecycle
	// watchErr collects the errors of the watch methods, so that their many callers need not check each one.
	watchErr error
}

func (c *Controller) newAssembly(ctx context.Context, recorder record.EventRecorder) *assembly {
	a := &assembly{Controller: c, loops: map[string]loop{}}
	a.store = &store.Store{
		EventRecorder: recorder,
		Namespace:     c.options.mcm.Namespace,
		API:           c.clients.machines.MachineV1alpha1(),
		Target:        c.clients.target,
		Machines:      a.machines().Lister(),
		Classes:       a.classes().Lister(),
		Secrets:       a.secrets().Lister(),
	}
	if a.hasTarget() {
		a.targetEvents = c.clients.targetRecorder(ctx)
	}

	measurements := meter.New(a.metrics)
	vcdOptions := c.options.vcd
	vcdOptions.Meter = measurements
	driverOptions := c.options.driverOptions()
	driverOptions.StepTook = measurements.Step
	driverOptions.Target = c.clients.driverTarget
	if a.hasTarget() {
		driverOptions.Nodes = a.targetInformers.Core().V1().Nodes().Lister()
	}
	a.driver = driver.New(spi.NewPool(ctx, vcdOptions), a.store, driverOptions)

	a.safety = safety.New(a.store, a.driver, c.options.mcm.SafetyOptions, a.metrics)
	return a
}

// addLoops builds the loops that are switched on and have what they need.
func (a *assembly) addLoops() {
	for _, entry := range allLoops {
		lacksTarget := entry.needsTarget && !a.hasTarget()
		if a.options.enabled(entry.name) && !lacksTarget {
			a.loops[entry.name] = entry.build(a)
		}
	}

	// The warnings about annotations need no queue, so they are no loop and cannot be switched off.
	warner := annotations.Warner{Store: a.store}
	a.watchMachines(warner.MachineChanged)
	if a.hasTarget() {
		a.watchNodes(warner.NodeChanged)
	}
}

// addLibrary builds MCM's machine controller. It must come after addLoops, since three of the loops change what MCM sees or may do.
func (a *assembly) addLibrary() {
	config := lifecycle.Config{
		Settings:        a.options.mcm.MachineControllerConfiguration,
		Driver:          meter.Driver{Driver: lifecycle.SkipInitialization(a.driver)},
		JoinDeadline:    a.driver.JoinDeadline,
		OrphansFrozen:   a.destructiveGate(),
		Store:           a.store,
		Control:         a.clients.control,
		Machines:        a.machines(),
		Classes:         a.classes(),
		Secrets:         a.secrets(),
		TargetInformers: a.targetInformers,
	}
	if a.repair != nil {
		config.HealthClock = a.repair.HealthClock
	}
	if a.endpoint != nil {
		config.HoldDrain = a.endpoint.HoldDrain
	}
	if a.options.enabled(gpu.Name) {
		config.WrapTarget = gpu.HoldLayouts
	}
	a.library = lifecycle.New(config)
	a.watchMachines(a.library.MachineChanged)
	a.watchClasses(a.library.ClassChanged)
	a.watchSecrets(a.library.SecretChanged)
}

// changeGate is for work that changes VCD according to the classes and Machines. It needs no target cluster.
func (a *assembly) changeGate() queue.Gate {
	return a.safety.Gate(safety.Seed, safety.VCD, safety.NoPause)
}

// destructiveGate is for work that decides by itself to stop, delete or take over a VM. Any outage shuts it, and so does a pause.
func (a *assembly) destructiveGate() queue.Gate {
	return a.safety.Gate(safety.Seed, safety.Shoot, safety.VCD, safety.NoPause)
}

func (a *assembly) hasTarget() bool { return a.clients.target != nil }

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

// nodes needs a target cluster.
func (a *assembly) nodes() coreinformers.NodeInformer {
	return a.targetInformers.Core().V1().Nodes()
}

func (a *assembly) watchMachines(changed func(before, after *v1alpha1.Machine)) {
	watch(a, a.machines().Informer(), changed)
}

func (a *assembly) watchClasses(changed func(before, after *v1alpha1.MachineClass)) {
	watch(a, a.classes().Informer(), changed)
}

func (a *assembly) watchDeployments(changed func(before, after *v1alpha1.MachineDeployment)) {
	watch(a, a.deployments().Informer(), changed)
}

func (a *assembly) watchSecrets(changed func(before, after *corev1.Secret)) {
	watch(a, a.secrets().Informer(), changed)
}

func (a *assembly) watchNodes(changed func(before, after *corev1.Node)) {
	watch(a, a.nodes().Informer(), changed)
}

func watch[T any](a *assembly, informer cache.SharedIndexInformer, changed func(before, after *T)) {
	if _, err := informer.AddEventHandler(queue.OnChange(changed)); err != nil {
		a.watchErr = errors.Join(a.watchErr, fmt.Errorf("watch %T: %w", new(T), err))
	}
}
