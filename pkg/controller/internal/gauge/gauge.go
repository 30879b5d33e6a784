// Package gauge exports lengths of time that are measured at each scrape. They go on changing
// while a loop is frozen or stuck, which is just when an alert needs them.
package gauge

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Clock is a gauge with a series for each class. It shows the seconds since or until a moment.
type Clock struct {
	description *prometheus.Desc
	measure     func(time.Time) time.Duration

	mu      sync.Mutex
	moments map[string]time.Time
}

// NewClock registers a Clock. The function measure is time.Since or time.Until.
func NewClock(metrics prometheus.Registerer, name, help string, measure func(time.Time) time.Duration) *Clock {
	c := &Clock{description: prometheus.NewDesc(name, help, []string{"class"}, nil), measure: measure, moments: map[string]time.Time{}}
	metrics.MustRegister(c)
	return c
}

// Set sets the moment from or to which the class's series is measured. The zero time removes the series.
func (c *Clock) Set(class string, moment time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if moment.IsZero() {
		delete(c.moments, class)
	} else {
		c.moments[class] = moment
	}
}

// Delete removes the class's series.
func (c *Clock) Delete(class string) { c.Set(class, time.Time{}) }

// Describe implements prometheus.Collector.
func (c *Clock) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- c.description }

// Collect implements prometheus.Collector.
func (c *Clock) Collect(metrics chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for class, moment := range c.moments {
		metrics <- prometheus.MustNewConstMetric(c.description, prometheus.GaugeValue, c.measure(moment).Seconds(), class)
	}
}
