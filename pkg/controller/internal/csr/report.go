package csr

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/servingcert"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// reporter writes the Events and the metric. A request may be reviewed many times, but each of its
// outcomes is reported and counted only once. An events.Deduper cannot do that, since
// it goes by the object that gets the Event, which is usually the Machine and not the request.
type reporter struct {
	cluster      *store.Store
	targetEvents record.EventRecorder
	classEvents  *events.Deduper
	results      *prometheus.CounterVec

	mu sync.Mutex
	// histories holds the undecided requests, by name.
	histories map[string]*history
}

type history struct {
	uid       types.UID
	firstSeen time.Time
	// reported holds the topics of the Events that the request has had.
	reported sets.Set[string]
}

func newReporter(config Config) *reporter {
	results := promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "mcm_vcd_serving_certificate_requests_total",
		Help: "Requests for a kubelet's serving certificate that were approved, refused, or ignored as not ours.",
	}, []string{"result"})
	// A series that starts at 0 lets Prometheus see the first refusal as an increase.
	for _, outcome := range []servingcert.Outcome{servingcert.Approved, servingcert.Refused, servingcert.Ignored} {
		results.WithLabelValues(string(outcome))
	}
	return &reporter{
		cluster:      config.Store,
		targetEvents: config.TargetEvents,
		classEvents:  events.NewDeduper(config.Store, events.KeepVisible),
		results:      results,
		histories:    map[string]*history{},
	}
}

// reportDecision reports the outcome of a review. The Machine is nil if the request has none.
func (r *reporter) reportDecision(csr *certificatesv1.CertificateSigningRequest, machine *v1alpha1.Machine, decision servingcert.Decision) {
	eventType := corev1.EventTypeNormal
	var reason, what string
	switch decision.Outcome {
	case servingcert.Approved:
		reason, what = "CertificateApproved", "is approved"
	case servingcert.Refused:
		eventType, reason, what = corev1.EventTypeWarning, "CertificateRefused", "is not approved"
	case servingcert.Ignored:
		reason, what = "CertificateIgnored", "is left to another approver"
	case servingcert.Waiting:
		reason, what = "CertificateWaiting", "is not approved yet"
	}
	waiting := decision.Outcome == servingcert.Waiting
	topic := reason
	if waiting {
		// A VM first starts and then gets its address, and the last Event should say what is still missing.
		topic = decision.Why
	}
	if first := r.markReported(csr, topic); !first {
		return
	}
	if !waiting {
		r.results.WithLabelValues(string(decision.Outcome)).Inc()
	}
	message := fmt.Sprintf("The serving certificate request %s %s: %s", csr.Name, what, decision.Why)
	if machine == nil {
		r.targetEvents.Event(csr, eventType, reason, message)
	} else {
		r.cluster.Event(machine, eventType, reason, message)
	}
}

// reportPostponed reports that a request cannot be compared with its VM for now.
func (r *reporter) reportPostponed(csr *certificatesv1.CertificateSigningRequest, machine *v1alpha1.Machine, cause error) {
	const reason = "CertificateCheckFailed"
	if first := r.markReported(csr, reason); first {
		r.cluster.Eventf(machine, corev1.EventTypeWarning, reason, "The serving certificate request %s is not approved yet, and will be checked again: %v", csr.Name, cause)
	}
}

// reportMissingRights says what the target cluster has forbidden, on the classes that join by kubeadm and in the log.
func (r *reporter) reportMissingRights(ctx context.Context, refusal error) {
	const advice = "Cannot approve the kubelets' serving certificates, which kubectl logs and exec need. " +
		"Apply kubernetes/rbac-join.yaml to the target cluster, or set the chart's value target.joinRights"
	message := fmt.Sprintf("%s. The API server said: %v", advice, refusal)
	anyRecorded := false
	for _, class := range joiningClasses(r.cluster) {
		recorded := r.classEvents.FirstEvent(class, "rights", corev1.EventTypeWarning, "CertificateRightsMissing", message)
		anyRecorded = anyRecorded || recorded
	}
	if anyRecorded {
		klog.FromContext(ctx).Error(refusal, advice)
	}
}

// age is the time since this process first saw the request. The request's own timestamp is from
// another clock, and would leave no time for a request that has waited for the controller to start.
func (r *reporter) age(csr *certificatesv1.CertificateSigningRequest) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.historyOf(csr).firstSeen)
}

// markReported notes the topic, and reports whether the request has had no Event on it before.
func (r *reporter) markReported(csr *certificatesv1.CertificateSigningRequest, topic string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	reported := r.historyOf(csr).reported
	if reported.Has(topic) {
		return false
	}
	reported.Insert(topic)
	return true
}

// historyOf needs the lock to be held.
func (r *reporter) historyOf(csr *certificatesv1.CertificateSigningRequest) *history {
	h := r.histories[csr.Name]
	if h == nil || h.uid != csr.UID {
		h = &history{uid: csr.UID, firstSeen: time.Now(), reported: sets.New[string]()}
		r.histories[csr.Name] = h
	}
	return h
}

func (r *reporter) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.histories, name)
}
