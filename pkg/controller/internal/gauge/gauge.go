// Package gauge exports lengths of time that go on changing between a loop's turns.
package gauge

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Clock is a gauge for each class, of the time since or until a moment.
type Clock struct {
	description *prometheus.Desc
	measure     func(time.Time) time.Duration

	mu      sync.Mutex
	moments map[string]time.Time
}

// NewClock registers a Clock. Measure is time.Since or time.Until.
func NewClock(metrics prometheus.Registerer, name, help string, measure func(time.Time) time.Duration) *Clock {
	c := &Clock{description: prometheus.NewDesc(name, help, []string{"class"}, nil), measure: measure, moments: map[string]time.Time{}}
	metrics.MustRegister(c)
	return c
}

// Set gives a class its moment. The zero time removes its series.
func (c *Clock) Set(class string, moment time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.moments[class] = moment; moment.IsZero() {
		delete(c.moments, class)
	}
}

// Describe is for Prometheus.
func (c *Clock) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- c.description }

// Collect is for Prometheus.
func (c *Clock) Collect(metrics chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for class, moment := range c.moments {
		metrics <- prometheus.MustNewConstMetric(c.description, prometheus.GaugeValue, c.measure(moment).Seconds(), class)
	}
}
