package meter_test

import (
	"testing"
	"time"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/meter"
)

func TestMeter(t *testing.T) { looptest.RunSpecs(t, "Meter") }

// growth returns the series of one of MCM's metrics that grow while the function runs, and by how much.
// These metrics are global, so they may have counted other specs.
func growth(name string, during func()) map[string]float64 {
	before := looptest.Series(prometheus.DefaultGatherer, name)
	during()
	grown := map[string]float64{}
	for key, value := range looptest.Series(prometheus.DefaultGatherer, name) {
		if value > before[key] {
			grown[key] = value - before[key]
		}
	}
	return grown
}

var _ = Describe("A Meter", func() {
	It("counts requests, tasks, logins and steps by their labels", func() {
		metrics := prometheus.NewRegistry()
		m := meter.New(metrics)
		m.Request("get_vm", "ok", time.Second)
		m.Request("get_vm", "ok", time.Second)
		m.Task("power_on", "ok", time.Second)
		m.Login("ok")
		m.Step("clone", time.Second)

		Expect(looptest.Series(metrics, "mcm_vcd_requests_total")).To(Equal(map[string]float64{"operation=get_vm,result=ok": 2}))
		Expect(looptest.Series(metrics, "mcm_vcd_task_duration_seconds")).To(Equal(map[string]float64{"operation=power_on,result=ok": 1}))
		Expect(looptest.Series(metrics, "mcm_vcd_step_duration_seconds")).To(Equal(map[string]float64{"step=clone": 1}))
		Expect(looptest.Series(metrics, "mcm_vcd_logins_total")).To(Equal(map[string]float64{"result=ok": 1, "result=unauthenticated": 0}))
	})

	It("counts only a request that has failed in MCM's metric of failures", func() {
		m := meter.New(prometheus.NewRegistry())
		Expect(growth("mcm_cloud_api_requests_failed_total", func() {
			m.Request("get_vm", "ok", time.Second)
			m.Request("query", "unavailable", time.Second)
		})).To(Equal(map[string]float64{"provider=vcd,service=query": 1}))
	})
})

var _ = Describe("The measured Driver", func() {
	looptest.It("times each call under its name, and does not count NotFound as a failure", func(w *looptest.World) {
		class := w.AddClass("pool")
		machine := looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
		d, secret := meter.Driver{Driver: w.Driver}, w.Store.SecretOf(class)
		calls := func() {
			_, err := d.GetMachineStatus(w.Ctx, &mcm.GetMachineStatusRequest{Machine: machine, MachineClass: class, Secret: secret})
			Expect(err).To(MatchError(ContainSubstring("NotFound")))
			_, err = d.CreateMachine(w.Ctx, &mcm.CreateMachineRequest{Machine: machine, MachineClass: class, Secret: &corev1.Secret{}})
			Expect(err).To(MatchError(ContainSubstring("InvalidArgument")))
			Expect(d.ListMachines(w.Ctx, &mcm.ListMachinesRequest{MachineClass: class, Secret: secret})).NotTo(BeNil())
		}
		Expect(growth("mcm_cloud_api_driver_request_duration_seconds", calls)).To(Equal(map[string]float64{
			"operation=get_machine_status,provider=vcd": 1, "operation=create_machine,provider=vcd": 1, "operation=list_machines,provider=vcd": 1,
		}))
		Expect(growth("mcm_cloud_api_driver_requests_failed_total", calls)).To(Equal(map[string]float64{
			"error_code=InvalidArgument,operation=create_machine,provider=vcd": 1,
		}))
	})
})
