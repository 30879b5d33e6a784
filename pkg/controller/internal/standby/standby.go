// Package standby keeps as many standby VMs as each class asks for, and reports whether the VMs that operators hand over fit.
//
// Each class lists its standbys in a ledger, and a finalizer keeps the class until that ledger is empty.
// This loop decides when to look, and writes the ledger. The work in VCD is done by internal/standby.
package standby

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "standby"

const (
	workers = 8
	// refillRetry is how soon a class that lacks standbys tries again to make some.
	refillRetry = 5 * time.Second
)

var ledger = store.Ledger{Annotation: api.AnnotationStandbys, Finalizer: api.FinalizerStandby}

var errDeletionBegun = errors.New("the class's deletion has begun")

// Config is what the loop runs on.
type Config struct {
	Store       *store.Store
	Driver      *driver.Driver
	Deployments machinelisters.MachineDeploymentLister
	// Period is the usual time between two syncs of a class.
	Period  time.Duration
	Frozen  queue.Gate
	Metrics prometheus.Registerer
}

// Loop syncs the standbys of each class.
type Loop struct {
	*queue.Runner[string]
	Config
	standbys *prometheus.GaugeVec
	events   *events.Deduper
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, events: events.NewDeduper(config.Store, events.NeverRepeat)}
	l.standbys = promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_standby_vms",
		Help: "Standby VMs of a class, by state (ready or wanted).",
	}, []string{"class", "state"})
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged queues a class that is new, edited or gone, or whose finalizer disagrees with its ledger, as when MCM
// has written the class from its cache. It ignores the loop's own writes, which would cut short the back-off after a failure.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		l.Add(before.Name)
		return
	}
	hasFinalizer := slices.Contains(after.Finalizers, ledger.Finalizer)
	if before == nil || before.Generation != after.Generation || hasFinalizer != listsStandbys(after) {
		l.Add(after.Name)
	}
}

// SecretChanged retries at once what may have failed with the old credentials.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	l.Add(l.Store.ClassesAffectedBy(before, after)...)
}

// DeploymentChanged queues a class that a MachineDeployment has begun to use. A class that none uses gets no new standbys.
func (l *Loop) DeploymentChanged(before, after *v1alpha1.MachineDeployment) {
	if after == nil {
		return
	}
	if before == nil || classOf(before) != classOf(after) {
		l.Add(classOf(after))
	}
}

// MachineChanged queues the class of a Machine that has got its VM, since that may have been a standby.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if before == nil || after == nil || before.Spec.ProviderID == after.Spec.ProviderID {
		return
	}
	if class := l.Store.CachedClass(after.Spec.Class.Name); class != nil && listsStandbys(class) {
		l.Add(class.Name)
	}
}

func listsStandbys(class *v1alpha1.MachineClass) bool {
	return class.Annotations[ledger.Annotation] != ""
}

func classOf(deployment *v1alpha1.MachineDeployment) string {
	return deployment.Spec.Template.Spec.Class.Name
}

func (l *Loop) deploymentsUsing(class string) (names []string) {
	all, _ := l.Deployments.List(labels.Everything()) // A cache cannot fail.
	for _, deployment := range all {
		if classOf(deployment) == class && deployment.DeletionTimestamp == nil {
			names = append(names, deployment.Name)
		}
	}
	return names
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	// The class is read from the API server, since the cache may not yet show the ledger that the last sync wrote.
	class, err := l.Store.Class(ctx, name)
	if err != nil {
		return 0, err
	}
	if class == nil || !api.Serves(class) {
		l.setGauge(name, driver.Stock{})
		l.events.Forget(name)
		return 0, nil
	}
	// The finalizer follows the ledger even during a freeze, so that an operator can release the class by removing the annotation.
	if err := l.Store.WriteLedger(ctx, class, ledger, class.Annotations[ledger.Annotation]); err != nil {
		return 0, err
	}
	if l.Frozen(name) != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure, and the safety loop has reported it.
	}

	secret, deployments := l.Store.SecretOf(class), l.deploymentsUsing(name)
	stock, syncErr := l.syncStandbys(ctx, class, secret, len(deployments) > 0)
	l.setGauge(name, stock)

	offers, offersErr := l.Driver.Offers(ctx, class, secret, deployments)
	if offersErr == nil {
		l.reportOffers(class, offers)
	}

	again := wait.Jitter(l.Store.Stretched(l.Period), 0.1)
	if stock.Short {
		again = min(again, refillRetry)
	}
	return again, errors.Join(syncErr, offersErr)
}

// syncStandbys has the driver remove the standbys that are not wanted and, if refill is set, make those that are missing.
func (l *Loop) syncStandbys(ctx context.Context, class *v1alpha1.MachineClass, secret *corev1.Secret, refill bool) (driver.Stock, error) {
	saved := class.Annotations[ledger.Annotation]
	save := func(value string) error {
		if value == saved {
			return nil
		}
		saved = value
		return l.Store.EditLedger(ctx, class.Name, ledger, func(current *v1alpha1.MachineClass) (string, error) {
			// A class whose deletion has begun during this sync can get no finalizer, so it must get no new standby.
			if current.DeletionTimestamp != nil && class.DeletionTimestamp == nil {
				return "", errDeletionBegun
			}
			return value, nil
		})
	}
	stock, err := l.Driver.TendStandbys(ctx, class, secret, refill, save)

	interrupted := ctx.Err() != nil || errors.Is(err, errDeletionBegun)
	usesStandbys := stock.Wanted > 0 || saved != ""
	if err != nil && !interrupted && usesStandbys {
		l.Store.Event(class, corev1.EventTypeWarning, "StandbyFailed", err.Error())
	}
	return stock, err
}

func (l *Loop) setGauge(class string, stock driver.Stock) {
	if stock == (driver.Stock{}) {
		l.standbys.DeletePartialMatch(prometheus.Labels{"class": class})
		return
	}
	l.standbys.WithLabelValues(class, "ready").Set(float64(stock.Ready))
	l.standbys.WithLabelValues(class, "wanted").Set(float64(stock.Wanted))
}

// reportOffers records an Event for each VM that has been handed over, or whose fit has changed, since the last sync.
func (l *Loop) reportOffers(class *v1alpha1.MachineClass, offers []driver.Offer) {
	var topics []string
	for _, offer := range offers {
		eventType, reason := corev1.EventTypeNormal, "HandOverAccepted"
		message := fmt.Sprintf("VM %q fits the class, and the pool's next Machine will claim it", offer.VM)
		if offer.Misfit != "" {
			eventType, reason = corev1.EventTypeWarning, "HandOverRefused"
			message = fmt.Sprintf("VM %q will not be claimed: %s", offer.VM, offer.Misfit)
		}
		// The whole message is the topic, because VMs in different vApps can have the same name.
		l.events.Event(class, message, eventType, reason, message)
		topics = append(topics, message)
	}
	l.events.ForgetOthers(class.Name, topics...)
}
