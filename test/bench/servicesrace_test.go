//go:build bench

package bench_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("The cloud controller, in virtual time", Label("services"), func() {
	startOurs := (*servicetest.World).Start

	exposeRow := func(ours cost, fewest int) row {
		limit := time.Duration(fewest) * changeTime
		return row{
			work: CurrentSpecReport().LeafNodeText, ours: fmt.Sprintf("%s, %d changes", seconds(ours.took), ours.changes), limit: seconds(limit),
			ratio: fmt.Sprintf("%.2f of the limit", ours.took.Seconds()/limit.Seconds()), requests: fmt.Sprintf("%d in all", ours.requests),
		}
	}

	It("20 Services of two ports", func() {
		var ours, base cost
		inPool(openFirewall, startOurs, func(p *servedPool) { ours = p.expose() })
		// Kubernetes' default is one worker, which never meets a busy gateway. More workers leave it idle less. The better of the two counts.
		for _, workers := range []int{1, servicetest.Workers} {
			inPool(openFirewall, startBaseline(workers), func(p *servedPool) {
				made := p.expose()
				GinkgoWriter.Printf("%d workers: %+v\n", workers, made)
				if base.took == 0 || made.took < base.took {
					base = made
				}
			})
		}
		r := exposeRow(ours, fewestChanges)
		r.baseline, r.requests = fmt.Sprintf("%s, %d changes", seconds(base.took), base.changes), fmt.Sprintf("%d against %d in all", ours.requests, base.requests)
		r.print()
	})

	DescribeTable("makes 20 Services",
		func(switches vcdsim.Switches, fewest int) {
			inPool(switches, startOurs, func(p *servedPool) { exposeRow(p.expose(), fewest).print() })
		},
		Entry("… with a firewall rule for each", vcdsim.Switches{}, fewestChanges+serviceCount),
		Entry("… with addresses from an IP Space", vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{FirewallAllowsByDefault: true, IPSpaces: true}}, fewestChanges),
	)

	DescribeTable("replaces 50 nodes under them",
		func(maxSurge int, apiVersion string) {
			switches := openFirewall
			switches.APIVersion = apiVersion
			roll := func(start func(*servicetest.World)) (rolled cost, text string) {
				inPool(switches, start, func(p *servedPool) {
					p.expose()
					var wait time.Duration
					var cutOff int
					rolled, wait, cutOff = p.roll(maxSurge)
					text = fmt.Sprintf("%d changes in %s (%d nodes stopped in a pool, longest wait %s)", rolled.changes, seconds(rolled.took), cutOff, seconds(wait))
				})
				return rolled, text
			}
			r := row{work: CurrentSpecReport().LeafNodeText}
			var ours, base cost
			ours, r.ours = roll(startOurs)
			// With more workers a pass over the pools is shorter, so fewer nodes share one, and the baseline makes more changes.
			base, r.baseline = roll(startBaseline(1))
			r.ratio = fmt.Sprintf("%.2f of the baseline's changes", float64(ours.changes)/float64(base.changes))
			r.requests = fmt.Sprintf("%d against %d in all", ours.requests, base.requests)
			r.print()
		},
		Entry("Replace 50 nodes under them, 1 at a time", 1, ""),
		Entry("… 10 at a time", 10, ""),
		Entry("… 10 at a time, on VCD 10.4.0, whose pools must list their members", 10, "37.0"),
	)
})
