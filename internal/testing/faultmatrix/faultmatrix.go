// Package faultmatrix makes each request of an operation go wrong in each way. It counts
// the requests itself, so a new step of the operation is covered without being listed.
package faultmatrix

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// Mishap is one way for a request to go wrong. Its value ends the sentence "the request ...".
type Mishap string

// These are the mishaps. FailTask strikes only requests that start a task.
const (
	Stop      Mishap = "is the last before the program stops"
	Fail      Mishap = "fails"
	Forbid    Mishap = "is refused as if its object were gone"
	LoseReply Mishap = "loses its reply"
	FailTask  Mishap = "starts a task that fails"
)

// All returns every mishap.
func All() []Mishap { return []Mishap{Stop, Fail, Forbid, LoseReply, FailTask} }

// Hidden reports whether an operation is expected to overcome the mishap within the call.
func (m Mishap) Hidden() bool { return m == Fail || m == LoseReply || m == FailTask }

// Strike says which request goes wrong, counted from 1, and how. The zero value strikes none.
type Strike struct {
	Mishap Mishap
	Target int
}

// Play calls play once without a strike, to learn the requests, and then once for each of them and each mishap.
// play returns the requests that its Saboteur has seen. Play returns the number of strikes.
func Play(mishaps []Mishap, play func(Strike) []*http.Request) (cases int) {
	for i, req := range play(Strike{}) {
		for _, mishap := range mishaps {
			if mishap == FailTask && !StartsTask(req) {
				continue
			}
			cases++
			ginkgo.GinkgoWriter.Printf("request %d, %s %s, %s\n", i+1, req.Method, req.URL.Path, mishap)
			play(Strike{Mishap: mishap, Target: i + 1})
			if ginkgo.CurrentSpecReport().Failed() {
				return cases
			}
		}
	}
	ginkgo.AddReportEntry("cases", cases, ginkgo.ReportEntryVisibilityFailureOrVerbose)
	return cases
}

// StartsTask reports whether the request is a change, as opposed to a read or a login.
func StartsTask(req *http.Request) bool {
	login := strings.HasPrefix(req.URL.Path, "/oauth/") || strings.Contains(req.URL.Path, "/sessions")
	return req.Method != http.MethodGet && !login
}

// Saboteur is a transport that lets all requests pass but one.
type Saboteur struct {
	Strike
	Simulator *vcdsim.Simulator
	// VCD is the transport that leads to the Simulator.
	VCD http.RoundTripper
	// Kill ends the context of the program under test.
	Kill func()

	mu   sync.Mutex
	seen []*http.Request
}

// Seen returns the requests so far.
func (s *Saboteur) Seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// RoundTrip passes the request on, unless it is the one to strike.
func (s *Saboteur) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.seen = append(s.seen, req)
	struck := len(s.seen) == s.Target
	s.mu.Unlock()
	if !struck {
		return s.VCD.RoundTrip(req)
	}

	switch s.Mishap {
	case Stop:
		defer s.Kill()
		return nil, s.sendAndDiscard(req)
	case Fail:
		return answer(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR"), nil
	case Forbid:
		return answer(http.StatusForbidden, "ACCESS_TO_RESOURCE_IS_FORBIDDEN"), nil
	case LoseReply:
		return nil, s.sendAndDiscard(req)
	case FailTask:
		gomega.Expect(s.Simulator.AddFault(vcdsim.Fault{Method: req.Method, Path: req.URL.Path, Count: 1, Effect: vcdsim.FailTask})).To(gomega.Succeed())
	}
	return s.VCD.RoundTrip(req)
}

func (s *Saboteur) sendAndDiscard(req *http.Request) error {
	if resp, err := s.VCD.RoundTrip(req); err == nil {
		_ = resp.Body.Close()
	}
	return errors.New("connection reset")
}

func answer(status int, minorCode string) *http.Response {
	body := fmt.Sprintf(`<Error xmlns="http://www.vmware.com/vcloud/v1.5" majorErrorCode="%d" minorErrorCode=%q message="[ 1 ] No."/>`, status, minorCode)
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}
