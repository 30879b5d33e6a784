// Package guest simulates what runs inside the simulator's VMs: cloud-init, and as much of a kubelet
// as the machine controller can see.
package guest

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
)

const (
	// lookInterval is how often the simulator's memory is read. The API server is never polled.
	lookInterval = 100 * time.Millisecond
	// realBootTime is an assumption. A guest that joined at once would do so before MCM has learned
	// its Node's name, and MCM would then leave that Node without a finalizer.
	realBootTime = 30 * time.Second
	// grace is how long a Node stays Ready after its guest has fallen silent.
	grace   = time.Second
	workers = 8
)

// Shoot is the cluster that the guests join.
type Shoot struct {
	// Config tells where it is. A guest that joins brings its own credentials.
	Config *rest.Config
	// Client stands in for the credentials that a kubelet gets once it has joined.
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
}

// Fleet is the guests of all VMs.
type Fleet struct {
	vms      func() []vcdsim.VM
	bootTime time.Duration
	shoot    Shoot
	log      *slog.Logger
	pods     corelisters.PodLister
	podsOn   func(node string) []*corev1.Pod

	nodeLoop *loop.Loop[*boot]
	podLoop  *loop.Loop[cache.ObjectName]

	// boots holds the running guests by VM ID. Only look uses it.
	boots map[string]*boot

	mu sync.Mutex
	// joinedAs is what lasts on a guest's disk: by VM ID, the instance ID under which it joined.
	joinedAs map[string]string
	// kubelets holds, by Node name, the boot that last registered it.
	kubelets map[string]*boot
}

// boot is one guest from power-on until it stops, hangs or is reset.
type boot struct {
	id    string
	vm    vcdsim.VM
	host  host
	ended atomic.Bool
}

// String names the boot in the log, without its token.
func (b *boot) String() string { return b.vm.Name }

// NewFleet returns guests for the VMs that vms lists; speed divides their boot time. Start the
// shoot's informers after this.
func NewFleet(vms func() []vcdsim.VM, speed float64, shoot Shoot, log *slog.Logger) (*Fleet, error) {
	pods := shoot.Informers.Core().V1().Pods()
	podsOn, err := state.PodsByNode(pods.Informer())
	if err != nil {
		return nil, err
	}
	f := &Fleet{
		vms: vms, bootTime: time.Duration(float64(realBootTime) / speed),
		shoot: shoot, log: log, pods: pods.Lister(), podsOn: podsOn,
		boots: map[string]*boot{}, joinedAs: map[string]string{}, kubelets: map[string]*boot{},
	}
	f.nodeLoop = loop.New(log.With("loop", "guest"), f.reconcileNode)
	f.podLoop = loop.New(log.With("loop", "pod"), f.reconcilePod)
	return f, loop.Watch(pods.Informer(), f.podChanged)
}

// Run lets the guests follow their VMs until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { f.nodeLoop.Run(ctx, workers) })
	running.Go(func() { f.podLoop.Run(ctx, workers) })
	wait.Until(f.look, lookInterval, ctx.Done())
	running.Wait()
}

// look boots the guests whose VMs have come on, and ends those whose VMs no longer run.
func (f *Fleet) look() {
	running := make(map[string]*boot, len(f.boots))
	for _, vm := range f.vms() {
		if vm.Status != "POWERED_ON" || vm.Hung {
			continue
		}
		b := f.boots[vm.ID]
		if b == nil || b.vm.Boots != vm.Boots {
			b = f.start(vm)
		}
		running[vm.ID] = b
	}
	for id, b := range f.boots {
		if running[id] != b {
			f.log.Info("Guest stopped", "vm", b.vm.Name)
			b.ended.Store(true)
			f.nodeLoop.AddAfter(b, grace)
		}
	}
	f.boots = running
}

func (f *Fleet) start(vm vcdsim.VM) *boot {
	f.mu.Lock()
	joinedAs := f.joinedAs[vm.ID]
	f.mu.Unlock()

	h, err := configure(vm, joinedAs)
	b := &boot{id: string(uuid.NewUUID()), vm: vm, host: h}
	if err != nil {
		f.log.Warn("Guest booted and cannot join", "vm", vm.Name, "reason", err)
		return b
	}
	f.nodeLoop.AddAfter(b, f.bootTime)
	return b
}
