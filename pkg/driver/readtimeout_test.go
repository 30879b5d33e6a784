package driver_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func errorOf[T any](_ T, err error) error { return err }

var _ = Describe("A read of a VCD that stays busy", func() {
	for name, read := range map[string]func(context.Context, *world) error{
		"Inventory": func(ctx context.Context, w *world) error { return errorOf(w.driver.Inventory(ctx, w.class, w.secret)) },
		"Check":     func(ctx context.Context, w *world) error { return errorOf(w.driver.Check(ctx, w.class, w.secret)) },
		"Survey":    func(ctx context.Context, w *world) error { return errorOf(w.driver.Survey(ctx, w.class, w.secret)) },
		"ToolsRunning": func(ctx context.Context, w *world) error {
			return errorOf(w.driver.ToolsRunning(ctx, w.machine("worker"), w.class, w.secret))
		},
	} {
		it("ends by itself in "+name, func(w *world) {
			Expect(w.create("worker")).To(Succeed())
			w.restart()
			w.fault(vcdsim.Fault{Path: "/api/query", Effect: vcdsim.Refuse, Status: 429, Body: "slow down"})

			// The suite's clock is virtual, so this hour costs nothing.
			ctx, cancel := context.WithTimeout(w.ctx, time.Hour)
			defer cancel()
			Expect(read(ctx, w)).To(HaveOccurred())
			Expect(ctx.Err()).NotTo(HaveOccurred())
		})
	}
})
