// Package recordkeeper keeps the cluster's record in VCD up to date. It decides when that is written, and
// gathers what it says; package clusterrecord does the writing.
//
// It is a loop of its own that no other waits for, so a record that cannot be written holds up nothing.
package recordkeeper

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
)

const (
	// lookPeriod is how often the caches are compared with what was last written, and so the least time between two writes.
	lookPeriod = time.Minute
	// retryPeriod is the pause after a failure. Most failures last until somebody has changed a right.
	retryPeriod = 5 * time.Minute
	// refreshPeriod is how often the record is written although the caches show no change. That finds what they
	// cannot show, such as a new Kubernetes version or a deleted record, and renews the lease of its vApp.
	refreshPeriod = 30 * time.Minute
	writeTimeout  = 5 * time.Minute

	reasonNotWritten = "RecordNotWritten"
)

// eventObject gets the Event about a failure, since the cluster as a whole has no object in Kubernetes.
var eventObject = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}

// Keeper is the loop.
type Keeper struct {
	env      *env.Env
	nodes    corelisters.NodeLister
	services corelisters.ServiceLister
	synced   []cache.InformerSynced
	// listLoadBalancers is nil if the configuration names no gateway.
	listLoadBalancers func(context.Context) ([]loadbalancer.LoadBalancer, error)
	events            *events.Deduper
	failing           prometheus.Gauge

	mu          sync.Mutex
	latestError *clusterrecord.Error
}

// New returns the loop. listLoadBalancers returns all of the cluster's on its gateway, and may be nil.
func New(e *env.Env, listLoadBalancers func(context.Context) ([]loadbalancer.LoadBalancer, error)) *Keeper {
	nodes, services := e.Informers.Core().V1().Nodes(), e.Informers.Core().V1().Services()
	return &Keeper{
		env: e, nodes: nodes.Lister(), services: services.Lister(), listLoadBalancers: listLoadBalancers,
		synced: []cache.InformerSynced{nodes.Informer().HasSynced, services.Informer().HasSynced},
		events: events.NewDeduper(e.Events, events.KeepVisible),
		failing: promauto.With(e.Metrics).NewGauge(prometheus.GaugeOpts{
			Name: "mcm_vcd_cluster_record_failing", Help: "1 if the last attempt to write the cluster's record in VCD has failed.",
		}),
	}
}

// Open returns the record that the configuration asks for. It lies in the first of the configuration's VDCs.
func Open(ctx context.Context, settings *config.Config, session env.Session) (clusterrecord.Record, error) {
	vdc, err := session.VCD.VDC(ctx, settings.VDCs[0].Name)
	if err != nil {
		return clusterrecord.Record{}, fmt.Errorf("find the VDC for the cluster's record: %w", err)
	}
	return clusterrecord.Record{VCD: session.VCD, Owner: session.Owner, VDCID: vdc.ID, AsEntity: settings.Record.DefinedEntity}, nil
}

// observe keeps the latest warning among the Events that our loops record.
func (k *Keeper) observe(event *corev1.Event) {
	if event.Type != corev1.EventTypeWarning || event.Reason == reasonNotWritten {
		return
	}
	about := event.InvolvedObject
	seen := clusterrecord.Error{
		Time:    event.LastTimestamp.UTC().Truncate(time.Second),
		Object:  about.Kind + " " + cache.NewObjectName(about.Namespace, about.Name).String(),
		Message: event.Reason + ": " + event.Message,
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// A warning that is repeated keeps its first time. Otherwise each repetition would be a change in VCD.
	if last := k.latestError; last == nil || last.Object != seen.Object || last.Message != seen.Message {
		k.latestError = &seen
	}
}

// Run works until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	defer k.env.WatchEvents(k.observe).Stop()
	if !cache.WaitForCacheSync(ctx.Done(), k.synced...) {
		return
	}
	var written cachedState
	var writtenAt time.Time
	for {
		pause := lookPeriod
		if state := k.readCaches(); time.Since(writtenAt) >= refreshPeriod || !reflect.DeepEqual(state, written) {
			err := k.write(ctx, state)
			if ctx.Err() != nil {
				return
			}
			k.report(ctx, err)
			if err == nil {
				written, writtenAt = state, time.Now()
			} else {
				pause = retryPeriod
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (k *Keeper) write(ctx context.Context, state cachedState) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	session, err := k.env.Connect(ctx)
	if err != nil {
		return err
	}
	record, err := Open(ctx, k.env.Config, session)
	if err != nil {
		return err
	}
	cluster, err := k.describe(ctx, session.VCD, state)
	if err != nil {
		return err
	}
	return record.Write(ctx, clusterrecord.Content{Cluster: cluster})
}

func (k *Keeper) report(ctx context.Context, err error) {
	if err == nil {
		k.failing.Set(0)
		k.events.Forget(eventObject.Name)
		return
	}
	k.failing.Set(1)
	klog.FromContext(ctx).Error(err, "Cannot write the cluster's record in VCD")
	k.events.FirstEvent(eventObject, reasonNotWritten, corev1.EventTypeWarning, reasonNotWritten,
		fmt.Sprintf("The cluster's record in VCD is out of date, which affects nothing else. It is tried again every %s: %v", retryPeriod, err))
}
