package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

const (
	namespace = "shoot--bench--vcd"
	userData  = "#!/bin/sh\njoin\n"
	// Both contenders make VMs of this size.
	cpus, memoryMiB, diskMiB = 4, 8192, 51200
)

// workload is a scale-up on a simulated VCD.
type workload struct {
	machines int
	// vApps is how many shared vApps the machines spread over. Zero gives each its own.
	vApps int
	// arrival is the time over which the machines arrive.
	arrival time.Duration
	vcd     vcdsim.Config
	// byOVF takes a template whose user data goes by OVF properties, which the baseline does not write.
	byOVF bool
}

func (w workload) template() string {
	if w.byOVF {
		return vcdsim.Template
	}
	return vcdsim.DebianTemplate
}

// limit is the time that VCD needs at the least: waves of clones, and then tag, size, user data and power on.
func (w workload) limit() time.Duration {
	slots := cmp.Or(w.vcd.CloneSlots, 8)
	return time.Duration((w.machines+slots-1)/slots)*70*time.Second + 20*time.Second
}

func (w workload) vAppOf(machine int) string {
	if w.vApps == 0 {
		return ""
	}
	return fmt.Sprint("shared-", machine%w.vApps)
}

// contender returns once it has made a running VM for the workload's machine of that number.
type contender func(machine int)

// outcome is what a contender has taken.
type outcome struct {
	total, first, longestGap time.Duration
	requests                 float64
	logins                   int
}

// onVCD calls body in virtual time, on a VCD that has the workload's shared vApps.
func (w workload) onVCD(body func(context.Context, *vcdsim.Simulator)) {
	virtual.Run(func(ctx context.Context) {
		sim := vcdsim.New(w.vcd)
		defer sim.Close()
		for i := range w.vApps {
			must(sim.AddVM(vcdsim.VM{Name: "placeholder", VApp: w.vAppOf(i), NICs: []vcdsim.NIC{{Network: vcdsim.Network}}}))
			Expect(sim.Vanish("placeholder")).To(Succeed())
		}
		body(ctx, sim)
		Expect(sim.Violations()).To(BeEmpty())
	})
}

// race times a contender, and checks that it has made what was asked for.
func (w workload) race(sim *vcdsim.Simulator, create contender) (o outcome) {
	began, before := time.Now(), sim.Stats()
	done := make([]time.Duration, w.machines)
	var all sync.WaitGroup
	for i := range w.machines {
		all.Go(func() {
			defer GinkgoRecover()
			time.Sleep(w.arrival * time.Duration(i) / time.Duration(w.machines))
			create(i)
			done[i] = time.Since(began)
		})
	}
	all.Wait()

	Expect(sim.VMs()).To(And(HaveLen(w.machines), HaveEach(And(
		HaveField("Status", "POWERED_ON"), HaveField("CPUs", cpus), HaveField("MemoryMiB", int64(memoryMiB)), HaveField("DiskMiB", int64(diskMiB)),
		Or(HaveField("ExtraConfig", HaveKey("guestinfo.userdata")), HaveField("Properties", HaveKeyWithValue("user-data", Not(BeEmpty())))),
		HaveField("Metadata", Not(BeEmpty())), HaveField("NICs", HaveLen(1)),
	))))
	slices.Sort(done)
	o = outcome{total: done[len(done)-1], first: done[0], logins: sim.Stats().Logins}
	o.requests = float64(sim.Stats().Requests-before.Requests) / float64(w.machines)
	for i := 1; i < len(done); i++ {
		o.longestGap = max(o.longestGap, done[i]-done[i-1])
	}
	GinkgoWriter.Printf("%+v\n%v\n%v\n", o, sim.Stats().ByRoute, done)
	return o
}

func (w workload) runOurs() (o outcome) {
	w.onVCD(func(ctx context.Context, sim *vcdsim.Simulator) { o = w.race(sim, newOurs(ctx, sim, w).create) })
	return o
}
