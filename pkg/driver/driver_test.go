package driver_test

import (
	"time"

	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = it("A driver without a Cluster does the work that needs only VCD", func(w *world) {
	alone := driver.New(spi.NewPool(w.ctx, spi.Options{Transport: w.transport}), nil, w.options)
	Expect(alone.Ping(w.ctx, w.class, w.secret, time.Second)).To(Succeed())
	Expect(alone.Capacity(w.ctx, w.class, w.secret)).NotTo(BeEmpty())
})
