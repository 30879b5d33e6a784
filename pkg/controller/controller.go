// Package controller hosts the provider: one Lease, one set of shared
// informers, MCM's machine controller, and our own loops beside it.
package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	machineinformers "github.com/gardener/machine-controller-manager/pkg/client/informers/externalversions"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/version"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/class"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lease"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/safety"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/vapp"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// loopNames are the loops that --controllers switches.
var loopNames = []string{safety.Name, class.Name, vapp.Name, lease.Name, gpu.Name}

// Controller runs the provider for one shoot.
type Controller struct {
	options *Options
	clients *clients

	// The seed's informers are limited to the namespace, as Gardener's role is.
	machineInformers machineinformers.SharedInformerFactory
	secretInformers  informers.SharedInformerFactory
	// targetInformers serve Nodes and, for drains, Pods and volumes. Nil without a target cluster.
	targetInformers informers.SharedInformerFactory

	readiness readiness
}

// NewController returns a Controller. It reads the kubeconfigs, but sends no request.
func NewController(options *Options) (*Controller, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	clients, err := newClients(options)
	if err != nil {
		return nil, err
	}

	namespace, resync := options.mcm.Namespace, options.mcm.MinResyncPeriod.Duration
	c := &Controller{
		options:          options,
		clients:          clients,
		machineInformers: machineinformers.NewSharedInformerFactoryWithOptions(clients.machines, resync, machineinformers.WithNamespace(namespace)),
		secretInformers:  informers.NewSharedInformerFactoryWithOptions(clients.control, resync, informers.WithNamespace(namespace)),
	}
	if clients.target != nil {
		c.targetInformers = informers.NewSharedInformerFactory(clients.target, resync)
	}
	return c, nil
}

// Run serves the HTTP endpoints and, while it holds the Lease, runs the loops.
// It returns nil when ctx ends, and an error when the Lease is lost. The process
// must then exit, because MCM's workers cannot be stopped.
func (c *Controller) Run(ctx context.Context) error {
	lifecycle.RedactLogs()
	klog.FromContext(ctx).Info("Starting", "version", version.Get(), "namespace", c.options.mcm.Namespace)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	if err := c.serve(running, stop); err != nil {
		return err
	}
	recorder := c.clients.recorder(running)
	go func() {
		stop(c.whileLeader(running, recorder, func(leading context.Context) error { return c.lead(leading, recorder) }))
	}()

	<-running.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// lead says which loop watches what, and runs them all until ctx ends.
func (c *Controller) lead(ctx context.Context, recorder record.EventRecorder) error {
	machines := c.machineInformers.Machine().V1alpha1().Machines()
	classes := c.machineInformers.Machine().V1alpha1().MachineClasses()
	secrets := c.secretInformers.Core().V1().Secrets()

	cluster := &store.Store{
		EventRecorder: recorder,
		Namespace:     c.options.mcm.Namespace,
		API:           c.clients.machines.MachineV1alpha1(),
		Target:        c.clients.target,
		Machines:      machines.Lister(),
		Classes:       classes.Lister(),
		Secrets:       secrets.Lister(),
	}
	vcd := spi.NewPool(ctx, spi.Options{UserAgent: userAgent()})
	vms := driver.New(vcd, cluster, c.options.driverOptions())

	safetyLoop := safety.New(cluster, vms, c.options.mcm.SafetyOptions, prometheus.DefaultRegisterer)
	classLoop := class.New(cluster, vms, safetyLoop.Gate(safety.Seed))
	vAppLoop := vapp.New(cluster, vms, safetyLoop.Gate(safety.Seed, safety.VCD))
	leaseLoop := lease.New(cluster, vms, safetyLoop.Gate(safety.VCD))
	library := lifecycle.New(lifecycle.Config{
		Settings:        c.options.mcm.MachineControllerConfiguration,
		Driver:          vms,
		JoinDeadline:    vms.JoinDeadline,
		OrphansFrozen:   safetyLoop.Gate(safety.Seed, safety.Shoot, safety.VCD),
		Store:           cluster,
		Control:         c.clients.control,
		Machines:        machines,
		Classes:         classes,
		Secrets:         secrets,
		TargetInformers: c.targetInformers,
	})

	gpuLoop, gpuErr := c.newGPULoop(cluster, safetyLoop)

	if err := errors.Join(
		gpuErr,
		watch(machines.Informer(), library.MachineChanged, classLoop.MachineChanged, vAppLoop.MachineChanged, leaseLoop.MachineChanged),
		watch(classes.Informer(), library.ClassChanged, safetyLoop.ClassChanged, classLoop.ClassChanged, vAppLoop.ClassChanged),
		watch(secrets.Informer(), library.SecretChanged, safetyLoop.SecretChanged, classLoop.SecretChanged, vAppLoop.SecretChanged),
	); err != nil {
		return err
	}
	if err := c.syncSeed(ctx); err != nil {
		return err
	}

	// Our loops start first, since the library waits for the shoot and they need not.
	var loops sync.WaitGroup
	c.start(ctx, &loops, safety.Name, safetyLoop.Run)
	c.start(ctx, &loops, class.Name, classLoop.Run)
	c.start(ctx, &loops, vapp.Name, vAppLoop.Run)
	c.start(ctx, &loops, lease.Name, leaseLoop.Run)
	if gpuLoop != nil {
		c.start(ctx, &loops, gpu.Name, gpuLoop.Run)
	}

	c.readiness.set(false, "waiting for the target cluster")
	if err := library.Start(ctx); err != nil {
		return err
	}
	c.readiness.set(true, "leading")

	<-ctx.Done()
	loops.Wait()
	return nil
}

// newGPULoop returns nil if the loop is not to run, since it alone watches MachineDeployments.
func (c *Controller) newGPULoop(cluster *store.Store, safetyLoop *safety.Loop) (*gpu.Loop, error) {
	if c.targetInformers == nil || !c.options.enabled(gpu.Name) {
		return nil, nil
	}
	seed, nodes := c.machineInformers.Machine().V1alpha1(), c.targetInformers.Core().V1().Nodes()
	loop := gpu.New(gpu.Config{
		Store:             cluster,
		Deployments:       seed.MachineDeployments().Lister(),
		Nodes:             nodes.Lister(),
		SettingsFile:      c.options.gpuSettings,
		ChartAccess:       c.options.chartAccess,
		ShootFrozen:       safetyLoop.Gate(safety.Seed, safety.Shoot),
		ReplacementFrozen: safetyLoop.Gate(safety.Seed, safety.Shoot, safety.VCD),
		Metrics:           prometheus.DefaultRegisterer,
	})
	return loop, errors.Join(
		watch(seed.MachineClasses().Informer(), loop.ClassChanged),
		watch(seed.MachineDeployments().Informer(), loop.DeploymentChanged),
		watch(seed.Machines().Informer(), loop.MachineChanged),
		watch(nodes.Informer(), loop.NodeChanged),
	)
}

func watch[T any](informer cache.SharedIndexInformer, handlers ...func(before, after *T)) error {
	for _, handler := range handlers {
		if _, err := informer.AddEventHandler(queue.OnChange(handler)); err != nil {
			return fmt.Errorf("watch %T: %w", new(T), err)
		}
	}
	return nil
}

// syncSeed also waits for MCM's CRDs: until they exist, the informers log and retry.
func (c *Controller) syncSeed(ctx context.Context) error {
	c.readiness.set(false, "waiting for Machines, MachineClasses and Secrets")
	c.machineInformers.Start(ctx.Done())
	c.secretInformers.Start(ctx.Done())
	c.machineInformers.WaitForCacheSync(ctx.Done())
	c.secretInformers.WaitForCacheSync(ctx.Done())
	return ctx.Err()
}

func (c *Controller) start(ctx context.Context, loops *sync.WaitGroup, name string, run func(context.Context)) {
	if !c.options.enabled(name) {
		klog.FromContext(ctx).Info("Loop is switched off", "loop", name)
		return
	}
	loops.Go(func() { run(ctx) })
	select {
	case <-time.After(c.options.mcm.ControllerStartInterval.Duration):
	case <-ctx.Done():
	}
}
