package vcdsim

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing/iotest"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// ServeHTTP serves VCD's API, and the simulator's own routes under /sim/.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := s.respond(r)
	if answer.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header)
	w.Header().Set("Content-Length", strconv.Itoa(len(answer.Body)))
	w.WriteHeader(answer.Status)
	// A write fails only when the client has left, and then there is nobody to tell.
	_, _ = w.Write(answer.Delivered())
	if answer.Truncated {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func (s *Simulator) respond(r *http.Request) rest.Reply {
	if strings.HasPrefix(r.URL.Path, "/sim/") {
		return s.respondToControl(r)
	}
	return s.api.Respond(r)
}

// Transport reaches the simulator in memory, under any host name. It starts no
// goroutine and honours the request's context.
func (s *Simulator) Transport() http.RoundTripper {
	return transport{s}
}

type transport struct{ simulator *Simulator }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	inbound := request.Clone(request.Context())
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	defer func() { _ = inbound.Body.Close() }()

	answer := t.simulator.respond(inbound)
	if answer.Status == 0 {
		if err := request.Context().Err(); err != nil {
			return nil, err
		}
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	var body io.Reader = bytes.NewReader(answer.Delivered())
	if answer.Truncated {
		body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return &http.Response{
		Status:     fmt.Sprintf("%d %s", answer.Status, http.StatusText(answer.Status)),
		StatusCode: answer.Status,
		Proto:      "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        answer.Header,
		Body:          io.NopCloser(body),
		ContentLength: int64(len(answer.Body)),
		Request:       request,
	}, nil
}
