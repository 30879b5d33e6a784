package fakekube

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Recorder is a record.EventRecorder that keeps every Event. The zero value works.
type Recorder struct {
	mu     sync.Mutex
	events []event
}

type event struct{ reason, line string }

// Event keeps an Event.
func (r *Recorder) Event(object runtime.Object, eventType, reason, message string) {
	kind, name := reflect.TypeOf(object).Elem().Name(), object.(metav1.Object).GetName()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event{reason, fmt.Sprintf("%s %s %s/%s: %s", eventType, reason, kind, name, message)})
}

// Eventf keeps an Event.
func (r *Recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(object, eventType, reason, fmt.Sprintf(format, args...))
}

// AnnotatedEventf keeps an Event without its annotations.
func (r *Recorder) AnnotatedEventf(object runtime.Object, _ map[string]string, eventType, reason, format string, args ...any) {
	r.Eventf(object, eventType, reason, format, args...)
}

// Events returns the Events that have one of the reasons, or all if none is given, oldest first.
// Each reads like "Warning ClassInvalid MachineClass/pool: the message".
func (r *Recorder) Events(reasons ...string) (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if len(reasons) == 0 || slices.Contains(reasons, e.reason) {
			lines = append(lines, e.line)
		}
	}
	return lines
}

// Clear forgets the Events so far.
func (r *Recorder) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = nil
}

// Event matches a line of Events that has this beginning, and contains each of the parts.
func Event(beginning string, parts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HavePrefix(beginning)}
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}

// Series returns the values of one metric, under keys such as "class=pool,state=ready", with the labels
// in alphabetical order. The value of a histogram is its number of observations.
func Series(metrics prometheus.Gatherer, name string) map[string]float64 {
	ginkgo.GinkgoHelper()
	families, err := metrics.Gather()
	Expect(err).NotTo(HaveOccurred())
	series := map[string]float64{}
	for _, family := range families {
		if family.GetName() != name {
			continue
		}
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName()+"="+label.GetValue())
			}
			// A metric has only one of the three types, and the other two read as zero.
			series[strings.Join(labels, ",")] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return series
}
