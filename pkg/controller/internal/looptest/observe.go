package looptest

import (
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/fakekube"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// Package fakekube documents these, which the specs of most loops use.
type (
	APIServer = fakekube.APIServer
	Recorder  = fakekube.Recorder
)

// These are those of package fakekube too.
var (
	Event  = fakekube.Event
	Series = fakekube.Series
)

// Events is short for the Events of the Recorder.
func (w *World) Events(reasons ...string) []string { return w.Recorder.Events(reasons...) }

// Metric is short for the Series of the running process.
func (w *World) Metric(name string) map[string]float64 { return Series(w.Metrics, name) }

// VM returns the truth about the VM of this name, which must exist.
func (w *World) VM(name string) vcdsim.VM {
	ginkgo.GinkgoHelper()
	var found vcdsim.VM
	Expect(w.VCD.VMs()).To(ContainElement(HaveField("Name", name), &found))
	return found
}

// RequestsDuring returns how many requests VCD gets while the function runs.
func (w *World) RequestsDuring(during func()) int {
	before := w.VCD.Stats().Requests
	during()
	return w.VCD.Stats().Requests - before
}
