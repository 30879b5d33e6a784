package driver_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// The fault matrix makes each request of a create and of a delete go wrong in
// each way, in both layouts and under each of the simulator's switches. It
// counts the requests itself, so a new step is covered without being listed.

var switches = map[string]vcdsim.Switches{
	"the likeliest VCD":           {},
	"serial clones":               {SerialClones: true},
	"busy during a recompose":     {BusyDuringRecompose: true},
	"overlapping recomposes":      {OverlappingRecomposes: true},
	"failures that keep nothing":  {FailedRecompose: vcdsim.KeepNothing},
	"failures that keep wrecks":   {FailedRecompose: vcdsim.KeepBroken},
	"dropped descriptions":        {DropCloneDescription: true},
	"unfinished VMs in queries":   {ListUnfinishedVMs: true},
	"unfinished VMs out of sight": {HideUnfinishedVMs: true, AllowDuplicateVMNames: true},
	"lagging queries":             {QueryLag: time.Minute},
	"deletes that spare disks":    {DeleteSparesNamedDisks: true},
	"duplicate VM names":          {AllowDuplicateVMNames: true},
	"vApps that stay deployed":    {VAppStaysDeployed: true},
	"recomposes that unmark":      {RecomposeClearsDescription: true},
	"policies that get reset":     {ReconfigureResetsPolicies: true},
	"hosts in sight":              {ShowHosts: true},
	"vApps of two VMs":            {MaxVMsPerVApp: 2},
	"late quota errors":           {LateQuotaErrors: true},
	"strict leases":               {RefuseLongLease: true, DeleteExpired: true},
	"VCD 10.4.0":                  {APIVersion: "37.0"},
	"no API version 37":           {MinAPIVersion: "38.0"},
}

// The further scenarios, and the class that asks for everything, are played under the switches that bear on them.
var further = []string{"the likeliest VCD", "dropped descriptions", "lagging queries", "policies that get reset", "VCD 10.4.0"}

// mishap is one way for a request to go wrong.
type mishap struct {
	name string
	// hidden mishaps must be overcome within the call, since any error aborts Gardener's reconcile.
	hidden bool
	strike func(w *world, req *http.Request, vcd http.RoundTripper) (*http.Response, error)
}

func answer(status int, minorCode string) *http.Response {
	body := fmt.Sprintf(`<Error xmlns="http://www.vmware.com/vcloud/v1.5" majorErrorCode="%d" minorErrorCode=%q message="[ 1 ] No."/>`, status, minorCode)
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

func sendAndDiscard(req *http.Request, vcd http.RoundTripper) error {
	if resp, err := vcd.RoundTrip(req); err == nil {
		_ = resp.Body.Close()
	}
	return errors.New("connection reset")
}

var (
	stop = mishap{"is the last before the driver stops", false, func(w *world, req *http.Request, vcd http.RoundTripper) (*http.Response, error) {
		defer w.kill()
		return nil, sendAndDiscard(req, vcd)
	}}
	mishaps = []mishap{
		stop,
		{"fails", true, func(*world, *http.Request, http.RoundTripper) (*http.Response, error) {
			return answer(500, "INTERNAL_SERVER_ERROR"), nil
		}},
		{"is refused as if its object were gone", false, func(*world, *http.Request, http.RoundTripper) (*http.Response, error) {
			return answer(403, "ACCESS_TO_RESOURCE_IS_FORBIDDEN"), nil
		}},
		{"loses its reply", true, func(_ *world, req *http.Request, vcd http.RoundTripper) (*http.Response, error) {
			return nil, sendAndDiscard(req, vcd)
		}},
	}
	// failTask strikes only requests that start a task.
	failTask = mishap{"starts a task that fails", true, func(w *world, req *http.Request, vcd http.RoundTripper) (*http.Response, error) {
		w.fault(vcdsim.Fault{Method: req.Method, Path: req.URL.Path, Count: 1, Effect: vcdsim.FailTask})
		return vcd.RoundTrip(req)
	}}
)

// saboteur lets all requests pass but one.
type saboteur struct {
	w   *world
	vcd http.RoundTripper

	mu     sync.Mutex
	seen   []*http.Request
	target int
	mishap mishap
}

func (s *saboteur) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.seen = append(s.seen, req)
	struck := len(s.seen) == s.target
	s.mu.Unlock()
	if struck {
		return s.mishap.strike(s.w, req, s.vcd)
	}
	return s.vcd.RoundTrip(req)
}

// scenario is one column of the matrix.
type scenario struct {
	name string
	// spare marks the further scenarios, those of standbys and of VMs that are handed over.
	spare   bool
	prepare func(w *world, machines []string)
	// act runs under the mishap, and resume after it.
	act, resume func(w *world, name string) error
	verify      func(w *world, machines []string)
	mishaps     []mishap
}

func expectNodes(w *world, machines []string) {
	Expect(w.VMs()).To(HaveLen(len(machines)))
	Expect(w.VApps()).To(HaveLen(1))
	for _, name := range machines {
		w.expectNode(name)
		Expect(w.vm(name).Boots).To(Equal(1))
		if bytes.Contains(w.class.ProviderSpec.Raw, []byte("dataDisks")) {
			Expect(w.vm(name)).To(And(HaveField("GPUPolicy", vcdsim.GPUPolicy), HaveField("SizingPolicy", vcdsim.SizingPolicy)))
			Expect(w.vm(name)).To(And(HaveField("DataDisks", HaveLen(1)), HaveField("NICs", HaveLen(2))))
		}
	}
}

func stockOne(w *world, _ []string) { w.stock(1) }

func tendFor(w *world, _ string) error {
	_, err := w.tend(true)
	return err
}

var scenarios = []scenario{
	{name: "a create", act: (*world).create, resume: (*world).create, verify: expectNodes, mishaps: append(mishaps, failTask)},
	{
		name: "a create whose Machine is then deleted", act: (*world).create, resume: (*world).delete, mishaps: []mishap{stop},
		verify: func(w *world, _ []string) { w.expectNothingLeft() },
	},
	{
		name: "a delete", act: (*world).delete, resume: (*world).delete, mishaps: append(mishaps, failTask),
		prepare: func(w *world, machines []string) {
			Expect(together(machines, w.create)).To(BeEmpty())
			w.AddDisk("data")
			Expect(w.AttachDisk("data", machines[0])).To(Succeed())
		},
		verify: func(w *world, _ []string) {
			w.expectNothingLeft()
			Expect(w.Disks()).To(ConsistOf(vcdsim.Disk{Name: "data"}))
		},
	},
	{
		name: "a claim", spare: true, prepare: stockOne, act: (*world).create, resume: (*world).create, mishaps: append(mishaps, failTask),
		verify: func(w *world, machines []string) {
			Expect(w.removeClass()).To(Succeed())
			Expect(w.VMs()).To(ConsistOf(HaveField("Boots", 1)))
			Expect(w.VApps()).To(HaveLen(1))
			w.expectNode(machines[0])
		},
	},
	{
		name: "a claim whose Machine is then deleted", spare: true, prepare: stockOne, act: (*world).create, resume: (*world).delete, mishaps: []mishap{stop},
		verify: func(w *world, _ []string) {
			Expect(w.VMs()).To(And(Equal(w.standbys()), Not(ContainElement(HaveField("ExtraConfig", Not(BeEmpty()))))))
			Expect(w.removeClass()).To(Succeed())
			w.expectNothingLeft()
		},
	},
	{
		name: "the claim of a VM that was handed over", spare: true, act: (*world).create, resume: (*world).create, mishaps: []mishap{stop},
		prepare: func(w *world, _ []string) { w.handOver("prepared") },
		verify: func(w *world, machines []string) {
			Expect(w.VMs()).To(HaveLen(1))
			w.expectNode(machines[0])
		},
	},
	{
		name: "the replacement of a standby", spare: true, act: tendFor, resume: tendFor, mishaps: append(mishaps, failTask),
		prepare: func(w *world, machines []string) {
			stockOne(w, machines)
			w.set(spec{"vCPU": 8})
			w.machine(machines[0]) // which has the pass resumed
		},
		verify: func(w *world, _ []string) {
			Expect(w.VMs()).To(ConsistOf(And(HaveField("CPUs", 8), HaveField("Metadata", HaveKeyWithValue("vcd.gardener.cloud/standby", HavePrefix("v1:"))))))
			Expect(w.VApps()).To(HaveLen(1))
		},
	},
}

// everything makes a create take every step and look-up that there is.
var everything = spec{
	"vGPU": "gpu", "sizingPolicy": vcdsim.SizingPolicy, "additionalNetworks": []string{vcdsim.OtherNetwork},
	"dataDisks": []spec{{"size": 10, "storagePolicy": vcdsim.FastStoragePolicy}}, "extraConfig": spec{"a": "b"},
}

// play runs a scenario with one request struck, or none for target 0. It returns the requests of act.
func (sc scenario) play(config vcdsim.Config, layout spec, m mishap, target int) (requests []*http.Request) {
	inWorld(config, func(w *world) {
		w.set(layout)
		machines := names(1)
		if sc.prepare == nil && layout["vAppName"] != nil {
			machines = names(2) // for a merged clone
		}
		if !sc.spare && slices.ContainsFunc(further, func(name string) bool { return switches[name] == config.Switches }) {
			w.set(everything)
			w.SetFastProvisioned(true)
			if layout["vAppName"] == nil {
				w.set(spec{"guest": spec{"channel": "ovf"}}) // which has the requests of the other channel too
			}
		}
		w.options.DiskDetachWait = time.Second
		w.SetMaxLease(7 * 24 * time.Hour)
		if sc.prepare != nil {
			sc.prepare(w, machines)
		}
		s := &saboteur{w: w, vcd: w.transport, target: target, mishap: m}
		w.transport = s
		w.restart()

		failures := together(machines, func(name string) error { return sc.act(w, name) })
		s.mu.Lock()
		requests = s.seen
		s.mu.Unlock()
		if target == 0 || m.hidden {
			Expect(failures).To(BeEmpty())
		}

		if !m.hidden {
			w.transport = s.vcd
			w.restart()
			remaining := slices.DeleteFunc(slices.Clone(machines), func(name string) bool { return w.cluster.Get(name) == nil })
			Expect(together(remaining, func(name string) error { return sc.resume(w, name) })).To(BeEmpty())
		}

		// Whatever is still under way in VCD gets the time to show.
		time.Sleep(time.Hour)
		sc.verify(w, machines)
	})
	return requests
}

func startsTask(req *http.Request) bool {
	return req.Method != http.MethodGet && strings.HasPrefix(req.URL.Path, "/api/")
}

var _ = Describe("The fault matrix", func() {
	It("flips every switch", func() {
		for field := range reflect.TypeFor[vcdsim.Switches]().Fields() {
			Expect(switches).To(ContainElement(HaveField(field.Name, Not(BeZero()))), field.Name)
		}
	})

	for vcd, flipped := range switches {
		// `make test` runs the matrix against the default VCD, and `make test-all` under every switch.
		labels := Label()
		if flipped != (vcdsim.Switches{}) {
			labels = Label("slow")
		}
		for _, layout := range layouts {
			for _, sc := range scenarios {
				if sc.spare && !slices.Contains(further, vcd) {
					continue
				}
				It(fmt.Sprintf("survives each mishap in %s, with %s and %s", sc.name, layout.name, vcd), labels, func() {
					// At this speed a task takes a few polls instead of dozens that are all alike.
					config := vcdsim.Config{Speed: 100, Switches: flipped}
					cases := 0
					for i, req := range sc.play(config, layout.spec, mishap{}, 0) {
						for _, m := range sc.mishaps {
							if m.name == failTask.name && !startsTask(req) {
								continue
							}
							cases++
							GinkgoWriter.Printf("request %d, %s %s, %s\n", i+1, req.Method, req.URL.Path, m.name)
							sc.play(config, layout.spec, m, i+1)
							if CurrentSpecReport().Failed() {
								return
							}
						}
					}
					Expect(cases).To(BeNumerically(">", 10))
					AddReportEntry("cases", cases, ReportEntryVisibilityFailureOrVerbose)
				})
			}
		}
	}
})
