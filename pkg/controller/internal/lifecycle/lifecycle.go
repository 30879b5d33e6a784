// Package lifecycle runs MCM's machine controller, which is called "the library" here. The library
// creates, watches, drains and deletes Machines, sweeps orphans and keeps Nodes in sync with their Machines.
//
// Its flaws are corrected from outside, by shims in the driver, clients and informers that it is given.
// docs/mcm-shims.md lists them. Most have a spec that shows the library without the shim, so that
// an upgrade of MCM tells when a shim can go.
package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineinformers "github.com/gardener/machine-controller-manager/pkg/client/informers/externalversions/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	library "github.com/gardener/machine-controller-manager/pkg/util/provider/machinecontroller"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/options"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle/sharedtoken"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// targetRetry is how often the shoot's API server is asked until it first answers.
const targetRetry = 2 * time.Second

// Config is what the library needs.
type Config struct {
	Settings options.MachineControllerConfiguration
	Driver   mcm.Driver
	// JoinDeadline says when a Machine times out unless it has joined.
	JoinDeadline func(*v1alpha1.Machine) time.Time
	// HealthClock returns from when the health timeout of an Unknown Machine is to count. It may be nil.
	HealthClock func(*v1alpha1.Machine) time.Time
	// HoldDrain returns why the drain of the named Machine must not begin yet, or nil. It may be nil itself.
	HoldDrain func(machine string) error
	// WrapTarget lets another loop intercept the library's requests to the shoot. It may be nil.
	WrapTarget func(kubernetes.Interface) kubernetes.Interface
	// OrphansFrozen says why no orphan of a class may be deleted now.
	OrphansFrozen queue.Gate
	Store         *store.Store
	Control       kubernetes.Interface

	Machines machineinformers.MachineInformer
	Classes  machineinformers.MachineClassInformer
	Secrets  coreinformers.SecretInformer
	// TargetInformers come from NewTargetInformers. It is nil when running without a target cluster.
	TargetInformers informers.SharedInformerFactory
}

// Lifecycle is the library with its shims.
type Lifecycle struct {
	config      Config
	driver      *guardedDriver
	machines    *machineView
	capacity    *capacityWaits
	reusedNames *reusedNames
	tokens      *sharedtoken.Keeper
	// written holds the library's writes to Machines until the informer has seen them.
	written cache.MutationCache
	// refusals queues the Machines that the library will never create, so that their status can say why.
	refusals *queue.Runner[string]
	// preservations follows preserved Machines until their time is up.
	preservations *queue.Runner[string]
}

// New returns a Lifecycle that has not been started.
func New(config Config) *Lifecycle {
	informer := config.Machines.Informer()
	l := &Lifecycle{config: config}
	l.written = cache.NewIntegerResourceVersionMutationCacheWithOptions(klog.Background(), informer.GetStore(), cache.MutationCacheOptions{MaxCacheSize: maxUnseenWrites})
	l.capacity = newCapacityWaits(l.wakeByName)
	l.reusedNames = &reusedNames{wake: l.wakeByName}
	l.tokens = sharedtoken.NewKeeper(config.Store, config.JoinDeadline)
	l.driver = &guardedDriver{Driver: config.Driver, store: config.Store, capacity: l.capacity, orphansFrozen: config.OrphansFrozen}
	l.machines = &machineView{
		SharedIndexInformer: informer,
		written:             l.written,
		capacity:            l.capacity,
		healthClock:         config.HealthClock,
		hidden:              func(machine *v1alpha1.Machine) bool { return l.nameTooShort(machine) || l.reusedNames.hides(machine) },
	}
	l.refusals = queue.New("refusals", 1, l.refuse)
	l.preservations = queue.New("preservations", 1, l.wakeAtPreservationEnd)
	return l
}

// Wake makes the library look at a Machine now, as when its health clock has changed.
func (l *Lifecycle) Wake(machine *v1alpha1.Machine) { l.machines.wake(machine) }

func (l *Lifecycle) wakeByName(name string) {
	if machine := l.config.Store.CachedMachine(name); machine != nil {
		l.Wake(machine)
	}
}

// Start returns once the library is running. It cannot be stopped: its workers
// outlive their stop channel, so the process must exit when ctx ends. Calls to
// the driver do end with ctx. Only one Lifecycle can start in a process, since
// the library registers its metrics globally.
func (l *Lifecycle) Start(ctx context.Context) error {
	c := l.config
	targetVersion, err := l.awaitTarget(ctx)
	if err != nil {
		return err
	}
	l.driver.leading = ctx

	// If this were left at zero, the library would fill in its default from many workers without a lock.
	exhaustedRetry := machineutils.RetryPeriod(c.Settings.ResourceExhaustedRetry.Duration)
	if exhaustedRetry == 0 {
		exhaustedRetry = machineutils.LongRetry
	}
	controller, err := library.NewController(c.Store.Namespace, machineClientset{c.Store.API, l}, c.Control, l.targetClient(), l.driver,
		c.TargetInformers, secretView{c.Secrets, c.Store}, classView{c.Classes}, l.machines, c.Store.EventRecorder,
		c.Settings.SafetyOptions, c.Settings.NodeConditions, c.Settings.BootstrapTokenAuthExtraGroups, targetVersion, exhaustedRetry)
	if err != nil {
		return fmt.Errorf("set up MCM's machine controller: %w", err)
	}

	if c.TargetInformers != nil {
		// The library does not wait for its cache of Pods. It would find no pods on a Node, and take the drain for done.
		c.TargetInformers.Start(ctx.Done())
		c.TargetInformers.WaitForCacheSync(ctx.Done())
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	go l.refusals.Run(ctx)
	go l.tokens.Run(ctx)
	go l.preservations.Run(ctx)
	go controller.Run(int(c.Settings.ConcurrentNodeSyncs), ctx.Done())
	return nil
}

// awaitTarget returns the shoot's version, or nil without a shoot. It waits
// instead of failing, since a shoot's API server often starts after us.
func (l *Lifecycle) awaitTarget(ctx context.Context) (version *semver.Version, err error) {
	target := l.config.Store.Target
	if target == nil {
		return nil, nil
	}
	err = wait.PollUntilContextCancel(ctx, targetRetry, true, func(ctx context.Context) (bool, error) {
		info, err := target.Discovery().ServerVersion()
		if err != nil {
			klog.FromContext(ctx).Error(err, "Waiting for the target cluster's API server")
			return false, nil
		}
		version, err = semver.NewVersion(info.GitVersion)
		return true, err
	})
	return version, err
}
