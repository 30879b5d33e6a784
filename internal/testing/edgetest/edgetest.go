// Package edgetest gives specs an edge gateway on the simulator, in virtual time, and a program that can be stopped and started again.
package edgetest

import (
	"context"
	"net/http"
	"regexp"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Cluster is the owner under test. Twin is another cluster of the same name.
var (
	Cluster = owner.Owner{Namespace: "shoot--dev--vcd", Cluster: "dev", Self: identity.Identity{ID: "0123456789abcdef"}}
	Twin    = owner.Owner{Namespace: "shoot--dev--vcd", Cluster: "dev", Self: identity.Identity{ID: "fedcba9876543210"}}
)

// World is a simulator, and a program that has found its gateway.
type World struct {
	VCD *vcdsim.Simulator
	*Program

	lifetime context.Context
	mu       sync.Mutex
	saboteur *faultmatrix.Saboteur
}

// Program is what one process has in memory.
type Program struct {
	// Ctx ends when the program is stopped.
	Ctx      context.Context
	Stop     func()
	Client   *rest.Client
	Gateways *edge.Gateways
	Gateway  *edge.Gateway
}

// Run calls body in a new World, and then checks that the simulator has found no fault with any request.
func Run(config vcdsim.Config, body func(w *World)) {
	virtual.Run(func(ctx context.Context) {
		w := &World{VCD: vcdsim.New(config), lifetime: klog.NewContext(ctx, ginkgo.GinkgoLogr)}
		defer w.VCD.Close()
		w.Strike(faultmatrix.Strike{})
		w.Program = w.Start()
		w.Strike(faultmatrix.Strike{})
		body(w)
		gomega.Expect(w.VCD.Violations()).To(gomega.BeEmpty())
	})
}

// It declares a spec on a VCD with the switches.
func It(text string, switches vcdsim.Switches, body func(w *World)) bool {
	return ginkgo.It(text, ginkgo.Offset(1), func() { Run(vcdsim.Config{Switches: switches}, body) })
}

// Start starts another program, which shares nothing but VCD with the others.
func (w *World) Start() *Program {
	ginkgo.GinkgoHelper()
	p := &Program{}
	p.Ctx, p.Stop = context.WithCancel(w.lifetime)
	p.Gateways = edge.NewGateways(p.Ctx)
	credentials := rest.Credentials{URL: "https://vcd.test", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}
	var err error
	p.Client, err = rest.NewFactory(p.Ctx, rest.Options{Transport: w}).NewClient(credentials)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	p.Gateway, err = p.Gateways.ByName(p.Ctx, p.Client, vcdsim.Gateway)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return p
}

// Restart stops the World's program, and starts it again.
func (w *World) Restart() {
	w.Stop()
	w.Program = w.Start()
}

// Strike forgets the requests so far, and makes one of the next go wrong.
func (w *World) Strike(strike faultmatrix.Strike) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.saboteur = &faultmatrix.Saboteur{Strike: strike, Simulator: w.VCD, VCD: w.VCD.Transport()}
	if w.Program != nil {
		w.saboteur.Kill = w.Stop
	}
}

// Persist does the work under the strike as a controller would: again after a failure, and in a new program after a stop.
// It returns the requests of the first attempt.
func (w *World) Persist(strike faultmatrix.Strike, work func() error) []*http.Request {
	ginkgo.GinkgoHelper()
	w.Strike(strike)
	err := work()
	seen := w.current().Seen()
	w.Strike(faultmatrix.Strike{})
	if w.Ctx.Err() != nil {
		w.Restart()
		err = work()
	} else if err != nil && strike.Mishap != "" && !strike.Mishap.Hidden() {
		err = work()
	}
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return seen
}

func (w *World) current() *faultmatrix.Saboteur {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.saboteur
}

// RoundTrip passes a request to the simulator.
func (w *World) RoundTrip(req *http.Request) (*http.Response, error) {
	return w.current().RoundTrip(req)
}

// Sent counts the requests since the last Strike whose method and path, with a space between them, match the pattern.
func (w *World) Sent(pattern string) (count int) {
	wanted := regexp.MustCompile(pattern)
	for _, req := range w.current().Seen() {
		if wanted.MatchString(req.Method + " " + req.URL.Path) {
			count++
		}
	}
	return count
}

// Writes counts the requests since the last Strike that ask for a change.
func (w *World) Writes() int { return w.Sent(`^(POST|PUT|DELETE) /cloudapi/[0-9.]+/[^s]`) }

// Fault puts a fault in force.
func (w *World) Fault(fault vcdsim.Fault) {
	ginkgo.GinkgoHelper()
	gomega.Expect(w.VCD.AddFault(fault)).To(gomega.Succeed())
}

// Must returns the result of a call that is to succeed.
func Must[T any](result T, err error) T {
	ginkgo.GinkgoHelper()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return result
}

// FailWith matches an error of the kind whose text has the words.
func FailWith(kind error, words string) gomega.OmegaMatcher {
	return gomega.And(gomega.MatchError(kind), gomega.MatchError(gomega.ContainSubstring(words)))
}

// Together calls work so many times at once, and waits for all of the calls.
func Together(count int, work func(i int)) {
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() {
			defer ginkgo.GinkgoRecover()
			work(i)
		})
	}
	calls.Wait()
}
