// Package standby keeps each class's standby VMs in stock, and tells of the VMs
// that operators hand over. A class with standbys is held by a finalizer.
package standby

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "standby"

const (
	workers = 8
	// shortRetry is how soon a class that lacks standbys asks again whether it may refill.
	shortRetry = 5 * time.Second
)

var ledger = store.Ledger{Annotation: api.AnnotationStandbys, Finalizer: api.FinalizerStandby}

var errLeaving = errors.New("the class's deletion has begun")

// Config is what the loop runs on.
type Config struct {
	Store       *store.Store
	Driver      *driver.Driver
	Deployments machinelisters.MachineDeploymentLister
	Period      time.Duration
	Frozen      queue.Gate
	Metrics     prometheus.Registerer
}

// Loop tends one class for each key.
type Loop struct {
	*queue.Runner[string]
	Config
	stock *prometheus.GaugeVec

	mu sync.Mutex
	// told holds, by class, the offers that Events have told of.
	told map[string][]driver.Offer
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, told: map[string][]driver.Offer{}}
	l.stock = promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_standby_vms",
		Help: "Standby VMs of a class, by state (ready or wanted).",
	}, []string{"class", "state"})
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged sees MCM overwrite the finalizers from its cache. It ignores the
// loop's own writes, which would cut short the back-off after a failure.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	switch {
	case after == nil:
		l.Add(before.Name)
	case before == nil || before.Generation != after.Generation,
		slices.Contains(after.Finalizers, ledger.Finalizer) != (after.Annotations[ledger.Annotation] != ""):
		l.Add(after.Name)
	}
}

// SecretChanged retries at once what old credentials could not do.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.Store.ClassesAffectedBy(before, after) {
		l.Add(name)
	}
}

// DeploymentChanged looks at a class that has just been put to use.
func (l *Loop) DeploymentChanged(before, after *v1alpha1.MachineDeployment) {
	if after != nil && (before == nil || classOf(before) != classOf(after)) {
		l.Add(classOf(after))
	}
}

// MachineChanged replaces a standby that a Machine may have claimed.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if before == nil || after == nil || before.Spec.ProviderID == after.Spec.ProviderID {
		return
	}
	if class := l.Store.CachedClass(after.Spec.Class.Name); class != nil && class.Annotations[ledger.Annotation] != "" {
		l.Add(class.Name)
	}
}

func classOf(deployment *v1alpha1.MachineDeployment) string {
	return deployment.Spec.Template.Spec.Class.Name
}

func (l *Loop) deploymentsOf(class string) (names []string) {
	all, _ := l.Deployments.List(labels.Everything()) // a cache cannot fail
	for _, deployment := range all {
		if classOf(deployment) == class && deployment.DeletionTimestamp == nil {
			names = append(names, deployment.Name)
		}
	}
	return names
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	// The cache may not yet show the ledger that the last pass wrote.
	class, err := l.Store.Class(ctx, name)
	switch {
	case err != nil:
		return 0, err
	case class == nil || !api.Serves(class):
		l.report(name, driver.Stock{})
		l.announce(name, nil)
		return 0, nil
	}
	// The finalizer follows the ledger even during a freeze, so that an operator can let the class go.
	if err := l.Store.WriteLedger(ctx, class, ledger, class.Annotations[ledger.Annotation]); err != nil {
		return 0, err
	}
	if l.Frozen(name) != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is announced by the safety loop.
	}

	secret, deployments := l.Store.SecretOf(class), l.deploymentsOf(name)
	saved := class.Annotations[ledger.Annotation]
	stock, err := l.Driver.TendStandbys(ctx, class, secret, len(deployments) > 0, func(text string) error {
		if text == saved {
			return nil
		}
		err := l.Store.EditLedger(ctx, name, ledger, func(current *v1alpha1.MachineClass) (string, error) {
			// A class that is being deleted can get no finalizer, and so no new standby.
			if current.DeletionTimestamp != nil && class.DeletionTimestamp == nil {
				return "", errLeaving
			}
			return text, nil
		})
		saved = text
		return err
	})
	l.report(name, stock)
	if err != nil && ctx.Err() == nil && !errors.Is(err, errLeaving) && (stock.Wanted > 0 || saved != "") {
		l.Store.Event(class, corev1.EventTypeWarning, "StandbyFailed", err.Error())
	}

	offers, failure := l.Driver.Offers(ctx, class, secret, deployments)
	if failure == nil {
		l.announce(name, offers)
	}
	again := wait.Jitter(l.Period, 0.1)
	if stock.Short {
		again = min(again, shortRetry)
	}
	return again, errors.Join(err, failure)
}

func (l *Loop) report(class string, stock driver.Stock) {
	if stock == (driver.Stock{}) {
		l.stock.DeletePartialMatch(prometheus.Labels{"class": class})
		return
	}
	l.stock.WithLabelValues(class, "ready").Set(float64(stock.Ready))
	l.stock.WithLabelValues(class, "wanted").Set(float64(stock.Wanted))
}

func (l *Loop) announce(name string, offers []driver.Offer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, offer := range offers {
		switch class := l.Store.CachedClass(name); {
		case class == nil || slices.Contains(l.told[name], offer):
		case offer.Misfit == "":
			l.Store.Eventf(class, corev1.EventTypeNormal, "HandOverAccepted", "VM %q fits the class, and the pool's next Machine will claim it", offer.VM)
		default:
			l.Store.Eventf(class, corev1.EventTypeWarning, "HandOverRefused", "VM %q will not be claimed: %s", offer.VM, offer.Misfit)
		}
	}
	if l.told[name] = offers; len(offers) == 0 {
		delete(l.told, name)
	}
}
