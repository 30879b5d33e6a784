package vcdsim

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing/iotest"
)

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
	if answer.status == 0 {
		if err := request.Context().Err(); err != nil {
			return nil, err
		}
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	var body io.Reader = bytes.NewReader(answer.delivered())
	if answer.truncated {
		body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return &http.Response{
		Status:     fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status)),
		StatusCode: answer.status,
		Proto:      "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        answer.header,
		Body:          io.NopCloser(body),
		ContentLength: int64(len(answer.body)),
		Request:       request,
	}, nil
}
