package main

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// refuse has the simulator answer with a 400 to the requests that are picked, which may be by their bodies. A fault alone cannot match those.
func refuse(sim *vcdsim.Simulator, t *trial, picked func(req *http.Request, body string) bool) {
	var mu sync.Mutex
	t.network = roundTrip(func(req *http.Request) (*http.Response, error) {
		var body []byte
		if req.Body != nil {
			body, _ = io.ReadAll(req.Body)
			req = req.Clone(req.Context())
			req.Body = io.NopCloser(bytes.NewReader(body))
		}
		mu.Lock()
		if picked(req, string(body)) {
			Expect(sim.AddFault(vcdsim.Fault{
				Effect: vcdsim.Refuse, Method: req.Method, Path: regexp.QuoteMeta(req.URL.Path), Count: 1, Status: http.StatusBadRequest, MinorCode: "BAD_REQUEST",
			})).To(Succeed())
		}
		mu.Unlock()
		return sim.Transport().RoundTrip(req)
	})
}

// onReadOfClone hands over each read of a vApp that begins while the probes' first VM is being cloned.
func onReadOfClone(sim *vcdsim.Simulator, t *trial, read roundTrip) {
	t.network = roundTrip(func(req *http.Request) (*http.Response, error) {
		cloning := slices.ContainsFunc(sim.VMs(), func(vm vcdsim.VM) bool { return vm.Name == t.id+"-first" && vm.Status == "UNRESOLVED" })
		if cloning && req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/vapp-") {
			return read(req)
		}
		return sim.Transport().RoundTrip(req)
	})
}

// hideTasks plays a VCD whose vApp does not show the task of a clone. The simulator has no such switch, since the driver could not work there.
func hideTasks(sim *vcdsim.Simulator, t *trial, _ func()) {
	tasks := regexp.MustCompile(`(?s)<Tasks>.*?</Tasks>`)
	onReadOfClone(sim, t, func(req *http.Request) (*http.Response, error) {
		resp, err := sim.Transport().RoundTrip(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(tasks.ReplaceAll(body, nil))), -1
		return resp, err
	})
}

func printed(r *report) string {
	out := &strings.Builder{}
	r.print(out)
	return out.String()
}

var _ = Describe("A running clone", Label("slow"), func() {
	hidden := vcdsim.Switches{HideUnfinishedVMs: true}

	It("fails the run if its vApp shows it neither as a task nor as a VM", func() {
		r := inVirtualTime(vcdsim.Config{Switches: hidden}, hideTasks)
		Expect(r.passed()).To(BeFalse())
		Expect(printed(r)).To(MatchRegexp("FAILED +See a running clone.*neither"))
		Expect(r.answers[parallelClones]).To(Equal(notReached))
	})

	DescribeTable("passes if its vApp shows it", func(switches vcdsim.Switches, prepare preparation) {
		r := inVirtualTime(vcdsim.Config{Switches: switches}, prepare)
		Expect(r.passed()).To(BeTrue())
		Expect(printed(r)).To(MatchRegexp("ok +See a running clone"))
	},
		Entry("only as a task", hidden, nil),
		Entry("only as a VM", vcdsim.Switches{}, preparation(hideTasks)),
	)

	It("is not judged by a read during which it ends", func() {
		r := inVirtualTime(vcdsim.Config{Speed: 10, Switches: hidden}, func(sim *vcdsim.Simulator, t *trial, _ func()) {
			onReadOfClone(sim, t, func(req *http.Request) (*http.Response, error) {
				time.Sleep(requestTimeout / 2)
				return sim.Transport().RoundTrip(req)
			})
		})
		Expect(r.passed()).To(BeTrue())
		Expect(skips(r)).To(ConsistOf(HavePrefix("See a running clone")))
		Expect(r.answers[cloneShown].verdict).To(Equal(unclear))
	})
})

var _ = Describe("A refusal of every attach", Label("slow"), func() {
	It("is no answer about a new controller", func() {
		r := inVirtualTime(vcdsim.Config{}, func(sim *vcdsim.Simulator, t *trial, _ func()) {
			refuse(sim, t, func(req *http.Request, _ string) bool { return strings.HasSuffix(req.URL.Path, "/attach") })
		})
		Expect(r.answers[hotController].verdict).To(Equal(notAsked))
	})
})
