package operator_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/operator"
)

func TestOperator(t *testing.T) { virtual.RunSpecs(t, "The GPU operator's status") }

var _ = virtual.It("A Tracker starts its clock anew, and tells of it, only at a change", func(context.Context) {
	changes := 0
	tracker := operator.NewTracker(func() { changes++ })
	tracker.Set(operator.Ours, false)
	installed := time.Now()

	time.Sleep(time.Hour)
	tracker.Set(operator.Ours, false)
	Expect(tracker.Current()).To(Equal(operator.Status{State: operator.Ours, Since: installed}))
	Expect(changes).To(Equal(1))

	tracker.Set(operator.Ours, true)
	Expect(tracker.Current().Since).To(Equal(time.Now()))
	Expect(changes).To(Equal(2))
})
