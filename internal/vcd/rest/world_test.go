package rest_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// world is a client and the simulator behind it.
type world struct {
	*rest.Client
	vcd *vcdsim.Simulator
	// own answers the requests that a spec handles itself, instead of the simulator.
	own *http.ServeMux

	mu sync.Mutex
	// metered has a line for each call of the Meter.
	metered []string
}

func passwordLogin() rest.Credentials {
	return rest.Credentials{URL: "https://vcd.test", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}
}

// inWorld runs body in virtual time, and checks that the simulator has understood every request.
func inWorld(config vcdsim.Config, credentials rest.Credentials, body func(ctx context.Context, w *world)) {
	virtual.Run(func(ctx context.Context) {
		w := &world{vcd: vcdsim.New(config), own: http.NewServeMux()}
		defer w.vcd.Close()
		var err error
		w.Client, err = rest.NewFactory(ctx, rest.Options{Transport: w, Meter: meter{w}}).NewClient(credentials)
		Expect(err).NotTo(HaveOccurred())
		body(ctx, w)
		Expect(w.vcd.Violations()).To(BeEmpty())
	})
}

func it(text string, body func(ctx context.Context, w *world)) bool {
	return It(text, Offset(1), func() { inWorld(vcdsim.Config{}, passwordLogin(), body) })
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	handler, pattern := w.own.Handler(req)
	if pattern == "" {
		return w.vcd.Transport().RoundTrip(req)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func (w *world) fault(fault vcdsim.Fault) {
	GinkgoHelper()
	Expect(w.vcd.AddFault(fault)).To(Succeed())
}

// addVM returns the path of a new VM, which is switched off.
func (w *world) addVM(name string) string {
	GinkgoHelper()
	vm, err := w.vcd.AddVM(vcdsim.VM{Name: name})
	Expect(err).NotTo(HaveOccurred())
	return "/api/vApp/vm-" + rest.UUIDOf(vm.ID)
}

func powerOn(vmPath string) rest.Request {
	return rest.Request{Method: http.MethodPost, Path: vmPath + "/power/action/powerOn"}
}

func (w *world) meterLines() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.metered)
}

type meter struct{ w *world }

func (m meter) note(what string, result rest.Result) {
	m.w.mu.Lock()
	defer m.w.mu.Unlock()
	m.w.metered = append(m.w.metered, what+": "+string(result))
}

func (m meter) Request(operation string, result rest.Result, _ time.Duration) {
	m.note(operation, result)
}
func (m meter) Task(operation string, result rest.Result, _ time.Duration) {
	m.note("task "+operation, result)
}
func (m meter) Login(result rest.Result) { m.note("login", result) }

// failWith matches an error of the kind whose text has the words.
func failWith(kind error, words string) OmegaMatcher {
	return And(MatchError(kind), MatchError(ContainSubstring(words)))
}
