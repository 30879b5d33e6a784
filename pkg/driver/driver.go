// Package driver implements MCM's Driver for VMware Cloud Director (VCD).
//
// A VM is made by a list of steps, each decided from what VCD shows, so a call
// that was cut short is finished by the next. Nothing is adopted or deleted on
// the strength of its name, and nothing counts as gone without proof.
package driver

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// MCM calls with a context that never ends, so each call sets its own deadline.
const (
	readTimeout = 5 * time.Minute
	// changeTimeout allows for a wait behind a full batch of clones.
	changeTimeout = 30 * time.Minute
)

// Cluster is what the driver needs of Kubernetes.
type Cluster interface {
	// Machine reads a Machine from the API server. It returns nil if there is none.
	Machine(ctx context.Context, name string) (*v1alpha1.Machine, error)
	// CachedMachines and CachedClasses return, in a new slice, what is known without asking.
	CachedMachines() []*v1alpha1.Machine
	CachedClasses() []*v1alpha1.MachineClass
	// Annotate sets one annotation on the Machine of a request.
	Annotate(ctx context.Context, machine *v1alpha1.Machine, key, value string) error
	// Node reads a Node from the API server. It returns nil if there is none.
	Node(ctx context.Context, name string) (*corev1.Node, error)
	// Eventf records an Event.
	Eventf(object runtime.Object, eventType, reason, format string, args ...any)
}

// Options configure a Driver.
type Options struct {
	// CreationTimeout is the time in which a Machine must join, unless it says otherwise.
	CreationTimeout time.Duration
	// DiskDetachWait is how long the CSI driver is given to detach named disks from a VM that is to go.
	DiskDetachWait time.Duration
	// MaxOrphans is the most VMs that one sweep of one VDC may remove.
	MaxOrphans int
	// HintAge is how old a listing may be for periodic work that takes only hints from it.
	HintAge time.Duration
	// StepTook is told how long each step of making a VM has taken. It may be nil.
	StepTook func(step string, took time.Duration)
	// AwaitAddress makes a VM count as made only once VCD knows its address. It
	// is for running without a target cluster, where no Node reports one.
	AwaitAddress bool
	// Target is the cluster that nodes join, and holds their bootstrap tokens and its own identity.
	// Without it, no class can have the key join, and only the owner's name tells two clusters apart.
	Target kubernetes.Interface
}

// Driver makes, finds and deletes the VMs of Machines. It is safe for concurrent use.
type Driver struct {
	vcd     *spi.Pool
	cluster Cluster
	options Options
	// target and keeper are nil without a target cluster.
	target *join.Target
	keeper *identity.Keeper
	// inheritanceKnown is set once the cluster has been asked which marks of the first release are its own.
	inheritanceKnown atomic.Bool
	spares           spares
	orphans          orphanSightings
}

var _ mcm.Driver = (*Driver)(nil)

// New returns a Driver.
func New(vcd *spi.Pool, cluster Cluster, options Options) *Driver {
	if options.StepTook == nil {
		options.StepTook = func(string, time.Duration) {}
	}
	d := &Driver{vcd: vcd, cluster: cluster, options: options}
	if options.Target != nil {
		d.target, d.keeper = join.NewTarget(options.Target), identity.NewKeeper(options.Target.CoreV1())
	}
	return d
}
