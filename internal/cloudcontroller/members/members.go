// Package members keeps the pools of all Services leading to the right nodes.
//
// One goroutine makes a plan from the caches of Nodes, Services and EndpointSlices, and others carry it out: one for the nodes
// that the Services with the policy Cluster share, and a few for the Services with the policy Local.
//
// The machine controller stops a VM once its Node has lost api.AnnotationLoadBalanced, so two rules must hold. An address gets
// into a plan only after its Node has been annotated with it. And it leaves the annotation only when it is in no plan, nobody
// is still writing it to a pool, and VCD shows no pool that leads to it.
package members

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// mergeDelay lets the changes that come together, such as those of a scale-down, share one change on the gateway.
	// All that come while a change is under way share the next one.
	mergeDelay = time.Second
	// joinDelay does the same for new nodes. They come further apart, and nothing waits for them. A leaving node takes them along at once.
	joinDelay = 20 * time.Second
	// recheckPeriod is how often VCD is asked about a leaving node that nothing of ours is known to be taking out.
	recheckPeriod = 30 * time.Second
	// changeTimeout allows for a wait behind many changes of others.
	changeTimeout = 30 * time.Minute
	localWorkers  = 10
)

// Open returns the Manager for one piece of work.
type Open func(context.Context) (*loadbalancer.Manager, error)

// single is the only key of a queue that has one thing to keep right.
type single struct{}

// Loop decides which nodes are members, and tells VCD.
type Loop struct {
	open     Open
	services corelisters.ServiceLister
	slices   discoverylisters.EndpointSliceLister
	synced   []cache.InformerSynced
	warnings *events.Deduper
	counts   *prometheus.GaugeVec

	planner, shared *queue.Runner[single]
	locals          *queue.Runner[cache.ObjectName]

	// planning is held while a plan is made, and guards the annotator. sharing is held while the shared nodes are set.
	planning, sharing *semaphore.Weighted
	annotator         *annotator

	mu   sync.Mutex
	plan *plan
	// loans counts, for each address, the callers that may be writing it to a pool.
	loans map[netip.Addr]int
	// applied holds what was last written for each Service with the policy Local, and under sharedKey for all others.
	applied map[types.UID][]netip.Addr
	// pass is nil unless the shared nodes are being set.
	pass *pass
}

// pass is one call of SetNodes. Where each pool lists its members it takes minutes, so it is told of later plans. Otherwise a
// node that begins to leave just after its start would wait for two passes.
type pass struct {
	manager *loadbalancer.Manager
	// later holds the addresses of all plans that it was told of.
	later []netip.Addr
}

const sharedKey types.UID = ""

// New returns the loop. The informers must not have been started yet.
func New(e *env.Env, open Open) *Loop {
	nodes, services, endpointSlices := e.Informers.Core().V1().Nodes(), e.Informers.Core().V1().Services(), e.Informers.Discovery().V1().EndpointSlices()
	l := &Loop{
		open:      open,
		services:  services.Lister(),
		slices:    endpointSlices.Lister(),
		warnings:  events.NewDeduper(e.Events, events.KeepVisible),
		planning:  semaphore.NewWeighted(1),
		sharing:   semaphore.NewWeighted(1),
		annotator: &annotator{kube: e.Kube, cache: nodes.Lister()},
		plan:      &plan{},
		loans:     map[netip.Addr]int{},
		applied:   map[types.UID][]netip.Addr{},
		counts: promauto.With(e.Metrics).NewGaugeVec(prometheus.GaugeOpts{
			Name: "mcm_vcd_load_balancer_nodes", Help: "Nodes that are members of the load balancers, and those that are yet to be taken out.",
		}, []string{"state"}),
	}
	l.planner = queue.New("members", 1, l.reconcilePlan)
	l.shared = queue.New("shared_members", 1, l.reconcileShared)
	l.locals = queue.New("local_members", localWorkers, l.reconcileLocal)

	l.watch(nodes.Informer(), queue.OnChange(l.nodeChanged))
	l.watch(services.Informer(), queue.OnChange(l.serviceChanged))
	l.watch(endpointSlices.Informer(), queue.OnChange(l.sliceChanged))
	return l
}

func (l *Loop) watch(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
	_, err := informer.AddEventHandler(handler)
	utilruntime.Must(err) // Only an informer that has been stopped refuses a handler.
	l.synced = append(l.synced, informer.HasSynced)
}

// Run works until ctx ends. It does nothing before the caches are full, since an empty one would say that there are no nodes.
func (l *Loop) Run(ctx context.Context) {
	var runners sync.WaitGroup
	cache.WaitForCacheSync(ctx.Done(), l.synced...)
	runners.Go(func() { l.planner.Run(ctx) })
	runners.Go(func() { l.shared.Run(ctx) })
	runners.Go(func() { l.locals.Run(ctx) })
	runners.Wait()
}

func (l *Loop) planSoon() { l.planner.AddAfter(single{}, mergeDelay) }

// nodeFacts is all that a plan takes from a Node.
type nodeFacts struct {
	address                            netip.Addr
	annotation                         string
	ready, canServe, leaving, excluded bool
}

func factsOf(node *corev1.Node) nodeFacts {
	return nodeFacts{
		address: addressOf(node), annotation: node.Annotations[api.AnnotationLoadBalanced],
		ready: cluster.NodeReady(node), canServe: canServe(node), leaving: leaving.Is(node), excluded: leaving.Excluded(node),
	}
}

func (l *Loop) nodeChanged(before, after *corev1.Node) {
	if before == nil || after == nil || factsOf(before) != factsOf(after) {
		l.planSoon()
	}
}

func (l *Loop) serviceChanged(before, after *corev1.Service) {
	role := func(s *corev1.Service) (managed, local bool) {
		return s != nil && servicespec.Managed(s), s != nil && servicespec.Wanted(s) && servicespec.Local(s)
	}
	wasManaged, wasLocal := role(before)
	if managed, local := role(after); managed != wasManaged || local != wasLocal {
		l.planSoon()
	}
}

func (l *Loop) sliceChanged(before, after *discoveryv1.EndpointSlice) {
	if after == nil {
		after = before
	}
	service, _ := l.services.Services(after.Namespace).Get(after.Labels[discoveryv1.LabelServiceName]) // Absence is the only error.
	if service != nil && servicespec.Wanted(service) && servicespec.Local(service) {
		l.planSoon()
	}
}

// publish puts a plan in force, and queues the work for all that has changed. The Services are those that have an entry in it.
func (l *Loop) publish(next *plan, locals []*corev1.Service) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.plan
	l.plan = next
	maps.DeleteFunc(l.applied, func(uid types.UID, _ []netip.Addr) bool {
		_, local := next.local[uid]
		return !local && (uid != sharedKey || next.idle)
	})
	if next.idle {
		return
	}

	_, begun := l.applied[sharedKey]
	someLeave := !sets.New(next.all...).HasAll(last.all...) || !sets.New(last.leaving...).HasAll(next.leaving...)
	someJoin := !sets.New(last.all...).HasAll(next.all...)
	switch {
	case !begun || someLeave || (someJoin && len(last.all) == 0):
		l.shared.Add(single{})
	case someJoin:
		l.shared.AddAfter(single{}, joinDelay)
	}
	if l.pass != nil && someLeave && len(next.all) > 0 {
		l.pass.manager.UpdateNodes(next.all)
		l.pass.later = sorted(slices.Concat(l.pass.later, next.all))
	}
	for _, service := range locals {
		before, known := last.local[service.UID]
		if now := next.local[service.UID]; !known || !slices.Equal(before, now) || (len(now) == 0 && (someLeave || someJoin)) {
			l.locals.Add(cache.MetaObjectToName(service))
		}
	}
}
