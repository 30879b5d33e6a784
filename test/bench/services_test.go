package bench_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	serviceCount, poolSize = 20, 50
	// changeTime is what the timing model gives any change on a gateway.
	changeTime = 5 * time.Second
	// fewestChanges is a pool and a virtual service for each of two ports.
	fewestChanges = serviceCount * 2 * 2
	// baselineRollChanges is what the baseline takes to replace the nodes ten at a time. It is too slow to run in every test.
	baselineRollChanges = 156

	// A new Node is Ready nodeBoot after its Machine was made, and an old one is drained in nodeDrain. Each takes up to nodeSpread longer.
	nodeBoot, nodeDrain, nodeSpread = 2 * time.Minute, 30 * time.Second, 20 * time.Second
)

// openFirewall is a gateway whose firewall needs no rule for a load balancer. The SDK could add one only by replacing the list.
var openFirewall = vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{FirewallAllowsByDefault: true}}

// servedPool is a pool of nodes under Services.
type servedPool struct {
	*servicetest.World
	mu sync.Mutex
	// nodes maps the name of each Node to its address.
	nodes map[string]string
}

// cost is what some work has taken.
type cost struct {
	took              time.Duration
	changes, requests int
}

// inPool calls body with the pool's Nodes, and the controller that start has started.
func inPool(switches vcdsim.Switches, start func(*servicetest.World), body func(*servedPool)) {
	servicetest.Run(vcdsim.Config{Switches: switches}, func(w *servicetest.World) {
		c := &servedPool{World: w, nodes: map[string]string{}}
		for i := range poolSize {
			c.addNode(fmt.Sprint("old-", i))
		}
		start(w)
		body(c)
	})
}

func (c *servedPool) addNode(name string) {
	address := c.AddNode(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[name] = address
}

func (c *servedPool) measure(work func()) cost {
	began, requests := time.Now(), c.VCD.Stats().Requests
	changes := c.ChangesDuring(work)
	return cost{time.Since(began), changes, c.VCD.Stats().Requests - requests}
}

// expose makes all Services at once, and ends when the last has its address.
func (c *servedPool) expose() cost {
	made := c.measure(func() {
		for i := range serviceCount {
			c.AddService(fmt.Sprint("web-", i))
		}
		for i := range serviceCount {
			c.AwaitAddress(fmt.Sprint("web-", i))
		}
	})
	Expect(c.leadsToAllNodes()).To(BeTrue())
	return made
}

func (c *servedPool) leadsToAllNodes() bool {
	all, wanted := c.VCD.LoadBalancers(), slices.Sorted(maps.Values(c.nodes))
	return len(all) == 2*serviceCount && !slices.ContainsFunc(all, func(lb vcdsim.LoadBalancer) bool {
		return !slices.Equal(slices.Sorted(slices.Values(lb.Members)), wanted)
	})
}

// roll replaces all nodes as MCM does, so many at a time, and ends when all pools have the new ones. A Node that has our annotation is waited
// for, as by the machine controller. It also returns the longest of those waits, and how many nodes were deleted while a pool led to them.
func (c *servedPool) roll(maxSurge int) (_ cost, longestWait time.Duration, cutOff int) {
	spread := func(i int) time.Duration { return nodeSpread * time.Duration(i*7%poolSize) / poolSize }
	replace := func(i int) {
		time.Sleep(nodeBoot + spread(i))
		c.addNode(fmt.Sprint("new-", i))
		old := fmt.Sprint("old-", i)
		time.Sleep(5 * time.Second) // MCM must first see that the new Machine runs.
		c.EditNode(old, servicetest.Terminating)
		time.Sleep(nodeDrain + spread(i+1))

		began := time.Now()
		for c.LoadBalanced(old) && time.Since(began) < 5*time.Minute {
			c.EditNode(old, servicetest.Excluded)
			time.Sleep(time.Second)
		}
		all := c.VCD.LoadBalancers()
		c.DeleteNode(old)
		c.mu.Lock()
		defer c.mu.Unlock()
		if slices.ContainsFunc(all, func(lb vcdsim.LoadBalancer) bool { return slices.Contains(lb.Members, c.nodes[old]) }) {
			cutOff++
		}
		longestWait = max(longestWait, time.Since(began))
		delete(c.nodes, old)
	}
	return c.measure(func() {
		var lanes sync.WaitGroup
		for lane := range maxSurge {
			lanes.Go(func() {
				defer GinkgoRecover()
				for i := lane; i < poolSize; i += maxSurge {
					replace(i)
				}
			})
		}
		lanes.Wait()
		c.Await("the pools to have the new nodes", c.leadsToAllNodes)
	}), longestWait, cutOff
}

// rest lets an hour pass, after the time in which the last work has come to its end.
func (c *servedPool) rest() cost {
	time.Sleep(5 * time.Minute)
	return c.measure(func() { time.Sleep(time.Hour) })
}

var _ = Describe("Changes on the gateway", Label("counts", "services"), func() {
	It("are one more than the fewest for 20 Services, at most a fifth of the baseline's for a roll, and none at rest", func() {
		inPool(openFirewall, (*servicetest.World).Start, func(c *servedPool) {
			made := c.expose()
			GinkgoWriter.Println(made, c.VCD.Stats().ByRoute)
			Expect(made.changes).To(Equal(fewestChanges + 1))

			rolled, _, cutOff := c.roll(10)
			Expect(rolled.changes).To(BeNumerically("<=", baselineRollChanges/5))
			Expect(cutOff).To(BeZero())

			rested := c.rest()
			GinkgoWriter.Println(rolled, rested, c.VCD.Stats().ByRoute)
			row{work: "20 Services at rest, for an hour", ours: fmt.Sprint(rested.changes, " changes"), requests: fmt.Sprintf("%.1f a minute", float64(rested.requests)/60)}.print()
			Expect(rested.changes).To(BeZero())
			Expect(rested.requests).To(BeNumerically("<=", 6*60))
			Expect(c.Warnings()).To(BeEmpty())
		})
	})
})
