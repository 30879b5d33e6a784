package gauge_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestGauge(t *testing.T) { virtual.RunSpecs(t, "Gauge") }

var _ = Describe("A Clock", func() {
	virtual.It("measures at each scrape, until its class is given the zero time", func(context.Context) {
		metrics := prometheus.NewPedanticRegistry()
		age := gauge.NewClock(metrics, "age_seconds", "Help.", time.Since)
		left := gauge.NewClock(metrics, "left_seconds", "Help.", time.Until)
		age.Set("a", time.Now())
		age.Set("b", time.Now())
		left.Set("a", time.Now().Add(time.Minute))

		time.Sleep(90 * time.Second)
		age.Set("b", time.Time{})
		Expect(looptest.Series(metrics, "age_seconds")).To(Equal(map[string]float64{"class=a": 90}))
		Expect(looptest.Series(metrics, "left_seconds")).To(Equal(map[string]float64{"class=a": -30}))
	})
})
